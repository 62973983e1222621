"""Passes over manifests, through the real planner, at any time that a test chooses."""

import copy
import json
from datetime import timedelta

from sweeper.decide.pipelines import SWEEP
from sweeper.explain.explain import explain
from sweeper.kube.manifests import Manifests
from sweeper.model.keys import EXPIRES
from sweeper.model.lookup import Query, Unknown
from sweeper.model.plan import Limits
from sweeper.model.scope import Scope
from sweeper.model.stamps import stamp_notice
from sweeper.writes.patches import with_label_copies
from tests.harness.deciding import Answers, planner_for
from tests.harness.manifests import BORN, manifest

NOW = BORN + timedelta(days=100)
RAN_OUT = f"{BORN + timedelta(days=7):%Y-%m-%d}"


def days(count):
    return timedelta(days=count)


def rfc3339(time):
    return f"{time:%Y-%m-%dT%H:%M:%SZ}"


def marked(kind, name, rule="r", expires=RAN_OUT, labels=None, **fields):
    """An object with a mark as version 0.2.0 wrote it."""
    marks = {"labels": {"sweeper/expires": expires, **(labels or {})}, "annotations": {"sweeper/rule": rule}}
    return manifest(kind, name, **marks, **fields)


def one_rule(**keys):
    return {"rules": [{"name": "r", "ttl": "7d", **keys}]}


class Pass:
    """One plan. Lookups of the `broken` resources fail. `ahead` is for --at."""

    def __init__(self, path, config, *manifests, broken=(), now=NOW, ahead=timedelta(), scope=None, pipeline=SWEEP):
        path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": manifests}))
        self._manifests, self._now = manifests, now
        self.files = files = Manifests([path], None)

        def answer(query):
            return Unknown("Forbidden", "refused") if query.resource.name in broken else files.read_one(query)

        reader = Answers(files.catalog, lambda: now, answer)
        self.planner, _ = planner_for(reader, config, ahead, scope=scope or Scope(), offline=True)
        plan, self.requests = self.planner.plan(pipeline, Limits()), list(reader.requests)
        assert not plan.gaps.stopped, plan.gaps.stopped
        self.decided = verdicts = plan.verdicts.values()
        self.items = {verdict.obj.name: verdict.item for verdict in verdicts if verdict.item}
        self.states = {name: item.state for name, item in self.items.items()}
        self.verdicts = {name: (item.state, item.reason) for name, item in self.items.items()}
        self.edits = edits = [(verdict.obj, edit) for verdict in verdicts for edit in verdict.edits]
        self.marks = {obj.name: edit.labels[EXPIRES] for obj, edit in edits if EXPIRES in edit.labels}
        self.warnings = {obj.name: edit.warning for obj, edit in edits if edit.warning}

    def find(self, kind, name):
        [obj] = self.files.read_one(Query(self.files.catalog.named(kind), name=name))
        return obj

    def explain(self, kind, name):
        return explain(self.find(kind, name), self.planner)

    @property
    def after(self):
        """The manifests as the API server has them once the pass has made its edits and delivered its warnings."""
        changed = {body["metadata"]["uid"]: body for body in copy.deepcopy(self._manifests)}
        for obj, edit in self.edits:
            metadata, annotations = changed[obj.uid]["metadata"], dict(edit.annotations)
            if edit.warning and edit.warning.starts_notice:
                annotations["sweeper/warned-at"] = stamp_notice(obj, edit.warning.notice_from(self._now))
            for part, patch in with_label_copies(obj, {"labels": edit.labels, "annotations": annotations}).items():
                if values := {key: value for key, value in (metadata.pop(part, {}) | patch).items() if value}:
                    metadata[part] = values
            others = [entry for entry in metadata.get("managedFields", ()) if entry["manager"] != "sweeper"]
            metadata["managedFields"] = [*others, {"manager": "sweeper", "time": rfc3339(self._now)}]
        return list(changed.values())
