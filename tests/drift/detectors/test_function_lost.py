"""A function-lost error blocks a commit, so it must be certain. Each case gives the files before, and the change."""

import json
import re

import pytest

PY = "def tidy(text):\n    return text.strip().lower()\n\n\n"
KEEP = "def keep():\n    return 1\n"
USE = "\n\ndef run(x):\n    return tidy(x)\n"
JS = "export function tidy(text) {\n  return text.trim();\n}\n"
GO = "package a\n\nfunc Tidy(s string) string { return s + s }\n"
CART = "class Cart{}:\n    def pay(self):\n        return self.tidy()\n{}"
METHOD = "\n    def tidy(self):\n        return 1\n"
JAVA = "class A {{\n  int run() {{ return tidy(1); }}\n{}}}\n"
GONE = {"a.py": KEEP}


def notebook(*cells):
    cells = [{"cell_type": "code", "outputs": [], "source": it.splitlines(keepends=True)} for it in cells]
    return json.dumps({"cells": cells}, indent=1)


def component(path, markup, now="", tag="<script>"):
    """A component whose script loses its function."""
    return tuple({path: f"{tag}\n{script}</script>\n{markup}\n"} for script in (JS.removeprefix("export "), now))


CERTAIN = {
    "in a notebook": ({"a.py": PY + KEEP, "n/b.ipynb": notebook("%load_ext x\nimport a", "a.tidy(1)")}, GONE),
    "by a component": (
        {"a.ts": JS, "B.astro": '---\nimport { tidy } from "./a";\n---\n<p>{tidy("x")}</p>\n'},
        {"a.ts": "export {};\n"},
    ),
    "in Svelte markup": component("A.svelte", "<b on:click={tidy}>x</b>"),
    "in a Vue template": component("A.vue", '<template><b :title="tidy(x)" /></template>', tag="<script setup>"),
    "called in its file": ({"a.py": PY + USE}, {"a.py": USE}),
    "imported": ({"a.py": PY + KEEP, "b.py": "from a import (\n    keep,\n    tidy,\n)\n"}, GONE),
    "through its module": ({"p/a.py": PY + KEEP, "p/b.py": "from . import a\n\na.tidy(1)\n"}, {"p/a.py": KEEP}),
    "through an alias": ({"a.py": PY + KEEP, "b.py": "import a as text\n\ntext.tidy(1)\n"}, GONE),
    "by a wildcard": ({"a.py": PY + KEEP, "b.py": "from a import *" + USE}, GONE),
    "with its file": ({"a.py": PY, "b.py": "from a import tidy\n"}, {"a.py": None}),
    "renamed": ({"a.py": PY, "b.py": "from a import tidy\n"}, {"a.py": PY.replace("tidy", "neat")}),
    "beside a method of that name": ({"a.py": PY + USE, "b.py": "class B:" + METHOD}, {"a.py": USE}),
    "a method of a plain class": ({"a.py": CART.format("", METHOD)}, {"a.py": CART.format("", "")}),
    "typescript": ({"a.ts": JS, "b.ts": 'import { tidy } from "./a";\n'}, {"a.ts": "export {};\n"}),
    "require": ({"a.js": JS, "b.js": 'const a = require("./a");\na.tidy(1);\n'}, {"a.js": "\n"}),
    "go, one package": ({"a/a.go": GO, "a/b.go": 'package a\n\nvar x = Tidy("")\n'}, {"a/a.go": "package a\n"}),
    "go, another": ({"a/a.go": GO, "m.go": 'package m\n\nimport "x.io/m/a"\n\nvar x = a.Tidy("")\n'}, {"a/a.go": None}),
    "rust": ({"a.rs": "pub fn tidy() {}\n", "b.rs": "use crate::a::tidy;\n"}, {"a.rs": "\n"}),
    "java": ({"A.java": JAVA.format("  int tidy(int n) { return n; }\n")}, {"A.java": JAVA.format("")}),
    "c": (
        {"a.c": "int tidy(int n) { return n; }\n", "a.h": "int tidy(int n);\n", "b.c": "int b() { return tidy(1); }\n"},
        {"a.c": "\n"},
    ),
    "bash": ({"a.sh": "tidy() {\n  echo 1\n}\ntidy now\n"}, {"a.sh": "tidy now\n"}),
}
UNCERTAIN = {
    "elixir": (
        {"a.ex": "defmodule A do\n  def run(x), do: tidy(x)\n  defp tidy(x), do: x\nend\n"},
        {"a.ex": "defmodule A do\n  def run(x), do: tidy(x)\nend\n"},
    ),
    "on an unknown object": (
        {"a.py": "class A:\n    x = 1\n" + METHOD, "b.py": "x.tidy()\n"},
        {"a.py": "class A:\n    x = 1\n"},
    ),
    "a class with a base": ({"a.py": CART.format("(Base)", METHOD)}, {"a.py": CART.format("(Base)", "")}),
    "a foreign wildcard": ({"a.py": PY + USE}, {"a.py": "from other import *" + USE}),
    "an optional import": (
        {"a.py": PY + KEEP, "b.py": "try:\n    from a import tidy\nexcept ImportError:\n    pass\n"},
        GONE,
    ),
}
NOT_REPORTED = {
    "in a shell cell": ({"a.py": PY + KEEP, "b.ipynb": notebook("%%bash\nfrom a import tidy\n")}, GONE),
    "in a malformed notebook": ({"a.py": PY + KEEP, "b.ipynb": notebook("from a import tidy\n")[:-3]}, GONE),
    "in a component's prose": component("A.svelte", "<p>We tidy(ish) up.</p><!-- {tidy(x)} -->"),
    "bound by the markup": component("A.svelte", "{#each jobs as tidy}{tidy(1)}{/each}"),
    "now a property": component("A.vue", "<p>{{ tidy(x) }}</p>", "defineProps(['tidy'])\n", "<script setup>"),
    "a component's default export": (
        {"A.vue": "<script>\nexport default {}\n</script>\n", "b.js": 'import A from "./A.vue";\n'},
        {"A.vue": "<script setup>\n</script>\n"},
    ),
    "not called": ({"a.py": PY + KEEP, "b.py": '# tidy(x)\nprint("tidy(x)")\n'}, GONE),
    "moved": ({"a.py": PY + USE}, {"a.py": "from c import tidy" + USE, "c.py": PY}),
    "now imported": ({"a.py": PY + USE}, {"a.py": "from library import tidy" + USE}),
    "passed on": ({"a.py": PY, "b.py": "from a import tidy\n"}, {"a.py": "from library import tidy\n"}),
    "now a value": ({"a.py": PY, "b.py": "from a import tidy\n"}, {"a.py": "tidy = str.strip\n"}),
    "now a class": ({"a.py": PY + USE}, {"a.py": "class tidy:\n    pass\n" + USE}),
    "a parameter": ({"a.py": PY + KEEP}, {"a.py": KEEP + USE.replace("run(x)", "run(x, tidy)")}),
    "a builtin": ({"a.py": (PY + USE).replace("tidy", "sorted")}, {"a.py": USE.replace("tidy", "sorted")}),
    "a library's own": ({"a.py": PY + KEEP, "b.py": "from library import tidy" + USE}, GONE),
    "a library's member": ({"a.py": PY + KEEP, "b.py": "import library\n\nlibrary.tidy(1)\n"}, GONE),
    "another language": ({"a.py": PY + KEEP, "b.js": "tidy(1);\n"}, GONE),
    "a default export": (
        {"a.js": JS.replace("export", "export default"), "b.js": 'import tidy from "./a";\ntidy(1);\n'},
        {"a.js": JS.replace("export", "export default").replace("tidy", "neat")},
    ),
    "a callback": ({"a.js": JS}, {"a.js": "new Promise((tidy, fail) => tidy(1));\n"}),
    "hidden by a syntax error": ({"a.py": KEEP + PY + USE}, {"a.py": KEEP.replace("1", "(1") + PY + USE}),
}


