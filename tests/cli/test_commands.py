"""Behaviour that all commands share, and the small commands."""

import json
import os

import pytest

from driftctl.cli.root import COMMANDS
from tests.samples import PARSE_RATE


@pytest.fixture
def three_steps(project):
    project.step({"src/a": "1"}, "--request", "Start")
    project.step({"src/a": "2"}, "-m", "two words", "--request", "Go on")
    project.step({"src/a": "3"})
    return project


def test_a_step_has_many_names(three_steps):
    names = {"1": b"1", "last": b"3", "last~2": b"1", "prompt": b"2", "prompt~1": b"1", "two words": b"2"}
    assert {name: three_steps.show(name, "src/a") for name in names} == names


def test_an_unknown_step_is_explained_in_a_line(three_steps):
    for name in ("0", "4", "-1", "last~3", "prompt~2", "green", "now", "nonesuch", "9" * 5000, ""):
        assert len(three_steps.error("show", "--step", name, "src/a").splitlines()) == 1


def test_an_empty_step_name_is_not_treated_as_missing(three_steps):
    assert "no step" in three_steps.error("diff", 1, "")


def test_a_label_given_twice_means_the_later_step(three_steps):
    three_steps.step({}, "-m", "two words")
    assert three_steps.show("two words", "src/a") == b"3"


@pytest.mark.parametrize(
    "words",
    [
        *(["snapshot", "-m", label] for label in ("7", "last", "prompt~1", "green", "now", " ")),
        *(["snapshot", "--cost", cost] for cost in ("-1", "nan", "inf")),
        ["snapshot", "--at", "yesterday"],
        ["snapshot", "--tokens", "9" * 30],
        ["snapshot", "--fail-on", "loud"],
        ["snapshot", "--store", ""],
        ["snapshot", "--repo", ""],
        ["snapshto"],
        ["restore"],
    ],
    ids=" ".join,
)
def test_wrong_usage_exits_2_in_two_lines_and_records_nothing(project, words):
    done = project.ctl(*words, status=2)
    assert not done.stdout
    assert len(done.stderr.splitlines()) <= 2
    assert not (project.base / "stores").exists()


def test_every_command_has_help_with_an_example(project):
    for command in COMMANDS:
        assert "Example" in project.text(command, "--help")


def test_before_the_first_snapshot_commands_say_how_to_start(project):
    for words in (["log"], ["diff"], ["show", "--step", 1, "a"], ["restore", "--step", 1]):
        assert "driftctl snapshot" in project.error(*words)
    assert "driftctl snapshot" in project.text("status")
    assert not (project.base / "stores").exists()


def test_shared_options_work_before_and_after_the_name(project):
    project.write({"a": "a"})
    options = ("-C", project.root, "--store", project.base / "named", "--json")
    assert json.loads(project.text(*options, "snapshot", cwd=project.home))["created"]
    for words in (["snapshot"], ["log"], ["diff"], ["store", "path"], ["config", "get", "session.gap"]):
        before = project.text(*options, *words, cwd=project.home)
        assert before == project.text(*words, *options, cwd=project.home)
        assert json.loads(before)["schema"] == 1
    assert project.text("--store", "../named", "show", "--step", 1, "a", cwd=project.home) == "a"


def test_a_path_is_from_the_current_folder_or_from_the_root(three_steps):
    (three_steps.base / "link").symlink_to(three_steps.root)
    for path in ("a", "./a", "../src/a", ":/src/a", three_steps.root / "src/a", three_steps.base / "link/src/a"):
        assert three_steps.text("show", "--step", 1, path, cwd="src") == "1"
    assert "No step holds src/src/a" in three_steps.error("show", "--step", 1, "src/a", cwd="src")


