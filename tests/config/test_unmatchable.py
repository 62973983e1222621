"""A config that 0.3.0 took still opens. A name that nothing could match gets a warning, and may hold deletions."""

import pytest

from sweeper.check.constants import certain_errors
from sweeper.config.parse import parse_config
from sweeper.kube.manifest_kinds import catalog_for
from tests.harness.deciding import Decisions, manifest

OLD = {"creationTimestamp": "2020-01-01T00:00:00Z"}
SCENE = [manifest("Lease", "duration", "1h", metadata=OLD), manifest("Lease", "date", "2020-01-01", metadata=OLD)]
ALL, TWO = ["date", "duration"], "resource: 'pods,jobs', optional: true"
RELATED = f"related: [{{name: others, {TWO}}}], when: size(others) == 0"


@pytest.mark.parametrize(
    ("text", "path", "held"),
    [
        ("renewFrom: [“deployed-at”]", "renewFrom[0]", ["duration"]),
        ("renewFrom: [Example.com/at, 'a, b']", "renewFrom[1]", ["duration"]),
        ("protect: {resources: ['as.example.com, bs.example.com']}", "protect.resources[0]", ALL),
        (f"holds: [{{name: h, {TWO}}}]", "holds[0].resource", ALL),
        ("references: [{target: secrets, from: 'a b', paths: [x], optional: true}]", "references[0].from", ALL),
        (f"rules: [{{name: r, ttl: 1d, resource: jobs, {RELATED}}}]", "rules[0].related[0].resource", ALL),
        (f"rules: [{{name: r, ttl: 1d, {TWO}}}]", "rules[0].resource", []),
        (f"backfill: [{{labels: {{a: '\"b\"'}}, {TWO}}}]", "backfill[0].resource", []),
        ("protect: {ignoreUnreadable: ['*', '*.Example.com']}", "protect.ignoreUnreadable[1]", []),
    ],
)
def test_the_entry_is_named_and_holds_what_it_may_have_kept(tmp_path, text, path, held):
    warnings = []
    config = parse_config(text.encode(), "c.yaml", catalog_for([]), warnings.append)
    assert [warning.split()[0] for warning in warnings] == [path]
    decisions = Decisions(tmp_path, SCENE, text)
    assert decisions.reasons == {name: "Hold" if name in held else "TTLExpired" for name in ALL}
    assert all(path in decisions.message(name) for name in held)
    assert bool(list(certain_errors(config))) == bool(held)


def test_a_name_that_is_written_as_a_block_is_the_same_name():
    text = """
        protect: {namespaces: ["prod$"]}
        conditionalTTL: {serviceAccount: "robot$"}
        references: [{target: secrets, from: pods, paths: ["spec.a$"]}]
        rules: [{name: r, ttl: 1d, resource: jobs, when: size(pods) == 0, related: [{name: "pods$", resource: pods}]}]
    """
    config = parse_config(text.replace("$", r"\n").encode(), "c.yaml", catalog_for([]))
    names = config.protect.namespaces, config.tenants.service_account, config.references[0].paths
    assert (*names, config.rules[0].related[0].name) == (("prod",), "robot", ("spec.a",), "pods")