@pytest.mark.parametrize(
    ("before", "change", "expected"),
    [
        pytest.param(*case, expected, id=name)
        for cases, expected in ((CERTAIN, [("error", "high")]), (UNCERTAIN, [("note", "low")]), (NOT_REPORTED, []))
        for name, case in cases.items()
    ],
)
def test_severity_and_confidence_when_a_function_is_removed(project, before, change, expected):
    project.step(before)
    project.step(change)
    assert [(it["severity"], it["confidence"]) for it in project.findings("function-lost")] == expected


# The cases below mark the change inline, as «removed» or «removed→added». A file whose text is empty does not exist.
PY_ = "«def tidy(x):\n    return x\n»"
JS_ = "«function tidy(x) { return x; }\n»"
TS_ = "«export function tidy(x: string) { return x; }\n»export const n = 1;\n"
GO_ = "package a\n«func tidy(n int) int { return n }\n»"
RS_ = "«pub fn tidy(n: u8) -> u8 { n }\n»pub fn keep() {}\n"
C_ = "«int tidy(int n) { return n; }\n»int keep;\n"
C_USE = "int run(void) {\n  return tidy(1);\n}\n"
JAVA_ = "package p;\nclass A {\n«  static int tidy(int n) { return n; }\n»}\n"
KT_ = "package p\n«fun tidy(n: Int) = n\n»"
RB_ = "«def tidy(x)\n  x\nend\n»"
PHP_ = "<?php\n«function tidy($x) { return $x; }\n»"
SH_ = "«tidy() {\n  echo 1\n}\n»"
LUA_ = "local M = {}\n«function M.tidy(x) return x end\n»return M\n"
SWIFT_ = "«func tidy(_ n: Int) -> Int { return n }\n»"

