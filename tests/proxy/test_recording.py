"""How the worker records requests and replies. It runs in this process, and does each job at once."""

import gzip
import importlib
import itertools
import json
import os
import zlib
from unittest import mock

import brotli
import pytest

from driftctl.config.settings import Settings
from driftctl.proxy.ipc import Cleared, Recorded, ReplyChunk, ReplyStarted, RequestReceived, Setup
from driftctl.proxy.worker import decompress, parser
from driftctl.proxy.worker.parser import ExchangeParser
from driftctl.storage import error_log
from driftctl.storage.location import locate
from driftctl.text.redaction import MASK
from driftctl.transcripts.llm_api.protocols import protocol_of
from tests.hooked import rows
from tests.proxied import CHAT, MESSAGES, PATHS, PRICE, RESPONSES, USAGE, History, events, turn

PACKERS = {
    "gzip": gzip.compress,
    "deflate": zlib.compress,
    "br": brotli.compress,
    "zstd": importlib.import_module(decompress.ZSTD).compress,
}


class Worker:
    def __init__(self, project, *, brief=False):
        self.reports, self.numbers = [], itertools.count()
        self.setup = Setup(locate(project.root), Settings(limits_proxy_request=1 << 20), brief)
        self.parser = ExchangeParser(self.setup, self.reports.append, lambda job: job() or True)

    def play(self, *exchange, **options):
        """Send an exchange, and return the worker's `Cleared` message for it."""
        number = self.send(*exchange, **options)
        assert [it.error for it in self.reports if isinstance(it, Recorded) and it.number == number] == [None]
        return next(it for it in self.reports if isinstance(it, Cleared) and it.number == number)

    def send(self, history, reply=None, *, names=None, encoding="", cut=None, **fields):
        """Send an exchange, with the reply in chunks of a few bytes."""
        number, pack = next(self.numbers), PACKERS.get(encoding, bytes)
        body = pack(json.dumps(history.body(**fields)).encode())
        self.parser.handle(
            RequestReceived(number, protocol_of(history.path), names or {}, [], encoding, body, True, True, False)
        )
        stream = pack(b"".join(events(history.path, reply)[:cut]).replace(b"\n", b"\r\n")) if reply else b""
        if reply:
            self.parser.handle(ReplyStarted(number, encoding, is_stream=True))
        for start in range(0, len(stream), 7):
            self.parser.handle(ReplyChunk(number, stream[start : start + 7], is_last=False))
        self.parser.handle(ReplyChunk(number, b"", is_last=True))
        return number


@pytest.fixture
def worker(project):
    project.write({"total.py": "TOTAL = 0\n"})
    with mock.patch.dict(os.environ, project.env | {"DRIFTCTL_DEBUG": "1"}, clear=True):
        yield Worker(project)


def runs(project):
    return rows(project, "SELECT calls, ending FROM runs")


@pytest.mark.parametrize("has_ids", [True, False])
@pytest.mark.parametrize("path", PATHS)
def test_each_call_counts_once_through_retries_and_a_restart(project, worker, path, has_ids):
    history = History(path)
    for prompt in ("Now the tax", None):
        for command in ("ls", "pwd", "ls"):
            reply = turn(shell=command) if has_ids else turn(shell=command)._replace(id="0")
            worker.play(history)
            worker.play(history, reply)
            history.add(reply, "output")
            worker = Worker(project)
        worker.play(history, done := turn("Done."))
        history.add(done).ask(prompt)
    assert runs(project) == [(3, "finished"), (3, "finished")]
    assert rows(project, "SELECT text FROM requests") == [("Fix the total",), ("Now the tax",)]
    assert project.json("status")["cost_usd"] == pytest.approx(8 * PRICE)


@pytest.mark.parametrize("path", PATHS)
def test_each_user_message_is_a_prompt_with_its_own_calls_steps_and_cost(project, worker, path):
    history = History(path, "Add the tax")
    for names, next_prompt in ((["tax"], "Add fees"), (["fee", "tip"], None)):
        for name in names:
            worker.play(history, reply := turn(shell=f"./write {name}"))
            project.write({f"{name}.py": f"{name} = 1\n"})
            history.add(reply)
        worker.play(history, done := turn(f"Added {names[-1]}."))
        history.add(done).ask(next_prompt)
        project.write({"mine.txt": f"by the user, after {names}\n"})

    first, second = (project.json("prompts", n)["prompt"] for n in (1, 2))
    assert (first["text"], first["files"], first["steps"]) == ("Add the tax", ["tax.py"], [2])
    assert (second["text"], second["files"], second["reply"]) == ("Add fees", ["fee.py", "tip.py"], "Added tip.")
    assert [(it["summary"], it["step"]) for it in second["calls"]] == [("./write fee", 4), ("./write tip", 5)]
    assert [first["cost_usd"], second["cost_usd"]] == pytest.approx([2 * PRICE, 3 * PRICE])
    assert project.json("status")["cost_usd"] == pytest.approx(5 * PRICE)


def test_a_hold_names_its_prompt_without_its_secrets(project, worker):
    worker.play(history := History(MESSAGES), done := turn("Done."))
    history.add(done).ask(f"Deploy with ghp_{'a1B2' * 9} \x1b[2J")
    hold = worker.play(history.looping()).hold_reason
    assert (hold.prompt, hold.prompt_text) == (2, f"Deploy with {MASK} \\x1b[2J")


