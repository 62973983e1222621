"""The formats of `notify`: how the news of a pass is put to each kind of receiver."""

from sweeper.outside.notifiers.apprise import Apprise
from sweeper.outside.notifiers.cloudevents import CloudEvents
from sweeper.outside.notifiers.notifier import Notifier
from sweeper.outside.notifiers.slack import Slack

FORMATS: dict[str, type[Notifier]] = {"slack": Slack, "cloudevents": CloudEvents, "apprise": Apprise}


def notifier_for(format_name: str, variable: str) -> Notifier:
    return FORMATS[format_name](variable)
