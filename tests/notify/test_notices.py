"""Who is told what, by receivers on loopback."""

import email
import email.policy
import math
import re
import socket
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

import pytest
import yaml
from aiosmtpd.controller import Controller

from sweeper.model.disclosure import REFUSAL
from tests.harness import docs, objects
from tests.harness.kube import EXPIRED, TTL, eventually
from tests.harness.servers import Response, before, refuse

WARNED, WARNED_TO, WARNED_AT = "sweeper/warned", "sweeper/warned-to", "sweeper/warned-at"
OWNER = "sweeper/owner"


class Mailbox:
    def __init__(self):
        self.messages = []

    async def handle_DATA(self, server, session, envelope):
        self.messages.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"


@pytest.fixture
def mailbox():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    server = Controller(box := Mailbox(), "127.0.0.1", port, server_hostname="localhost", ready_timeout=60)
    box.url = f"mailto://127.0.0.1:{port}?smtp=127.0.0.1&from=sweeper@example.com&to=secret-list@example.com"
    server.start()
    yield box
    server.stop()


def options(sink, **entries):
    """Each entry posts to the path of its own name."""
    notify = [{"format": "cloudevents", "urlFromEnv": name, **entry} for name, entry in entries.items()]
    return {"config": {"warnBefore": "4h", "notify": notify}, "env": {name: f"{sink.url}/{name}" for name in entries}}


def heard(sink, receiver):
    return [(it.headers["ce-type"].removeprefix("sweeper."), it.json["name"]) for it in posts(sink, receiver)]


def posts(sink, receiver):
    return [it for it in sink.requests if it.path == f"/{receiver}"]


def annotated(kube, key):
    return {it["metadata"]["name"] for it in kube.list("ConfigMap") if key in it["metadata"].get("annotations", {})}


def expiring(kube, count):
    names = [f"preview-{number:03}-{'x' * 50}" for number in range(count)]
    kube.path("ConfigMap")
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda name: kube.create("ConfigMap", name, "1h"), names))
    return set(names)


def test_each_entry_hears_only_of_what_its_when_picks(kube, sweeper, sink):
    kube.label("Namespace", kube.namespace, {"team": "shop"})
    for name, ttl, team in (("a-soon", "1h", "a"), ("a-old", EXPIRED, "a"), ("b-soon", "1h", "b"), ("c", "1h", "c")):
        kube.create("ConfigMap", name, ttl, data={"team": team})
    given = options(
        sink,
        A={"when": 'object.data.team == "a" && namespaceObject.metadata.labels.team == "shop"'},
        B={"when": 'object.data.team == "b"'},
    )
    sweeper.run(**given)
    assert heard(sink, "A") == [("deleted", "a-old"), ("warning", "a-soon")]
    assert heard(sink, "B") == [("warning", "b-soon")]
    assert annotated(kube, WARNED) == {"a-soon", "b-soon", "c"} and annotated(kube, WARNED_TO) == set()


def test_the_manuals_routing_covers_a_namespace_and_pings_its_owner(kube, sweeper, sink, everywhere):
    config = yaml.safe_load(docs.configs("reference/notices.md")[3])
    del config["notify"][1]
    kube.create("Namespace", f"{kube.namespace}-shop", EXPIRED, {"team": "shop", OWNER: "U012AB3CD"})
    kube.create("ConfigMap", "no-team", EXPIRED)
    result = sweeper.run(*everywhere, config=config, env={"SHOP_SLACK_URL": sink.url})
    [message] = sink.requests
    assert f"{kube.namespace}-shop` was deleted, owner <@U012AB3CD>".encode() in message.body
    assert b"no-team" not in message.body and "notices" not in result.report


def test_cluster_name_names_the_cluster_in_a_notice_and_in_the_report(kube, sweeper, sink):
    kube.create("ConfigMap", "old", EXPIRED)
    config = {"clusterName": "staging", "notify": [{"format": "slack", "urlFromEnv": "SLACK"}]}
    assert sweeper("run", "--yes", config=config, env={"SLACK": sink.url}).out.startswith("Sweep of cluster staging")
    [message] = sink.requests
    assert re.search(rb"sweeper on \W?staging", message.body)


