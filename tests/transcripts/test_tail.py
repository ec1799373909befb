import json
import os
import random
import shutil
import subprocess
import sys

import pytest

from driftctl.model.calls import Message
from driftctl.transcripts import codex_exit_status, tail
from driftctl.transcripts.entries import dedupe_usage
from driftctl.transcripts.read_runs import read_runs
from tests.transcripts.lines import CLIENTS, FIXTURES, jsonl, reply, session


class Hook:
    """Follows a transcript as hooks do, keeping only what the journal would between reads."""

    def __init__(self, path, client="claude-code", limit=1 << 20):
        self.path, self.client, self.limit = path, client, limit
        self.cursor, self.usage, self.messages = "null", [], []

    def read(self, added=b""):
        if added:
            with self.path.open("ab") as file:
                file.write(added.encode() if isinstance(added, str) else added)
        update = tail.follow(self.client, str(self.path), json.loads(self.cursor), self.limit)
        self.cursor, self.usage = json.dumps(update.cursor), dedupe_usage(self.usage + update.usage)
        self.messages += update.messages.get("", [])
        return update

    def ids(self, added=b""):
        return [usage.id for usage in self.read(added).usage]


@pytest.fixture
def hook(tmp_path):
    return Hook(tmp_path / "session.jsonl")


def own_total(model, tokens):
    return {"type": "cost-state", "startTime": 1, "modelUsage": {model: {"inputTokens": tokens}}}


@pytest.mark.parametrize("client", CLIENTS)
def test_reading_in_pieces_equals_reading_the_whole_file(tmp_path, client):
    shutil.copytree(FIXTURES / client, tmp_path, dirs_exist_ok=True)
    hook, rng, rest = Hook(tmp_path / "session.jsonl", client), random.Random(1), session(client).read_bytes()
    hook.path.unlink()
    while rest:
        size = rng.randrange(1, 900)
        hook.read(rest[:size])
        rest = rest[size:]
    runs = list(read_runs(session(client)))
    assert {it for it in hook.usage if not it.is_sum} == {it for run in runs for it in run.usage}
    timed = zip(runs[0].events, runs[0].times, strict=True)
    assert hook.messages == [it._replace(time=time.made) for it, time in timed if isinstance(it, Message)]
    assert hook.read()[1:] == ([], {}, {}, False, {}, []) and "greeting" not in hook.cursor


def test_usage_matches_claude_codes_total_including_compaction():
    usage = Hook(session("claude-code")).read().usage
    totals = [sum(getattr(it, name) for it in usage) for name in ("input", "output", "cache_read", "cache_write")]
    assert totals == [20210, 1210, 6000, 4000]


@pytest.mark.parametrize("client", ["claude-code", "codex"])
def test_a_subagents_replies_are_marked_as_its_own(client):
    update, (_, child) = Hook(session(client), client).read(), read_runs(session(client))
    (agent,) = update.messages.keys() - {""}
    assert update.subagent_by_reply == {usage.id: agent for usage in child.usage}


@pytest.mark.parametrize("name", ["claude-sonnet-4-5[1m]", "an-alias"])
def test_a_model_under_two_names_counts_once(hook, name):
    hook.read(jsonl(reply("m", "Hi"), own_total(name, 13)))
    assert sum(usage.input for usage in hook.usage) == 13


def test_a_fork_does_not_count_its_parents_total_again(hook):
    copied = reply("m", "Hi", sessionId="fork", requestSessionId="parent")
    assert hook.ids(jsonl(copied, own_total("claude-sonnet-4-5", 5000))) == ["m"]


def test_what_was_read_is_not_read_again_and_the_cursor_stays_small(hook):
    hook.read(jsonl(*(reply(f"a{n}", "Hi") for n in range(2000))))
    with hook.path.open("r+b") as file:
        file.write(jsonl(reply("b0", "Hi")).encode())
    assert hook.ids(jsonl(reply("new", "Hi"))) == ["new"] and len(hook.cursor) < 1000


