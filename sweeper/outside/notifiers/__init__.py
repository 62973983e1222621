"""The formats of `notify`. A new one is a file here, an entry below, and its name in `config.notify`."""

from sweeper.outside.notifiers.apprise import Apprise
from sweeper.outside.notifiers.cloudevents import CloudEvents
from sweeper.outside.notifiers.notifier import Notifier
from sweeper.outside.notifiers.slack import Slack

FORMATS: dict[str, type[Notifier]] = {"slack": Slack, "cloudevents": CloudEvents, "apprise": Apprise}


def notifier_for(format_name: str, variable: str) -> Notifier:
    return FORMATS[format_name](variable)
