"""The rules about tool calls. Their state goes through JSON after every call, as it does between agent hooks."""

import json

import pytest

from driftctl.config.settings import Settings
from driftctl.guard.rules.call_rules import CallRules
from driftctl.guard.rules.call_window import CallWindow
from driftctl.model.calls import CallSummary, CheckRun, Outcome, ToolUse
from driftctl.toolcalls.call_summary import summarize_call
from driftctl.toolcalls.effects import effects_of
from driftctl.toolcalls.tool_input import call_key

TOKEN = "ghp_" + "a1B2" * 9


class Agent:
    def __init__(self, settings=None, files="start"):
        """With `files=None` there are no snapshots."""
        self.settings = Settings().with_values(settings or {})
        self.files, self.saved, self.hits = files, '{"files": "start"}', []

    @property
    def rules(self):
        return CallRules(self.settings, CallWindow.from_json(json.loads(self.saved)))

    def call(self, tool, tool_input, result="", files=None, check=None, **fields):
        rules, self.files = self.rules, files or self.files
        summary = summarize_call(
            ToolUse(tool, tool_input, result, **fields), check=check and CheckRun(0, "key", "", check, "")
        )
        self.hits += rules.process_call(CallSummary(*json.loads(json.dumps(summary))), self.files)
        self.saved = json.dumps(rules.window.to_json())

    def bash(self, command, result="", **fields):
        self.call("Bash", {"command": command}, result, **fields)

    def would_repeat(self, command, files=None):
        return self.rules.is_repeat(call_key("Bash", {"command": command}), files)

    @property
    def reported(self):
        return [(it.kind, it.call) for it in self.hits]


@pytest.fixture
def agent():
    return Agent()


@pytest.fixture
def no_snapshots():
    return Agent(files=None)


def test_one_failure_five_times_is_one_loop(agent):
    for n in range(5):
        result = f"wrote /tmp/pytest-{n}/out\nE  AssertionError: 1 != 2\ndone in 0.3{n}s"
        agent.call("Bash", {"description": f"Try {n}", "command": "pytest"}, result, failed=True)
    assert agent.reported == [("loop", 3)]
    assert agent.hits[0].message == (
        "`pytest` failed the same way 3 times, with no new change to the files: `E AssertionError: 1 != 2`"
    )


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("took 12ms", "took 1340ms"),
        ("real 0m1.20s", "real 1m0.31s"),
        ("2026-01-02T03:04:05.678Z up", "2026-01-03T13:14:15.001Z up"),
        ("[9:04:05] up", "[10:00:59] up"),
        ("killed pid 412", "killed pid 9031"),
        ("(node:41) Warning", "(node:5120) Warning"),
        ("<Cart at 0x7f3a9c01>", "<Cart at 0x7f00aa10>"),
        ("/var/folders/ab/T/x/log", "/var/folders/cd/T/y/log"),
        ('{"duration_ms": 12}', '{"duration_ms": 7}'),
        ("out\nerr\n", "err\r\n\x1b[31mout\x1b[0m"),
    ],
)
def test_results_that_differ_only_in_noise_are_equal(first, second):
    assert summarize_call(ToolUse("Bash", "x", first)).result == summarize_call(ToolUse("Bash", "x", second)).result


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("5 failed in 0.2s", "3 failed in 0.2s"),
        ("/tmp/work/a.py:10: error", "/tmp/work/a.py:25: error"),
        ("/home/dev/tmp/a.py", "/home/dev/tmp/b.py"),
        ("a.ts:10:12 error", "a.ts:10:15 error"),
        ("3 steps left", "2 steps left"),
    ],
)
def test_results_that_differ_in_content_are_not_equal(first, second):
    assert summarize_call(ToolUse("Bash", "x", first)).result != summarize_call(ToolUse("Bash", "x", second)).result


def test_a_huge_result_is_masked_throughout_and_its_middle_still_counts():
    def result(duration, middle):
        half = f"a case ran in {duration}s\n" * 40_000
        return summarize_call(ToolUse("Bash", "x", half + middle + half)).result

    assert result("0.31", "fine\n") == result("0.42", "fine\n") != result("0.31", "broken\n")


def test_a_truncated_result_differs_if_its_digest_does(no_snapshots):
    for n in range(3):
        no_snapshots.bash("cat log", "head [cut] tail", result_digest=f"digest {n}")
    assert no_snapshots.reported == []


