"""A secret that someone types reaches neither the store nor anything that is shared, whichever way it comes in."""

import os
import sys
from contextlib import closing
from unittest import mock

from driftctl.dashboard.render import View
from driftctl.storage.database import Database
from tests.dashboard.running import project_id
from tests.dashboard.test_state import page_with
from tests.hooked import Agent
from tests.proxied import MESSAGES, History, Proxy, Upstream, turn


class Secrets(dict):
    """Gives each path a secret of its own."""

    def __missing__(self, path):
        return self.setdefault(path, f"Zq8vLm{len(self):02}Kp4w")

    def found_in(self, *contents):
        everything = b"".join(contents).lower()
        return [path for path, secret in self.items() if secret.lower().encode() in everything]


def shared(project):
    """Return the report, the brief and the commands' accounts of the project."""
    commands = ("report -o - --all", "brief", "goal", "log --json", "drift --all --json", "drift tree", "guard --json")
    return [project.ctl(*it.split()).stdout for it in commands]


def test_no_path_leads_into_the_store_or_the_report(project):
    secret = Secrets()
    project.env["DEPLOY_TOKEN"] = secret["environment"]
    project.step({"a.py": "x = 1\n"}, "--request", f"Log in. My password is {secret['request']}")
    label = f"token={secret['label']}"
    names = ("-m", label, "--task", f"token={secret['task']}", "--actor", f"token={secret['actor']}")
    project.step({"a.py": "x = 2\n"}, *names)
    assert project.show(label, "a.py") == b"x = 2\n"
    project.ctl("goal", "set", f"Use {secret['environment']}\n- API key: {secret['goal']}")
    project.ctl("config", "set", "checks.commands", f"./check --token {secret['setting']}")
    project.ctl("guard", "arm")
    script = "import driftctl, sys\ndriftctl.Project().snapshot(sys.argv[1], task=sys.argv[2], request=sys.argv[3])\n"
    script += "with driftctl.brake('b').task(sys.argv[4]) as task: task.record('t')"
    typed = [f"password={secret[f'api {it}']}" for it in ("label", "task", "request", "brake")]
    project.run(sys.executable, "-c", script, *typed)
    project.ctl("run", "--task", f"token={secret['run task']}", "--", "echo", "--password", secret["run"])
    project.ctl("bisect", "--", "true", "--password", secret["bisect"])

    agent = Agent(project).prompt(f"the token is {secret['prompt']}")
    for _ in range(4):
        agent.run(f"redis-cli -a {secret['command']} ping", f"bad password: {secret['output']}", status=1)
    agent.prompt("Look for it")
    for _ in range(4):
        agent.run(f"grep password={secret['read-only']} a.py", "none")
    agent.stop(f"I updated the password to {secret['claim']}.")
    assert len(project.findings("loop")) == 2
    project.ctl("agent-event", f"token={secret['error']}", stdin=b"{}")

    with Upstream() as upstream, Proxy(project, "--upstream", upstream.url) as proxy:
        upstream.script.append(turn("Hello"))
        history = History(MESSAGES, f"My password is {secret['proxy prompt']}")
        proxy.send(MESSAGES, history.body(), {"X-Driftctl-Task": f"token={secret['proxy task']}"}).read()

    pages = shared(project)
    files = [it for it in project.base.rglob("*") if it.is_file() and it.name != "config.toml"]
    commits = project.run("git", "--git-dir", project.store / "shadow.git", "log", "--all").stdout
    assert secret.found_in(*pages, commits, *(it.read_bytes() for it in files)) == []
    assert b"My password is [redacted]" in b"".join(pages)


def test_goal_files_and_text_from_an_older_release_are_redacted_where_they_are_quoted(project):
    secret = Secrets()
    goal = f"Ship it, token: {secret['title']}\n- [ ] password={secret['item']}\n\n"
    goal += f"Done when: `./ok --token {secret['check']}`"
    project.step({"GOAL.md": goal, "plan.md": f"- [ ] Set password={secret['plan']}\n- [ ] token={secret['to do']}\n"})
    project.step({"a.py": "x = 1\n"}, "--request", "old", "-m", "old")
    project.step({"a.py": "x = 2\n"}, "--request", "old", "--task", "second")
    with closing(Database(project.store / "journal.db", durable=False)) as db:
        db.run("UPDATE requests SET text = ?", f"Deploy the shop with password={secret['request']}")
        db.run("UPDATE labels SET label = ?", f"password={secret['label']}")
    for file in project.store.glob("index.db*"):
        file.unlink()
    project.ctl("guard", "arm")
    assert project.findings("request-repeated")
    assert secret.found_in(*shared(project), (project.store / "guard.json").read_bytes()) == []
    with mock.patch.dict(os.environ, project.env, clear=True):
        page = page_with("Ship it, token: [redacted]", View(project_id(project)))
    assert secret.found_in(page.encode()) == []


def test_a_check_with_a_secret_in_the_goal_still_counts(project):
    project.step({"a.py": "x = 1\n"})
    project.ctl("goal", "set", "Ship it\nDone when: `true --token Zq8vLmKp4w` passes")
    project.ctl("run", "--", "true", "--other", "Zq8vLmKp4w")
    project.error("show", "--step", "green", "a.py")
    project.ctl("run", "--", "true", "--token", "Zq8vLmKp4w")
    assert project.show("green", "a.py") == b"x = 1\n"


def test_the_mask_is_no_word_of_the_goal(project):
    project.step({"a.py": "x = 1\n"})
    project.step({"invoice.py": "def export_invoice():\n    return 'token'\n"})
    distances = []
    for goal in ("Invoices, token:", "Invoices, token: Zq8vLmKp4w"):
        project.ctl("goal", "set", goal)
        distances.append(project.json("drift", "tree")["steps"][-1]["distance"])
    assert distances[0] == distances[1] < 50