def test_a_when_that_fails_keeps_the_warning_owed_to_that_entry_alone(kube, sweeper, sink):
    kube.create("ConfigMap", "soon", "1h")
    kube.create("ConfigMap", "old", EXPIRED)
    given = options(sink, ALL={}, TEAM={"when": 'namespaceObject.metadata.labels.team == "shop"'})
    result = sweeper.run(code=4, **given)
    assert result.states["old"] == "deleted" and result.changes == [("soon", "annotate", "failed")]
    assert "notify[1].when fails on 2 objects" in result.report["notices"][0] and heard(sink, "TEAM") == []
    kube.label("Namespace", kube.namespace, {"team": "shop"})
    sweeper.run(**given)
    assert heard(sink, "TEAM") == [("warning", "soon")] and heard(sink, "ALL").count(("warning", "soon")) == 1


def test_a_mail_names_the_owner_and_the_ways_back_as_plain_text(kube, sweeper, mailbox):
    kube.annotate("Namespace", kube.namespace, {OWNER: "<b>shop</b> ann@example.com\r\nBcc: x@example.com"})
    kube.create("ConfigMap", "soon", "1h")
    kube.create("ConfigMap", "old", EXPIRED)
    config = {"warnBefore": "4h", "notify": [{"format": "apprise", "urlFromEnv": "MAIL"}]}
    result = sweeper.run("-v", "--backup-dir", "saved", config=config, env={"MAIL": mailbox.url})
    [message] = mailbox.messages
    assert [part.get_content_type() for part in message.walk()] == ["text/plain"] and "Bcc" not in message
    text = message.get_content()
    assert text.count("<b>shop</b> ann@example.com") == 2 and "1 expiring soon, 1 deleted" in message["Subject"]
    assert f"sweeper extend configmap/soon 1d -n {kube.namespace}" in text
    assert f"sweeper restore {result.item('old')['backup']}" in text
    assert annotated(kube, WARNED) == {"soon"} and "secret-list" not in result.out + result.err


def test_a_hanging_or_dead_receiver_delays_no_other_and_repeats_nothing(kube, sweeper, sink):
    kube.create("ConfigMap", "soon", "1h")
    given, healthy_has_it, waited = options(sink, SLOW={}, DEAD={"format": "apprise"}, FINE={}), threading.Event(), []
    given["env"]["DEAD"] = sink.url.replace("http", "json") + "/DEAD/secret-path"

    def respond(request):
        if request.path == "/FINE":
            healthy_has_it.set()
            return Response(200)
        waited.append(healthy_has_it.wait(60))
        return Response(503)

    sink.response = respond
    result = sweeper.run("-v", code=4, **given)
    assert waited == [True, True] and annotated(kube, WARNED) == set() and "secret-path" not in result.out + result.err
    sink.response = Response(200)
    sweeper.run(**given)
    assert Counter(it.path for it in sink.requests) == {"/FINE": 1, "/SLOW": 2, "/DEAD/secret-path": 2}
    assert annotated(kube, WARNED) == {"soon"}


def test_a_message_that_the_receiver_refuses_holds_up_no_other(kube, sweeper, sink):
    kube.create("ConfigMap", "refused", "1h")
    kube.create("ConfigMap", "taken", "2h")
    sink.response = lambda request: Response(422 if request.json["name"] == "refused" else 200)
    result = sweeper.run(code=4, **options(sink, HOOK={}))
    assert result.changes == [("refused", "annotate", "failed"), ("taken", "annotate", "applied")]


def test_a_full_slack_message_repeats_no_cloud_event(kube, sweeper, sink):
    names, given = expiring(kube, 70), options(sink, CHAT={"format": "slack"}, EVENTS={})
    for _ in range(5):
        if annotated(kube, WARNED) != names:
            sweeper.run("--no-events", **given)
    chat = b"".join(it.body for it in posts(sink, "CHAT")).decode()
    assert len(posts(sink, "CHAT")) > 1 and all(chat.count(f"configmap/{name}") == 1 for name in names)
    assert sorted(heard(sink, "EVENTS")) == [("warning", name) for name in sorted(names)]
    assert annotated(kube, WARNED) == names


def test_what_a_slow_receiver_got_before_the_timeout_is_not_sent_again(kube, sweeper, sink):
    names, given = expiring(kube, 60), options(sink, HOOK={})
    sink.response = lambda request: time.sleep(0.1) or Response(200)
    assert sweeper.run("--no-events", "--timeout", "5s", code=1, **given).report["outcome"] == "incomplete"
    recorded, sent = annotated(kube, WARNED), len(sink.requests)
    # On a loaded machine, the timeout can fall between the last delivery and its record.
    assert sent - 1 <= len(recorded) <= sent < len(names)
    sink.response = Response(200)
    sweeper.run("--no-events", **given)
    counts = Counter(name for _, name in heard(sink, "HOOK"))
    assert counts.keys() == names and all(counts[name] == 1 for name in recorded)