def test_the_call_key_ignores_commentary_unless_it_is_the_tools_real_input():
    assert call_key("Bash", {"command": "ls", "description": "a"}) == call_key("Bash", {"command": "ls"})
    assert call_key("find", {"a": 1, "b": 2}) == call_key("find", {"b": 2, "a": 1})
    assert call_key("think", {"thought": "a"}) != call_key("think", {"thought": "b"})
    assert call_key("create_issue", {"team": 1, "description": "a"}) != call_key("create_issue", {"team": 1})


def test_polling_paging_and_repeated_edits_are_not_a_loop(agent, no_snapshots):
    for each_agent in (agent, no_snapshots):
        for _ in range(5):
            each_agent.bash("sleep 30; ./status", "pending")
        for _ in range(5):
            each_agent.bash("sleep 30")
            each_agent.bash("./status", "pending")
        for n in range(5):
            each_agent.call("scroll_down", {}, f"page {n}")
        for n in range(10):
            edit = {"file_path": f"m{n}.py", "old_string": "a", "new_string": "b"}
            each_agent.call("Edit", edit, "Done", files=each_agent.files and f"tree {n}")
            each_agent.bash("pytest", "1 failed", failed=True)
        assert each_agent.reported == []


def test_polling_has_a_limit_of_its_own(agent):
    for _ in range(25):
        agent.call("BashOutput", {"bash_id": "1"}, "running")
    assert agent.reported == [("loop", 20)]


def test_a_call_after_a_wait_can_still_begin_a_loop(agent):
    agent.bash("sleep 1")
    for _ in range(3):
        agent.bash("make", "no rule", failed=True)
    assert agent.reported == [("loop", 4)]


def test_distant_cancelled_unknown_or_exempt_repeats_are_not_a_loop():
    agent = Agent({"loop.exempt_tools": ("mcp__browser__*",)})
    for n in range(3):
        agent.bash("git status", "clean")
        for m in range(3):
            agent.bash(f"cat {n}{m}", f"text {n}{m}")
    for _ in range(4):
        agent.bash("rm -r build", "refused", cancelled=True)
        agent.call("lookup", None, "nothing")
        agent.call("mcp__browser__press", {"key": "Down"}, "ok")
    assert agent.reported == []


def test_a_loop_ends_with_a_new_file_state_or_eight_other_calls(agent):
    def fail_three_times():
        for _ in range(3):
            agent.bash("make", "no rule", failed=True)

    fail_three_times()
    assert agent.would_repeat("make") and not agent.would_repeat("ls") and not agent.would_repeat("make", "edited")
    agent.bash("./configure", files="configured")
    assert not agent.would_repeat("make") and agent.rules.loop is None
    fail_three_times()
    for n in range(8):
        assert agent.would_repeat("make")
        agent.bash(f"cat {n}", f"text {n}")
    assert not agent.would_repeat("make")
    fail_three_times()
    assert agent.reported == [("loop", 3), ("loop", 7), ("loop", 18)]


def test_a_call_with_a_new_result_is_no_longer_a_repeat(agent):
    for result in ("down", "down", "down", "up"):
        agent.bash("curl localhost", result)
    assert not agent.would_repeat("curl localhost")


def test_an_edit_that_no_snapshot_shows_is_still_a_change(agent):
    for n in range(4):
        agent.call("Write", {"file_path": "/elsewhere/try.py", "content": str(n)}, "Done")
        agent.bash("python /elsewhere/try.py", "wrong", failed=True)
    assert agent.reported == []
    for n in range(3):
        agent.bash(f"sed -i s/absent{n}// a.py")
        agent.bash("pytest", "1 failed", failed=True)
    assert agent.reported == [("loop", 14)]


def test_near_repeats_must_fail_the_same_way(agent):
    words = " ".join(f"--option{n}" for n in range(14))
    for n in range(4):
        agent.bash(f"deploy {words} --retry {n}", "denied", failed=True)
    for n in range(4):
        agent.bash(f"check {words} --retry {n}", "fine")
    assert agent.reported == [("near-repeat", 3)]


def test_a_long_cycle_is_one_finding(agent):
    for _ in range(5):
        for name in "abcd":
            agent.bash(f"cat {name}", name)
    assert agent.reported == [("cycle", 12)]
    assert agent.would_repeat("cat b")


