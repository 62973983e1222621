"""`notify`: who is told."""

from typing import Literal

from sweeper.config.expression import NamespacedExpression
from sweeper.config.section import Section, Text, mistake, unlisted_default


class Notify(Section, frozen=True):
    """A receiver of notices. Its URL is a secret, so it comes from the environment."""

    format: Literal["slack", "cloudevents", "apprise"]
    url_from_env: Text
    events: tuple[Literal["warning", "deleted", "failed"], ...] = ("warning", "deleted", "failed")
    when: NamespacedExpression = unlisted_default(NamespacedExpression(None))
    mentions: bool = False

    @property
    def receiver(self) -> str:
        """Its name in the record of who has had a warning."""
        return f"{self.format}:{self.url_from_env}"

    def __post_init__(self) -> None:
        if not self.url_from_env.isidentifier():
            raise ValueError("urlFromEnv takes the name of an environment variable, not the URL itself")
        if self.mentions and self.format != "slack":
            raise mistake("mentions", "only `format: slack` can ping an owner")
