"""Secret files reach no blob, whichever command reads the project."""

import json
import time

import pytest

from driftctl.config.exclusions import is_secret_unless_tracked
from driftctl.text.private_keys import is_private_key
from driftctl.worktree import scanner, stat_cache
from tests.samples import MERGE, WRAP


def pem(label, headers=""):
    return f"-----BEGIN {label}-----\n{headers}aHVudGVyMg+/\nhunter2==\n-----END {label}-----\n"


KEY = pem("OPENSSH PRIVATE KEY")
CRYPT = "vault/** filter=git-crypt diff=git-crypt\nvault/open.txt !filter\n"


def blobs(project, store=None):
    shadow = f"{store or project.store}/shadow.git"
    return project.git("--git-dir", shadow, "cat-file", "--batch-all-objects", "--batch").stdout


def test_usual_names_and_backup_copies_are_secret_but_templates_and_source_are_not():
    secret = """prod.env a/.dev.vars .dev.vars.staging x.auto.tfvars kubeconfig .env-local .env~ #.env# .prod.env.swp
        server.key.bak id_rsa.old .kube/config.bak .streamlit/secrets.toml AuthKey_A.p8 .my.cnf examples/prod.env"""
    plain = """example.env .env-sample prod.env.example terraform.tfvars.dist secrets.example.toml kubeconfig.go
        secrets.py env.ts .env-cmdrc.js a.py.bak id_rsa.pub.bak environment.yml secretary.txt kubeconfig.md"""
    assert list(filter(is_secret_unless_tracked, f"{secret} {plain}".split())) == secret.split()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_private_key_is_known_by_its_content(encoding, line_end):
    keys = [
        KEY,
        "Private-Key: (2048 bit, 2 primes)\nmodulus:\n    00:c1\n" + pem("PRIVATE KEY"),
        f"-----BEGIN PRIVATE KEY-----\\n{'MIIE' * 16}\\n-----END PRIVATE KEY-----",
        pem("RSA PRIVATE KEY", "Proc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,AB\n\n"),
        pem("PGP PRIVATE KEY BLOCK", "\n"),
        pem("EC PARAMETERS") + pem("EC PRIVATE KEY"),
        "Bag Attributes\n    localKeyID: 01\nsubject=CN = a\n" + pem("CERTIFICATE") + pem("PRIVATE KEY"),
        "PuTTY-User-Key-File-3: ssh-ed25519\nEncryption: none\n",
        "# created: 2024-01-01\n# public key: age1abc\nAGE-SECRET-KEY-1QQPZ\n",
        json.dumps({"type": "service_account", "private_key": pem("PRIVATE KEY")}, indent=2),
    ]
    others = [
        f'KEY = """\n{KEY}"""\n',
        f"const key = `\n{KEY}`;\n",
        f"# Keys\n\n```\n{KEY}```\n",
        f"A key looks like this:\n\n{KEY}",
        "-----BEGIN PRIVATE KEY----- is the first line of a key.\n",
        "-----BEGIN PRIVATE KEY-----\n<your key>\n-----END PRIVATE KEY-----\n",
        pem("CERTIFICATE") + pem("PUBLIC KEY"),
        json.dumps({"type": "service_account", "private_key": "-----BEGIN PRIVATE KEY-----\n...\n"}),
        json.dumps({"cases": [KEY]}),
    ]
    assert [it for it in (*keys, *others) if is_private_key(it.replace("\n", line_end).encode(encoding))] == keys


@pytest.mark.parametrize("in_git", [False, True])
def test_no_command_that_scans_stores_a_secret(project, in_git):
    project.commit({"a": "a"}) if in_git else project.write({"a": "a"})
    project.step({".gitattributes": CRYPT})
    project.write({"prod.env": "hunter2", "deploy": KEY, "vault/db.yml": "hunter2", "vault/open.txt": "open"})
    assert "hunter2" not in project.text("diff", 1, "now")
    project.ctl("restore", "--step", 1, "--delete", "--dry-run")
    assert {it["path"] for it in project.step()["skipped"]} == {"prod.env", "deploy", "vault/db.yml"}
    assert project.stored() == {"a", ".gitattributes", "vault/open.txt"}
    assert b"hunter2" not in blobs(project)


def test_the_filter_of_a_nested_repository_and_of_info_attributes_counts(project):
    project.commit({"a": "a"})
    project.git("init", "lib")
    project.write({".git/info/attributes": "b filter=git-crypt-team\n", "lib/.gitattributes": CRYPT})
    project.step({"b": "hunter2", "lib/vault/x": "hunter2", "lib/b": "b"})
    assert project.stored() == {"a", "lib/.gitattributes", "lib/b"}


def test_a_key_that_an_earlier_version_stored_is_skipped_though_it_has_not_changed(project):
    def as_released():
        scanner.is_private_key = lambda _: False
        scanner.index_stamp = lambda it: f"{it.st_size} {it.st_mtime_ns} {it.st_ctime_ns} {it.st_ino}"
        stat_cache._VERSION = 1

    project.write({"deploy": KEY})
    time.sleep(0.06)
    assert project.json("snapshot", prepare=as_released)["skipped"] == []
    assert [it["path"] for it in project.step()["skipped"]] == ["deploy"]


def test_replay_skips_keys_and_what_was_or_will_be_under_git_crypt(project):
    project.commit({"vault/early": "hunter2", "deploy": KEY, "prod.env": "tracked"})
    project.commit({".gitattributes": CRYPT, "vault/db.yml": "hunter2", "vault/open.txt": "open"})
    project.commit({".gitattributes": None, "vault/db.yml": "now public"})
    result = project.json("replay")
    assert {it["path"] for it in result["skipped"]} == {"vault/early", "deploy", "vault/db.yml"}
    stored = blobs(project, result["store"])
    assert b"hunter2" not in stored
    assert all(text in stored for text in (b"tracked", b"now public"))


def test_replay_goes_on_when_a_partial_clone_lacks_old_attributes(project):
    project.commit({".gitattributes": CRYPT, "a": "a"})
    project.commit({".gitattributes": "*.png binary\n", "locked": "\0GITCRYPT\0cipher"})
    project.git("config", "uploadpack.allowFilter", "true")
    project.git("clone", "--filter=blob:none", f"file://{project.root}", "../clone")
    assert {it["path"] for it in project.json("replay", cwd="../clone")["skipped"]} == {".gitattributes", "locked"}


def test_check_does_not_look_into_secrets(project):
    def flagged():
        project.git("add", "-A")
        return {it["path"] for it in project.json("check", status=None)["findings"]}

    project.commit({"vault/merge.py": MERGE, "wrap.py": WRAP, "deploy": KEY})
    project.commit({"deploy": KEY + "\n# rotated\n"})
    project.write({"merge.py": MERGE, "vault/wrap.py": WRAP, "deploy": KEY})
    assert flagged() == {"merge.py", "vault/wrap.py"}
    project.write({".gitattributes": CRYPT})
    assert flagged() == set()


def test_finder_files_are_left_out(project):
    assert project.step({".DS_Store": "x", "d/.DS_Store": "x", "a": "a"})["skipped"] == []
    assert project.stored() == {"a"}


def test_purge_does_not_say_that_a_secret_will_be_stored_again(project):
    project.step({"deploy": "old", "notes": "old"})
    project.step({"deploy": KEY})
    secret, plain = (project.ctl("store", "purge", name) for name in ("deploy", "notes"))
    assert b".driftignore" in plain.stdout + plain.stderr
    assert b".driftignore" not in secret.stdout + secret.stderr