def test_a_short_cycle_is_found_when_loop_is_off():
    agent = Agent({"rules.loop": False})
    for name in "ababab":
        agent.bash(f"cat {name}", name)
    assert agent.reported == [("cycle", 6)]


def test_files_that_go_back_and_forth_are_a_cycle_but_a_stash_is_not(agent):
    agent.bash("./edit", files="fixed")
    for n in range(2):
        agent.bash(f"git stash -m {n}", files="start")
        agent.bash("git stash pop", f"Dropped {n}", files="fixed")
    assert agent.reported == []
    for n, state in enumerate("ababa"):
        agent.bash(f"./edit {n}", files=state)
    assert agent.reported == [("cycle", 9)]


def test_without_snapshots_a_cycle_needs_two_edits_to_alternate_three_times(no_snapshots):
    for content in "ababababab":
        no_snapshots.call("Write", {"file_path": "a.py", "content": content}, "Done")
    assert no_snapshots.reported == [("cycle", 6)]


def test_an_error_that_survives_three_edits_is_reported_even_if_its_line_moves(agent):
    for n in range(5):
        agent.bash(f"./edit {n}", files=f"tree {n}")
        agent.bash("pytest", f"cart.py:{n + 10}: KeyError", failed=True, check=Outcome.FAIL)
    assert agent.reported == [("same-failure", 6)]


def test_fewer_failures_or_a_pass_in_between_is_progress(agent):
    for n, failures in enumerate((5, 4, 3, 3, 0, 3, 3)):
        outcome = Outcome.FAIL if failures else Outcome.PASS
        agent.bash("pytest", f"{failures} failed", files=f"tree {n}", failed=bool(failures), check=outcome)
    assert agent.reported == []


def test_one_error_for_different_inputs_is_reported_but_an_empty_search_is_not(agent):
    for word in ("cart", "tax", "total"):
        agent.bash(f"grep {word} a.py", "Exit code 1", failed=True)
    for word in ("cart", "tax", "total", "sum"):
        agent.call("query", {"table": word}, "Error: not logged in")
    assert agent.reported == [("stagnant-result", 6)]


def test_rereading_is_a_standstill_and_exploring_is_not(agent):
    for n in range(35):
        agent.bash(f"cat file{n}", "\n".join(f"line {m} of {n}" for m in range(100)))
    assert agent.reported == []
    for n in range(40):
        agent.bash(f"cat ./file34 # {n}", "\n".join(f"line {m} of 34" for m in range(100)))
    assert agent.reported == [("standstill", 60)]


def test_an_error_free_streak_is_reported_only_when_enabled(agent):
    enabled = Agent({"rules.error-free-streak": True})
    for n in range(24):
        for each_agent in (agent, enabled):
            each_agent.bash(f"cat {n}", str(n), failed=n == 6)
    assert agent.reported == []
    assert [(it.severity, it.call) for it in enabled.hits] == [("note", 15), ("warning", 22)]


WRITES = [
    ("Edit", {"file_path": "a.py", "old_string": "a", "new_string": "b"}),
    ("NotebookEdit", {"notebook_path": "a.ipynb"}),
    ("apply_patch", {"command": "*** Begin Patch\n*** Update File: a.py\n"}),
    ("replace", {"file_path": "a.py", "instruction": "x"}),
    ("write", {"filePath": "a.py", "content": ""}),
    ("str_replace_editor", {"command": "create", "path": "a.py"}),
    ("execute_ipython_cell", {"code": "open('a.py', 'w').write(text)"}),
    ("mcp__fs__move_file", {"source": "a", "destination": "b"}),
    ("unheard_of", {"path": "a.py", "new_str": "b"}),
    ("shell", {"command": ["bash", "-lc", "echo x > a.py"]}),
    ("Task", {"prompt": "Fix it"}),
    *(
        ("bash", {"command": line})
        for line in (
            "cat > a.py <<'EOF'\nsleep 1\nEOF",
            "cd src && sed -i.bak s/a/b/ a.py",
            "perl -pi -e s/a/b/ a.py",
            "git -C src apply fix.diff",
            "patch -p1 < fix.diff",
            "echo x | tee -a a.py",
            "find . -name '*.py' -exec sed -i s/a/b/ {} +",
            "grep -l a . | xargs sed -i s/a/b/",
            "python - <<EOF\nPath('a.py').write_text('')\nEOF",
            "ruff check --fix",
            "edit 3:4\nsleep(1)\nend_of_edit",
        )
    ),
]
READS = [
    ("Read", {"file_path": "a.py"}),
    ("TodoWrite", {"todos": []}),
    ("str_replace_editor", {"command": "view", "path": "a.py"}),
    ("update_reservation", {"id": "1"}),
    *(
        ("bash", {"command": line})
        for line in (
            "pytest 2>&1 >/dev/null",
            "sed -n 1,5p a.py",
            "grep '>' a.py # > b",
            "python -c 'print(1 > 0, open(\"a\").read())'",
            "git stash list",
            "git apply --check fix.diff",
            "find . -name patch",
            "grep sleep a.py",
            "str_replace_editor view a.py",
        )
    ),
]