def test_only_the_pass_that_deleted_an_object_sends_its_notice(kube, sweeper, sink, proxy):
    kube.create("ConfigMap", "ours", EXPIRED)
    kube.create("ConfigMap", "theirs", EXPIRED)
    proxy.on("DELETE", "/theirs", before(lambda: kube.delete("ConfigMap", "theirs")))
    assert sweeper.run(**options(sink, HOOK={})).states == {"ours": "deleted", "theirs": "deleted"}
    assert heard(sink, "HOOK") == [("deleted", "ours")]


@pytest.mark.parametrize("min_notices", [("1h", "3d"), ("3d", "1h")], ids="-overtaken-by-".join)
def test_of_two_notices_at_once_the_later_date_holds(kube, sweeper, sink, proxy, min_notices):
    def warn(min_notice):
        given = options(sink, HOOK={})
        return sweeper.run(config=given["config"] | {"minNotice": min_notice}, env=given["env"])

    kube.create("ConfigMap", "old", EXPIRED)
    proxy.on("PATCH", "/old", before(lambda: warn(min_notices[1])))
    warn(min_notices[0])
    told = [post.json["expiresAt"] for post in posts(sink, "HOOK")]
    assert len(set(told)) == 2
    assert warn("1h").report["items"][0]["expiresAt"] >= max(told)


def test_a_notice_starts_on_an_object_that_keeps_changing(kube, sweeper, proxy):
    kube.create("ConfigMap", "old", EXPIRED)
    proxy.on("PATCH", "/old", before(lambda: kube.label("ConfigMap", "old", {"seen": str(time.time_ns())})), math.inf)
    sweeper.run(config={"minNotice": "1h"})
    assert annotated(kube, WARNED_AT) == {"old"}


def test_a_notice_starts_at_its_first_delivery_and_only_that_owners_variable_is_missed(kube, sweeper, sink):
    for name in ("shop", "unset", "dead", "other"):
        kube.create("ConfigMap", name, EXPIRED, {"team": name})
    kube.annotate("ConfigMap", "shop", {WARNED: f"{EXPIRED}T00:00:00Z"})  # as before minNotice was set
    notify = [
        {"format": "cloudevents", "byOwner": {"shop": "SHOP", "unset": "UNSET", "dead": "DEAD"}, "urlFromEnv": "REST"},
        {"format": "slack", "byOwner": {"shop": "DEAD"}},
    ]
    config = {"minNotice": "3d", "ownerFrom": ["team"], "notify": notify}
    sink.response = lambda request: Response(503 if request.path == "/DEAD" else 200)
    result = sweeper.run(code=4, config=config, env={name: f"{sink.url}/{name}" for name in ("SHOP", "DEAD", "REST")})
    assert (heard(sink, "SHOP"), heard(sink, "REST")) == ([("warning", "shop")], [("warning", "other")])
    assert {name: state for name, _, state in result.changes} == {"other": "applied"} | dict.fromkeys(
        ["shop", "unset", "dead"], "failed"
    )
    assert annotated(kube, WARNED_AT) == {"shop", "other"} and annotated(kube, WARNED) == {"other"}
    ends = datetime.fromisoformat(result.report["time"]) + timedelta(days=3)
    assert datetime.fromisoformat(posts(sink, "SHOP")[0].json["expiresAt"]) == ends


def test_without_a_receiver_a_notice_starts_only_with_its_event(kube, sweeper, proxy):
    kube.create("ConfigMap", "old", EXPIRED)
    kube.create("ConditionalTTL", "teardown", spec={"ttl": "0s"})
    config = {"minNotice": "1s"}
    assert "--no-events" in sweeper.run("--no-events", code=4, config=config).report["changes"][0]["message"]
    assert kube.get("ConditionalTTL", "teardown")["status"]["conditions"][0]["reason"] == "NotExpired"
    proxy.on("POST", "/events", refuse(403), 2)
    result = sweeper.run(code=4, config=config)
    assert result.verdict("old") == result.verdict("teardown") == ("pending", "Notice")
    assert annotated(kube, WARNED_AT) == set()
    sweeper.run(config=config)
    assert annotated(kube, WARNED_AT) == {"old"} and len(kube.events("ExpiringSoon")) == 2
    eventually(lambda: sweeper.run(config=config).states.get("old") == "deleted")


def test_the_status_uninstalling_cuts_no_notice_short(plane, kube, sweeper, tmp_path):
    objects.install_release(plane, tmp_path, kube.namespace, "web", "--labels", f"{TTL}={EXPIRED}")
    config, record = {"minNotice": "3d", "helmReleases": True}, "sh.helm.release.v1.web.v1"
    sweeper.run(config=config)
    kube.label("Secret", record, {"status": "uninstalling"})
    assert sweeper.run(config=config).verdict(record) == ("pending", "Notice")


