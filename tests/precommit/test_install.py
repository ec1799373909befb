import json
import os
import shutil
import sys
import tomllib
from pathlib import Path

import pytest
import yaml

from driftctl.precommit import check
from driftctl.precommit.hook_script import SHARED_LINE
from driftctl.precommit.hooks_dir import HooksDir, Owner
from driftctl.precommit.snippets import snippet_for
from tests.sandbox import before_call, files_in

CHECKOUT = Path(__file__).parents[2]
HOOK = ".git/hooks/pre-commit"
LEVEL = "LEVEL = 20\n"
RATES = LEVEL + "\n\ndef add_duty(price):\n    return price * (100 + LEVEL) / 100\n"
SHOP = "from rates import add_duty\n\nprint(add_duty(5))\n"
CRASHES = [
    "import sys; sys.tracebacklimit = 0; import missing",
    "import os; os.kill(os.getpid(), 11)",
    "raise SystemExit(2)",
]


@pytest.fixture
def shop(project):
    project.commit({"rates.py": RATES, "shop.py": SHOP})
    return project


def script(project, name, text):
    project.write({name: text})
    (project.root / name).chmod(0o755)


def commit(project, *args, status=0, **options):
    """What the hooks said."""
    return project.git("commit", "-q", "--allow-empty", "-m", "work", *args, status=status, **options).stderr.decode()


def lose_function(project, *, cwd=".", **options):
    project.write({f"{cwd}/rates.py": LEVEL})
    return commit(project, "-a", cwd=cwd, **options)


def install_from(project, python):
    project.ctl("hooks", "install", prepare=lambda: setattr(sys, "executable", str(python)))


def failing_program(project, name, error):
    script(project, f"../bin/{name}", f'#!/bin/sh\nexec "{sys.executable}" -c "{error}"\n')
    return project.base / "bin" / name


def install_for_user(project):
    """Put driftctl where pipx does, and nowhere on the PATH."""
    project.link("../home/.local/bin/driftctl", Path(sys.executable).with_name("driftctl"))
    project.env["PATH"] = ":".join(it for it in project.env["PATH"].split(":") if not Path(it, "driftctl").exists())


def use_framework(project, repos, *options):
    project.env["PATH"] = f"{Path(sys.executable).parent}:{project.env['PATH']}"
    project.commit({".pre-commit-config.yaml": json.dumps({"repos": repos})})
    project.run(sys.executable, "-m", "pre_commit", "install", *options)


def published_hook():
    """It runs the driftctl under test, so that the framework has nothing to download."""
    (hook,) = yaml.safe_load((CHECKOUT / ".pre-commit-hooks.yaml").read_text())
    return [{"repo": "local", "hooks": [hook | {"language": "system"}]}]


def test_a_lost_function_stops_the_commit_and_each_override_works(shop):
    shop.ctl("hooks", "install")

    said = lose_function(shop, status=1)

    assert all(it in said for it in ("add_duty", "--no-verify", "DRIFTCTL_OFF=1", "rules.function-lost false"))
    assert "add_duty" in commit(shop, "-a", env={"DRIFTCTL_OFF": "False"}, status=1)
    assert commit(shop, "-a", env={"DRIFTCTL_OFF": "1"}) == ""
    shop.git("reset", "--soft", "HEAD~")
    shop.follow(said.splitlines()[-1].partition(":")[2])
    assert commit(shop) == ""


def test_only_what_git_commits_is_judged(shop):
    shop.ctl("hooks", "install")
    shop.write({"rates.py": RATES + "# staged\n"})
    shop.git("add", "rates.py")
    shop.write({"rates.py": LEVEL})

    assert commit(shop) == ""
    assert "add_duty" in commit(shop, "rates.py", status=1)
    shop.git("add", "rates.py")
    shop.write({"rates.py": RATES, "shop.py": SHOP + "# more\n"})
    assert commit(shop, "shop.py") == ""
    assert "add_duty" in commit(shop, status=1)
    assert shop.read("rates.py") == RATES and shop.git("stash", "list").stdout == b""


def test_the_first_commit_and_notes_pass_in_silence(project):
    project.git("init", "--template=")
    assert project.ctl("hooks", "install").stderr == b""
    project.write({"rates.py": RATES})
    project.git("add", "-A")
    assert commit(project) == ""

    project.git("rm", "rates.py")

    assert "work-deleted" in project.text("check")
    assert commit(project) == ""


