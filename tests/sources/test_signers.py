"""Signatures and allowed signers, held against the real ssh-keygen."""

import base64
import subprocess

import pytest

from skillkit.bundle.sign import normalised, signing_key, statement
from skillkit.errors import ConfigError, IntegrityError
from skillkit.sources.signing.signers import Signers
from tests.support.signing import make_key, simulated_hardware_signature, ssh_keygen

NAME, DIGEST = "team/greeter", "sha256:" + "a" * 64


@pytest.fixture(scope="module")
def ann(tmp_path_factory):
    return make_key(tmp_path_factory.mktemp("keys"))


@pytest.fixture(scope="module")
def signature(ann):
    return ann.sign(NAME, DIGEST)


def openssh_accepts(folder, line, signature):
    (folder / "allowed").write_text(f"{line}\n")
    (folder / "sig").write_text(signature)
    files = ("-f", folder / "allowed", "-s", folder / "sig")
    try:
        ssh_keygen(
            "-Y", "verify", "-n", "skillkit", "-I", "ann", *files, stdin=statement(NAME, DIGEST)
        )
    except subprocess.CalledProcessError:
        return False
    return True


def accepts(line, signature):
    try:
        return Signers.parse(line).check(NAME, DIGEST, [signature]) == "ann"
    except IntegrityError:
        return False


@pytest.mark.parametrize(
    ("kind", "bits"),
    [("ed25519", 256), ("rsa", 2048), ("ecdsa", 256), ("ecdsa", 384), ("ecdsa", 521)],
)
def test_each_kind_of_key_signs_one_name_and_digest(tmp_path, kind, bits):
    key = make_key(tmp_path, "ann", "-b", bits, kind=kind)
    signed = key.sign(NAME, DIGEST)
    assert accepts(key.line, signed)
    assert signing_key(signed, NAME, DIGEST).fingerprint == key.fingerprint
    assert normalised(signed.replace("\n", "\r\n")) == signed
    for name, digest in [("other/greeter", DIGEST), (NAME, "sha256:" + "b" * 64)]:
        with pytest.raises(IntegrityError, match="does not match its name and content"):
            Signers.parse(key.line).check(name, digest, [signed])


def test_a_simulated_hardware_key_passes_here_and_in_openssh(tmp_path):
    public, signed = simulated_hardware_signature(NAME, DIGEST)
    assert accepts(f"ann {public}", signed)
    assert openssh_accepts(tmp_path, f"ann {public}", signed)


@pytest.mark.parametrize(
    ("options", "allowed"),
    [
        ('namespaces="git,skillkit"', True),
        ('NAMESPACES="skill*"', True),
        ('namespaces="git"', False),
        ('namespaces="*,!skillkit"', False),
        ('namespaces="[s]killkit"', False),
        ('valid-after="20200101",valid-before="299901011200Z"', True),
        ('valid-before="20200101"', False),
        ('namespaces="skillkit",valid-after="29990101000000"', False),
    ],
)
def test_options_mean_what_they_mean_to_openssh(tmp_path, ann, signature, options, allowed):
    line = f"ann {options} {ann.public}"
    assert accepts(line, signature) == openssh_accepts(tmp_path, line, signature) == allowed


def test_lines_as_people_save_them(ann, signature):
    bare = " ".join(ann.public.split()[:2])
    for text, signer in [
        (f"\ufeff# The team\r\n\r\n  ann\t{bare}  \r\n", "ann"),
        (f'"Ann Ó Sé" {bare} it\'s "hers', "Ann Ó Sé"),
        (ann.public, "ann@laptop"),
        (bare, ann.fingerprint),
        (f'old valid-before="20200101" {bare}\nnew {bare}', "new"),
    ]:
        assert Signers.parse(text).check(NAME, DIGEST, ["junk", signature]) == signer


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("# nobody", "lists no key"),
        ("\nann SHA256:abc", "line 2: it has no Ed25519"),
        ("ann ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIA==", "cut short"),
        ("ann cert-authority {key}", "certificate authorities"),
        ("Ann Lee {key}", "quote a name"),
        ('valid-before="20200101" {key}', "a name must come before"),
        ('ann valid-before="2020-01-01" {key}', "YYYYMMDD"),
        ("-----BEGIN OPENSSH PRIVATE KEY-----", "this is a private key"),
    ],
)
def test_a_bad_list_is_an_error(ann, line, cause):
    with pytest.raises(ConfigError, match=cause):
        Signers.parse([line.format(key=ann.public)])


def test_a_signature_made_for_git_or_by_a_weak_key_is_refused(tmp_path, ann):
    with pytest.raises(IntegrityError, match="not made with -n skillkit"):
        signing_key(ann.sign(NAME, DIGEST, namespace="git"), NAME, DIGEST)
    weak = make_key(tmp_path, "weak", "-b", 1024, kind="rsa")
    with pytest.raises(IntegrityError, match="fewer than 2048 bits"):
        signing_key(weak.sign(NAME, DIGEST), NAME, DIGEST)


@pytest.mark.parametrize("kind", ["ed25519", "ecdsa"])
def test_no_changed_missing_or_added_byte_passes(tmp_path, kind):
    first, *middle, last = make_key(tmp_path, kind=kind).sign(NAME, DIGEST).splitlines()
    raw = base64.b64decode("".join(middle))
    flipped = [raw[:i] + bytes([raw[i] ^ 1]) + raw[i + 1 :] for i in range(len(raw))]
    for damaged in [*flipped, *(raw[:i] for i in range(len(raw))), raw + bytes(4)]:
        with pytest.raises(IntegrityError):
            signing_key(f"{first}\n{base64.b64encode(damaged).decode()}\n{last}", NAME, DIGEST)
