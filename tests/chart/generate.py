"""Writes the chart's files that have their source in the product: python -m tests.chart.generate"""

import json

from msgspec import inspect

from sweeper.config.schema import Config
from tests.harness.cli import ROOT


def files():
    path = ROOT / "chart/values.schema.json"
    schema = json.loads(path.read_text())
    schema["properties"]["config"] = _schema(inspect.type_info(Config))
    return {
        path: json.dumps(schema, indent=2) + "\n",
        ROOT / "chart/crds/conditionalttls.yaml": (ROOT / "sweeper/cli/crd.yaml").read_text(),
    }


def _schema(info):
    """Draft 7 with no references, which every Helm 3 and 4 reads alike."""
    match info:
        case inspect.StructType(fields=fields):
            return {
                "type": "object",
                "additionalProperties": False,
                "required": [it.encode_name for it in fields if it.required],
                "properties": {it.encode_name: _schema(it.type) for it in fields},
            }
        case inspect.VarTupleType():
            return {"type": "array", "items": _schema(info.item_type)}
        case inspect.DictType():
            return {"type": "object", "additionalProperties": _schema(info.value_type)}
        case inspect.UnionType(types=(only, inspect.NoneType())):
            return _schema(only) | {"type": [_schema(only)["type"], "null"]}
        case inspect.LiteralType():
            return {"enum": list(info.values)}
        case inspect.BoolType():
            return {"type": "boolean"}
        case inspect.StrType(pattern=str()):
            return {"type": "string", "pattern": info.pattern}
        case inspect.StrType() | inspect.CustomType():
            return {"type": "string", "minLength": 1}
    raise TypeError(f"the config has a new type: {info}")


if __name__ == "__main__":
    for path, text in files().items():
        path.write_text(text)
