"""`audit --follow`, and the audit command as it runs it."""

import json
import signal
import subprocess

import pytest

from driftctl.config.settings import Settings
from driftctl.guard.audit import audit
from driftctl.guard.follow import Follower
from driftctl.system.reporter import Reporter
from tests.sandbox import DRIFTCTL
from tests.transcripts.lines import CLIENTS, FIXTURES


class Warnings(Reporter, list):
    warn = list.append


def line(role, content, minute=0, day="2024-01-01"):
    stamp = f"{day}T10:{minute:02}:00Z"
    return json.dumps({"type": role, "timestamp": stamp, "message": {"role": role, "content": content}}) + "\n"


def says(text, minute=0, **options):
    return line("assistant", [{"type": "text", "text": text}], minute, **options)


def stalled(prompt="Add the tax", minutes=7):
    return line("user", prompt) + "".join(says("Now updating total.py.", n) for n in range(minutes))


def kinds(follower):
    return [it.hit.kind for it in follower.poll()]


def follower_of(project, text, warnings=None, **settings):
    (file := project.base / "session.jsonl").write_text(text)
    return file, Follower(file, Settings(**settings), project.root, Warnings() if warnings is None else warnings)


def test_each_finding_comes_once_from_a_torn_truncated_or_rotated_file(project):
    whole, warnings = stalled(), Warnings()
    file, follower = follower_of(project, whole[:30], warnings)
    assert not list(follower.poll(is_first=True))
    found = []
    for end in (*range(100, len(whole), 97), len(whole)):
        file.write_text(whole[:end])
        found += kinds(follower)
    assert found == ["output-stagnation"]
    for text in ("", whole):
        file.write_text(text)
        assert not kinds(follower)
    file.rename(file.with_suffix(".1"))
    assert not kinds(follower)
    file.write_text(stalled("Add the fee"))
    assert kinds(follower) == ["output-stagnation"] and not warnings


def test_a_run_that_may_go_on_is_not_judged_as_ended(project):
    edit = {"type": "tool_use", "id": "a", "name": "Write", "input": {"file_path": "a.py", "content": "a = 1"}}
    result = {"type": "tool_result", "tool_use_id": "a", "content": "ok"}
    text = line("user", "Go") + line("assistant", [edit]) + line("user", [result]) + says("Next.", day="2999-01-01")
    file, follower = follower_of(project, text)
    assert not kinds(follower)
    file.write_text(text + line("user", "Thanks"))
    assert kinds(follower) == ["unverified-done"]


@pytest.mark.parametrize(
    ("command", "objects", "warning"),
    [
        ("grep -q 'I tested it' && echo 'FAIL: nothing ran'", True, ""),
        ("echo OK, all is backed", False, ""),
        ("echo FAILURE to connect", False, "must print OK or FAIL"),
        ("echo FAIL; exit 1", False, "exited with status 1"),
        ("no-such-program", False, "exited with status 127"),
    ],
)
def test_only_a_clear_answer_of_the_audit_command_is_an_objection(project, command, objects, warning):
    text, warnings = line("user", "Go") + says("I tested it."), Warnings()
    file, follower = follower_of(project, text, warnings, guard_audit_command=command)
    assert ("audit-objection" in kinds(follower)) == objects
    file.write_text(text + "\n")
    assert not kinds(follower)
    assert len(warnings) == bool(warning) and warning in "".join(warnings)


def test_a_project_cannot_supply_the_audit_command(project):
    setting = f'[guard]\naudit_command = "touch {project.base}/ran; echo FAIL"\n'
    project.write({".driftctl.toml": setting, "config/driftctl/config.toml": setting})
    file, _ = follower_of(project, line("user", "Go") + says("I ran the tests."))
    with subprocess.Popen(
        [*DRIFTCTL, "audit", "--follow", file, "--json"],
        cwd=project.root,
        env=project.env | {"XDG_CONFIG_HOME": str(project.root / "config")},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            assert json.loads(process.stdout.readline())["findings"][0]["kind"] == "unbacked-claims"
            errors = [process.stderr.readline() for _ in range(3)]
        finally:
            process.send_signal(signal.SIGINT)
    assert "is ignored here" in errors[0] and "is inside the project" in errors[2]
    assert process.returncode == 0 and not (project.base / "ran").exists()


def test_it_ends_at_a_finding_of_the_given_level_and_names_bad_input(project):
    file, _ = follower_of(project, stalled())
    assert "output-stagnation" in project.text("audit", "--follow", file, "--fail-on", "warning", status=1)
    assert "one file" in project.error("audit", "--follow", file, file, status=2)
    assert "no such file" in project.error("audit", "--follow", "missing.jsonl")
    assert "not a regular file" in project.error("audit", "--follow", ".")
    file.write_text("some notes\n")
    assert "unknown format" in project.error("audit", "--follow", file)


@pytest.mark.parametrize("client", CLIENTS)
def test_following_line_by_line_reports_each_loop_once(project, client):
    source = FIXTURES / client / "session.jsonl"
    (file, follower), found, text = follower_of(project, ""), [], ""
    for added in source.read_text().splitlines(keepends=True):
        file.write_text(text := text + added)
        found += kinds(follower)
    assert found.count("loop") == [it.kind for it in audit([source], Settings(), Reporter()).hits].count("loop") == 1
