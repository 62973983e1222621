"""The snapshot answers with as few requests as it can, and never with an answer that it should have forgotten."""

import pytest

from sweeper.kube.manifest_kinds import catalog_for
from sweeper.model.lookup import Projection, Query, Unknown, View, ViewIn
from sweeper.model.objects import Object
from sweeper.model.resources import Resource
from sweeper.model.selector import Selector
from sweeper.plan.snapshot import Snapshot
from tests.harness.deciding import Answers
from tests.harness.in_process import SkippingClock

CATALOG = catalog_for([])
PODS, GOLD = CATALOG.named("pods"), Selector.parse("gold")
NOTHING_KEPT = Projection("nothing", lambda obj: None)
WHOLE_PODS = View.of([PODS], full=True)


class Cluster:
    """So many Pods in each namespace. The first of each has the label gold."""

    def __init__(self, **counts):
        self.pods = [
            Object(PODS, namespace, f"pod-{number}", labels={} if number else {"gold": ""})
            for namespace, count in counts.items()
            for number in range(count)
        ]
        self.requests, self.clock, self.cluster_wide_failure = [], SkippingClock(), None
        reader = Answers(CATALOG, None, self._answer, self.clock)
        reader.allows_samples = True
        self.snapshot = Snapshot(reader, self.clock)

    def _answer(self, query):
        self.requests.append(query)
        if query.namespace is None and self.cluster_wide_failure:
            return Unknown(self.cluster_wide_failure, "no")
        found = [
            pod for pod in self.pods if query.namespace in (None, pod.namespace) and query.selector.matches(pod.labels)
        ]
        if query.at_most and len(found) > query.at_most:
            return Unknown("TooLong", "too long")
        return list(filter(None, map(query.projection.reduce, found))) if query.projection else found

    def sizes_in(self, namespaces, scale=1):
        """How many Pods a view shows in each namespace, or the causes of its failures."""
        self.snapshot.fetch([ViewIn(WHOLE_PODS, name) for name in namespaces], scale)
        shown = [self.snapshot.views[WHOLE_PODS].in_namespace(name)[0] for name in namespaces]
        return [[it.cause.reason for it in found.failures] or len(found.objects) for found in shown]

    def sizes(self, *queries):
        self.snapshot.fetch(queries)
        return [len(self.snapshot.readings[query].answer) for query in queries]


@pytest.mark.parametrize(
    "first", [[Query(PODS, full=True, projection=NOTHING_KEPT)], [Query(PODS, selector=GOLD), Query(PODS)]]
)
def test_a_kind_that_is_empty_is_listed_once(first):
    cluster = Cluster()
    cluster.sizes(*first)
    assert cluster.sizes(Query(PODS, "a", selector=GOLD), Query(PODS, full=True)) == [0, 0]
    assert len(cluster.requests) == 1


@pytest.mark.parametrize(
    "first", [Query(PODS, projection=NOTHING_KEPT), Query(PODS, selector=Selector.parse("x")), Query(PODS, "b")]
)
def test_an_empty_answer_does_not_make_its_kind_empty(first):
    cluster = Cluster(a=2)
    assert [*cluster.sizes(first), *cluster.sizes(Query(PODS, "a"))] == [0, 2]


def test_a_sample_answers_for_metadata_but_not_for_whole_objects_or_another_user():
    cluster, widgets = Cluster(a=3, b=2), Resource("example.com/v1", "widgets", "Widget")
    assert cluster.sizes(Query(widgets, selector=GOLD)) == [2]
    assert cluster.sizes(Query(widgets, "a"), Query(widgets, "b", selector=GOLD)) == [3, 1]
    assert len(cluster.requests) == 1
    assert cluster.sizes(Query(widgets, "a", full=True), Query(widgets, "b", user="tenant")) == [3, 2]
    assert len(cluster.requests) == 3


@pytest.mark.parametrize(("first", "requests"), [(Projection("all", lambda obj: obj), 1), (NOTHING_KEPT, 2)])
def test_a_list_by_label_answers_another_projection_only_if_it_was_kept_whole(first, requests):
    cluster = Cluster(a=2, b=2)
    cluster.sizes(Query(PODS, selector=GOLD, projection=first))
    in_b = Projection("in b", lambda obj: obj if obj.namespace == "b" else None)
    assert cluster.sizes(Query(PODS, selector=GOLD, projection=in_b)) == [1]
    assert len(cluster.requests) == requests


