import asyncio
import os
import time
from contextlib import aclosing
from functools import partial
from unittest import mock

import pytest

import driftctl
from driftctl.dashboard import background_value, project_detail, project_summary, state
from driftctl.dashboard.render import render_parts
from driftctl.dashboard.view import View
from driftctl.storage import approvals
from tests.dashboard.running import hold, location_of, project_id
from tests.hooked import Agent, start_agent
from tests.sandbox import DRIFTCTL


@pytest.fixture(autouse=True)
def fast_polling(project, monkeypatch):
    monkeypatch.setattr(state, "_POLL_INTERVAL", 0.01)
    monkeypatch.setattr(background_value, "_COOLDOWN_FACTOR", 0)
    monkeypatch.setattr(state, "_FULL_SCAN_INTERVAL", 1e9)
    # A fork could inherit SQLite's mutex from one of the dashboard's threads, and wait for it for ever.
    monkeypatch.setattr(project, "ctl", partial(project.run, *DRIFTCTL))
    with mock.patch.dict(os.environ, project.env, clear=True):
        yield


async def wait_for_html(page_updates, words):
    async with asyncio.timeout(30):
        async for page in page_updates:
            if words in (html := "".join(render_parts(page).values())):
                return html
    return None


def page_with(words, view):
    async def look():
        async with aclosing(state.DashboardState().page_updates(view)) as page_updates:
            return await wait_for_html(page_updates, words)

    return asyncio.run(look())


def test_nothing_is_read_while_nothing_changes_and_nobody_watches_once_the_page_is_closed(project, monkeypatch):
    start_agent(project).run("ls")
    view, location = View(project_id(project)), location_of(project)
    monkeypatch.setattr(approvals, "HEARTBEAT_TIMEOUT", 0.5)
    spies = [
        mock.Mock(wraps=it) for it in (project_summary.summarize, project_detail.load, project_summary.find_stores)
    ]
    for module, name, spy in zip(
        (project_summary, project_detail, project_summary),
        ("summarize", "load", "find_stores"),
        spies,
        strict=True,
    ):
        monkeypatch.setattr(module, name, spy)

    async def calls_in_the_next(seconds):
        before = [it.call_count for it in spies]
        await asyncio.sleep(seconds)
        return [it.call_count - count for it, count in zip(spies, before, strict=True)]

    async def story():
        async with aclosing(state.DashboardState().page_updates(view)) as page_updates:
            await wait_for_html(page_updates, 'id="step-1"')
            # The first load finds the project's root, which changes the stamp and causes a second.
            periods = [await calls_in_the_next(0.4) for _ in range(5)]
            assert any(reads == [0, 0] and polls for *reads, polls in periods) and approvals.is_user_present(location)
        await asyncio.sleep(0.1)
        assert await calls_in_the_next(0.6) == [0, 0, 0] and not approvals.is_user_present(location)

    asyncio.run(story())


def test_a_project_that_becomes_active_is_noticed_from_the_list(project):
    project.step({"a.py": "a = 1\n"})

    async def story():
        async with aclosing(state.DashboardState().page_updates(View())) as page_updates:
            await wait_for_html(page_updates, "step 1")
            await asyncio.sleep(0.5)
            start_agent(project).run("ls")
            assert "step 2" in await wait_for_html(page_updates, "Fix the checkout total")

    asyncio.run(story())


def test_a_backlog_is_analyzed_in_slices(project, monkeypatch):
    for number in range(4):
        project.step({"a.py": f"a = {number}\n"})
    view = View(project_id(project))
    (project.store / "index.db").unlink()
    for name in ("_ANALYSIS_SECONDS", "_PROGRESS_INTERVAL"):
        monkeypatch.setattr(project_detail, name, 0)

    assert page_with("Analyzing: 3 steps to go", view)
    assert page_with('id="step-4"', view)


def test_a_stop_is_unread_until_its_task_is_given_a_new_prompt_or_a_day_has_passed(project, monkeypatch):
    project.ctl("config", "set", "guard.budget", 1)
    agent, folder = start_agent(project, permission_mode="bypassPermissions"), project.store
    for name in "ab":
        agent.run(f"cat {name}")

    def unread():
        return [it.is_unread for it in project_summary.summarize(folder, None).runs.stops]

    assert unread() == [True]
    with mock.patch("time.time", return_value=time.time() + 90_000):
        assert unread() == [False]
    agent.prompt("Go on")
    assert unread() == [False]


