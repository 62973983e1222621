"""The config's errors and its JSON Schema."""

import json

import pytest

from sweeper.config.parse import json_schema, parse_config
from sweeper.kube.manifest_kinds import catalog_for
from sweeper.model.errors import UsageError
from tests.harness.cli import ROOT

RULE = "rules: [{name: a, resource: pods, ttl: 1h, %s}]"
RULE_ON = "rules: [{name: a, ttl: 1h, %s}]"


def parsed(text, encoding="utf-8"):
    return parse_config(text.encode(encoding), "c.yaml", catalog_for([]))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("protcet: {}", 'c.yaml: protcet: unknown key; did you mean "protect"?'),
        ("protcet:", 'did you mean "protect"?'),
        ("protect: {namespace: [a]}", 'protect.namespace: unknown key; did you mean "namespaces"?'),
        ("image: {repository: a}\nconfig: {rules: []}", "these look like the chart's values"),
        ("namespaces: [a]", "namespaces: unknown key"),
        ("protect: {namespaces: prod}", "protect.namespaces: Expected `array`"),
        ("protect: {namespaces: ['a, b']}", '[0]: "a, b" is not a namespace or a glob, since it has a comma'),
        ("protect: {namespaces: [a, Prod]}", '[1]: "Prod" is not a namespace or a glob, since it has a capital'),
        ("protect: {namespaces: [“prod”]}", '"“prod”" is not a namespace or a glob, since it has smart quotes'),
        ("protect: {namespaces: [prod–eu]}", "U+2013 (en dash)"),
        ('protect: {namespaces: ["prod\\ntest"]}', "a line break"),
        ("protect: {namespaces: [2024]}", "namespaces[0]: YAML reads it as 2024, but it must be text"),
        ("protect: {resources: ['pods,jobs']}", 'resources[0]: "pods,jobs" is not a resource, since it has a comma'),
        ("conditionalTTL: {serviceAccount: 'ops:a'}", 'serviceAccount: "ops:a" is not the name of a ServiceAccount'),
        ("ownerFrom: [team name]", "since it has a space"),
        ("references: [{target: secrets, from: pods, paths: ['a[0].b']}]", 'paths[0]: "a[0].b" is not the path'),
        (RULE % "related: [{name: new-jobs, resource: jobs}]", 'name: "new-jobs" is not a name that CEL can use'),
        ("notify: [{format: slack, urlFromEnv: $HOOK}]", 'urlFromEnv: "$HOOK" is not the name of an environment'),
        ("Pulled: a\nDigest: b\n---\nkind: ConfigMap", "c.yaml:1: it is not a config. Helm prints"),
        (
            "protect: {resources: [secrest]}",
            'protect.resources[0]: there is no resource "secrest"; did you mean "secrets"?',
        ),
        ("protect: {}\nprotect: {}", 'c.yaml:2: the key "protect" appears twice'),
        ("protect: {}\n---\nrules: []", "c.yaml:3: a config is one YAML document"),
        ("conditionalTTL: {sinks: }", "conditionalTTL.sinks: Expected `array`"),
        ("compat: [kube-janitr]", 'compat[0]: unknown value "kube-janitr"; did you mean "kube-janitor"?'),
        (
            RULE % "when: objcet.spec",
            "rules[0].when: \"objcet.spec\": undeclared name 'objcet'; did you mean 'object'?",
        ),
        (RULE % "when: ", "rules[0].when: expected a CEL expression"),
        (RULE % "selector: ''", "rules[0].selector: expected a label selector"),
        ("rules: [{name: a, resource: pods, ttl: 1.5d}]", 'rules[0].ttl: "1.5d": a fraction'),
        ("rules: [{name: a, resource: pods, ttl: -1h}]", "negative"),
        (
            "rules: [{name: a, resource: pods, ttl: 1h}, {name: a, resource: jobs, ttl: 1h}]",
            'two `rules` are named "a"',
        ),
        (
            "backfill: [{resource: pods, labels: {cleanup.kyverno.io/ttl: \"'1h'\"}}]",
            "backfill[0]: backfill may not write",
        ),
        (
            "backfill: [{resource: pods, referenced: '[]', append: {sweeper/keep: \"'a'\"}}]",
            "may not write sweeper/keep",
        ),
        ("backfill: [{resource: pods, referenced: '[]'}]", "both `referenced` and `append`"),
        ("rules: [{name: a, ttl: 1h}]", "rules[0]: a rule needs `resource` or `resources`"),
        (RULE % "resources: [jobs]", "rules[0].resources: `resource` is given too"),
        (RULE_ON % "resources: []", "rules[0].resources: the list is empty"),
        (RULE_ON % "resources: [pods, gizmos]", "rules[0].resources[1]: there is no resource"),
        (RULE_ON % "resources: ['*']", 'rules[0].resources: "*" would take everything: add a `selector`'),
        (RULE_ON % "resources: ['*', pods], selector: a", 'rules[0].resources: "*" stands alone'),
        (RULE_ON % "resources: ['*'], selector: a, from: time", 'rules[0].from: with "*"'),
        (RULE_ON % "resources: ['*'], selector: a, unused: true", "rules[0].unused: nothing says what uses"),
        (RULE % "unused: true", 'rules[0].unused: nothing says what uses "pods"'),
        (RULE_ON % "resource: pvc, unused: true, from: time", "rules[0].from: with `unused`"),
        (RULE_ON % "resource: cttl", "rules[0].resource: a ConditionalTTL has its own spec.ttl"),
        (RULE_ON % "resource: helm", "rules[0].resource: uninstalling is off: set helmReleases: true"),
        (RULE_ON % "resource: helm, when: has(object.data)", "rules[0]: a Helm release shows only"),
        (RULE_ON % "resource: nodes, namespaceSelector: a", "rules[0].namespaceSelector: nodes are in no namespace"),
        (RULE % "keepNewest: ", "rules[0].keepNewest: Expected `object`"),
        (RULE % "keepNewest: {count: 0}", "rules[0].keepNewest.count: Expected `int` >= 1"),
        (RULE % "keepNewest: {cuont: 1}", 'rules[0].keepNewest.cuont: unknown key; did you mean "count"?'),
        (RULE % "related: [{name: x, resource: jobs}]", "rules[0].related[0]: `when` does not use"),
        (RULE % "related: [{name: time, resource: jobs}]", 'rules[0].related[0].name: "time" is a variable'),
        ("rules: [{name: a, resource: pods}]", "rules[0]: a rule needs a `ttl`"),
        ("notify: [{format: slack}]", "notify[0]: an entry needs `urlFromEnv`, `byOwner` or both"),
        (RULE % "related: [{name: x, resource: helm}], when: size(x) > 0", "rules[0].related[0].resource: there is no"),
        ("holds: [{name: a}, {name: a}]", 'two `holds` are named "a"'),
        ("holds: [{name: a, when: }]", "holds[0].when: expected a CEL expression"),
        ("backfill: [{resource: pods, labels: {a: namespaceObject}}]", "undeclared name 'namespaceObject'"),
        ("helmTimeout: 0s", "helmTimeout: it must be longer than zero"),
        ("references: [{target: secrets, from: nodes, name: \"'a'\"}]", "references[0]: nodes are cluster-scoped"),
        ("notify: [{format: slack, urlFromEnv: 'https://hooks.example.com/secret'}]", "not the URL itself"),
    ],
)
def test_a_mistake_is_named_with_its_path(text, message):
    with pytest.raises(UsageError) as caught:
        parsed(text)
    assert message in str(caught.value) and "example.com/secret" not in str(caught.value)


@pytest.mark.parametrize(("name", "suggested"), [("gizmos", True), ("secrest", False)])
def test_optional_is_suggested_only_for_a_name_that_is_no_typo(name, suggested):
    with pytest.raises(UsageError) as caught:
        parsed(RULE_ON % f"resource: {name}")
    assert ("optional: true" in str(caught.value)) == suggested


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_as_windows_saves_it_reads_alike(encoding):
    config = parsed(
        "---\r\n# ours\r\nprotect:\r\n  namespaces: [prod-*]\r\n  resources:\r\nrules:\r\n---\r\n", encoding
    )
    assert config.protect.namespaces == ("prod-*",) and config.protect.defaults and config.rules == ()


def test_the_published_schema_is_current():
    assert json.loads((ROOT / "docs/config.schema.json").read_text()) == json.loads(json.dumps(json_schema()))


@pytest.mark.parametrize(
    ("text", "is_empty"), [("# rules:\r\n  # - a\r\n", True), ("\ufeff--- # a\n\n", True), ("# a\n{}", False)]
)
def test_a_config_of_only_comments_is_empty(offline, text, is_empty):
    assert ("is empty, so only the defaults apply" in offline("check", config=text).err) == is_empty
