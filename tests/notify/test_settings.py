"""The config keys that say who is warned, and when."""

import pytest

from sweeper.config.parse import parse_config
from sweeper.model.errors import UsageError
from sweeper.model.scope import Scope
from tests.decide.passes import Pass
from tests.harness.kube import TTL
from tests.harness.manifests import manifest

RULE = "rules: [{name: a, resource: pods, ttl: 1h, %s}]"
URL = "https://hooks.example.com/secret-path"


@pytest.mark.parametrize(
    ("text", "path"),
    [
        ("minNotice: soon", "minNotice"),
        ("minNotice: -1h", "minNotice"),
        ("minNotice: 3", "minNotice"),
        (RULE % "minNotice: 1.5d", "rules[0].minNotice"),
        (RULE % "warnBefore: []", "rules[0].warnBefore"),
        (RULE % "reportOnly: perhaps", "rules[0].reportOnly"),
        ("ownerFrom: team", "ownerFrom"),
        ("ownerFrom: [team, 'a b']", "ownerFrom[1]"),
        ("notify: [{format: slack, byOwner: [shop]}]", "notify[0].byOwner"),
        ("notify: [{format: slack, byOwner: {}}]", "notify[0]"),
        ("notify: [{format: slack, byOwner: {shop: }}]", "notify[0].byOwner"),
        (f"notify: [{{format: slack, byOwner: {{shop: '{URL}'}}}}]", "notify[0].byOwner.shop"),
        ("notify: [{format: slack, urlFromEnv: A, events: [refuse]}]", "notify[0].events[0]"),
    ],
)
def test_a_wrong_value_is_named_by_its_path(text, path):
    with pytest.raises(UsageError) as caught:
        parse_config(text.encode(), "config", None)
    assert str(caught.value).startswith(f"config: {path}") and "secret-path" not in str(caught.value)


@pytest.mark.parametrize("scope", [Scope(), Scope(("shop",))], ids=["-A", "-n"])
def test_the_owner_is_the_first_key_on_the_object_or_else_on_its_namespace(tmp_path, scope):
    def config_map(name, labels=None, annotations=None):
        return manifest("ConfigMap", name, labels={TTL: "999d"} | (labels or {}), annotations=annotations)

    result = Pass(
        tmp_path / "all.json",
        {"ownerFrom": ["example.com/contact", "team"]},
        manifest("Namespace", "shop", labels={"team": "shop"}, annotations={"example.com/contact": "shop-lead"}),
        config_map("both", {"team": "web"}, {"example.com/contact": "ann"}),
        config_map("second", {"team": "web"}),
        config_map("neither", {"sweeper/owner": "ignored"}),
        scope=scope,
    )
    assert {name: item.owner for name, item in result.items.items()} == {
        "both": "ann",
        "second": "web",
        "neither": "shop-lead",
    }