def test_a_run_has_its_own_prompt_and_cost_and_the_page_has_the_total(project):
    project.ctl("config", "set", "prices.models", "own-model input=0 output=1000000")
    agent = start_agent(project)
    agent.spend("first", 2)
    agent.prompt("Now add the tax").spend("second", 3)
    agent.spend("third", 700, model="mystery")
    agent.edit({"total.py": "TOTAL = 1\n"})

    (run,) = project_summary.summarize(project.store, None).runs.running
    assert (run.progress.prompt_title, run.spend.priced_usd) == ("Now add the tax", 3)
    page = page_with('id="cost"', View(project_id(project)))
    assert all(it in page for it in (">prompt 2<", "($3.00+)", ">$5.00+<", "of mystery. Set prices in prices.models"))


def test_two_projects_with_one_folder_name_are_told_apart(project):
    for owner in ("work", "home"):
        project.root = project.base / owner / "shop"
        project.write({"a.py": "a = 1\n"})
        Agent(project).prompt(f"Paint the {owner} page")
    held = hold(project)

    page = page_with("Paint the work page", View(text="WORK page"))

    held.release()
    assert "A held call in home/shop" in page and 'title="work/shop"' in page and "Paint the home page" not in page


def test_a_list_stays_on_the_page_while_a_longer_one_loads(project, monkeypatch):
    start_agent(project).prompt("Now add the tax")
    short, dashboard = View(project_id(project), limit=1), state.DashboardState()

    async def story():
        async with aclosing(dashboard.page_updates(short)) as page_updates:
            assert 'id="prompt-1"' not in await wait_for_html(page_updates, "Show earlier prompts")
        monkeypatch.setattr(state, "_FIRST_LOAD_TIMEOUT", 0)
        async with aclosing(dashboard.page_updates(short._replace(limit=2))) as page_updates:
            with project_detail._parser_lock:
                waiting = render_parts(await anext(page_updates))["list"]
            assert 'id="prompt-2"' in waiting and 'aria-busy="true"' in waiting
            assert "Show earlier prompts" not in await wait_for_html(page_updates, 'id="prompt-1"')

    asyncio.run(story())


def test_a_run_whose_client_is_asking_is_not_called_stopped(project):
    project.ctl("config", "set", "guard.budget", 1)
    agent = start_agent(project)
    agent.env["CLAUDE_CODE_SESSION_ATTENDED"] = "1"
    for name in "ab":
        agent.run(f"cat {name}")

    assert "was stopped" not in page_with("1 run at the limit", View())


def test_a_journal_that_was_damaged_is_reported_on_every_load(project):
    project.step({"a.py": "a = 1\n"})
    view = View(project_id(project))
    (project.store / "journal.db").write_bytes(b"x" * 5000)

    for _ in range(2):
        assert "lost with a damaged journal" in page_with('id="step-1"', view)


def test_a_brake_in_python_is_shown_with_its_tasks(project):
    project.ctl("config", "set", "guard.budget", 5)
    brake = driftctl.brake("triage")
    read_ticket = brake.tool(lambda number: number)

    with brake.task():
        read_ticket(42)
        assert "triage" in page_with("of 5 calls", View())


def test_a_replay_and_a_session_that_does_not_exist(project):
    project.commit({"a.py": "a = 1\n"})
    project.ctl("replay")
    (folder,) = project_summary.find_stores(())
    view = View(project_summary.store_id(folder))

    assert f"driftctl --store {folder} diff 1" in page_with('id="step-1"', view)
    assert page_with("There is no session 7", view._replace(session=7))


def test_after_an_upgrade_it_leaves_the_index_alone(project, monkeypatch):
    project.step({"a.py": "a = 1\n"})
    monkeypatch.setattr(project_detail, "_INSTALLATION_STAMP", "another")

    assert 'id="step-1"' not in page_with("Restart the dashboard", View(project_id(project)))
