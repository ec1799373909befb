import re
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from driftctl.storage import layout
from driftctl.storage.approvals import Answer, is_user_present
from tests.browser import browser as browser
from tests.dashboard.running import hold, location_of, top_of
from tests.hooked import Agent, rows, start_agent
from tests.proxied import KEY, MESSAGES, History, Proxy, Upstream, turn
from tests.sandbox import wait_until

HOSTILE = '</script></style><img src=x onerror="window.ran=1"><script>window.ran=1</script>{{7*7}}\u202e'
EXPORT = "def export_csv(invoices):\n    return [invoice.number for invoice in invoices]\n"
GOAL = "# Export invoices as CSV\nScope: billing/**\n"


def test_it_follows_a_project_from_its_first_step_and_keeps_the_readers_place(project, start, visit):
    page = visit(start(), viewport={"width": 1280, "height": 500})
    expect(page.locator("h1")).to_have_text("Nothing is recorded yet")
    project.step({"GOAL.md": GOAL})
    page.locator("#cards").get_by_role("link", name="project").click()
    project.step({"billing/export.py": EXPORT}, "--cost", 0.25)
    for number in range(3, 41):
        project.step({f"billing/invoices_{number}.csv": f"export invoices {number}\n"})

    expect(page.locator("#step-40")).to_be_attached()
    expect(page.locator("#tree pre")).to_have_count(0)
    page.locator("#step-19 > summary").press("ArrowDown")
    page.keyboard.press("Enter")
    expect(diff := page.locator("#step-20 pre")).to_contain_text("+export invoices 20")
    before = top_of(row := page.locator("#step-20"))
    # One more step folds the quiet ones, and a held call pushes everything down.
    held = hold(project)
    project.step({"web/dark.css": "body.dark { background: black }\n"}, "--cost", 0.5)

    expect(page.locator(".fold #step-20")).to_be_attached()
    expect(page.locator("#needs")).to_have_text("1 call held")
    expect(page.locator("#needs")).to_be_in_viewport()
    expect(page.locator("#step-20 > summary")).to_be_focused()
    assert diff.is_visible() and top_of(row) == pytest.approx(before, abs=2)
    page.get_by_role("button", name="Let it run").click()
    expect(page).to_have_title("project · driftctl")
    assert held.release() is Answer.APPROVED

    finding = page.locator("#findings > ul > li", has_text="out-of-scope")
    expect(finding).to_contain_text("$0.50")
    assert b"+body.dark" in project.follow(finding.locator(".command").inner_text(), cwd=project.home).stdout
    finding.get_by_role("button", name="Dismiss").press("Enter")
    expect(finding).to_have_count(0)
    assert project.findings("out-of-scope", "dismissed")
    page.get_by_text("1 dismissed").click()
    page.locator("#dismissed").get_by_role("button", name="Take back").click()
    expect(finding).to_have_count(1)
    assert project.findings("out-of-scope")
    project.write({"GOAL.md": GOAL.replace("CSV", "TSV")})
    expect(page.locator("#goal")).to_contain_text("Export invoices as TSV")


def test_a_call_that_loops_through_the_proxy_waits_for_the_page(project, start, visit):
    project.step({"total.py": "TOTAL = 0\n"})
    project.ctl("config", "set", "proxy.store_wait", "30s")
    page = visit(start())

    with Upstream() as upstream, Proxy(project, "--upstream", upstream.url) as proxy, ThreadPoolExecutor() as pool:
        for button, status, forwarded in (("Stop it", 429, 0), ("Let it run", 200, 1)):
            body = History(MESSAGES).looping().body()
            reply = pool.submit(proxy.send, MESSAGES, body, {"X-Driftctl-Task": button, "X-Api-Key": KEY})
            expect(page).to_have_title(re.compile("^1 call held"))
            expect(page.locator("#attention")).to_contain_text("make build")
            assert not reply.done() and not upstream.seen

            page.get_by_role("button", name=button).click()

            assert (reply.result(30).status, len(upstream.seen)) == (status, forwarded)
            expect(page.get_by_role("button", name=button)).to_have_count(0)
    expect(page.locator("#findings")).to_contain_text("loop")
    expect(page.locator("#holds li")).to_contain_text(["was approved · prompt 2", "was denied · prompt 1"])
    page.locator("#prompt-1 > summary", has_text="was held").click()
    expect(page.locator("#prompt-1 .holds")).to_contain_text("was denied")
    assert KEY not in page.content()