def test_a_file_that_is_missing_truncated_replaced_or_no_file(hook):
    assert hook.ids() == []
    assert hook.ids(jsonl(reply("a", "Hi"), reply("b", "Hi"))) == ["a", "b"]
    hook.path.write_text(jsonl(reply("c", "Hi")))
    assert hook.ids() == ["c"]
    hook.path.write_text(jsonl(reply("d", "Hi"), reply("e", "Hi")))
    assert hook.ids() == ["d", "e"]
    hook.path.unlink()
    os.mkfifo(hook.path)
    assert hook.ids() == [] and len(hook.messages) == 2


def test_a_path_with_a_nul_byte():
    assert tail.follow("codex", "a\0b", None, 100).usage == []
    assert codex_exit_status.exit_status("a\0b", "call") is None


@pytest.mark.parametrize("position", [7, {"state": 7}, {"offset": "x", "state": {"recent": [], "listed": 1}}])
def test_a_damaged_cursor_starts_afresh(hook, position):
    hook.cursor = json.dumps({str(hook.path): position})
    assert hook.ids(jsonl(reply("a", "Hi"))) == ["a"]


def test_a_line_over_the_limit_is_skipped_even_while_it_is_written(hook):
    hook.limit = 500
    long = jsonl(reply("long", "x" * 3000))
    assert hook.ids(long[:2000]) == []
    assert hook.ids(long[2000:] + jsonl(reply("a", "Hi"))) == ["a"]


def test_a_long_backlog_takes_several_reads(hook, monkeypatch):
    monkeypatch.setattr(tail, "_MAX_BYTES_PER_READ", 1000)
    assert hook.read(jsonl(*(reply(f"a{n}", "Hi") for n in range(20)))).is_behind and len(hook.usage) < 20
    assert not [hook.read() for _ in range(4)][-1].is_behind and len(hook.usage) == 20


def test_a_codex_subagent_that_began_after_midnight(tmp_path):
    for day, file in (("2026/12/31", session("codex")), ("2027/01/01", *(FIXTURES / "codex").glob("rollout-*"))):
        (tmp_path / day).mkdir(parents=True)
        shutil.copy(file, tmp_path / day)
    assert len(Hook(tmp_path / "2026/12/31/session.jsonl", "codex").ids()) == 11


def test_a_gemini_subagent_and_a_document_that_is_written_afresh(tmp_path):
    def message(name):
        return {"id": name, "type": "gemini", "content": name, "tokens": {"input": 5}}

    hook = Hook(tmp_path / "session.json", "gemini")
    (tmp_path / "s1").mkdir()
    (tmp_path / "s1" / "s2.jsonl").write_text(jsonl({"sessionId": "s2", "kind": "subagent"}, message("child")))
    for names in ("a", "ab", "abc"):
        hook.path.write_text(json.dumps({"sessionId": "s1", "messages": list(map(message, names))}, indent=2))
        hook.read()
    assert [it.text for it in hook.messages] == list("abc") and {it.id for it in hook.usage} == {*"abc", "child"}


def test_an_exit_status_is_read_from_codexs_transcript():
    path, failing = str(session("codex")), "exec-0d7e3d1e-fa65-4a7e-849f-7276e5c114aa"
    assert codex_exit_status.exit_status(path, failing) == 3
    assert Hook(session("codex"), "codex").read().results[failing].exit_status == 3
    assert codex_exit_status.exit_status(path, "exec-") is None


def test_a_hook_with_cached_rates_imports_nothing_heavy():
    script = f"""
import sys, time
from driftctl.transcripts import pricing, tail
cache = {{"gemini-2.5-pro": {{"at": time.time(), "tiers": [[0, [1, 1, 1, 1, 1]]]}}}}
print(pricing.Prices((), cache).spend(tail.follow("gemini", {str(session("gemini"))!r}, None, 1 << 20).usage).usd)
print(*{{"genai_prices", "decimal", "driftctl.transcripts.read_runs", "driftctl.config.settings"}} & set(sys.modules))
"""
    cost, *heavy = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert (float(cost), heavy) == (pytest.approx(0.010714), [])
