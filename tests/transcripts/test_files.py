import bz2
import gzip
import json
import lzma
import random
import tracemalloc

import pytest

from driftctl.system.errors import DriftError
from driftctl.transcripts.llm_api.usage import reply_usage
from driftctl.transcripts.read_runs import UnknownFormat, read_runs
from driftctl.transcripts.tail import follow
from tests.transcripts.lines import CLIENTS, jsonl, read, result, session, use, user
from tests.transcripts.test_histories import CALL_AND_RESULT, PROMPT


def parse_lines(text):
    return [json.loads(line) for line in text.splitlines()]


FILE_VARIANTS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 with no mark": lambda text: text.encode("utf-16-be"),
    "xz": lambda text: lzma.compress(text.encode()),
    "gz of utf-16": lambda text: gzip.compress(text.encode("utf-16")),
    "bz2": lambda text: bz2.compress(text.encode()),
    "each line printed": lambda text: "\n".join(json.dumps(it, indent=8) for it in parse_lines(text)).encode(),
    "a printed list": lambda text: json.dumps(parse_lines(text), indent=16).encode(),
    "torn last line": lambda text: text.encode() + b'{"type": "user", "message": {"content": "caf\xc3',
    "torn lines between": lambda text: text.replace("\n", '\n{"type":\n\nnot json\n[1]\n{"new": 1}\n').encode(),
    "torn first line": lambda text: b'ype": "user"}\n' + text.encode(),
    "deep nesting": lambda text: b"[" * 100_000 + b"\n" + text.encode(),
}


@pytest.mark.parametrize("variant", FILE_VARIANTS)
@pytest.mark.parametrize("client", CLIENTS)
def test_a_transcript_as_people_save_it(tmp_path, client, variant):
    (tmp_path / "saved").write_bytes(FILE_VARIANTS[variant](session(client).read_text()))
    (run,), original = read_runs(tmp_path / "saved"), next(read_runs(session(client)))
    assert (run.events, run.usage) == (original.events, original.usage)


@pytest.mark.parametrize("content", [b"Hello\n", b'{"name": "x"}', b"\x89PNG\0\1", b"[12:00] up\n" * 5000, b"[1, 2]"])
def test_an_unknown_format_is_named(tmp_path, content):
    (tmp_path / "odd").write_bytes(content)
    with pytest.raises(UnknownFormat, match="odd is in an unknown format"):
        list(read_runs(tmp_path / "odd"))


def test_files_that_cannot_be_read(tmp_path):
    (tmp_path / "cut").write_bytes(lzma.compress(session("pi").read_bytes())[:-200])
    (tmp_path / "torn").write_text(json.dumps({"messages": [PROMPT] * 9}, indent=1)[:-30])
    for name, cause in (("absent", "No such file"), (".", "directory"), ("cut", "cut short"), ("torn", "cut short")):
        with pytest.raises(DriftError, match=cause):
            list(read_runs(tmp_path / name))
    assert read(tmp_path) == []


@pytest.mark.parametrize("filling", [b"x" * 64, b'x",\n"' * 16])
def test_a_line_or_a_document_over_the_limit_is_refused_unread(tmp_path, filling):
    (tmp_path / "big").write_bytes(b'["' + filling * 200_000 + b'"]')
    tracemalloc.start()
    try:
        with pytest.raises(DriftError, match=r"(?s)more than 100KiB.*limits\.transcript_line"):
            list(read_runs(tmp_path / "big", 100 << 10))
        assert tracemalloc.get_traced_memory()[1] < 2 << 20
    finally:
        tracemalloc.stop()


def test_half_a_surrogate_pair_is_made_safe(tmp_path):
    (run,) = read(
        tmp_path,
        user("Go \ud83d"),
        {"type": "assistant", "message": {"content": use("a")}},
        user(result("a", "\ud83d")),
    )
    assert (run.request, run.calls[0].result) == ("Go \ufffd", "\ufffd")


ODD_VALUES = [None, True, -1, 1.5, float("nan"), 10**30, "", "x", "\0/..", [], [None], [[]], [{}], {}, {"type": {}}]
OTHER_FORMATS = [
    *([{"messages": [PROMPT, *messages]}] for messages in CALL_AND_RESULT.values()),
    [{"run": "r", "success": True, "calls": [{"tool": "t", "result": "r", "error": False, "tokens": 1}]}],
    [{"trajectory": [{"action": "ls", "observation": ""}], "history": [PROMPT], "info": {"exit_status": ""}}],
    [{"trajectory_format": "mini-swe-agent-1", "messages": [PROMPT, *CALL_AND_RESULT["openai-chat"]]}],
]


def corrupt(value, rng):
    if rng.random() < 0.04:
        return rng.choice(ODD_VALUES)
    if isinstance(value, dict):
        return {key: corrupt(item, rng) for key, item in value.items()}
    return [corrupt(item, rng) for item in value] if isinstance(value, list) else value


@pytest.mark.parametrize(
    ("client", "lines"),
    [*((it, parse_lines(session(it).read_text())) for it in CLIENTS), *(("pi", it) for it in OTHER_FORMATS)],
)
def test_a_value_of_any_shape_in_any_place(tmp_path, client, lines):
    path, calls = tmp_path / "corrupt.jsonl", 0
    for seed in range(60):
        rng = random.Random(seed)
        damaged = [corrupt(line, rng) for line in lines]
        path.write_text(jsonl(*damaged))
        json.dumps(follow(client, str(path), None, 1 << 20).cursor, allow_nan=False)
        reply_usage(damaged)
        try:
            calls += sum(len(run.calls) for run in read_runs(path))
        except UnknownFormat:
            continue
    assert calls