def test_a_proxied_run_that_is_held_at_its_budget_is_running_and_then_a_stop(project, start, visit):
    project.step({"total.py": "TOTAL = 0\n"})
    project.ctl("config", "set", "proxy.store_wait", "30s")
    project.ctl("config", "set", "guard.budget", 1)
    page, history = visit(start()), History(MESSAGES, "An earlier request").add(turn("Done."))
    history.ask("Count to two")

    with Upstream() as upstream, Proxy(project, "--upstream", upstream.url) as proxy, ThreadPoolExecutor() as pool:
        upstream.script.extend([first := turn(shell="echo 1"), turn(shell="echo 2")])
        proxy.send(MESSAGES, history.body()).read()
        reply = pool.submit(proxy.send, MESSAGES, history.add(first, "1").body())
        expect(page.locator("#attention")).to_contain_text("“Count to two”")
        expect(page.locator("#running li")).to_contain_text(["Count to two held at its limit"])

        page.get_by_role("button", name="Stop it").click()

        assert reply.result(30).status == 429
    expect(page.locator("#attention")).to_contain_text(re.compile("A run was stopped.*“Count to two”", re.DOTALL))
    expect(page.locator("#prompt-1 > summary")).to_contain_text("stopped")


def test_a_run_is_shown_against_its_limit_and_its_stop_can_be_marked_as_mistaken(project, start, visit):
    project.ctl("config", "set", "guard.budget", 3)
    agent = start_agent(project, permission_mode="bypassPermissions")
    agent.run("cat a")
    page = visit(start())
    expect(page.locator("#running li")).to_contain_text(["Fix the checkout total"])
    expect(page.locator("#running .gauge")).to_contain_text("1 of 3 calls")

    for name in "bcd":
        agent.run(f"cat {name}")

    expect(page).to_have_title("1 run stopped · project · driftctl")
    expect(page.locator("#attention")).to_contain_text("budget of 3 calls")
    page.get_by_role("button", name="Mark as mistaken").click()
    expect(page).to_have_title("project · driftctl")
    page.get_by_text("1 earlier stop").click()
    expect(page.locator("#stops .tag")).to_have_text("mistaken")
    assert rows(project, "SELECT feedback FROM runs") == [("mistaken",)]
    page.get_by_role("button", name="Take back").click()
    page.get_by_role("button", name="Got it").click()
    expect(page.locator("#attention")).to_be_hidden()
    expect(page.locator("#stops .tag")).to_have_count(0)


def test_hostile_text_stays_text_and_fits_a_phone(project, start, visit):
    project.root = project.base / ("<img src=x>\"'" + "n" * 80 + ("\udcff" if sys.platform == "linux" else ""))
    project.root.mkdir()
    project.step({"a.txt": "a\n"})
    Agent(project, task=HOSTILE).prompt(HOSTILE).edit({"<b>.txt": f"{HOSTILE}\n"})
    held = hold(project, HOSTILE + "w" * 200, HOSTILE)

    page = visit(start(), viewport={"width": 320, "height": 600}, color_scheme="dark")
    page.locator("#step-2 > summary").click()
    page.locator("#prompt-1 > summary").click()

    for part in ("#step-2 pre", "#attention", "#running", "#prompt-1 .request"):
        expect(page.locator(part)).to_contain_text(HOSTILE[:55])
    assert page.title().startswith("1 call held · <img src=x>") and "\u202e" not in page.content()
    for _ in range(2):
        script = "[window.ran, document.images.length, document.scripts.length, document.documentElement.scrollWidth]"
        assert page.evaluate(script) == [None, 0, 1, 320]
        page.locator("#tab-all").click()
        expect(page.locator("#prompts")).to_contain_text(HOSTILE[:60])
    held.release()


def test_it_outlasts_a_locked_a_damaged_and_a_removed_store_and_says_when_the_server_is_lost(project, start, visit):
    project.step({"a.txt": "a\n"})
    folder, location = project.store, location_of(project)
    project.ctl("snapshot", "--store", project.base / "stores/other")
    (project.base / "stores/other/store.json").write_text("{")

    with layout.locked(folder, 1):
        page = visit(dashboard := start())
        expect(page.locator("#error")).to_contain_text("holding this project's store")
        held = hold(project)
        page.get_by_role("button", name="Stop it").click()
        expect(page.locator("#toast")).to_have_text("The call was stopped.")
        assert held.release() is Answer.DENIED and is_user_present(location)
    expect(page.locator("#step-1")).to_be_visible()
    (other := page.context.new_page()).goto(dashboard.origin)
    expect(other.locator("#cards")).to_contain_text("store.json is damaged")
    shutil.rmtree(folder)
    expect(page.locator("h1")).to_have_text("This project’s store is gone")

    dashboard.stop()
    expect(page).to_have_title("Disconnected · driftctl")
    again = start("--port", dashboard.port, "--no-open")
    expect(page.locator("#lost")).to_contain_text(f"driftctl dashboard --port {again.port}")
    other.goto(again.link)
    expect(page.locator("#connection")).to_have_text("Live")
    wait_until(lambda: "key" not in other.url)