def test_a_warning_is_shown_and_passes(shop):
    shop.commit({"rates.py": RATES.replace("20", "25")})
    shop.ctl("hooks", "install")
    shop.write({"rates.py": RATES})
    shop.git("add", "-A")

    shop.ctl("check", "--fail-on", "warning", status=1)
    assert "file-reverted" in commit(shop)


def test_a_merge_that_loses_a_function(project):
    project.commit({"rates.py": RATES})
    project.git("switch", "-c", "tidy")
    project.commit({"rates.py": LEVEL})
    project.git("switch", "main")
    project.commit({"shop.py": SHOP})
    project.ctl("hooks", "install")
    project.git("merge", "--no-commit", "tidy")

    assert "add_duty" in commit(project, status=1)


def test_one_hook_serves_every_worktree(shop):
    shop.git("worktree", "add", "../linked")

    assert shop.json("hooks", "install", cwd="../linked")["path"] == str(shop.root / HOOK)
    assert "add_duty" in lose_function(shop, cwd="../linked", status=1)
    assert commit(shop) == ""


def test_git_says_where_hooks_live(shop):
    shop.git("config", "core.hooksPath", "my hooks")
    (shop.root / "deep").mkdir()

    assert b"Do not commit it" in shop.ctl("hooks", "install", cwd="deep").stderr
    assert "add_duty" in lose_function(shop, status=1)
    assert not (shop.root / HOOK).exists()


def test_an_existing_hook_runs_once_and_is_put_back(shop):
    script(shop, HOOK, f"#!{sys.executable}\nimport os\nprint('mine')\nexit(int(os.environ['CODE']))")
    before = files_in(shop.root / ".git/hooks")

    assert [shop.json("hooks", "install")["changed"] for _ in range(2)] == [True, False]
    assert commit(shop, env={"CODE": "0", "DRIFTCTL_OFF": "1"}) == "mine\n"
    assert shop.run(HOOK, env={"CODE": "7"}, status=7).stdout == b"mine\n"
    assert "add_duty" in lose_function(shop, env={"CODE": "0"}, status=1)
    assert [shop.json("hooks", "uninstall")["changed"] for _ in range(2)] == [True, False]
    assert files_in(shop.root / ".git/hooks") == before
    assert not shop.json("hooks", "status")["installed"]


def test_an_existing_hook_keeps_its_name_and_its_neighbours(shop):
    dispatch = 'here=$(dirname "$0")\n. "$here/lib"\nfind "$0.d" -type f -exec {} \\;\necho ran >"$here/log"\n'
    script(shop, "tools/dispatch", dispatch + 'basename "$0"; cat "$here/../../shop.py"\n')
    script(shop, f"{HOOK}.d/lint", "#!/bin/sh\necho linted\n")
    shop.write({".git/hooks/lib": "echo sourced\n"})
    shop.link(HOOK, "../../tools/dispatch")
    shop.ctl("hooks", "install")

    assert commit(shop) == f"sourced\nlinted\npre-commit\n{SHOP}"
    assert shop.read(".git/hooks/log") == "ran\n" and not list(shop.root.glob(".git/hooks.*"))
    shop.ctl("hooks", "uninstall")
    assert os.readlink(shop.root / HOOK) == "../../tools/dispatch"


def test_a_disabled_hook_stays_disabled(shop):
    shop.write({HOOK: "#!/bin/sh\nexit 1\n"})
    shop.ctl("hooks", "install")

    assert commit(shop) == ""


def test_edits_to_a_hook_are_never_lost(shop):
    script(shop, HOOK, "#!/bin/sh\necho first\n")
    shop.ctl("hooks", "install")
    shop.write({HOOK: shop.read(HOOK) + "echo added\n"})
    assert b"driftctl-edited-pre-commit" in shop.ctl("hooks", "install").stderr
    assert shop.read(".git/hooks/driftctl-edited-pre-commit").endswith("echo added\n")

    shop.write({HOOK: "#!/bin/sh\necho second\n"})

    assert "Remove one of the two" in shop.error("hooks", "install")
    assert "An earlier hook is left" in shop.text("hooks", "uninstall")
    assert "second" in shop.read(HOOK)


