"""The chart's files that have their source in the product. `make generate` writes them, as does running this module."""

import json

import yaml

from sweeper.config import add_ons
from sweeper.config.parse import json_schema
from sweeper.decide.usage import built_in
from tests.harness.cli import ROOT


def files():
    path = ROOT / "chart/values.schema.json"
    schema = json.loads(path.read_text())
    config = json_schema()
    schema["properties"]["config"] = _inlined(config, config["$defs"])
    return {
        path: json.dumps(schema, indent=2) + "\n",
        ROOT / "chart/crds/conditionalttls.yaml": (ROOT / "sweeper/cli/crd.yaml").read_text(),
        ROOT / "chart/referrers.yaml": _referrers(),
    }


def _referrers():
    def merged(*tables):
        targets = {target for table in tables for target in table}
        return {target: sorted({it for table in tables for it in table.get(target, ())}) for target in targets}

    tables = {"essential": merged(built_in.ESSENTIAL), "all": merged(built_in.REFERRERS, add_ons.referrers())}
    return "# Made by `make generate`. For each resource, the kinds that can refer to it.\n" + yaml.safe_dump(tables)


def _inlined(schema, definitions):
    """Without references or a draft of its own, so that every Helm 3 and 4 reads it alike."""
    if isinstance(schema, list):
        return [_inlined(it, definitions) for it in schema]
    if not isinstance(schema, dict):
        return schema
    if "$ref" in schema:
        return _inlined(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    return {key: _inlined(it, definitions) for key, it in schema.items()}


if __name__ == "__main__":
    for target, text in files().items():
        target.write_text(text)
