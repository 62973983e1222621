"""The rules whose cost is measured. None of them makes anything due."""

import json

BOTH = {"name": "r", "resources": ["configmaps", "secrets"], "ttl": "7d"}
RULES = {
    "a rule on metadata": BOTH | {"when": 'object.metadata.name.endsWith("000")'},
    "a rule on whole objects": BOTH | {"when": "size(object.data) > 1"},
    "keepNewest": BOTH | {"keepNewest": {"count": 1000, "by": "object.metadata.labels.app"}},
    "related": BOTH
    | {
        "resources": ["configmaps"],
        "related": [{"name": "peers", "resource": "secrets", "labels": '{"app": object.metadata.labels.app}'}],
        "when": "size(peers) > 0",
    },
}


def config_with(title, folder):
    (path := folder / f"rule-{list(RULES).index(title)}.json").write_text(json.dumps({"rules": [RULES[title]]}))
    return path
