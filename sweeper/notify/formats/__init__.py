"""The formats of `notify`: how the news of a pass is put to each kind of receiver."""

from sweeper.notify.formats.apprise import Apprise
from sweeper.notify.formats.cloudevents import CloudEvents
from sweeper.notify.formats.notifier import Notifier
from sweeper.notify.formats.slack import Slack

FORMATS: dict[str, type[Notifier]] = {"slack": Slack, "cloudevents": CloudEvents, "apprise": Apprise}


def notifier_for(format_name: str, variable: str) -> Notifier:
    return FORMATS[format_name](variable)
