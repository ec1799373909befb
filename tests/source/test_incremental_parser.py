import random
from dataclasses import astuple
from pathlib import Path
from weakref import ref

import pytest

from driftctl.source import function_parser
from driftctl.source.languages import PYTHON
from driftctl.source.source_cache import FileVersion
from driftctl.text import incremental_lexer
from driftctl.text.lexer import lex

each_language = pytest.mark.parametrize(
    "sample", sorted((Path(__file__).parents[2] / "fixtures/languages").iterdir()), ids=lambda it: it.name
)
DELIMITERS = ['"', '"""', "'''", "`", "/*", "*/", "\\", ",", "[[", "]]", "--[[", 'r#"', '@"', 'R"(', "=begin", "x"]


def outline_of(path, raw):
    outline = FileVersion(path, "", raw).outline
    return outline.errors, [astuple(it)[1:] for it in outline.functions]


@each_language
def test_incremental_parsing_gives_the_same_outline_as_a_full_parse(sample):
    rng, whole = random.Random(sample.name), sample.read_bytes().splitlines(keepends=True)
    for n in range(60):
        lines = list(whole)
        for _ in range(rng.randrange(3)):
            at = rng.randrange(len(lines))
            lines[at : at + rng.randrange(2)] = rng.choice(([], [b"\n"], [rng.choice(whole)], [b"    " + lines[at]]))
        raw = b"".join(lines).rstrip(rng.choice((b"", b"\n")))
        assert outline_of(sample.name, raw) == outline_of(f"new{n}/{sample.name}", raw)


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        ("a.ts", "class A {\n\n  // c\n  m() {}\n}\n", "class A {\n  @cached\n\n  // c\n  m() {}\n}\n"),
        ("a.js", "const a = () => 1\n\n;\n", "const a = () => 1\n\n, b = 2;\n"),
        ("a.js", "foo('adds', () => {\n  x();\n});\n", "it('adds', () => {\n  x();\n});\n"),
        ("a.py", "class A:\n  def m(): 1\n  def n(): 1\n", "class B:\n  def m(): 1\n  def n(): 1\n"),
        ("a.py", "class A:\n  def m(): 1\n\n# c\n\n", "class A:\n  def m(): 1\n\n# c\n\n  def n(): 1\n"),
    ],
)
def test_an_edit_outside_a_function_can_change_it(path, before, after):
    others = "".join(f"def f{n}(): 1\n" if path == "a.py" else f"function f{n}() {{}}\n" for n in range(5))
    before, after = (f"{others}{it}{others}".encode() for it in (before, after))
    for n, raw in enumerate((before, after, before)):
        assert outline_of(path, raw) == outline_of(f"other{n}/{path}", raw)


def test_an_edit_reads_only_the_functions_around_it(monkeypatch):
    raw = b"class A:\n" + b"".join(b"    def f%d(self):\n        return %d\n\n" % (n, n) for n in range(50))
    outline_of("long.py", raw)
    read, build = [], function_parser._build_function
    monkeypatch.setattr(function_parser, "_build_function", lambda *args: read.append(args[-1]) or build(*args))
    assert len(outline_of("long.py", raw.replace(b"return 20", b"x = 1\n        return x"))[1]) == 50
    assert read == ["f19", "f20", "f21"]


@each_language
def test_incremental_lexing_gives_the_same_tokens_as_lexing_all(sample, monkeypatch):
    rng, whole = random.Random(sample.name), sample.read_text().splitlines(keepends=True) * 6
    lexed, total, earlier = [], 0, FileVersion(sample.name, "", "".join(whole).encode())
    monkeypatch.setattr(incremental_lexer, "lex", lambda text, syntax: lexed.append(len(text)) or lex(text, syntax))
    for _ in range(150):
        lines = list(whole)
        for at in rng.sample(range(-1, len(lines)), rng.randrange(3)):
            cut = rng.choice((0, len(lines[at]) - 1, rng.randrange(len(lines[at]))))
            damaged = lines[at][:cut] + rng.choice(DELIMITERS) + lines[at][cut:]
            lines[at] = rng.choice(("", rng.choice(whole), lines[at].rstrip(), damaged))
        version = FileVersion(sample.name, "", "".join(lines).encode())
        version.earlier = ref(earlier)
        assert astuple(version.code)[:3] == astuple(lex(version.text, version.grammar.syntax))[:3]
        earlier, total = version, total + len(version.text)
    assert sum(lexed) < 0.75 * total


def test_the_version_before_a_small_edit_is_not_parsed_again():
    before = b"".join(b"def f%d():\n    return %d\n\n" % (n, n) for n in range(50))
    outline_of("kept.py", before)
    tree = function_parser.parse_tree("kept.py", before, PYTHON)
    outline_of("kept.py", after := before.replace(b"return 20", b"return -1"))

    assert function_parser.parse_tree("kept.py", before, PYTHON) == tree
    assert [function_parser.parse_tree("kept.py", it, PYTHON).text for it in (before, after)] == [before, after]