BROKEN = {
    "py: in a comprehension": {"a.py": PY_ + "rows = [tidy(x) for x in y]\n"},
    "py: imported under another name": {"a.py": PY_ + KEEP, "b.py": "from a import tidy as t\n"},
    "py: on a continued line": {"a.py": PY_ + KEEP, "b.py": "from a import keep, \\\n    tidy\n"},
    "py: beside a namesake's import": {"a.py": PY_ + USE, "q/__init__.py": "from library import tidy\n"},
    "py: by its full path": {"p/a.py": PY_ + KEEP, "p/__init__.py": "\n", "b.py": "import p.a\n\np.a.tidy(1)\n"},
    "js: an export list": {"a.js": JS_ + "export { tidy };\n"},
    "js: commonjs exports": {"a.js": JS_ + "module.exports = { keep, tidy };\n"},
    "js: a commonjs member": {"a.js": JS_ + "exports.tidy = tidy;\n"},
    "js: destructured require": {
        "a.js": "«exports.tidy = function (x) { return x; };\n»exports.n = 1;\n",
        "b.js": 'const { tidy } = require("./a");\n',
    },
    "js: a long require": {"a.js": TS_, "b.js": 'const {\n  n,\n  tidy,\n} = require("./a");\ntidy(1);\n'},
    "js: an arrow's body": {"a.js": JS_ + "const run = (x) => tidy(x);\n"},
    "js: a method": {"a.js": "class A {\n  run() { return this.tidy(); }\n«  tidy() { return 1; }\n»}\n"},
    "ts: a namespace import": {"a.ts": TS_, "b.ts": 'import * as text from "./a";\ntext.tidy("");\n'},
    "ts: a re-export": {"a.ts": TS_, "index.ts": 'export { tidy } from "./a";\n'},
    "ts: a long re-export": {"a.ts": TS_, "index.ts": 'export {\n  n,\n  tidy,\n} from "./a";\n'},
    "ts: type arguments": {"a.ts": TS_ + 'const y = tidy<string>("");\n'},
    "go: an alias": {
        "a/a.go": GO_.replace("tidy", "Tidy"),
        "m.go": 'package m\nimport z "x.io/a"\nvar x = z.Tidy(1)\n',
    },
    "go: type arguments": {"a.go": GO_ + "func run() int { return tidy[int](1) }\n"},
    "go: a namesake elsewhere": {"a/a.go": GO_ + "var x = tidy(1)\n", "b/b.go": "package b\nfunc tidy() {}\n"},
    "rust: by its module": {"src/a.rs": RS_, "src/main.rs": "mod a;\nfn main() { a::tidy(1); }\n"},
    "rust: by its path": {"src/a.rs": RS_, "src/b.rs": "fn run() { crate::a::tidy(1); }\n"},
    "rust: a match arm": {"a.rs": RS_ + "fn run(n: u8) -> u8 { match n { 0 => tidy(1), _ => 2 } }\n"},
    "rust: beside a method": {"a.rs": RS_ + "impl A { fn tidy(&self) { tidy(1); } }\n"},
    "rust: an associated function": {
        "a.rs": "struct A;\nimpl A {\n«  fn tidy() {}\n»  fn run() { Self::tidy(); }\n}\n",
    },
    "rust: a method": {"a.rs": "struct A;\nimpl A {\n«  fn tidy(&self) {}\n»  fn run(&self) { self.tidy(); }\n}\n"},
    "c: static": {"a.c": "#include <stdio.h>\n«static int tidy(int n) { return n; }\n»" + C_USE},
    "c: a namesake that is static": {"a.c": C_ + C_USE, "b.c": "static int tidy(int n) { return 2 * n; }\n"},
    "c: in an included source": {"a.c": C_.replace("«", "«static "), "b.c": '#include "a.c"\n' + C_USE},
    "rust: beside an enum's glob": {"a.rs": RS_ + "use Token::*;\nfn run() { tidy(1); }\n"},
    "rust: beside a local glob": {"a.rs": RS_ + "fn f() {\n  use other::*;\n}\nfn run() { tidy(1); }\n"},
    "c: after a cast": {"a.c": C_ + "long run(void) {\n  return (long)tidy(1);\n}\n"},
    "cpp: in a namespace": {"a.cpp": "namespace n {\n" + C_ + C_USE + "}\n"},
    "java: static": {"A.java": JAVA_, "B.java": "package p;\nclass B { int run() { return A.tidy(1); } }\n"},
    "java: a static import": {"p/A.java": JAVA_, "q/B.java": "package q;\nimport static p.A.tidy;\nclass B {}\n"},
    "java: a method reference": {"A.java": JAVA_, "B.java": "package p;\nclass B { F f = A::tidy; }\n"},
    "java: private, with a base": {
        "A.java": "class A extends B {\n«  private int tidy() { return 1; }\n»  int run() { return tidy(); }\n}\n"
    },
    "kotlin: top level": {"a.kt": KT_, "b.kt": "package p\nfun run() = tidy(1)\n"},
    "kotlin: imported": {"x/a.kt": KT_, "y/b.kt": "package q\nimport p.tidy\nfun run() = tidy(1)\n"},
    "kotlin: a trailing lambda": {"a.kt": KT_ + "fun run() {\n  tidy { 1 }\n}\n"},
    "kotlin: a constructor": {"a.kt": "class A(val n: Int) {\n«  fun tidy() = n\n»  fun run() = tidy()\n}\n"},
    "scala": {"A.scala": "object A {\n«  def tidy(n: Int) = n\n»  def run() = tidy(1)\n}\n"},
    "c#": {"A.cs": "class A\n{\n«  int Tidy() { return 1; }\n»  int Run() => Tidy();\n}\n"},
    "c#: awaited": {"A.cs": "class A\n{\n«  Task Tidy() { return x; }\n»  async Task Run() { await Tidy(); }\n}\n"},
    "swift": {"a.swift": SWIFT_, "b.swift": "import Foundation\nfunc run() -> Int { return tidy(1) }\n"},
    "ruby": {"a.rb": RB_ + "puts tidy(1)\n"},
    "ruby: a method": {"a.rb": "class A\n«  def tidy\n    1\n  end\n»  def run\n    tidy\n  end\nend\n"},
    "php": {"a.php": PHP_, "b.php": "<?php\nrequire 'a.php';\necho tidy(1);\n"},
    "php: a method": {
        "a.php": "<?php\nclass A {\n«  function tidy() { return 1; }\n»  function run() { $this->tidy(); }\n}\n"
    },
    "bash: a substitution": {"a.sh": SH_ + "x=$(tidy)\n"},
    "bash: a quoted substitution": {"a.sh": SH_ + 'x="$(tidy now)"\n'},
    "bash: after a semicolon": {"a.sh": SH_ + "cd x; tidy now\n"},
    "lua: local": {"a.lua": "«local function tidy(x) return x end\n»print(tidy(1))\n"},
    "lua: a module": {"a.lua": LUA_, "b.lua": 'local text = require("a")\ntext.tidy(1)\n'},
}
MAY_WORK = {
    "py: a module becomes a package": {
        "a.py": PY_,
        "a/__init__.py": "«→from ._native import *\n»",
        "b.py": "from a import tidy\n",
    },
    "py: a submodule of that name": {
        "p/a.py": PY_ + KEEP,
        "p/tidy.py": "x = 1\n",
        "p/b.py": "from . import tidy\n",
    },
    "py: another module's wildcard": {
        "p/a.py": PY_ + KEEP,
        "p/c.py": "from library import *\n",
        "p/b.py": "from .c import tidy\n",
    },
    "py: another module's import": {
        "p/a.py": PY_ + KEEP,
        "p/c.py": "from library import tidy\n",
        "p/b.py": "from .c import tidy\n",
    },
    "py: now compiled": {"a.py": PY_, "a.pyx": "«→cpdef tidy(x):\n    return x\n»", "b.py": "from a import tidy\n"},
    "py: one of two conditional": {
        "a.py": "if x:\n«    def tidy(x):\n        return x\n→    tidy = len\n»" + USE,
    },
    "py: a test that it is gone": {
        "a.py": PY_ + KEEP,
        "test_a.py": "import a\n\nwith pytest.raises(AttributeError):\n    a.tidy(1)\n",
    },
    "py: a lambda's parameter": {"a.py": PY_ + "run = lambda x, tidy: tidy(x)\n"},
    "js: destructured": {"a.js": JS_ + "const { tidy, n } = helpers;\ntidy(1);\n"},
    "js: a long foreign require": {"a.js": JS_ + 'const {\n  tidy,\n  n,\n} = require("library");\ntidy(1);\n'},
    "js: renamed in a require": {"a.js": JS_ + 'const { neat: tidy } = require("./c");\ntidy(1);\n'},
    "js: a required default": {"a.js": JS_ + 'const tidy = require("./c");\ntidy(1);\n'},
    "js: an imported default": {"a.js": JS_, "c.js": "export default () => 1;\n", "b.js": 'import tidy from "./c";\n'},
    "js: a required member": {"a.js": JS_ + 'const tidy = require("./c").neat;\ntidy(1);\n'},
    "js: exported under the old name": {
        "a.js": "function «tidy→neat»(x) { return x; }\nmodule.exports = { tidy«→: neat» };\n",
        "b.js": 'const { tidy } = require("./a");\n',
    },
    "js: a guard": {"a.js": JS_ + 'if (typeof tidy === "function") tidy(1);\n'},
    "js: a named expression": {"a.js": JS_ + "const run = function tidy(n) { return tidy(n - 1); };\n"},
    "js: props": {"a.jsx": JS_ + "const A = ({ tidy }) => <b onClick={() => tidy(1)} />;\n"},
    "ts: a foreign re-export": {
        "a.ts": TS_ + '«→export {\n  tidy,\n} from "library";\n»',
        "b.ts": 'import { tidy } from "./a";\n',
    },
    "ts: an aliased re-export": {
        "a.ts": TS_ + '«→export { neat as tidy } from "./c";\n»',
        "b.ts": 'import { tidy } from "./a";\n',
    },
    "ts: a barrel's wildcard": {
        "a.ts": TS_,
        "index.ts": 'export * from "./a";\n«→export * from "library";\n»',
        "b.ts": 'import { tidy } from "./index";\n',
    },
    "ts: a member of an interface": {"a.ts": TS_ + "interface A {\n  tidy(x: string): void;\n}\n"},
    "ts: a member of a type": {"a.ts": TS_ + "type A = { tidy(x: string): void };\n"},
    "ts: declared": {"a.ts": TS_ + "declare function tidy(x: string): void;\ntidy('');\n"},
    "ts: now abstract": {
        "a.ts": "abstract class A {\n  «tidy() { return 1; }→abstract tidy(): number;»\n  run() { this.tidy(); }\n}\n"
    },
    "ts: a typed callback": {"a.ts": TS_ + "const run = (tidy?: F): void => tidy(1);\n"},
    "ts: from a component": {"a.ts": TS_, "b.ts": 'import { tidy } from "./c.vue";\n'},
    "go: a member of an interface": {"a.go": GO_ + "type A interface {\n\ttidy(n int) int\n}\n"},
    "go: now in assembly": {"a.go": GO_ + "«→func tidy(n int) int\n»var x = tidy(1)\n"},
    "go: a dot import": {"a.go": 'package a\n«→import . "x.io/b"\n»«func Tidy() {}\n»func run() { Tidy() }\n'},
    "go: a package of that name": {
        "errors/a.go": "package errors\n«func New() {}\n»",
        "m.go": 'package m\nimport "errors"\nvar x = errors.New("")\n',
    },
    "rust: now extern": {"a.rs": RS_ + '«→extern "C" {\n    fn tidy(n: u8) -> u8;\n}\n»fn run() { tidy(1); }\n'},
    "rust: made by a macro": {"a.rs": RS_ + "«→make!(tidy, u8);\n»fn run() { tidy(1); }\n"},
    "rust: a crate's own": {"src/a.rs": RS_, "src/b.rs": "use other::{self, tidy};\nfn run() { tidy(1); }\n"},
    "rust: std's module": {"src/fs.rs": RS_, "src/b.rs": "use std::fs;\nfn run() { fs::tidy(1); }\n"},
    "rust: under a local glob": {"a.rs": RS_ + "fn run() {\n  use other::*;\n  tidy(1);\n}\n"},
    "rust: a method of that name": {"a.rs": RS_ + "impl A { fn run(&self) { self.tidy(); } }\n"},
    "rust: an attribute": {"a.rs": RS_ + "#[serde(tidy(x))]\nstruct A;\n"},
    "rust: a closure's parameter": {"a.rs": RS_ + "fn run() { all.map(|tidy| tidy(1)); }\n"},
    "rust: a pattern": {"a.rs": RS_ + "fn run() {\n  match x {\n    Some(tidy) => tidy(1),\n  }\n}\n"},
    "rust: now derived": {
        "a.rs": "«→#[derive(Getters)]\n»struct A;\n"
        "impl A {\n«  fn tidy(&self) {}\n»  fn run(&self) { self.tidy(); }\n}\n"
    },
    "rust: a trait's method": {
        "a.rs": "struct A;\n«impl T for A {\n  fn tidy(&self) {}\n}\n»impl A { fn run(&self) { self.tidy(); } }\n"
    },
    "c: now a macro": {"a.c": C_ + C_USE, "a.h": "«→#  define tidy(n) (n)\n»"},
    "c: made by a macro": {"a.c": C_ + "«→DEFINE_GETTER(tidy, int)\n»" + C_USE},
    "c: now a pointer": {"a.c": C_ + "«→int (*tidy)(int);\n»" + C_USE},
    "c: a pointer parameter": {"a.c": C_ + "int run(int (*tidy)(int)) {\n  return tidy(1);\n}\n"},
    "c: a local pointer": {"a.c": C_ + "int run(void) {\n  handler tidy;\n  get(&tidy);\n  return tidy(1);\n}\n"},
    "c: a fallback": {"a.c": "«#ifndef HAVE_TIDY\nint tidy(int n) { return n; }\n#endif\n»int keep;\n", "b.c": C_USE},
    "c: static, and a library's": {"a.c": "«static int tidy(int n) { return n; }\n»int keep;\n", "b.c": C_USE},
    "c: dead code": {"a.c": C_ + "#if 0\n" + C_USE + "#endif\n"},
    "cpp: from std": {"a.cpp": C_ + "«→using std::tidy;\n»" + C_USE},
    "cpp: an initialiser": {"a.cpp": C_ + "struct A {\n  A() : tidy(1) {}\n  int tidy;\n};\n"},
    "cpp: pure virtual": {
        "a.cpp": "class A {\n  virtual int tidy() «{ return 1; }→= 0;»\n  int run() { return tidy(); }\n};\n"
    },
    "java: lombok": {
        "A.java": "«→@Getter\n»class A {\n  int n;\n«  int getN() { return n; }\n»  int run() { return getN(); }\n}\n"
    },
    "java: now imported": {
        "A.java": "«→import static x.Y.tidy;\n»"
        "class A {\n«  int tidy() { return 1; }\n»  int r() { return tidy(); }\n}\n"
    },
    "java: the outer class inherits it": {
        "A.java": "class O extends B {\n class A {\n«  int tidy() { return 1; }\n»  int r() { return tidy(); }\n }\n}\n"
    },
    "java: another class of that name": {
        "p/A.java": JAVA_,
        "q/B.java": "package q;\nimport x.A;\nclass B { int run() { return A.tidy(1); } }\n",
    },
    "java: an inherited static import": {
        "p/A.java": JAVA_.replace("class A", "class A extends x.Base"),
        "q/B.java": "package q;\nimport static p.A.tidy;\nclass B {}\n",
    },
    "kotlin: an inherited namesake": {"a.kt": KT_, "b.kt": "package p\nclass B : Base() {\n  fun run() = tidy(1)\n}\n"},
    "kotlin: a lambda's receiver": {"a.kt": KT_, "b.kt": "package p\nfun run() = builder.apply { tidy(1) }\n"},
    "kotlin: now a data class": {
        "a.kt": "«→data »class A(val n: Int) {\n«  fun copy() = A(n)\n»  fun run() = copy()\n}\n"
    },
    "scala: now abstract": {"A.scala": "class A {\n  def tidy(n: Int): Int« = n»\n  def run() = tidy(1)\n}\n"},
    "c#: a static using": {
        "A.cs": "using static X.Y;\nclass A\n{\n«  int Tidy() { return 1; }\n»  int Run() => Tidy();\n}\n"
    },
    "c#: now a delegate": {
        "A.cs": "class A\n{\n  «int Tidy() { return 1; }→Func<int> Tidy { get; set; }»\n  int Run() => Tidy();\n}\n"
    },
    "swift: a protocol's": {"a.swift": SWIFT_ + "protocol P {\n  func tidy(_ n: Int)\n}\n"},
    "swift: a case": {"a.swift": SWIFT_ + "enum E {\n  case tidy(Int)\n}\n"},
    "swift: an inherited namesake": {"a.swift": SWIFT_, "b.swift": "class B: View {\n  func run() { tidy(1) }\n}\n"},
    "ruby: now an attribute": {
        "a.rb": "class A\n«  def tidy\n    @tidy\n  end\n→  attr_reader :tidy\n»  def run\n    tidy\n  end\nend\n"
    },
    "ruby: a word list": {
        "a.rb": "class A\n«  def tidy\n    1\n  end\n→  flags %i[tidy neat]\n»  def run\n    tidy\n  end\nend\n"
    },
    "ruby: a mixin": {
        "a.rb": "class A\n  include B\n«  def tidy\n    1\n  end\n»  def run\n    tidy\n  end\nend\n",
    },
    "ruby: a heredoc": {"a.rb": RB_ + "puts <<~TEXT\n  tidy the room\nTEXT\n"},
    "ruby: a longer name": {"a.rb": RB_ + "tidy!(1)\ntidy?(1)\n"},
    "php: an imported function": {"a.php": PHP_ + "«→use function Lib\\tidy;\n»tidy(1);\n"},
    "php: a qualified name": {"a.php": PHP_ + "«→\\Lib\\»tidy(1);\n"},
    "php: a polyfill": {
        "a.php": "<?php\n«if (!function_exists('tidy')) {\n  function tidy($x) { return $x; }\n}\n»",
        "b.php": "<?php\ntidy(1);\n",
    },
    "php: a class": {"a.php": PHP_ + "$x = new tidy(1);\n"},
    "bash: a wrapper": {"a.sh": '«docker() {\n  sudo docker "$@"\n}\n»docker ps\n'},
    "bash: now on the PATH": {"a.sh": SH_ + "«→PATH=build:$PATH\n»tidy now\n"},
    "bash: a heredoc": {"a.sh": SH_ + "cat <<EOF\n  tidy   cleans up\nEOF\n"},
    "bash: a case and a variable": {"a.sh": SH_ + "case $1 in\n  tidy|neat) echo ${tidy} ;;\nesac\n"},
    "bash: an argument": {"a.sh": SH_ + "go mod \\\n  tidy\nall=(\n  tidy\n)\n"},
    "bash: a longer command": {"a.sh": SH_ + "tidy-up now\ntidy.sh now\n"},
    "bash: an unrelated script": {"a.sh": SH_ + "echo\n", "b.sh": "tidy -q page.html\n"},
    "lua: now a value": {
        "a.lua": LUA_.replace("»", "→M.tidy = trim\n»"),
        "b.lua": 'local a = require("a")\na.tidy(1)\n',
    },
    "lua: local, and a global": {"a.lua": "«local function tidy(x) return x end\n»print(1)\n", "b.lua": "tidy(1)\n"},
}


