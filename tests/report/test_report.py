import html
import re
import stat
import sys
import sysconfig
from dataclasses import replace
from pathlib import Path

import pytest
from playwright.sync_api import expect

from driftctl.model.calls import Outcome
from driftctl.model.goal import ChecklistItem, Goal, Node, StepWork, Tree
from driftctl.model.prompts import Spend
from driftctl.model.steps import Cause, Step
from driftctl.report import data as reports
from driftctl.report.chart import build_chart
from driftctl.report.diffs import MAX_FILES
from driftctl.report.graph import SIDE_LANES, fold, lay_out
from driftctl.report.links import Links
from driftctl.report.markdown import render_markdown
from driftctl.report.page import SIGNATURE, render
from driftctl.report.prompt_list import PromptPage, PromptQuery
from driftctl.report.steps import ReportedStep, StepFilter, Timeline
from fixtures.demo import play
from tests.browser import browser as browser
from tests.hooked import start_agent
from tests.sandbox import Sandbox, files_in

HOSTILE = '</script></style><img src=x onerror="window.ran=1"><script>window.ran=1</script>{{7*7}}'
EXPORT = "def export_csv(invoices):\n    return [invoice.number for invoice in invoices]\n"


def page_of(project, *args, **options):
    return project.text("report", "-o", "-", *args, **options)


def ids_in(page):
    return re.findall(r'<details id="((?:prompt|step)-\d+)"', page)


def with_limits(**limits):
    return lambda: vars(reports).update(limits)


def fake_steps(branches):
    """Return a step for each item, which is the first step of its branch, or None for the trunk."""
    return [
        ReportedStep(
            Node(StepWork(n, 1, Cause.EDIT, (), 1, 1, None), None, 90 if at else 10, bool(at), ("why",), branch=at),
            Step(n, 1, 0, Cause.EDIT),
            labels=(),
            file_count=0,
            diffs=(),
        )
        for n, at in enumerate(branches, 1)
    ]


def test_the_report_goes_to_the_store_and_only_its_owner_can_read_it(project):
    project.step({"a.py": "a = 1\n"})
    before = files_in(project.root)

    path = Path(project.text("report").strip())

    assert path == project.store / "report.html"
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert project.json("report") == {"schema": 1, "path": str(path), "bytes": path.stat().st_size}
    assert page_of(project) == path.read_text(encoding="utf-8")
    assert files_in(project.root) == before


def test_in_the_project_or_the_store_it_replaces_only_a_report(project):
    project.step({"index.html": "<!doctype html>\nmine\n"})
    project.write({"unrecorded.html": "also mine\n"})
    (project.base / "link.html").symlink_to(project.root / "index.html")
    before = files_in(project.root)

    for name in ("index.html", "unrecorded.html", project.base / "link.html", project.store / "journal.db"):
        assert "not a report" in project.error("report", "-o", name)
    assert files_in(project.root) == before

    for _ in range(2):
        assert b"next snapshot stores it" in project.ctl("report", "-o", "new.html").stderr
    assert project.permissions("new.html") == 0o600


def test_a_pipe_is_written_to_and_not_replaced(project):
    project.step({"a.py": "a = 1\n"})

    assert project.follow("driftctl report -o /dev/stdout | cat").stdout.startswith(SIGNATURE.encode())


def test_bad_arguments_get_a_clear_error(project):
    assert "Nothing is recorded" in project.error("report")
    project.step({"a.py": "a = 1\n"})

    assert "no folder" in project.error("report", "-o", "missing/report.html")
    assert "no folder" in project.error("report", "-o", "missing/")
    assert "no session 9" in project.error("report", "--session", 9)
    assert "directory" in project.error("report", "-o", ".", status=2)
    assert "empty" in project.error("report", "-o", "", status=2)
    assert "both go to stdout" in project.error("report", "-o", "-", "--json", status=2)


def test_a_baseline_with_no_goal_claims_nothing(project):
    project.step({"a.py": "untouched = 1\n"})

    page = page_of(project)

    for words in ("No goal", "Not measured", "Not recorded", "No check has passed", "driftctl diff 1"):
        assert words in page
    assert "untouched" not in page and "$0" not in page


