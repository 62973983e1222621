"""Why one object will go, or will not."""

from datetime import datetime

import msgspec

from sweeper.model.report import Item


class Check(msgspec.Struct, frozen=True):
    name: str
    result: str
    message: str = ""


class Explanation(msgspec.Struct, frozen=True, rename="camel"):
    object: str
    time: datetime
    item: Item | None
    """As the report of a pass would have it. None if nothing gives the object a deadline."""
    deadline: list[str]
    guards: list[Check]
    conditions: list[Check]
    takes_along: list[str]
    changes: list[str]
    advice: list[str]
