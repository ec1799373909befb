"""Settings: where they come from, and what a project's file may not do."""

import pytest

from driftctl.config.settings import SETTINGS


@pytest.fixture
def user_file(project):
    file = project.home / ".config/driftctl/config.toml"
    file.parent.mkdir(parents=True)
    return file


def test_the_projects_file_comes_before_the_users_and_that_before_the_default(project):
    assert project.text("config", "get", "session.gap") == "30m\n"
    project.ctl("config", "set", "session.gap", "60m")
    assert project.text("config", "get", "session.gap") == "1h\n"
    project.write({".driftctl.toml": '[session]\ngap = "5m"\n'})
    assert "comes first" in project.error("config", "set", "session.gap", "2h", status=0)
    setting = project.json("config", "get", "session.gap")
    assert (setting["value"], setting["source"]) == ("5m", str(project.root / ".driftctl.toml"))


@pytest.mark.parametrize("key", ["guard.mode", "guard.budget", "rules.over-limit", "proxy.upstream", "alerts.urls"])
def test_the_projects_file_cannot_loosen_the_guard_or_redirect_data(key):
    assert not SETTINGS[key].in_project


def test_every_setting_is_listed_with_its_meaning(project):
    settings = project.json("config", "list")["settings"]
    assert {"goal.file", "plan.file", "session.gap", "limits.files", "rules.pivot"} <= {it["key"] for it in settings}
    text = project.text("config", "list")
    assert all(it["meaning"] and it["meaning"] in text for it in settings)


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("[limits]\nfile_size = 1", "limits.file_size is ignored here"),
        ('secrets.patterns = ["*"]', "secrets.patterns is ignored here"),
        ("session.gpa = 5", "Did you mean session.gap?"),
        ('session.gap = "soon"', "must be a duration"),
        ('goal.file = "../GOAL.md"', "inside the project"),
        ("[session", "TOML"),
        pytest.param("pivot.lines = " + "9" * 5000, "TOML", id="endless number"),
        pytest.param("a = " + "[" * 5000, "TOML", id="endless nesting"),
    ],
)
def test_an_error_in_the_projects_file_only_warns(project, text, warning):
    project.write({".driftctl.toml": text, "a": "kept"})
    assert warning in project.error("snapshot", status=0)
    assert project.show(1, "a") == b"kept"


def test_an_error_in_the_users_file_is_fatal_and_can_be_fixed(project, user_file):
    user_file.write_text('[limits]\nfiles = "many"\n')
    assert "limits.files must be" in project.error("snapshot")
    project.ctl("config", "unset", "limits.files")
    assert project.step()["created"]


def test_setting_keeps_the_files_comments_and_permissions(project, user_file):
    user_file.write_text("# mine\nsession.gap = '1h'\n")
    user_file.chmod(0o600)
    project.ctl("config", "set", "session.gap", "2h")
    project.ctl("config", "set", "rules.pivot", "off")
    assert user_file.read_text().startswith("# mine\n")
    assert user_file.stat().st_mode & 0o777 == 0o600
    assert [project.text("config", "get", key) for key in ("session.gap", "rules.pivot")] == ["2h\n", "false\n"]


@pytest.mark.parametrize(
    ("key", "value"),
    [("session.gpa", "1h"), ("limits.files", "0"), ("rules.pivot", "maybe"), ("secrets.patterns", "vault\\")],
)
def test_a_wrong_key_or_value_is_not_saved(project, user_file, key, value):
    assert key in project.error("config", "set", key, value, status=2)
    assert not user_file.exists()