def severities(project, files):
    for side in (r"\1", r"\2"):
        texts = {path: re.sub(r"«([^→»]*)→?([^»]*)»", side, text) for path, text in files.items()}
        project.step({path: text or None for path, text in texts.items() if text or (project.root / path).exists()})
    return [it["severity"] for it in project.findings("function-lost")]


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_reference_is_an_error(project, name):
    assert severities(project, BROKEN[name]) == ["error"]


@pytest.mark.parametrize("name", MAY_WORK)
def test_code_that_may_still_work_is_not_an_error(project, name):
    assert "error" not in severities(project, MAY_WORK[name])


@pytest.mark.parametrize(
    "fix", [{"b.py": "x = 1\n"}, {"b.py": None}, {"c.py": PY, "b.py": "from c import tidy\n"}, None]
)
def test_the_finding_resolves_when_the_function_is_back_or_nothing_calls_it(project, fix):
    project.step({"a.py": PY + KEEP, "b.py": "from a import tidy\n"})
    (found,) = project.step(GONE)["findings"]
    assert found["message"] == "tidy was removed from a.py, but b.py:1 still imports it"
    project.idle()
    assert project.alarms() == ["function-lost"]
    project.step(fix) if fix else project.follow(found["command"])
    assert project.findings("function-lost") == []
