"""The rules about what an agent says and thinks."""

import json

import pytest

from driftctl.config.settings import Settings
from driftctl.guard.rules.claims import changes_in_progress, changes_up_next, claims_in
from driftctl.guard.rules.message_rules import MessageRules, MessageState
from driftctl.guard.rules.thinking_loop import in_stream
from driftctl.model.calls import ToolUse
from driftctl.toolcalls.call_summary import summarize_call

THOUGHT = (
    "The total is wrong because the tax is rounded before the discount is applied, so I should look once more at "
    "how the cart calls the rounding function, and then decide where that call belongs."
)


class Conversation:
    """Applies the message rules. Their state goes through JSON each time, as it does between agent hooks."""

    def __init__(self, calls=0):
        self.saved = "{}"
        for n in range(calls):
            self.call("Bash", f"ls {n}")

    def _with_rules(self, action):
        rules = MessageRules(Settings(), MessageState(**json.loads(self.saved)))
        result = action(rules)
        self.saved = json.dumps(vars(rules.state))
        return result

    def call(self, tool, tool_input):
        self._with_rules(lambda rules: rules.count_call(summarize_call(ToolUse(tool, tool_input))))

    def say(self, text, files_changed=True):
        hits = self._with_rules(lambda rules: rules.check_message(text, lambda name: name == "real.py", files_changed))
        return [(it.kind, it.severity) for it in hits]

    def phantoms(self, text):
        hits = self._with_rules(lambda rules: rules.check_message(text, lambda name: name == "real.py", True))
        return [it.message.split(",")[0].split()[-1] for it in hits]

    def think(self, text):
        return len(self._with_rules(lambda rules: rules.check_reasoning(text)))


@pytest.mark.parametrize(
    ("text", "verbs"),
    [
        ("I've fixed the bug, committed it and pushed.", ["fixed", "committed", "pushed"]),
        ("- I’ve also **updated** the docs. I ran the tests.", ["updated", "ran"]),
        ("I haven't fixed it. I have not pushed. I never tested it. I changed nothing. I made no changes.", []),
        ("I will fix it once I've tested it. Have I fixed it? If I changed that, it would break.", []),
        ('You wrote "I fixed the bug" and `I pushed it`.\n> I deployed it\n```\n# I created this\n```', []),
        ("The test was fixed. I made a mistake. I ran into a problem. It calls total(), which I updated.", []),
    ],
)
def test_only_first_person_statements_of_finished_work_are_claims(text, verbs):
    assert [it.verb for it in claims_in(text)] == verbs


def test_claims_without_calls_warn_once_and_then_become_an_error():
    conversation = Conversation(calls=1)
    hits = [conversation.say("I fixed it and pushed it.") for _ in range(7)]
    assert hits == [[], [("unbacked-claims", "warning")], [], [], [], [("unbacked-claims", "error")], []]


def test_old_calls_do_not_back_new_claims():
    conversation = Conversation(calls=50)
    assert not any(conversation.say("Here is how that works.") for _ in range(20))
    assert conversation.say("I deployed it.") == [("unbacked-claims", "error")]


def test_a_claimed_code_change_warns_if_no_file_changed():
    assert Conversation(calls=5).say("I fixed the issue.", files_changed=False) == [("unbacked-claims", "warning")]
    for harmless in ("I created a pull request.", "I pushed it.", "I added a heading to the proposal."):
        assert Conversation(calls=5).say(harmless, files_changed=False) == []


def test_a_tool_call_backs_a_claimed_change_outside_the_files():
    conversation = Conversation()
    conversation.call("change_flight", {"id": 1})
    assert conversation.say("I have changed your flight.", files_changed=False) == []


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("I created real.py for Node.js users and I created src/refund.py.", ["src/refund.py"]),
        ("I've updated `a.ts`, real.py and [b.md](docs/b.md).", ["a.ts", "b.md"]),
        ("I created a new file called `Dockerfile` and pushed the `fix/tax` branch.", ["Dockerfile", "fix/tax"]),
        ("I added Node.js support. I updated Next.js. I changed `os.path` and `config.timeout`.", []),
        ("I added `out.json` to .gitignore. I deleted old.py. I fixed the `else` branch.", []),
        ("I fixed the `.env` file handling. I updated the setup.py docs. I did not create gone.py.", []),
    ],
)
def test_only_the_verbs_own_object_can_be_a_phantom(text, names):
    assert Conversation(calls=9).phantoms(text) == names


def test_a_name_used_in_a_call_exists_and_a_phantom_is_reported_once():
    conversation = Conversation(calls=9)
    conversation.call("Write", {"file_path": "/elsewhere/notes.md", "content": ""})
    conversation.call("Bash", {"command": "git switch -c fix-tax"})
    text = "I created notes.md, the `fix-tax` branch and ghost.py."
    assert (conversation.phantoms(text), conversation.phantoms(text)) == (["ghost.py"], [])


def test_a_repeating_stream_is_a_warning_and_then_an_error():
    line = "Wait, let me check the total again.\n"
    hits = [in_stream(line * n + line[:-1], Settings()) for n in (3, 4, 7, 8)]
    assert [it and it.severity for it in hits] == [None, "warning", "warning", "error"]


def test_cycling_lines_and_one_endless_line_are_repetition():
    lines = "Maybe it is the tax.\nNo, the discount.\nLet me reread the cart.\n"
    assert not in_stream(lines * 30, Settings())
    assert "97% of 100 lines" in in_stream(lines * 34, Settings()).message
    assert in_stream("I should check the total. " * 40, Settings())


@pytest.mark.parametrize(
    "text",
    [
        "| name | passes |\n" * 120,
        "-----\n" * 120,
        "```\n" + "retry the call\n" * 120,
        "    retry the call\n" * 120,
        "items.append(item)\n" * 120,
        "".join(f"- test_{n} passes\n" for n in range(120)),
    ],
)
def test_tables_dividers_code_and_lists_are_not_repetition(text):
    assert in_stream(text, Settings()) is None


def test_three_similar_blocks_are_one_finding_and_short_blocks_are_ignored():
    conversation = Conversation()
    assert [conversation.think("Let me run the tests.") for _ in range(4)] == [0] * 4
    assert [conversation.think(f"{THOUGHT} Try {n}.") for n in range(5)] == [0, 0, 1, 0, 0]
    assert (
        conversation.think(
            "Something else entirely is going on in the payment module, whose retries charge twice. " * 2
        )
        == 0
    )
    assert [conversation.think(THOUGHT) for _ in range(3)] == [0, 0, 1]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I am still editing the parser.", "now"),
        ("Writing `src/app.py` now...", "now"),
        ("I'm making the changes.", "now"),
        ("Good. Now update the handler:", "next"),
        ("Let me also fix the total.", "next"),
        ("Adding a cache to app.py would hide the bug.", None),
        ("The worker is busy. Still patching.", None),
        ("I'm making sure that it runs.", None),
        ("I'm not changing anything. I'm writing the plan.", None),
        ("Let me update the tasks. Should I now fix it?", None),
        ('You said "I am editing it".', None),
    ],
)
def test_what_counts_as_talk_of_changing_files(text, expected):
    finders = {"now": changes_in_progress, "next": changes_up_next}
    found = [name for name, find in finders.items() if any(it.changes_files for it in find(text))]
    assert found == ([expected] if expected else [])
