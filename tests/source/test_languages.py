from pathlib import Path

import pytest

from driftctl.source.editing.replace_function import preamble, put_function
from driftctl.source.languages import LANGUAGES
from driftctl.source.source_cache import FileVersion

FIXTURES = Path(__file__).parents[2] / "fixtures" / "languages"
OUTLINES = {
    "bash.sh": ("add 3-6, add.check 4-4, deploy 8-10, log::quiet 12-12"),
    "c.c": ("add 4-8, names 10-10, pick 12-12, trace 15-15, old 18-18"),
    "cpp.cpp": (
        "shop.Cart.Cart 4-4, shop.Cart.~Cart 5-5, shop.Cart.add 7-7, shop.Cart.add 8-8, shop.Cart.operator== 9-9, "
        "shop.Cart.operator bool 10-10, shop.Cart.first 14-15, shop.Box.get 17-21, pick 24-25, start 27-27, "
        "Cart.AddsUp 29-29, Cart.operator std::string 31-31"
    ),
    "csharp.cs": (
        "Cart.Cart 5-5, Cart.~Cart 6-6, Cart.Add 9-14, Cart.Add.Check 12-12, Cart.Add 16-16, "
        "Cart.operator+ 17-17, Cart.operator int 18-18, Cart.Path 19-19, Cart.IPriced.Price 23-23"
    ),
    "elixir.ex": "Shop.Cart.add 4-8, Shop.Cart.add 10-10, Shop.Cart.empty? 12-12, Shop.Cart.totals.adds up 15-17",
    "go.go": ("Add 4-7, Add.check 5-5, Cart.Total 9-9, Stack.Push 11-11, Map 13-13, hook 15-15"),
    "java.java": (
        "Cart.Cart 2-2, Cart.add 5-8, Cart.add 10-10, Cart.Priced.price 13-13, Cart.Kind.BOOK.tax 17-17, "
        "Cart.Line.Line 21-21, Cart.later 24-26, Cart.later.run 25-25"
    ),
    "javascript.js": (
        "add 2-5, add.check 3-3, twice 6-6, one 7-7, two 7-7, ids 8-8, Cart.constructor 10-10, Cart.total 11-12, "
        "Cart.size 13-13, Cart.#clear 14-14, Cart.push 16-18, load 19-19, api.get 21-21, api.post 22-22, "
        "api.nested.put 23-23, default 25-25, cart.adds up 27-27, start 29-29"
    ),
    "kotlin.kt": (
        "add 2-5, add.check 3-3, shout 7-7, Cart.constructor 10-12, Cart.adds up 14-17, Cart.empty 20-20, "
        "Priced.price 25-25, Tax.rate 29-29"
    ),
    "lua.lua": ("add 4-7, add.check 5-5, M.total 9-11, M.cart.clear 13-13, M.load 15-17, twice 19-19, api.get 22-22"),
    "php.php": (
        "add 4-7, add.check 5-5, Cart.__construct 12-12, Cart.total 15-19, Priced.price 23-23, Taxed.tax 27-27"
    ),
    "python.py": (
        "rate 5-11, rate.clean 8-9, Cart.__init__ 16-17, Cart.total 19-21, Cart.total 23-25, Cart.Line.load 28-28"
    ),
    "ruby.rb": (
        "Shop.Cart.initialize 3-5, Shop.Cart.empty 8-10, Shop.Cart.empty? 12-12, Shop.Cart.clear! 14-16, "
        "Shop.Cart.load 19-19, Shop.Line.== 25-27, Cart.adds up 31-33"
    ),
    "rust.rs": ("add 2-9, add.check 6-6, Cart.new 12-12, Cart.fmt 16-16, Shape.name 21-21, tests.adds 25-26"),
    "scala.scala": ("Cart.this 2-2, Cart.add 4-8, Cart.add.check 6-6, Cart.add 10-10, Tax.rate 18-20, Tax.none 23-23"),
    "swift.swift": (
        "add 2-6, add.check 4-4, Cart.init 9-9, Cart.deinit 10-10, Cart.add 11-11, Cart.add 12-12, Cart.== 13-13, "
        "Cart.total 17-17, Line.body 21-21, Kind.tax 29-29"
    ),
    "tsx.tsx": ("Row 1-4, Row.onClick 2-2, Page 5-7"),
    "typescript.ts": (
        "parse 1-4, pick 5-5, Cart.constructor 8-8, Cart.total 9-13, Cart.clear 14-14, Shape.describe 18-18, "
        "Money.round 21-21, handler 23-23, routes.home 24-24"
    ),
}
# A file with one function in each language. NAME and BODY are filled in.
FILES = {
    "sh": "NAME() {\n  BODY\n}\n",
    "c": "int NAME(int a) {\n  BODY\n}\n",
    "cpp": "int NAME(int a) {\n  BODY\n}\n",
    "cs": "class A {\n  int NAME(int a) {\n    BODY\n  }\n}\n",
    "ex": "defmodule A do\n  def NAME(a) do\n    BODY\n  end\nend\n",
    "go": "package a\n\nfunc NAME(a int) {\n\tBODY\n}\n",
    "java": "class A {\n  int NAME(int a) {\n    BODY\n  }\n}\n",
    "js": "exports.NAME = function (a) {\n  BODY\n};\n",
    "kt": "fun NAME(a: Int) {\n  BODY\n}\n",
    "lua": "function NAME(a)\n  BODY\nend\n",
    "php": "<?php\nfunction NAME($a) {\n  BODY\n}\n",
    "py": "def NAME(a):\n    BODY\n",
    "rb": "def NAME(a)\n  BODY\nend\n",
    "rs": "fn NAME(a: i32) {\n  BODY\n}\n",
    "scala": "def NAME(a: Int) = {\n  BODY\n}\n",
    "swift": "func NAME(a: Int) {\n  BODY\n}\n",
    "ts": "export const NAME = (a: number) => {\n  BODY\n};\n",
    "tsx": "export function NAME(a: Props) {\n  BODY\n}\n",
}


