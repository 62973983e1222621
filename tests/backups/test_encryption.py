"""--backup-recipient and --identity, checked against the real `age` program."""

import base64
import json
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
from pyrage import x25519

from sweeper.backups.encryption import CannotDecrypt, Decryptor, Encryptor
from sweeper.model.errors import UsageError
from tests.harness import binaries, objects
from tests.harness.kube import EXPIRED, TTL

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
PASSWORD, ENCODED = "hunter2", "aHVudGVyMg=="
SECRET = {
    "apiVersion": "v1",
    "kind": "Secret",
    "metadata": {"name": "db", "annotations": {"note": "visible", LAST_APPLIED: json.dumps({"password": PASSWORD})}},
    "data": {"password": ENCODED},
}


class Key(NamedTuple):
    file: Path
    public: str
    private: str


def new_key(file):
    identity = x25519.Identity.generate()
    file.write_text(f"# public key: {identity.to_public()}\n{identity}\n")
    return Key(file, str(identity.to_public()), str(identity))


@pytest.fixture
def key(tmp_path):
    return new_key(tmp_path / "key.txt")


def run(program, *args, stdin=""):
    command = [binaries.find(program), *args]
    return subprocess.run(command, input=stdin, capture_output=True, text=True, check=True).stdout


def test_each_recipient_can_decrypt_a_secret_whose_values_are_all_hidden(key, tmp_path):
    other = new_key(tmp_path / "other.txt")
    encrypted = Encryptor([key.public, f" {other.public}\n"]).encrypted(SECRET)
    assert PASSWORD not in json.dumps(encrypted) and ENCODED not in json.dumps(encrypted)
    assert encrypted["metadata"]["annotations"] == {"note": "visible"}
    assert [Decryptor([file]).decrypted(encrypted) for file in (key.file, other.file)] == [SECRET, SECRET]


def test_other_kinds_are_left_alone(key):
    custom = SECRET | {"apiVersion": "example.com/v1", "data": "text"}
    assert Encryptor([key.public]).encrypted(custom) == custom == Decryptor().decrypted(custom)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_key_file_that_windows_saved_works(key, encoding):
    key.file.write_bytes(key.file.read_text().replace("\n", "\r\n").encode(encoding))
    assert Decryptor([key.file]).decrypted(Encryptor([key.public]).encrypted(SECRET)) == SECRET


@pytest.mark.parametrize("mode", ["--yes", "--dry-run"])
def test_s3_needs_a_recipient_or_consent_to_plaintext(offline, sink, mode):
    env = {"AWS_ENDPOINT_URL": sink.url, "AWS_ACCESS_KEY_ID": "key", "AWS_SECRET_ACCESS_KEY": "secret"}
    result = offline("run", mode, "-r", "configmaps", "--backup-dir", "s3://bucket/folder", env=env, code=2)
    assert "--backup-recipient" in result.err and "--backup-plaintext" in result.err
    assert sink.requests == []


def test_plaintext_needs_backups_and_no_recipient(offline, key):
    assert "needs --backup-dir" in offline.run("--backup-plaintext", code=2).err
    both = "--backup-dir", "saved", "--backup-plaintext", "--backup-recipient", key.public
    assert "contradict" in offline.run(*both, code=2).err


def test_a_wrong_recipient_is_refused_and_a_private_key_is_never_quoted(key):
    mistyped = key.public[:-2], key.private, key.private.lower(), key.private[5:], key.file.read_text(), ""
    for text in (*mistyped, f"{key.public} {key.private}", "ssh-ed25519 AAAA"):
        with pytest.raises(UsageError, match="age-keygen -y") as refusal:
            Encryptor([key.public, text])
        assert key.private[-20:] not in str(refusal.value).upper()


@pytest.mark.parametrize("between", ["\n", " ", ","])
def test_a_second_key_in_one_recipient_is_not_dropped_as_a_comment(key, between):
    ssh = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIHsKLqeplhpW+uObz5dvMgjz1OxfM/XXUB+VHtZ6isGN ops"
    for second in (key.public, ssh):
        with pytest.raises(UsageError, match="several keys: repeat the flag"):
            Encryptor([f"{ssh}{between}{second}"])


@pytest.mark.parametrize(
    ("recipient", "kind"),
    [("age1pq1qqqq", "post-quantum"), ("AGE-SECRET-KEY-PQ-1QQQQ", "post-quantum"), ("age1yubikey1qqqq", "plugin")],
)
def test_a_kind_of_recipient_that_is_not_supported_is_named(recipient, kind):
    with pytest.raises(UsageError, match=f"{kind}.*not supported") as refused:
        Encryptor([recipient])
    assert recipient not in str(refused.value)