def test_all_prompts_are_listed_and_steps_under_an_earlier_written_goal_are_there_on_request(project):
    project.step({"a.py": "a = 1\n"}, "--task", "one", "--request", "Export invoices as CSV")
    project.step({"export.py": EXPORT}, "--task", "one")
    project.step({}, "--task", "two", "--request", "Add a dark theme")
    assert "No step has been made in this session" in page_of(project, "--session", 2)
    project.step({"dark.css": "body.dark { color: white }\n"}, "--task", "two")
    project.ctl("run", "--", "true")
    assert ids_in(page := page_of(project)) == ["prompt-1", "prompt-2", "step-1", "step-2", "step-3"]
    assert "No goal" not in page

    for goal in ("Add a dark theme", "Translate to Welsh"):
        project.ctl("goal", "set", goal)
        project.step({"notes.txt": goal}, "--task", "two")

    assert ids_in(page := page_of(project)) == ["prompt-1", "prompt-2", "step-5"] and "driftctl report --all" in page
    assert ids_in(page_of(project, "--session", 1)) == ["prompt-1", "step-1", "step-2"]
    assert "step-2" in ids_in(page_of(project, "--all"))


def test_last_worked_is_one_of_the_steps_shown(project):
    agent = start_agent(project)
    for total in (1, 2):
        agent.edit({"total.py": f"TOTAL = {total}\n"})
        agent.run("pytest -q", "1 passed in 0.1s")
        agent.prompt(f"Add {total} more")
    agent.edit({"total.py": "TOTAL = 3\n"})

    found = [re.findall(r'class="figure"><a href="#(step-\d+)', page_of(project, "--prompt", n)) for n in (1, 2, 3)]
    assert found == [["step-2"], ["step-3"], []]


def test_a_folder_a_step_and_a_prompt_each_have_one_command_that_takes_them_back(project):
    agent = start_agent(project)
    agent.edit({"total.py": "TOTAL = 1\n"})
    agent.edit({"src/my web/a.css": "a\n", "src/my web/deep/b.css": "b\n", "src/api/c.py": "c = 1\n"})
    page = html.unescape(page_of(project))

    def follow(label):
        project.follow(re.findall(f'>{label}</span><code class="command">(.+?)<', page)[-1])
        return {name: text for name, (text, _) in files_in(project.root).items() if name != "GOAL.md"}

    assert set(follow("src/my web/")) == {"total.py", "src/api/c.py"}
    project.ctl("undo")
    assert follow("Undo this step, and keep the rest") == {"total.py": b"TOTAL = 1\n"}
    assert len(follow("Put all files back to this step")) == 4
    assert follow("Undo this prompt, and keep the rest") == {"total.py": b"TOTAL = 0\n"}


def test_a_step_carries_one_finding_for_a_deleted_folder_and_lists_its_files_first(project):
    gone = {f"{'very-long/' * 20}{name}.py": EXPORT.replace("csv", name) * 3 for name in ("xml", "pdf")}
    project.step({"a.py": "a = 1\n"})
    project.step(gone)
    project.step({**dict.fromkeys(gone), "a.py": "".join(f"a{n} = {n}\n" for n in range(99))})
    page = page_of(project)
    step = page.partition('id="step-3"')[2].partition('id="findings"')[0]

    assert len(project.findings("work-deleted")) == 2 and step.count('id="step-3-finding-') == 1
    assert re.findall(r"(\w+)\.py</code> <span class=\"detail\"><span", step) == ["pdf", "xml", "a"]
    assert re.search(r">…/(<wbr>very-long/)+<b>(xml|pdf)\.py</b>", page)


def test_a_replay_shows_commits_and_offers_no_undo(project):
    project.commit({"a.py": "a = 1\n"})
    project.commit({"a.py": "a = 2\n"}, "Raise a")
    store = project.json("replay")["store"]

    page = page_of(project, "--store", store)

    assert f"<code>{project.git('rev-parse', 'HEAD').stdout.decode()[:10]}</code> Raise a" in page
    assert f"{store} diff 2" in page and f"{store} undo" not in page


def test_a_closing_message_is_markdown_in_which_names_keep_their_underscores():
    page = render_markdown("# Done\n**Fixed** __init__.py\n\n| a |\n|--:|\n| `b` |\n")

    assert "<h5>Done</h5>" in page and "<strong>Fixed</strong> __init__.py" in page and "<td><code>b" in page