@pytest.mark.parametrize("path", PATHS)
def test_the_third_like_call_is_a_loop_unless_the_files_changed(project, worker, path):
    history, holds = History(path), []
    for n in range(7):
        if n < 4:
            project.write({"total.py": f"TOTAL = {n}\n"})
        holds.append(worker.play(history).hold_reason)
        history.looping(1)
    assert [n for n, it in enumerate(holds) if it] == [5]
    assert holds[5].finding == project.findings("loop")[0]["id"]


def test_in_a_run_that_is_joined_late_edits_are_progress_and_no_check_is_evidence(project, worker):
    history = History(CHAT, "An earlier request").looping().add(turn("I give up."))
    history.ask("Fix the total")
    for n in range(4):
        history.add(turn(shell=f"echo {n} > total.py")).add(turn(shell="pytest"), "3 passed in 0.1s")
    assert not worker.play(history).hold_reason
    assert runs(project) == [(8, None)] and not project.findings()
    project.ctl("show", "--step", "green", "total.py", status=3)


@pytest.mark.parametrize(
    ("client", "command", "status"),
    [("claude-cli/2", "make test", 0), ("claude-cli/2", "test -f built", 3), ("Anthropic/Python", "make test", 3)],
)
def test_no_error_proves_a_pass_only_from_a_client_that_flags_every_failure(project, worker, client, command, status):
    project.write({"GOAL.md": f"Build it\n\nDone when: `{command}` passes\n"})
    history, names = History(MESSAGES), {"user-agent": client}
    worker.play(history, reply := turn(shell=command), names=names)
    worker.play(history.add(reply), names=names)
    project.ctl("show", "--step", "green", "total.py", status=status)


def test_a_history_that_the_service_keeps_is_followed_by_its_replies(project, worker):
    history, fields = History(RESPONSES), {}
    for _ in range(4):
        cleared = worker.play(history, reply := turn(shell="make build"), **fields)
        history.messages = history.add(reply, "error: no rule").messages[-1:]
        fields = {"previous_response_id": f"resp_{reply.id}"}
    assert cleared.hold_reason and runs(project) == [(3, None)]


@pytest.mark.parametrize("encoding", PACKERS)
def test_compressed_bodies_are_read_up_to_the_limit(project, worker, encoding):
    assert worker.play(History(MESSAGES).looping(), turn("Done."), encoding=encoding).hold_reason
    assert project.json("status")["tokens"] == sum(USAGE)
    assert worker.play(History(MESSAGES, "a" * (1 << 20)), encoding=encoding) == Cleared(1)
    assert "limits.proxy_request" in error_log.errors_since(project.root, 0)[0].message


def test_a_reply_that_is_cut_short_costs_what_it_had_reported_and_ends_no_run(project, worker):
    worker.play(History(MESSAGES), turn("Done."), cut=3)
    assert rows(project, "SELECT tokens, ending FROM runs") == [(USAGE.input + USAGE.cached + 1, None)]


def test_a_store_that_falls_far_behind_gets_the_calls_later_and_all_of_the_cost(project, worker, monkeypatch):
    history, jobs = History(CHAT), []
    monkeypatch.setattr(parser, "_MAX_QUEUED_BYTES", 1)
    worker.parser = ExchangeParser(worker.setup, worker.reports.append, lambda job: jobs.append(job) or True)
    for n in range(4):
        worker.send(history, reply := turn(shell=f"echo {n}"))
        history.add(reply)
        while n >= 2 and jobs:
            jobs.pop(0)()
    assert [it.number for it in worker.reports if isinstance(it, Recorded) and it.error] == [1, 2]
    assert runs(project) == [(3, None)] and project.json("status")["tokens"] == 4 * sum(USAGE)


def test_reasoning_that_repeats_across_replies_is_found(project, worker):
    history, thought = History(RESPONSES), "The total may be wrong as tax is added before the discount is. " * 2
    for n in range(3):
        worker.play(history, reply := turn(shell=f"echo {n}", thinking=[thought]))
        history.add(reply, str(n))
    assert project.alarms() == ["thinking-loop"]


def test_record_mode_holds_nothing_and_a_pause_records_nothing(project, worker):
    project.ctl("guard", "mode", "record")
    assert not worker.play(History(CHAT).looping()).hold_reason and project.findings("loop")
    project.ctl("guard", "pause")
    project.write({"total.py": "TOTAL = 1\n"})
    assert Worker(project, brief=True).play(History(CHAT, "Other").looping(), turn("Done.")) == Cleared(0)
    assert len(runs(project)) == len(project.json("log")["steps"]) == 1


@pytest.mark.parametrize(
    ("path", "fields", "place"),
    [
        (MESSAGES, {}, ["system"]),
        (MESSAGES, {"system": [{"type": "text", "text": "Be brief \ud83d"}]}, ["system", 1, "text"]),
        (CHAT, {}, ["messages", 0, "content"]),
        (RESPONSES, {"instructions": "Be brief"}, ["instructions"]),
    ],
)
def test_the_brief_is_the_same_all_through_a_session(project, worker, path, fields, place):
    history, briefs, worker = History(path), set(), Worker(project, brief=True)
    for n in range(3):
        project.write({"total.py": f"TOTAL = {n}\n"})
        value = body = json.loads((worker if n < 2 else Worker(project, brief=True)).play(history, **fields).body)
        for key in place:
            value = value[key]
        briefs.add(value)
        assert (body.get("messages") or body["input"])[path == CHAT :] == history.messages
        history.add(turn(shell=f"./write {n}"))
    (brief,) = briefs
    assert brief.startswith(("# Brief at step 1", "Be brief\n\n# Brief at step 1"))
