"""`notify`: who is told."""

from typing import Literal

from sweeper.config.section import Section, Text


class Notify(Section, frozen=True):
    """A webhook. Its URL is a secret, so it comes from the environment."""

    format: Literal["slack", "cloudevents"]
    url_from_env: Text
    events: tuple[Literal["warning", "deleted", "failed"], ...] = ("warning", "deleted", "failed")

    @property
    def receiver(self) -> str:
        """Its name in the record of who has had a warning."""
        return f"{self.format}:{self.url_from_env}"

    def __post_init__(self) -> None:
        if not self.url_from_env.isidentifier():
            raise ValueError("urlFromEnv takes the name of an environment variable, not the URL itself")