@pytest.mark.parametrize("forget", [lambda it: it.forget_older_than(30), lambda it: it.forget_about(Query(PODS, "a"))])
def test_a_list_by_label_is_read_again_once_forgotten(forget):
    cluster = Cluster()
    cluster.sizes(Query(PODS, selector=GOLD))
    cluster.pods.append(Object(PODS, "a", "new", labels={"gold": ""}))
    cluster.clock.skip(31)
    forget(cluster.snapshot)
    assert cluster.sizes(Query(PODS, selector=GOLD)) == [1]


def test_a_long_list_also_answers_the_projection_beside_it():
    cluster, gold = Cluster(a=1000), Projection("gold", lambda obj: obj if "gold" in obj.labels else None)
    cluster.sizes(Query(PODS, projection=Projection("nothing", lambda obj: None, beside=gold)))
    assert cluster.sizes(Query(PODS, projection=gold)) == [1]
    assert len(cluster.requests) == 1


def test_a_large_kind_is_sampled_only_once():
    cluster = Cluster(a=1000)
    for selector in ("gold", "!gold", "silver"):
        cluster.sizes(Query(PODS, selector=Selector.parse(selector)))
    assert [query.selector.text for query in cluster.requests] == ["gold", "", "!gold", "silver"]


def test_a_kind_that_a_list_has_shown_to_be_large_is_not_sampled():
    cluster = Cluster(a=1000)
    for selector in ("!gold", "silver"):
        cluster.sizes(Query(PODS, selector=Selector.parse(selector)))
    assert [query.selector.text for query in cluster.requests] == ["!gold", "silver"]


@pytest.mark.parametrize("forget", [lambda it: it.forget_older_than(30), lambda it: it.forget_about(Query(PODS, "a"))])
def test_a_kind_that_was_empty_is_read_again_once_forgotten(forget):
    cluster = Cluster()
    cluster.sizes(Query(PODS))
    cluster.pods.append(Object(PODS, "a", "new"))
    cluster.clock.skip(31)
    forget(cluster.snapshot)
    assert cluster.sizes(Query(PODS, "a")) == [1]


def test_an_answer_from_a_sample_is_as_old_as_the_sample():
    cluster = Cluster()
    cluster.sizes(first := Query(PODS))
    cluster.clock.skip(31)
    cluster.sizes(later := Query(PODS, "a"))
    assert cluster.snapshot.readings[later].ended == cluster.snapshot.readings[first].ended


@pytest.mark.parametrize(("elsewhere", "requests"), [(10, 1), (1000, 7)])
def test_whole_objects_are_listed_cluster_wide_only_while_that_is_cheaper(elsewhere, requests):
    cluster = Cluster(**dict.fromkeys("abcdef", 2), z=elsewhere)
    assert cluster.sizes(*(Query(PODS, name, full=True) for name in "abcdef")) == [2] * 6
    assert len(cluster.requests) == requests and not cluster.snapshot.skipped()


def test_a_view_that_many_namespaces_ask_for_answers_all_others_too():
    cluster = Cluster(**dict.fromkeys("abcdef", 2), z=3)
    assert cluster.sizes_in("abcdef") == [2] * 6 and len(cluster.requests) == 1
    assert len(cluster.snapshot.views[WHOLE_PODS].in_namespace("z")[0].objects) == 3


def test_a_view_that_few_namespaces_ask_for_is_read_only_there():
    cluster = Cluster(a=2, z=3)
    assert cluster.sizes_in("a") == [2] and [query.namespace for query in cluster.requests] == ["a"]
    assert cluster.snapshot.views[WHOLE_PODS].in_namespace("z") is None


def test_a_sample_of_the_namespaces_stands_for_all_of_them():
    cluster = Cluster(**dict.fromkeys("abcdef", 2), z=1000)
    assert cluster.sizes_in("abcdef", scale=100) == [2] * 6 and len(cluster.requests) == 1


@pytest.mark.parametrize(("failure", "shown"), [("Forbidden", 2), ("Failed", ["Failed"])])
def test_only_a_refused_cluster_wide_list_is_made_again_by_namespace(failure, shown):
    cluster = Cluster(**dict.fromkeys("abcdef", 2))
    cluster.cluster_wide_failure = failure
    assert cluster.sizes_in("abcdef") == [shown] * 6


def test_a_view_is_as_old_as_its_oldest_list_and_is_forgotten_with_it():
    cluster = Cluster(**dict.fromkeys("abcdef", 2))
    cluster.sizes(first := Query(PODS, full=True))
    cluster.clock.skip(31)
    cluster.sizes_in("a")
    assert cluster.snapshot.views[WHOLE_PODS].in_namespace("a")[1] == cluster.snapshot.readings[first].ended
    cluster.pods.clear()
    cluster.snapshot.forget_older_than(30)
    assert cluster.sizes_in("a") == [0]