def test_a_post_quantum_identity_is_named(tmp_path, caplog):
    (tmp_path / "pq.txt").write_text("# public key: age1pq1qqqq\nAGE-SECRET-KEY-PQ-1QQQQ\n")
    Decryptor([tmp_path / "pq.txt"])
    assert "has a post-quantum key, which is not supported" in caplog.text


def test_each_way_to_lack_the_key_has_its_cause_and_shows_no_key(key, tmp_path, caplog):
    encrypted = Encryptor([key.public]).encrypted(SECRET)
    (cut := tmp_path / "cut.txt").write_text(key.private[:-1])
    causes = {
        "restore it again with --identity FILE": [],
        "does not decrypt it": [new_key(tmp_path / "other.txt").file],
        "No such file": [tmp_path / "absent.txt"],
        "is not a key file": [cut],
        "not the key itself": [Path(key.private)],
    }
    for cause, files in causes.items():
        with pytest.raises(CannotDecrypt, match=cause) as failure:
            Decryptor(files).decrypted(encrypted)
        assert key.private[-20:-1] not in str(failure.value) + caplog.text


def test_a_damaged_ciphertext_is_never_taken_for_data(key):
    encrypted = Encryptor([key.public]).encrypted(SECRET)
    for length in range(0, len(encrypted["data"]) - 40, 7):
        with pytest.raises(CannotDecrypt):
            Decryptor([key.file]).decrypted(encrypted | {"data": encrypted["data"][:length]})


def test_without_the_library_the_error_names_the_extra(key, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyrage", None)
    with pytest.raises(UsageError, match="the extra `age`"):
        Encryptor([key.public])


def test_a_wrong_recipient_is_exit_2_before_any_request(sweeper, proxy, key):
    assert "age1nope" in sweeper.run("--backup-dir", "saved", "--backup-recipient", "age1nope", code=2).err
    assert "needs --backup-dir" in sweeper.run("--backup-recipient", key.public, code=2).err
    assert proxy.requests == []


@pytest.mark.cluster
def test_what_the_age_program_encrypted_can_be_restored(key):
    plaintext = json.dumps({"data": SECRET["data"], "annotations": SECRET["metadata"]["annotations"]})
    encrypted = SECRET | {"data": run("age", "--armor", "-r", key.public, stdin=plaintext)}
    assert Decryptor([key.file]).decrypted(encrypted) == SECRET


def test_secrets_and_helm_records_are_encrypted_and_come_back_only_with_the_key(plane, kube, sweeper, tmp_path):
    run("age-keygen", "-o", identity := tmp_path / "age.txt")
    kube.create("Secret", "plain", EXPIRED, data=SECRET["data"])
    sweeper.run("--backup-dir", "saved")
    kube.create("Secret", "db", EXPIRED, annotations=SECRET["metadata"]["annotations"], data=SECRET["data"])
    objects.install_release(plane, tmp_path, kube.namespace, "app", f"--labels={TTL}={EXPIRED}")
    record = kube.get("Secret", "sh.helm.release.v1.app.v1")["data"]["release"]
    flags = "--backup-dir", "saved", "--backup-recipient", run("age-keygen", "-y", identity).strip()
    swept = sweeper.run(*flags, config={"helmReleases": True})

    texts = {item["name"]: (tmp_path / item["backup"]).read_text() for item in swept.report["items"]}
    assert len(texts) == 2 and not any(value in str(texts) for value in (PASSWORD, ENCODED, record[:40]))
    [saved] = json.loads(texts["db"])["items"]
    decrypted = json.loads(run("age", "-d", "-i", identity, stdin=saved["data"]))
    assert base64.b64decode(decrypted["data"]["password"]) == PASSWORD.encode()
    assert len(sweeper("history", "saved", "-o", "json").report["items"]) == 3

    # A tool that does not know the format cannot create the Secret empty either.
    assert kube.request("POST", kube.path("Secret"), saved | {"metadata": {"name": "db"}}).status == 400
    assert "2 failed" in sweeper("restore", "saved", "--yes", code=4).out
    assert kube.names("Secret") == ["plain"] and kube.names("ConfigMap") == ["app-app"]

    restored = sweeper("restore", "saved", "--yes", "--identity", identity, "-v")
    assert not any(value in restored.out + restored.err for value in (PASSWORD, ENCODED, "AGE-SECRET-KEY"))
    db = kube.get("Secret", "db")
    assert db["data"] == SECRET["data"] and PASSWORD in db["metadata"]["annotations"][LAST_APPLIED]
    assert plane.tool("helm", "list", "-q", "-n", kube.namespace).stdout == "app\n"
    assert sweeper("restore", "saved", "--yes", "--identity", identity).out.endswith("4 exists.\n")