@pytest.mark.parametrize(
    ("owner", "setting", "files", "target"),
    [
        (
            "husky",
            ("core.hooksPath", ".husky/_"),
            {".husky/_/pre-commit": "sh -e .husky/pre-commit"},
            ".husky/pre-commit",
        ),
        ("committed", ("core.hooksPath", "hooks"), {"hooks/pre-push": "true"}, "hooks/pre-commit"),
        ("global", ("--global", "core.hooksPath", "~/hooks"), {}, "../home/hooks/pre-commit"),
    ],
)
def test_a_folder_that_is_not_ours_gets_a_line_to_add(shop, owner, setting, files, target):
    for name, text in files.items():
        script(shop, name, text)
    shop.commit({})
    shop.git("config", *setting)
    before = files_in(shop.root), files_in(shop.home)

    told = shop.json("hooks", "install")

    assert (told["installed"], told["owner"], told["path"]) == (False, owner, os.path.normpath(shop.root / target))
    assert told["add"] in shop.text("hooks", "install")
    assert (files_in(shop.root), files_in(shop.home)) == before
    assert (str(Path(sys.executable).parent) in told["add"]) == (owner == "global")
    install_for_user(shop)
    script(shop, target, f"#!/bin/sh -e\n{told['add']}\n")
    assert shop.json("hooks", "status")["installed"]
    assert commit(shop) == ""
    assert "add_duty" in lose_function(shop, status=1)


LEFTHOOK_FILES = [
    ("lefthook.yml", "pre-push:\n  commands:\n    lint:\n      run: exit 0\n@"),
    ("lefthook.yml", "pre-commit:\n    commands:\n@        lint:\n            run: exit 0\n"),
    (".config/lefthook.yaml", "pre-commit:\n@  jobs:\n    - run: exit 0\n"),
    ("lefthook.toml", '[pre-commit.commands.lint]\nrun = "exit 0"\n@'),
    ("lefthook.json", '{"pre-commit": {"commands": {@}}}'),
]
"""Each with a mark where the user is told to add the snippet."""


@pytest.mark.parametrize(("name", "text"), LEFTHOOK_FILES)
def test_the_snippet_for_lefthook_fits_into_its_file(tmp_path, name, text):
    (file := tmp_path / name).parent.mkdir(exist_ok=True)
    file.write_text(text.replace("@", ""))

    snippet = snippet_for(HooksDir(tmp_path, tmp_path / "hooks"), Owner.LEFTHOOK)

    settings = (tomllib.loads if file.suffix == ".toml" else yaml.safe_load)(text.replace("@", snippet.lines + "\n"))
    assert settings["pre-commit"]["commands"]["driftctl"] == {"run": SHARED_LINE}
    assert (snippet.file, bool(snippet.place)) == (file, not text.endswith("@"))
    assert ("exit 0" in str(settings)) == ("exit 0" in text)


@pytest.mark.parametrize(
    ("tool", "name", "text"), [("husky", ".husky/pre-commit", "true\n@"), ("lefthook", *LEFTHOOK_FILES[1])]
)
def test_the_snippet_works_as_printed_with_the_real_tool(project, tool, name, text):
    if not shutil.which(tool):
        pytest.skip(f"{tool} is not on the PATH")
    project.commit({"rates.py": RATES, "shop.py": SHOP, name: text.replace("@", "")})
    install_for_user(project)
    project.run(tool, *(["install"] if tool == "lefthook" else []))
    printed = project.text("hooks", "install").partition(":\n\n")[2]
    project.write({name: text.replace("@", printed)})
    project.run(tool, *(["install"] if tool == "lefthook" else []))
    project.git("add", "-A")
    commit(project)
    assert project.json("hooks", "status")["installed"]

    assert "add_duty" in lose_function(project, status=1)
    project.git("rm", "-f", "rates.py")
    assert "add_duty" in commit(project, status=1)
    project.write({"../home/.local/bin/driftctl": None})
    assert b"will check nothing" in project.ctl("hooks", "install").stderr
    assert "not found" in commit(project)


def test_a_path_with_only_git_on_it(shop):
    script(shop, HOOK, '#!/bin/sh\necho "${0##*/}"\n')
    shop.ctl("hooks", "install")
    shop.link("../bin/git", shutil.which("git"))

    said = lose_function(shop, env={"PATH": str(shop.base / "bin")}, status=1)

    assert said.startswith("pre-commit\nerror")


def test_the_projects_own_modules_are_not_imported(shop):
    shop.ctl("hooks", "install")
    shop.write(dict.fromkeys(("click.py", "driftctl/__init__.py", "sitecustomize.py"), "open('imported', 'w')\n"))

    assert "add_duty" in lose_function(shop, env={"PYTHONPATH": "."}, status=1)
    assert not (shop.root / "imported").exists()


def test_driftctl_has_been_removed(shop):
    install_from(shop, shop.base / "it's gone/python")

    assert "it's gone/python is gone" in lose_function(shop)
    assert "is gone" in shop.text("hooks", "status")
    assert shop.json("hooks", "install")["fault"] is None


