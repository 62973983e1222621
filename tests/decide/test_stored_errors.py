"""An error that a plan stores keeps no frames alive, since those would double the memory of each such object."""

from sweeper.model import keys
from tests.decide.passes import Pass, one_rule
from tests.harness.kube import TTL
from tests.harness.manifests import manifest


def verdict_on(tmp_path, config, **metadata):
    [verdict] = Pass(tmp_path / "objects.json", config, manifest("ConfigMap", "a", **metadata)).decided
    return verdict


def test_the_finding_of_a_verdict_has_no_frames(tmp_path):
    finding = verdict_on(tmp_path, {}, labels={TTL: "1h"}, annotations={keys.KEEP_UNTIL: "soon"}).finding
    assert (finding.state, finding.__traceback__, finding.__context__) == ("invalid", None, None)


def test_the_error_of_an_expression_has_no_frames(tmp_path):
    verdict = verdict_on(tmp_path, one_rule(resources=["configmaps"], when='object.metadata.labels.team == "a"'))
    [error] = verdict.obj.results.values()
    assert (verdict.item.reason, error.__traceback__) == ("RuleError", None)