def test_a_flood_of_warnings_that_cannot_be_recorded_crowds_out_no_other_team(kube, sweeper, sink, proxy, everywhere):
    expiring(kube, 150)
    kube.create("Namespace", other := f"{kube.namespace}-other")
    kube.within(other).create("ConfigMap", "later", "3h")
    proxy.on("PATCH", "/preview-", refuse(403), math.inf)
    sweeper.run(*everywhere, "--no-events", code=4, **options(sink, CHAT={"format": "slack"}))
    [message] = sink.requests
    assert b"more in the next pass" in message.body and f"{other}/later".encode() in message.body


def test_a_refusal_goes_to_those_who_ask_for_it_and_whose_objects_it_stopped(kube, sweeper, sink):
    for name in "ab":
        kube.create("ConfigMap", name, EXPIRED, annotations={OWNER: "shop"})
    given = options(sink, DEFAULT={}, ASKS={"events": ["refused"]}, CHAT={"format": "slack", "events": ["refused"]})
    given["config"]["notify"].append({"format": "slack", "events": ["refused"], "byOwner": {"web": "DEFAULT"}})
    given["config"]["notify"].append({"format": "cloudevents", "events": ["refused"], "byOwner": {"shop": "SHOP"}})
    given["env"]["SHOP"] = f"{sink.url}/SHOP"
    message = sweeper.run("--max-deletions", 1, code=3, **given).report["message"]
    assert sorted(request.path for request in sink.requests) == ["/ASKS", "/CHAT", "/SHOP"]
    assert [post.json for post in posts(sink, "SHOP")] == [{"message": REFUSAL}]
    [event], [chat] = posts(sink, "ASKS"), posts(sink, "CHAT")
    assert (event.headers["ce-type"], event.json) == ("sweeper.refused", {"message": message})
    assert message.encode() in chat.body


def test_a_namespace_that_loses_its_ttl_loses_its_notice(kube, sweeper):
    flags, config = ("-A", "-r", "namespaces", "-l", f"test={kube.namespace}"), {"minNotice": "3d"}
    kube.label("Namespace", kube.namespace, {"test": kube.namespace, TTL: EXPIRED})
    assert sweeper.run(*flags, config=config).verdict(kube.namespace) == ("pending", "Notice")
    kube.label("Namespace", kube.namespace, {TTL: None})
    assert [state for _, _, state in sweeper.run(*flags, config=config).changes] == ["applied"]
    assert not kube.get("Namespace", kube.namespace)["metadata"].get("annotations")


def test_a_receiver_that_asks_to_wait_gets_every_deletion(kube, sweeper, sink):
    names = {kube.create("Lease", f"old-{number}", EXPIRED)["metadata"]["name"] for number in range(10)}
    pauses = {2: Response(429, headers={"Retry-After": "1"}), 5: Response(503, headers={"Retry-After": "0"})}
    times = []

    def answer(request):
        times.append(time.monotonic())
        return pauses.get(len(times), Response(200))

    sink.response = answer
    assert "undelivered" not in sweeper.run("-r", "leases", **options(sink, ALL={})).report
    assert {name for _, name in heard(sink, "ALL")} == names and len(times) == 12
    assert times[2] - times[1] >= 1


def test_a_wait_beyond_the_timeout_is_a_failure_that_the_metrics_show(kube, sweeper, sink, tmp_path):
    kube.create("Lease", "old", EXPIRED)
    sink.response = Response(429, headers={"Retry-After": "Fri, 31 Dec 2999 00:00:00 GMT"})
    result = sweeper.run("-r", "leases", "--metrics-file", tmp_path / "pass.prom", **options(sink, ALL={}))
    [cause] = result.report["undelivered"]
    assert "asks to wait" in cause and len(sink.requests) == 1
    assert "sweeper_notice_failures 1.0" in (tmp_path / "pass.prom").read_text()


def test_an_invalid_ttl_gets_one_event_and_no_later_write(kube, sweeper, proxy):
    kube.create("Lease", "typo", "1.5d")
    sweeper.run("-r", "leases")
    [event] = kube.events("InvalidTTL")
    assert (event["involvedObject"]["name"], event["type"]) == ("typo", "Warning") and "1.5d" in event["message"]
    proxy.clear()
    sweeper.run("-r", "leases")
    assert proxy.writes == []