@pytest.mark.parametrize("error", CRASHES)
def test_a_crash_lets_the_commit_through(shop, error):
    install_from(shop, failing_program(shop, "python", error))

    assert "goes ahead" in lose_function(shop)


def test_broken_settings_let_the_commit_through(shop):
    shop.write({"../home/.config/driftctl/config.toml": "[broken"})

    assert b"warning" in shop.ctl("hooks", "install").stderr
    assert "goes ahead" in lose_function(shop)


def test_a_state_folder_that_cannot_be_written(shop):
    shop.write({"../stores": "a file"})
    shop.ctl("hooks", "install")
    shop.write({"rates.py": RATES + "# more\n"})

    assert commit(shop, "-a") == ""


def test_a_failure_to_warm_the_cache_only_warns(shop):
    done = shop.ctl("hooks", "install", prepare=before_call(check, "warm_cache", lambda: 1 / 0))

    assert b"warning" in done.stderr and shop.json("hooks", "status")["installed"]


def test_what_cannot_be_done_is_named(project):
    assert "not in a git repository" in project.error("hooks", "install")
    project.commit({})
    assert "missing.patch" in project.error("check", "--patch", "missing.patch")
    project.git("config", "core.hooksPath", os.devnull)
    assert "not a folder" in project.error("hooks", "install")


def test_under_the_framework(shop):
    shop.run(sys.executable, "-m", "pre_commit", "validate-manifest", CHECKOUT / ".pre-commit-hooks.yaml")
    use_framework(shop, published_hook())
    assert "Passed" in commit(shop)

    shop.git("rm", "rates.py")

    assert "add_duty" in commit(shop, status=1)
    assert "Passed" in commit(shop, env={"DRIFTCTL_OFF": "1"})
    run = (sys.executable, "-m", "pre_commit", "run", "--from-ref", "HEAD~", "--to-ref", "HEAD")
    said = shop.run(*run, status=1).stdout.decode()
    assert "add_duty" in said and "--no-verify" not in said


def test_the_framework_checks_what_is_pushed(shop):
    repos = published_hook()
    repos[0]["hooks"][0]["stages"] = ["pre-push"]
    use_framework(shop, repos, "--hook-type=pre-push")
    shop.git("clone", "--bare", ".", "../remote")
    lose_function(shop)

    assert b"add_duty" in shop.git("push", "../remote", "main", status=1).stdout


def test_the_documented_workflow_checks_a_pull_request(shop):
    recipe = (CHECKOUT / "docs/pre-commit.md").read_text().partition("## GitHub Actions")[2].split("```")[1]
    steps = yaml.safe_load(recipe.removeprefix("yaml"))["jobs"]["driftctl"]["steps"]
    (command,) = [it["run"] for it in steps if it.get("id") == "check"]
    shop.git("clone", ".", "../runner")
    lose_function(shop, cwd="../runner")
    install_for_user(shop)

    env = {"GITHUB_BASE_REF": "main", "PATH": f"{shop.home}/.local/bin:{shop.env['PATH']}"}
    shop.run("bash", "-ec", command, cwd="../runner", env=env, status=1)

    log = json.loads(shop.read(f"../runner/{steps[-1]['with']['sarif_file']}"))
    assert [it["ruleId"] for it in log["runs"][0]["results"]] == ["function-lost"]


@pytest.mark.parametrize("error", CRASHES[:2])
def test_a_crash_under_the_framework(shop, error):
    use_framework(shop, published_hook())
    folder = failing_program(shop, "driftctl", error).parent

    assert "Passed" in lose_function(shop, env={"PATH": f"{folder}:{shop.env['PATH']}"})


def test_the_frameworks_hook_is_left_alone(shop):
    use_framework(shop, [])
    before = files_in(shop.root)

    added = shop.json("hooks", "install")["add"]

    assert files_in(shop.root) == before
    shop.commit({".pre-commit-config.yaml": f"repos:\n{added}\n"})
    assert shop.json("hooks", "status")["installed"]
    assert "add_duty" in lose_function(shop, status=1)


def test_the_framework_comes_later(shop):
    shop.ctl("hooks", "install")
    use_framework(shop, [])
    assert "add_duty" in lose_function(shop, status=1)

    shop.ctl("hooks", "uninstall")

    assert "add_duty" not in commit(shop, "-a")
    assert "generated by pre-commit" in shop.read(HOOK)
