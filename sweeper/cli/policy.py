"""Gives a command the settings of the CronJob, from the policy that the chart has written."""

import dataclasses
from collections.abc import Sequence
from typing import Literal, NamedTuple

from msgspec.structs import replace

from sweeper.decide.world import Settings
from sweeper.model.lookup import Reader, Unknown
from sweeper.model.objects import Object, field
from sweeper.model.policy import Policy
from sweeper.policy import published


class Adopted(NamedTuple):
    settings: Settings
    notice: str = ""
    """One sentence about which policy is used, or why none could be. Empty if none is published."""
    config_text: str = ""


def adopt(settings: Settings, reader: Reader, namespaces: Sequence[str] | None, *, to_run: bool = False) -> Adopted:
    """`settings` have no config. With `to_run`, a policy that is damaged, too new or one of several raises UsageError.

    For `namespaces`, see `published.choose`.
    """
    policies = published.read_all(reader)
    if isinstance(policies, Unknown):
        return _without_policy(settings, policies, published.why_unread(policies))
    try:
        if not (chosen := published.choose(policies, namespaces)):
            return Adopted(settings)
        about, config, scope = chosen.opened(settings.catalog)
    except published.Unusable as error:
        if to_run:
            raise published.Unusable(f"{error}. To run without any policy, pass --config none") from None
        return _without_policy(settings, Unknown("Unevaluated", str(error)), f"no policy could be used: {error}")

    state: Literal["armed", "dry run", "suspended"] = "dry run" if about.dry_run else "armed"
    if not (to_run or about.dry_run) and _is_suspended(about, reader):
        state = "suspended"
    kept_for = about.backups.volumes_kept_for if about.backups else None
    policy = Policy(str(about), scope, state, bool(config.tenants.service_account), to_run, kept_for)
    # Whoever runs the command acts with their own rights, and a run tells none of the CronJob's receivers.
    tenants = replace(config.tenants, service_account=None)
    config = replace(config, tenants=tenants, notify=() if to_run else config.notify)
    if kept_for and not (to_run or settings.keep_volumes):
        settings = dataclasses.replace(settings, keep_volumes=kept_for)
    if to_run:
        notice = f"Using only what protects in the published policy of {policy}; --config none ignores it."
    else:
        idle = policy.idle and f", which is {policy.idle} and deletes nothing"
        notice = f"Using the published policy of {policy}{idle}."
    return Adopted(dataclasses.replace(settings, config=config, policy=policy), notice, chosen.config_text)


def within_cron_job(settings: Settings, config_map: Object) -> Adopted:
    """`settings` have the config in this ConfigMap. If that is a CronJob's, it was written for that CronJob's scope."""
    if published.KEY not in field(config_map.body, "data"):
        return Adopted(settings)
    about, _, scope = published.decode(config_map).opened(settings.catalog)
    policy = Policy(str(about), scope, keeps_volumes=about.backups.volumes_kept_for if about.backups else None)
    return Adopted(dataclasses.replace(settings, policy=policy), f"Using the config and the scope of {policy}.")


def _without_policy(settings: Settings, cause: Unknown, why: str) -> Adopted:
    notice = f"A CronJob may delete more or less than this shows, since {why}."
    return Adopted(dataclasses.replace(settings, unknown_policy=cause), notice)


def _is_suspended(about: published.Description, reader: Reader) -> bool:
    """Only the CronJob itself shows a stop that was made with kubectl. Few may read it, so a failure means no."""
    found = published.read_cron_job(reader, about)
    return not isinstance(found, Unknown) and any(field(obj.body, "spec.suspend") for obj in found)