def test_the_chart_has_a_band_and_a_line_for_each_of_the_latest_prompts():
    chart = build_chart([it.node._replace(prompt=(it.node.step + 1) // 2) for it in fake_steps([None] * 400)])

    assert [it.prompt for it in chart.bands] == list(range(151, 201))
    assert list(map(len, chart.lines)) == [2] * 50


def test_a_truncated_diff_names_the_command_that_shows_all_of_it(project):
    project.step({"a.py": "a = 1\n"})
    long = "".join(f"row {n}\n" for n in range(50_000))
    project.step({"long.txt": long, "wide.txt": "w" * 200_000, "huge.txt": "h\n" * 600_000, "logo.png": b"\0PNG"})
    project.step({f"many/{n}.txt": f"{n}\n" for n in range(MAX_FILES + 5)})

    page = page_of(project)

    assert len(page) < 150_000
    for words in ("+50000", "more lines", "Long lines are cut", "limits.parse_size", "binary", "5 more files not"):
        assert words in page
    assert (command := "driftctl diff 2 -- :/long.txt") in page
    assert b"+row 49999\n" in project.follow(command).stdout


def test_every_step_gets_a_share_of_the_diff_budget_and_the_oldest_are_dropped(project):
    for step in range(1, 9):
        project.step({f"{step}.txt": "".join(f"step {step} row {n}\n" for n in range(500))})

    page = page_of(project, prepare=with_limits(MAX_TOTAL_DIFF=6000, MAX_STEPS=6))

    assert "2 earlier steps left out" in page and 'id="step-2"' not in page
    for step in range(3, 9):
        assert f"+step {step} row 10\n" in page and f"+step {step} row 100\n" not in page


def test_branches_that_overlap_keep_a_lane_each():
    rows = lay_out(fake_steps([None, 2, 3, None, 2, 3, 7]))

    assert [row.lane for row in rows] == [0, 1, 2, 0, 1, 2, 1]
    assert [row.passing for row in rows] == [(), (), (1,), (1, 2), (2,), (), ()]
    assert [row.node.step for row in rows if row.forks] == [2, 3, 7]


def test_with_more_branches_than_lanes_a_branch_says_where_it_left_off():
    rows = lay_out(fake_steps([1, 2, 3, 4, 5] * 2))

    assert all(0 < row.lane <= SIDE_LANES and row.lane not in row.passing for row in rows)
    assert [row.resumes for row in rows[5:]] == [None, None, 3, 4, 5]


def test_uneventful_steps_fold_around_notable_ones():
    groups = fold(lay_out(fake_steps([None] * 40 + [41] * 20 + [None] * 40)), last_green=80)

    unfolded = [row.node.step for it in groups if not it.folded for row in it.rows]
    assert unfolded == [1, 41, 60, 80, 96, 97, 98, 99, 100]


@pytest.fixture
def visit(browser):
    """Open a report. The test fails if the page makes a request or logs anything."""
    pages, errors = [], []

    def visit(path, *, keeps_storage=False, **options):
        pages.append(page := browser.new_page(offline=True, **options))
        # In Chromium, a local file's storage does not always survive a reload, so such a page gets a web address.
        address = "http://localhost/report.html" if keeps_storage else path.as_uri()
        page.route("http://localhost/report.html", lambda route: route.fulfill(path=path))
        page.on("request", lambda it: it.url == address or errors.append(it.url))
        page.on("console", lambda it: errors.append(it.text))
        page.on("pageerror", errors.append)
        page.goto(address)
        return page

    visit.errors = errors
    yield visit
    for page in pages:
        page.close()
    assert not errors


@pytest.fixture(scope="module")
def sample_report(browser, tmp_path_factory):
    project = Sandbox(tmp_path_factory.mktemp("sample_report"))
    goal = "# Export invoices as CSV\n- [ ] Export invoices\n- [ ] Translate to Welsh\nScope: billing/**\n"
    project.step({"GOAL.md": goal})
    project.step({"billing/export.py": EXPORT}, "--cost", 0.25)
    project.ctl("run", "--", sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", _passing_test(project))
    project.step({"web/dark.css": "body.dark { background: black }\n"}, "--cost", 0.5)
    project.step({"billing/export.py": f"{EXPORT}csv_invoices_header = 'number'\n"}, "--cost", 1)
    project.step({"billing/export.py": EXPORT}, "--cost", 2)
    return Path(project.json("report")["path"])


def _passing_test(project):
    (path := project.base / "test_it.py").write_text("def test_it():\n    assert 1 + 1 == 2\n")
    return path


def test_the_page_sums_up_the_steps(visit, sample_report):
    page = visit(sample_report)

    for part, words in {
        "#served": "1 of 2 requirements",
        "#wandered": "1 step $0.50",
        "#thrown-away": "No line is left of step 4",
        "#wandered .detour": "$0.50",
        "#cost": "$3.75",
        "#last-green": "driftctl diff 2 5",
        "#step-2 > summary": "last worked",
        "#step-3 > summary": "branch:",
        "#step-4 > summary": "thrown away at step 5",
        "#requirements li:last-child": "no step served it",
        "#findings li:first-child": "driftctl restore --step 4 -- :/billing/export.py",
    }.items():
        expect(page.locator(part)).to_contain_text(words)
    shapes = page.locator(".lanes use").evaluate_all("all => all.map(it => it.getAttribute('href'))")
    assert shapes[:4] == ["#mark-plain", "#mark-on", "#mark-off", "#mark-dead"]


def test_steps_and_findings_are_under_their_prompts_and_the_total_is_that_of_status(visit, project):
    project.ctl("config", "set", "prices.models", "own-model input=0 output=1000000")
    agent = start_agent(project)
    agent.spend("first", 2)
    agent.edit({"total.py": "TOTAL = 1\n"})
    agent.spend("after the last edit", 3)
    agent.prompt(HOSTILE).spend("unpriced", 700, model="mystery")
    agent.edit({"total.py": "TOTAL = 2\n"})
    agent.stop(f"{HOSTILE} ![a](http://example.invalid/a) &#x202e;")

    page = visit(Path(project.json("report")["path"]))
    expect(page.locator("#cost dd")).to_have_text("$5.00+")
    assert "$5.00+" in project.text("status")
    expect(page.locator("#missing-price")).to_contain_text("700 tokens of mystery. Set prices in prices.models")
    expect(page.locator("#tree .prompt")).to_contain_text(["Prompt 1 Fix the checkout total $5.00", HOSTILE])
    expect(page.locator(".prompt + #row-2 + .prompt + #row-3")).to_be_visible()
    expect(page.locator("#findings .prompt")).to_contain_text(["Prompt 2"])
    expect(page.locator(".band text")).to_have_text(["1", "2"])
    page.locator("#above-3 a").click()
    expect(page.locator("#prompt-2 .request:visible")).to_have_text(HOSTILE)
    expect(page.locator("#prompt-2 .markdown")).to_have_text(f"{HOSTILE} ![a](http://example.invalid/a) &#x202e;")

    page = visit(Path(project.json("report", "--prompt", 1)["path"]))
    expect(page.locator(".request:visible")).to_have_text("Fix the checkout total")
    expect(page.locator("#totals dd")).to_have_text(["1", "5", "$5.00"])
    expect(page.locator("#between-steps")).to_contain_text("$2.00 of the $5.00")
    expect(page.locator("#missing-price, #row-3, #prompt-2, #tree > .cut")).to_have_count(0)


def test_the_keyboard_reaches_and_opens_a_diff(visit, sample_report):
    page = visit(sample_report)
    diff = page.locator("#step-2 pre")

    page.locator("#last-green a").focus()
    for key in ("Tab", "ArrowDown"):
        page.keyboard.press(key)
    expect(page.locator("#step-2 > summary")).to_be_focused()
    expect(page.locator("#step-2 > summary")).to_have_css("outline-style", "solid")
    expect(diff).to_be_hidden()
    page.keyboard.press("Enter")

    expect(diff).to_be_visible()
    expect(diff).to_contain_text("+def export_csv(invoices):")


def test_it_works_without_javascript(visit, sample_report):
    page = visit(sample_report, java_script_enabled=False)

    page.locator("#step-2 > summary").press("Enter")

    expect(page.locator("#step-2 pre")).to_be_visible()
    expect(page.locator("button:visible")).to_have_count(0)


@pytest.mark.parametrize("system", ["light", "dark"])
def test_the_theme_follows_the_system_until_it_is_switched(visit, sample_report, system):
    page = visit(sample_report, keeps_storage=True, color_scheme=system)

    def is_dark():
        return page.evaluate("getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0] < 128")

    assert is_dark() == (system == "dark")
    page.get_by_role("button", name="Dark theme", pressed=system == "dark").press("Enter")
    assert is_dark() == (system == "light")
    page.reload()
    assert is_dark() == (system == "light")


def test_hostile_text_stays_text_and_fits_a_narrow_screen(visit, project):
    name = "<img src=x onerror=alert(1)>\"'\x1b\u202e" + "n" * 150 + ("\udcff" if sys.platform == "linux" else "")
    project.step({"GOAL.md": f"# Ship it\n- [ ] a <b>{HOSTILE}\n"}, "--request", HOSTILE)
    project.ctl("goal", "set", f"Ship {HOSTILE}\n- [ ] Mend {HOSTILE}")
    text = f"{HOSTILE}\n\x1b[31m\u202eturned\u200f\r\n".encode() + b"\xff\xfe" + b"w" * 400
    project.step({name: text}, "-m", HOSTILE, "--actor", HOSTILE)
    project.step({name: None})
    path = Path(project.json("report")["path"])

    page = visit(path, viewport={"width": 320, "height": 600})
    page.locator("#step-2 > summary").click()

    assert page.evaluate("[window.ran, document.images.length, document.scripts.length]") == [None, 0, 1]
    expect(page.locator("#step-2 pre")).to_contain_text(f"+{HOSTILE}\n+\\x1b[31m\\u202eturned\\u200f\\r\n+\\xff\\xfe")
    expect(page.locator("#step-2 > summary")).to_contain_text("<img src=x onerror=alert(1)>\"'\\x1b\\u202e")
    expect(page.locator("#step-2 > summary .tag").last).to_contain_text(HOSTILE[:60])
    assert not set(path.read_text(encoding="utf-8")) & set("\x1b\u202e\u200f")
    assert page.evaluate("document.documentElement.scrollWidth") <= 320


def test_the_policy_stops_a_script_that_is_not_its_own(visit, sample_report, tmp_path):
    tampered = tmp_path / "tampered.html"
    tampered.write_bytes(sample_report.read_bytes().replace(b"<main>", b"<main><script>window.ran = 1</script>"))

    assert visit(tampered).evaluate("window.ran") is None
    assert "Content Security Policy" in visit.errors.pop()


def test_a_link_opens_a_step_that_is_folded_away_among_a_thousand(visit, tmp_path):
    steps = fake_steps([None] * 1000)
    steps[699] = replace(steps[699], node=steps[699].node._replace(check=Outcome.PASS))
    item = ChecklistItem(HOSTILE, done=False)
    tree = Tree(Goal(HOSTILE, HOSTILE), [it.node for it in steps], requirements=[(item, [500])], last_green=700)
    timeline, prompts = (
        Timeline(StepFilter(), tree, steps, 1000, 66),
        PromptPage(PromptQuery(1), (), False, 0, 0, Spend()),
    )
    report = reports.Report(HOSTILE, Links((), (), False, timeline.step_numbers), prompts, (), timeline)
    (path := tmp_path / "long.html").write_bytes(render(report))
    page = visit(path)
    expect(page.locator("h1")).to_have_text(HOSTILE)
    expect(page.locator("#tree summary:visible")).to_have_count(15)
    expect(page.locator(".fold > summary", has_text="last worked")).to_contain_text("steps 601–700")

    page.locator("#requirements a").press("Enter")

    expect(page.locator("#step-500 > summary")).to_be_focused()
    expect(page.locator("#step-500 .inside")).to_be_in_viewport()


def test_the_demo_saves_a_screenshot(browser, project):
    program, picture = Path(sysconfig.get_path("scripts")) / "driftctl", project.base / "report.png"

    project.run(sys.executable, play.__file__, "--driftctl", program, "--report", picture)

    assert picture.read_bytes().startswith(b"\x89PNG")