@pytest.mark.parametrize(("tool", "tool_input"), WRITES + READS)
def test_calls_are_classified_as_writes_or_reads(tool, tool_input):
    effects = effects_of(tool, tool_input)
    assert (effects.writes, effects.waits) == ((tool, tool_input) in WRITES, False)


def test_a_write_that_fails_or_repeats_makes_no_new_state(no_snapshots):
    for n in range(3):
        no_snapshots.call("Edit", {"file_path": "a.py", "old_string": str(n)}, f"{n} not found", failed=True)
        no_snapshots.bash("pytest", "1 failed", failed=True)
    no_snapshots.bash("touch b.py")
    for _ in range(3):
        no_snapshots.bash("sed -i s/a/b/ a.py")
    assert no_snapshots.reported == [("loop", 6), ("loop", 10)]


def test_an_edit_still_counts_when_the_test_after_it_fails(no_snapshots):
    for n in range(4):
        no_snapshots.bash(f"sed -i s/{n}/x/ a.py && pytest", "1 failed", failed=True)
    assert no_snapshots.reported == []


def test_running_a_script_that_the_agent_wrote_counts_as_a_write(no_snapshots):
    no_snapshots.bash("touch fix0.py fix1.py fix2.py")
    for n in range(3):
        no_snapshots.bash(f"python ./fix{n}.py")
        no_snapshots.bash("pytest", "1 failed", failed=True)
    assert no_snapshots.reported == []


@pytest.mark.parametrize(
    ("tool", "tool_input"),
    [
        ("Bash", {"command": f"publish --token {TOKEN} --password 'open sesame'"}),
        ("http", {"headers": {"Authorization": "Basic sesame"}, "body": [{"api_key": "open sesame"}]}),
        ("Write", {"file_path": ".env", "content": "WORD=sesame"}),
    ],
)
def test_no_secret_is_kept(agent, tool, tool_input):
    for _ in range(3):
        agent.call(tool, tool_input, f"bad {TOKEN}", failed=True)
    stored = repr([summarize_call(ToolUse(tool, tool_input, f"bad {TOKEN}", failed=True)), agent.saved, agent.hits])
    assert agent.hits and TOKEN not in stored and "sesame" not in stored


def test_secrets_are_not_hashed_and_file_contents_are_not_excerpted():
    first, second = (
        summarize_call(ToolUse("Bash", f"login {it}", failed=True), [it]) for it in ("swordfish", "marlinspike")
    )
    assert first.words == second.words
    assert summarize_call(ToolUse("Read", {"file_path": ".env"}, "WORD=sesame")).result_excerpt == ""


def test_the_state_stops_growing():
    rules, sizes = CallRules(Settings(), CallWindow()), []
    for n in range(600):
        result = "\n".join(f"{n} {m}" for m in range(60))
        use = ToolUse("Bash", f"touch f{n}; ./test {n}", result, failed=True)
        rules.process_call(summarize_call(use, check=CheckRun(0, str(n), "", Outcome.FAIL, "")))
        sizes.append(len(json.dumps(rules.window.to_json())))
    assert sizes[-1] < 1.02 * sizes[300] < 40_000


@pytest.mark.parametrize("tool_input", [7, [], [None], "\ud800", {"command": 7}, {"command": []}, "sudo " * 3000])
def test_a_loop_is_found_even_with_malformed_input(agent, tool_input):
    for _ in range(3):
        agent.call("bash", tool_input, "\udc80\ud800\0", failed=True)
    assert agent.reported == [("loop", 3)]
    assert agent.hits[0].message.encode()