def fixture(name):
    return FileVersion(name, "", (FIXTURES / name).read_bytes())


def test_every_language_has_a_fixture_and_a_template():
    names = {language.name for language in LANGUAGES}

    assert {fixture(name).language for name in OUTLINES} == names
    assert {FileVersion(f"a.{suffix}", "", b"").language for suffix in FILES} == names


@pytest.mark.parametrize("name", OUTLINES)
def test_the_outline_has_each_function_with_its_container_and_lines(name):
    outline = fixture(name).outline

    assert ", ".join(f"{it.qualified} {it.start_line}-{it.end_line}" for it in outline.functions) == OUTLINES[name]
    assert outline.errors == 0


@pytest.mark.parametrize("name", OUTLINES)
def test_each_function_can_replace_itself_or_be_inserted_into_an_empty_file(name):
    old = fixture(name)
    empty = FileVersion(name, "", preamble(old))

    for function in old.outline.functions:
        assert put_function(old, function, old, function).version.raw == old.raw
        if not function.nested:
            assert put_function(old, function, empty, None).function.qualified == function.qualified


@pytest.mark.parametrize("suffix", FILES)
def test_a_function_is_followed_through_an_edit_a_rename_and_a_move(project, suffix):
    def file(name, limit):
        call = f"settle(ledger(rate, {limit}), rounded(balance, cents), audit(owner, 7), posted(today))"
        body = call.translate(str.maketrans("(),", "   ")) if suffix == "sh" else call
        return FILES[suffix].replace("NAME", name).replace("BODY", body + ";" * (suffix != "go"))

    project.step({f"a.{suffix}": file("close_books", 30), f"b.{suffix}": ""})
    project.step({f"a.{suffix}": file("close_books", 60)})
    project.step({f"a.{suffix}": file("end_month", 60)})
    project.step({f"a.{suffix}": "", f"b.{suffix}": file("end_month", 90)})

    events = project.json("trace", "close_books")["events"]

    assert [it["change"] for it in events] == ["added", "modified", "renamed", "moved"]
    assert (events[-1]["after"]["path"], events[-1]["after"]["name"]) == (f"b.{suffix}", "end_month")


@pytest.mark.parametrize(
    "line, language",
    [
        ("/usr/bin/python3.12 -u", "python"),
        ("/usr/bin/env -S uv run --script", "python"),
        ("/usr/bin/env -S uv run bash", "bash"),
        ("/usr/bin/env -S deno run --allow-read", "typescript"),
        ("/usr/bin/env bun\r", "typescript"),
        ("/usr/bin/env -S npx tsx", "typescript"),
        ("/usr/bin/env -S node --import tsx", "typescript"),
        ("/usr/bin/env perl", None),
    ],
)
def test_a_script_without_a_suffix_has_the_language_of_its_interpreter(line, language):
    assert FileVersion("bin/tool", "", f"#!{line}\n".encode()).language == language
