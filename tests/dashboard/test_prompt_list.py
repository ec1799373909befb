"""The list of prompts in a browser, on the dashboard and in the report."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from driftctl.text.costs import money
from tests.browser import browser as browser
from tests.dashboard.running import top_of
from tests.hooked import Agent, start_agent
from tests.proxied import MESSAGES, History, Proxy, Upstream, turn
from tests.sandbox import wait_until

EXPORT = "".join(f"def export_{n}(invoices):\n    return [it.field_{n} for it in invoices]\n\n\n" for n in range(9))


def work_through_hooks(project):
    one = start_agent(project)
    one.spend("a", 2)
    one.edit({"total.py": "TOTAL = 1\n", "billing/export.py": EXPORT})
    one.run("pytest -q", "1 failed in 0.1s", status=1)
    one.stop("All tests pass.")
    one.prompt("Why is the total wrong?").spend("b", 3)
    one.run("cat total.py")
    one.stop("It leaves out the tax.")
    two = Agent(project, task="two").prompt("Add the tax")
    two.spend("c", 4)
    two.edit({"total.py": "TOTAL = 2\n", "billing/export.py": None})
    two.run("pytest -q", "1 passed in 0.1s")
    two.stop()
    two.prompt("Round the tax").edit({"total.py": "TOTAL = round(2)\n"})
    two.stop()


def work_through_the_proxy(project):
    with Upstream() as upstream, Proxy(project, "--upstream", upstream.url) as proxy:
        history = History(MESSAGES, "Write the release notes")

        def exchange(reply):
            upstream.script.append(reply)
            proxy.send(MESSAGES, history.body()).read()
            history.add(reply)

        exchange(turn(shell="./write-notes"))
        project.write({"NOTES.md": "Release notes\n"})
        exchange(turn("They are written."))
        history.ask("Are they complete?")
        exchange(turn("Yes."))
        wait_until(lambda: project.json("prompts")["prompts"][-1]["cost_usd"])


def test_both_pages_give_the_figures_of_the_commands(project, start, visit):
    project.ctl("config", "set", "prices.models", "own-model input=0 output=1000000")
    project.ctl("config", "set", "proxy.store_wait", "30s")
    project.ctl("config", "set", "guard.budget", 9)
    work_through_hooks(project)
    work_through_the_proxy(project)
    prompts, status, tree = (
        project.json("prompts")["prompts"],
        project.json("status"),
        project.json("drift", "tree", "--all"),
    )
    assert [(it["session"], len(it["files"])) for it in prompts] == [(1, 2), (1, 0), (2, 2), (2, 1), (3, 1), (3, 0)]
    dashboard = visit(start(), viewport={"width": 390, "height": 700})
    (report := dashboard.context.new_page()).goto(Path(project.json("report")["path"]).as_uri())

    for page in (dashboard, report):
        totals = ["6", str(status["steps"]), f"{status['tokens']:,}", money(status["cost_usd"])]
        expect(page.locator("#totals dd")).to_have_text(totals)
        expect(page.locator("#findings .heading")).to_contain_text(f"{len(project.findings())} open")
        expect(page.locator("#thrown-away")).to_contain_text(money(tree["thrown_away_usd"]))
        for prompt in prompts:
            row, lines = page.locator(f"#prompt-{prompt['prompt']}"), f"+{prompt['added']} −{prompt['removed']}"
            expected = [prompt["text"], lines if prompt["files"] else "", money(prompt["cost_usd"])]
            assert row.locator(".title, .lines, .cost").all_text_contents() == expected
            row.locator("> summary").press("Enter")
            expect(row.locator(".request")).to_have_text(prompt["text"])
            detail = project.json("prompts", prompt["prompt"])["prompt"]
            assert sorted(row.locator(".file > summary > code").all_text_contents()) == prompt["files"]
            assert row.locator("ol.calls code").all_text_contents() == [it["summary"] for it in detail["calls"]]
            assert row.locator(".findings > li").count() == len(prompt["findings"])
        first = page.locator("#prompt-1")
        assert first.locator(".markdown, .checks li, .gauge b").all_inner_texts() == [
            "All tests pass.",
            "✗ fail\npytest -q",
            "2",
        ]
        expect(first.locator(".gauge")).to_contain_text("2 of 9 calls")
        assert page.evaluate("document.documentElement.scrollWidth") == 390

        page.keyboard.press("/")
        page.keyboard.type("THE  tax")
        expect(page.locator(".entry:visible")).to_have_count(2)
        page.get_by_label("State").select_option("passed")
        expect(page.locator(".entry:visible .title")).to_have_text(["Add the tax"])
        page.reload()
        expect(page.locator(".entry:visible .title")).to_have_text(["Add the tax"])
        expect(page.locator("#prompt-3 .request")).to_be_visible()

    copy = report.locator("#prompt-3 .copy").first
    width = copy.bounding_box()["width"]
    copy.click()
    expect(copy).not_to_have_text("Copy")
    assert copy.bounding_box()["width"] == width


def test_what_is_being_read_stays_in_place_through_a_new_session_a_reload_and_back(project, start, visit):
    agent = start_agent(project)
    for number in range(2, 5):
        agent.prompt(f"Request {number}").edit({"export.py": f"{EXPORT}LIMIT = {number}\n"})
    page = visit(start(), viewport={"width": 1280, "height": 400})
    page.goto(f"{page.url}&n=3")
    expect(page.locator("#tree")).to_be_attached()
    page.locator("#prompt-2 > summary").click()
    diff = page.locator("#prompt-2 pre")
    diff.evaluate("it => it.scrollIntoView()")

    def expect_in_place():
        expect(page.locator("#step-2")).to_be_attached()
        expect(diff).to_be_visible()
        wait_until(lambda: top_of(diff) == pytest.approx(before, abs=2), 10)

    before = top_of(diff)
    Agent(project, task="two").prompt("Start something else").edit({"other.py": "OTHER = 1\n"})
    expect(page.locator("#prompt-1")).to_be_attached()
    expect(page.locator("#step-5")).to_be_attached()
    expect_in_place()
    page.reload()
    expect_in_place()

    page.locator("#prompt-2 .story a").first.evaluate("link => link.click()")
    expect(page).to_have_title("prompt 2 · project · driftctl")
    expect(page.locator(".request")).to_have_text("Request 2")
    expect(page.locator(".step")).to_have_count(1)
    page.go_back()
    expect_in_place()

    page.locator("#prompt-2 .story a[href$='#step-2']").first.evaluate("link => link.click()")
    expect(page.locator("#step-2 .inside")).to_be_in_viewport()
    page.go_back()
    expect_in_place()


def test_an_open_prompt_follows_its_run_and_outlasts_a_filter_that_it_no_longer_matches(project, start, visit):
    agent = start_agent(project)
    agent.run("cat total.py")
    page = visit(start())
    page.get_by_label("State").select_option("running")
    page.wait_for_url("**&state=running")
    page.locator("#prompt-1 > summary").click()

    agent.run("make docs")
    expect(page.locator("#prompt-1 ol.calls code")).to_have_text(["cat total.py", "make docs"])
    agent.stop("Nothing to fix.")

    expect(page.locator("#matches")).to_have_text("No prompt matches.")
    expect(page.locator("#prompt-1 .markdown")).to_have_text("Nothing to fix.")