def test_the_project_is_the_nearest_folder_with_a_store_or_a_repository(project):
    def found():
        return project.json("status", cwd="a/b/c")["project"]

    project.write({"a/b/c/file": "x"})
    assert found() == str(project.root / "a/b/c")
    project.git("init")
    assert found() == str(project.root)
    project.ctl("snapshot", "-C", "a")
    assert found() == str(project.root / "a")
    assert "not a folder" in project.error("status", "-C", "nonesuch")


def test_a_repository_of_dotfiles_is_not_the_project_of_folders_below_it(project):
    project.git("init", cwd=project.home)
    (work := project.home / "work").mkdir()
    assert project.json("status", cwd=work)["project"] == str(work)


def test_stores_are_in_the_state_folder_unless_moved(project):
    assert project.text("store", "path").startswith(f"{project.base}/stores/project-")
    state = {"DRIFTCTL_HOME": "", "XDG_STATE_HOME": str(project.home / "state")}
    assert project.text("store", "path", env=state).startswith(str(project.home))


def test_a_missing_git_is_named(project):
    assert "git is not on PATH" in project.error("snapshot", env={"PATH": str(project.home)})


def test_status_summarizes_the_project(three_steps):
    three_steps.step({".env": "KEY=1", "b": "b"}, "--cost", "1.5", "--tokens", 2000)
    text = three_steps.text("status")
    for words in ("4 in 1 session", "2 stored, 1 skipped", "$1.50, 2,000 tokens", "nothing is degraded"):
        assert words in text


def test_status_leaves_out_the_features_that_are_off_and_its_json_keeps_them(three_steps):
    def rows():
        return {line.split()[0] for line in three_steps.text("status").splitlines()}

    assert not rows() & {"Green", "Hooks", "Guard", "Gate", "Limit", "Daemon"}
    assert {"last_green", "hooks", "guard", "daemon"} <= three_steps.json("status").keys()
    three_steps.ctl("hooks", "install", "--agent", "claude-code")
    assert rows() & {"Hooks", "Guard", "Gate", "Limit"} == {"Hooks", "Guard"}


def test_help_lists_the_daily_commands_before_the_plumbing(project):
    text = project.text("--help")
    positions = [text.index(f"\n  {name} ") for name in ("prompts", "undo", "proxy", "agent-event")]
    assert max(positions[:2]) < positions[2] < positions[3]


def test_the_log_of_a_file_follows_it_through_renames(project):
    project.step({"old.py": PARSE_RATE})
    project.step({"other": "x"}, "-m", "aside")
    project.step({"old.py": None, "new.py": PARSE_RATE})
    assert [it["step"] for it in project.json("log", "new.py")["steps"]] == [1, 3]
    assert [it["label"] for it in project.json("log", "-n", 2)["steps"]] == ["aside", None]
    assert "R old.py → new.py" in project.text("log")
    assert "No step holds" in project.error("log", "nonesuch")


@pytest.mark.parametrize("shell", ["zsh", "fish"])
def test_each_shell_has_a_completion_script(project, shell):
    assert f"_DRIFTCTL_COMPLETE={shell}_complete" in project.text("completion", shell)


def test_commands_labels_and_settings_are_completed(three_steps):
    def offered(*words, **options):
        env = {"_DRIFTCTL_COMPLETE": "fish_complete", "COMP_WORDS": " ".join(("driftctl", *words))}
        rows = three_steps.text(env=env | {"COMP_CWORD": words[-1]}, **options).splitlines()
        return [row.partition(",")[2].partition("\t")[0] for row in rows]

    assert offered("sna") == ["snapshot"]
    assert offered("show", "--step", "tw") == offered("diff", "tw") == ["two words"]
    assert offered("-C", os.fspath(three_steps.root), "diff", "tw", cwd=three_steps.home) == ["two words"]
    assert offered("config", "get", "session.g") == ["session.gap"]


def test_a_command_is_suggested_only_if_it_is_close(project):
    assert "Did you mean snapshot?" in project.error("snapshto", status=2)
    assert "Did you mean" not in project.error("zzzz", status=2)
