"""Each case marks a change inline, as «removed» or «removed→added». A file whose text is empty does not exist."""

import re

import pytest

from driftctl.model.steps import LINK, REGULAR, Entry
from driftctl.source.modules.broken import find_broken_references
from driftctl.source.modules.resolver import Resolver
from driftctl.source.source_cache import SourceCache


class Tree:
    """Files in memory. A blob's id is its text, and a text that starts with `->` is a link."""

    def __init__(self, files):
        self.files = {path: text for path, text in files.items() if text}

    def entry(self, path):
        text = self.files.get(path)
        return text and Entry(text, LINK if text.startswith("->") else REGULAR)

    def read(self, path, entry):
        blobs = type("Blobs", (), {"read": staticmethod(str.encode), "size": staticmethod(len)})
        return SourceCache(blobs, 1 << 20).even_if_generated(path, entry)

    def files_in(self, folder):
        return [it for it in self.files if it.rpartition("/")[0] == folder]

    def files_below(self, folder, limit):
        return [it for it in self.files if it.startswith(f"{folder}/")][:limit]

    def files_named(self, name):
        return [it for it in self.files if it.rpartition("/")[2] == name]

    def files_with_word(self, word):
        return [path for path, text in self.files.items() if word in text]


def broken_files(files, renames=None):
    before, after = (
        Tree({path: re.sub(r"«([^→»]*)→?([^»]*)»", side, text) for path, text in files.items()})
        for side in (r"\1", r"\2")
    )
    changed = {it: it if it in after.files else None for it in before.files if before.files[it] != after.files.get(it)}
    broken = find_broken_references(Resolver(before), Resolver(after), changed | (renames or {}))
    return sorted({it.path for it in broken if it.certain})


PY = "«RATE = 1\n»KEEP = 2\n"
PY_GONE = "«RATE = 1\n»"
TS = "«export const rate = 1;\n»export const keep = 2;\n"
TS_GONE = "«export const rate = 1;\n»"
GO = "package a\n«const Rate = 1\n»"
GO_USE = 'package m\nimport "x.io/m/a"\n'
INIT = {"p/__init__.py": "\n"}
MOD = {"go.mod": "module x.io/m\n"}
KIT = {"kit/src/index.ts": TS, "web/package.json": '{"dependencies": {"@s/kit": "workspace:*"}}'}


def ts(module):
    return f'import {{ rate }} from "{module}";\n'


# In each case, the last file is the one that breaks.
BROKEN = {
    "py: a constant": {"a.py": PY, "b.py": "from a import RATE\n"},
    "py: a class": {"a.py": "class «A→B»: pass\n", "b.py": "def f():\n    from a import A\n"},
    "py: under a condition": {"a.py": "if x:\n    «A, →»B = y\n", "b.py": "from a import A\n"},
    "py: in brackets": {"a.py": PY, "b.py": "from a import(KEEP,  # the rest (1)\n    RATE)\n"},
    "py: on a continued line": {"a.py": PY, "b.py": "from a \\\r\n import KEEP, \\\r\n RATE\r\n"},
    "py: through an alias": INIT | {"p/a.py": PY, "b.py": "from p import (a  # rates\n    as x)\nx.RATE\n"},
    "py: an attribute on the next line": {"a.py": PY, "b.py": "import a\nf(a  # first\n  .RATE)\n"},
    "py: by dots alone": {"p/__init__.py": PY, "p/q/b.py": "from . . import RATE\n"},
    "py: not in ASCII": {"café.py": "«größe = 1\n»KEEP = 2\n", "b.py": "import café\ncafé.größe\n"},
    "py: a module": {"a.py": PY_GONE, "b.py": "import a\n"},
    "py: a submodule": INIT | {"p/a.py": PY_GONE, "p/b.py": "from . import (\n    a,\n)\n"},
    "py: a package's own submodule": {"p/a.py": PY_GONE, "p/__init__.py": "from p import a\n"},
    "py: two levels up": INIT | {"p/a.py": PY, "p/q/b.py": "from ..a import RATE\n"},
    "py: a src layout": {"src/p/__init__.py": PY, "tests/test_a.py": "from p import RATE\n"},
    "py: another project": {"x/pyproject.toml": "\n", "x/src/p/__init__.py": PY, "y/b.py": "import p\np.RATE\n"},
    "py: a namespace package": {"p/a.py": PY, "b.py": "from p.a import RATE\n"},
    "py: a module of a namespace package": {"p/a.py": PY_GONE, "p/c.py": "\n", "b.py": "from p.a import RATE\n"},
    "py: a re-export": {"p/a.py": PY, "b.py": "from p import RATE\n", "p/__init__.py": "from .a import RATE\n"},
    "py: a dropped re-export": {
        "p/a.py": "R = 1\n",
        "p/__init__.py": "«from .a import R»\n",
        "b.py": "from p import R\n",
    },
    "py: by wildcard": {"p/a.py": PY, "p/__init__.py": "from .a import *\n", "b.py": "from p import RATE\n"},
    "py: a dropped wildcard": {"p/a.py": "R = 1\n", "p/__init__.py": "«from .a import *»\n", "b.py": "import p\np.R\n"},
    "py: dropped from __all__": {"a.py": "R = K = 1\n__all__ = [«'R', »'K']\n", "b.py": "from a import *\nprint(R)\n"},
    "py: left in __all__": {"a.py": PY + "__all__ = ['RATE']\n"},
    "py: a base class": {"a.py": "«class A: pass\n»class B(A): pass\n"},
    "py: a dropped import": {"a.py": "«import os\n»def f():\n    return f'{os.sep}'\n"},
    "py: beside a class attribute": {"a.py": PY + "class A:\n    RATE = 2\n    def f(self):\n        return RATE\n"},
    "py: in an annotation": {"a.py": "«class A: pass\n»def f(a: list[A] = None): pass\n"},
    "py: in a broad try": {"a.py": PY + "try:\n    f(RATE)\nexcept Exception:\n    pass\n"},
    "py: beside a plain __getattr__": {
        "a.py": PY
        + "def __getattr__(name):\n    if name == 'old':\n        return 1\n    raise AttributeError(name)\n",
        "b.py": "from a import RATE\n",
    },
    "py: a default value": {"a.py": PY + "def f(RATE=RATE):\n    return RATE\n"},
    "py: beside a loader": {"a.py": PY + "def f(n):\n    sys.modules[n] = g()\n", "b.py": "from a import RATE\n"},
    "py: a dynamic module": {"a.py": "«globals().update(x)\n»", "b.py": "from a import RATE\n"},
    "py: beside exec": {"a.py": PY + "def f(n):\n    exec(n, {})\n    return sys.modules[n]\nRATE\n"},
    "py: pytest's path": {"pytest.ini": "pythonpath = app\n", "app/a.py": PY, "t/b.py": "from a import RATE\n"},
    "py: a set path": {"tools/a.py": PY_GONE, "t/b.py": "sys.path.insert(0, '../tools')\nimport a\n"},
    "py: a script in a package": INIT | {"p/a.py": PY, "p/b.py": "import a\nif __name__ == '__main__':\n    a.RATE\n"},
    "py: the project's own name": {"setup.py": "setup(name='shop')\n", "shop.py": PY_GONE, "b.py": "import shop\n"},
    "py: a word of the description": {"setup.cfg": "summary = A cart\n", "cart.py": PY_GONE, "b.py": "import cart\n"},
    "py: another project's namesake": {
        "y/setup.py": "\n",
        "y/a.py": "RATE = 1\n",
        "x/a.py": PY,
        "x/b.py": "from a import RATE\n",
    },
    "py: after an optional import": {
        "a.py": PY,
        "b.py": "try: import x\nexcept ImportError: pass\nelse: from a import RATE\n",
    },
    "ts: beside a remark on globals": {"a.ts": TS + "// Not in a `declare global` block.\nf(rate);\n"},
    "ts: used in a syntax error": {"a.ts": TS + "export class { ) rate(1) ] ;\n", "b.ts": ts("./a")},
    "ts: a type in a syntax error": {
        "a.ts": "«export type A = 1\n»export interface B {\n  <T>(a: T, b?: A): T\n  <U>(\n",
    },
    "ts: an image": {"a.svg": "«<svg/>»", "b.ts": 'import logo from "./a.svg";\n'},
    "ts: a component": {"A.vue": "«<script setup>\nlet a\n</script>»", "b.ts": 'import A from "./A.vue";\n'},
    "ts: a version range": KIT
    | {
        "package.json": '{"workspaces": ["*"]}',
        "kit/package.json": '{"name": "@s/kit", "version": "1.2.0", "main": "src/index.ts"}',
        "web/package.json": '{"dependencies": {"@s/kit": "^1.0.0"}}',
        "web/b.ts": ts("@s/kit"),
    },
    "ts: a constant": {"a.ts": TS, "b.ts": ts("./a")},
    "ts: no longer exported": {"a.ts": "«export »const rate = 1;\nexport {};\n", "b.ts": ts("./a.js")},
    "ts: a type": {"a.ts": "export interface «A→B» {}\n", "b.tsx": 'import type { A as C } from "./a";\n'},
    "ts: a member type": {"a.ts": "export type «A→B» = 1;\n", "b.ts": 'import * as a from "./a";\nlet x: a.A;\n'},
    "ts: destructured": {"a.ts": "export const { «rate, »keep } = f();\n", "b.ts": ts("./a")},
    "ts: a default": {"a.ts": "export «default »class A {}\n", "b.ts": 'import A from "./a";\n'},
    "ts: a deleted default": {"a.ts": "«export default function f() {}\n»", "b.ts": 'import f from "./a";\n'},
    "ts: a folder": {"a/index.ts": TS, "a/b/c.ts": ts("..")},
    "ts: a deleted index": {"a/index.ts": "«export default 1;\n»", "a/c.ts": 'import one from ".";\n'},
    "ts: a side effect": {"a.css": "«b {}\n»", "b.ts": 'import "./a.css";\n'},
    "ts: a lazy import": {"a.ts": TS_GONE, "b.ts": 'const load = () => import("./a");\n'},
    "ts: an awaited import": {"a.ts": TS, "b.ts": 'const { rate } = await import("./a");\n'},
    "ts: barrels": {
        "a/c.ts": TS,
        "a/index.ts": 'export * from "./c";\n',
        "i.ts": 'export * from "./a";\n',
        "b.ts": ts("./i"),
    },
    "ts: a barrel's line": {
        "a.ts": "export let rate;\n",
        "i.ts": '«export * from "./a"→export {}»;\n',
        "b.ts": ts("./i"),
    },
    "ts: a barrel's target": {"a.ts": TS_GONE, "b.ts": ts("./i"), "i.ts": 'export * from "./a";\n'},
    "ts: a cycle": {"a.ts": TS + 'export * from "./c";\n', "c.ts": 'export * from "./a";\n', "b.ts": ts("./c")},
    "ts: inherited paths": {
        "c/base.json": '{"compilerOptions": {"baseUrl": "..", /* a */ "paths": {"x/*": ["no/*", "lib/*"],}}}',
        "app/tsconfig.json": '\ufeff{"extends": ["../c/base"]}',
        "lib/a.ts": TS_GONE,
        "app/b.ts": ts("x/a"),
    },
    "ts: a base URL": {"jsconfig.json": '{"compilerOptions": {"baseUrl": "s"}}', "s/u/a.js": TS, "s/b.js": ts("u/a")},
    "ts: a bundler's alias": {"w/package.json": "{}", "w/src/a.ts": TS, "w/src/b.ts": ts("@/a")},
    "ts: package imports": {"package.json": '{"imports": {"#x/*": "./lib/*.js"}}', "lib/a.js": TS, "b.js": ts("#x/a")},
    "ts: a built package": KIT
    | {"kit/package.json": '{"name": "@s/kit", "main": "dist/index.js"}', "web/b.ts": ts("@s/kit")},
    "ts: package exports": KIT
    | {
        "kit/package.json": '{"name": "@s/kit", "exports": {"./x": {"types": "./dist/index.d.ts"}}}',
        "web/b.ts": ts("@s/kit/x"),
    },
    "ts: used in its file": {"a.tsx": "«export class A {}\n»export const b = <A />;\n"},
    "ts: a type in its file": {"a.ts": "«type A<T> = T;\n»export function f(a: A<1>) {}\n"},
    "ts: a dropped import": {"a.ts": "export let rate;\n", "b.ts": f"«{ts('./a')}»export default {{ rate }};\n"},
    "ts: beside rejected syntax": {
        "a.tsx": TS + 'export const L = <a href="?a=1&b=2">{rate}</a>;\nlet rate;\n',
        "b.ts": ts("./a"),
    },
    "js: commonjs": {"a.js": "module.exports = { «rate: 1, »keep() {} };\n", "b.js": 'f(require("./a").rate);\n'},
    "go: its package": MOD | {"a/a.go": GO, "a/b.go": "package a\nvar x = map[int]int{1: Rate}\n"},
    "go: another package": MOD | {"a/a.go": GO, "m.go": GO_USE + "func f() { a := a.Rate }\n"},
    "go: a type": MOD | {"a/a.go": "package a\ntype (\n«T int\n»)\n", "m.go": GO_USE + "func f(a *a.T) {}\n"},
    "go: a package's own name": MOD
    | {"a/a.go": GO.replace("package a", "package u"), "m.go": GO_USE + "var x = u.Rate\n"},
    "go: a key of a map": {"a.go": GO + "var m = map[int]int{Rate: 1}\n"},
    "go: a receiver": {"a.go": "package a\n«type T int\n»func (t *T) f() {}\n"},
    "go: after a block": {"a.go": GO + "func f() int {\n{ Rate := 1 }\nreturn Rate\n}\n"},
    "go: moved into a test": {"a_test.go": "package a\n«→const Rate = 1\n»", "a.go": GO + "var x = Rate\n"},
    "go: a package": MOD | {"a/a.go": "«package a\n»", "m.go": 'package m\nimport _ "x.io/m/a"\n'},
    "go: the root package": {
        "go.mod": "module x.io/a/v2\n",
        "a.go": GO,
        "c/c.go": 'package c\nimport "x.io/a/v2"\nvar x = a.Rate\n',
    },
    "go: a workspace": {
        "go.work": "use (\n\t./lib\n\t./app\n)\n",
        "lib/go.mod": "module x.io/m\n",
        "app/go.mod": "module app\n",
        "lib/a/a.go": GO,
        "app/m.go": GO_USE + "var x = a.Rate\n",
    },
    "go: beside generated code": {"x.pb.go": "package a\nvar y int\n", "a.go": GO + "var x = Rate\n"},
}
NOT_BROKEN = {
    "py: broken before": {"a.py": PY, "b.py": "from a import OTHER\nimport nowhere\n"},
    "py: optional": {"a.py": PY_GONE, "b.py": "try:\n    import a\nexcept (OSError, ImportError):\n    a = None\n"},
    "py: suppressed": {"a.py": PY, "b.py": "with suppress(ImportError):\n    from a import RATE\n"},
    "py: now a dependency": {"six.py": "«x = 1\n»", "requirements.txt": "«→six>=1\n»", "b.py": "import six\n"},
    "py: now the standard library": {"enum.py": "«x = 1\n»", "b.py": "import enum\n"},
    "py: now in src": {"p/__init__.py": PY_GONE, "src/p/__init__.py": "«→RATE = 1\n»", "b.py": "from p import RATE\n"},
    "py: now on a set path": {
        "a.py": PY_GONE,
        "tools/a.py": "«→RATE = 1\n»",
        "b.py": "sys.path.append('tools')\nimport a\n",
    },
    "py: now ignored": INIT | {"p/v.py": PY_GONE, ".gitignore": "«→p/v.py\n»", "b.py": "from p.v import RATE\n"},
    "py: now a link": {"p/a.py": PY_GONE, "p": "«→->q»", "b.py": "from p.a import RATE\n"},
    "py: now a submodule": {"p/a.py": PY_GONE, ".gitmodules": "«→\tpath = p\n»", "b.py": "from p.a import RATE\n"},
    "py: now generated": {"a.py": "«→# Generated by x\n»RATE = «1→2»\n", "b.py": "from a import RATE\n"},
    "py: an alias module": {"p/__init__.py": "«→sys.modules['p.a'] = c»\n", "p/a.py": PY_GONE, "b.py": "import p.a\n"},
    "py: a module becomes an object": {
        "p/__init__.py": "«→a = A()»\n",
        "p/a.py": PY_GONE,
        "b.py": "from p import a\na.RATE\n",
    },
    "py: __getattr__": {"a.py": PY + "def __getattr__(n):\n    return getattr(c, n)\n", "b.py": "from a import RATE\n"},
    "py: deprecated": {
        "a.py": PY + "def __getattr__(n):\n    if n == 'RATE':\n        return 1\n",
        "b.py": "from a import RATE\n",
    },
    "py: globals": {"a.py": PY + "globals().update(x)\n", "b.py": "from a import RATE\n"},
    "py: a global statement": {"a.py": PY + "def f():\n    global RATE\n    RATE = 1\n", "b.py": "import a\na.RATE\n"},
    "py: bound by with": {"a.py": PY + "with f() as (RATE, x):\n    print(RATE)\n"},
    "py: local names": {
        "a.py": PY + "def f(*RATE): RATE\ndef g():\n    for x, RATE in y: RATE\n    h(RATE=1).RATE\n"
        "z = [RATE for RATE in y]\ndef i():\n    try: pass\n    except E as RATE: RATE\ndef j[RATE](a: RATE): pass\n"
        "def k(x):\n    match x:\n        case A(b=RATE): RATE\ndef l(RATE: int = 1, **kw): RATE\n"
    },
    "py: a local hides the module": {"a.py": PY, "b.py": "import a\ndef f(a):\n    return a.RATE\n"},
    "py: a nearer module": {"a.py": PY, "x/a.py": "RATE = 2\n", "x/b.py": "from a import RATE\n"},
    "py: a package's sibling": INIT | {"p/lib.py": PY, "p/b.py": "from lib import RATE\n"},
    "py: skipped without it": {"a.py": PY_GONE, "b.py": "pytest.importorskip('a')\nimport a\n"},
    "py: a submodule by wildcard": {
        "p/__init__.py": "«from .a import a»\n",
        "p/a.py": "a = 1\n",
        "b.py": "from p import *\na\n",
    },
    "py: exec": {"a.py": PY + "for it in x:\n    exec(it)\n", "b.py": "from a import RATE\n"},
    "ts: now script setup": {
        "A.vue": "<script«→ setup»>\n«export default {}»\n</script>",
        "b.ts": 'import A from "./A.vue";\n',
    },
    "go: an ignored folder": MOD | {"a/a.go": GO, "_old/m.go": GO_USE + "var x = a.Rate\n"},
    "ts: a library": {"a.ts": TS, "b.ts": ts("a")},
    "ts: a published version": KIT
    | {
        "kit/package.json": '{"name": "@s/kit", "version": "2.0.0", "main": "src/index.ts"}',
        "web/package.json": '{"dependencies": {"@s/kit": "1.0.0"}}',
        "web/b.ts": ts("@s/kit"),
    },
    "ts: now a folder": {"a.js": TS_GONE, "a/index.tsx": "«→export let rate;\n»", "b.ts": ts("./a")},
    "ts: now a component": {
        "a.js": "«export default {};\n»",
        "a.vue": "«→<template/>»",
        "b.js": 'import A from "./a";\n',
    },
    "ts: now built": {"a.ts": TS_GONE, ".gitignore": "«→a.ts\n»", "tsconfig.json": "{}", "b.ts": ts("./a")},
    "ts: from generated code": {
        "a.ts": TS + '«→export * from "./generated/c";\n»',
        "generated/c.ts": "export let rate;\n",
        "b.ts": ts("./a"),
    },
    "ts: a type wildcard": {
        "a.ts": TS + '«→export type * from "./c";\n»',
        "c.ts": "export type rate = 1;\n",
        "b.ts": ts("./a"),
    },
    "ts: an expected error": {"a.ts": TS, "b.ts": "// @ts-expect-error\n" + ts("./a")},
    "ts: caught": {"a.ts": TS_GONE, "b.ts": 'try { require("./a"); } catch {}\nimport("./a").catch(f);\n'},
    "ts: a malformed tsconfig": {"tsconfig.json": '{"compilerOptions": {"paths": ', "a.ts": TS, "b.ts": ts("x/a")},
    "ts: odd settings": {
        "tsconfig.json": '{"extends": "./tsconfig", "compilerOptions": {"paths": 1}}',
        "a.ts": TS,
        "b.ts": ts("x"),
    },
    "ts: now a global": {"a.ts": TS + "f(rate);\n", "g.d.ts": "«→declare const rate: 1;\n»"},
    "ts: the platform's": {"a.ts": "«interface Response {}\nconst crypto = 1;\n»export let r: Response = crypto;\n"},
    "ts: a library's global": {
        "a.ts": '«import React from "react";\nimport { vi } from "vitest";\n»export let r: React.X = vi;\n'
    },
    "ts: local names": {
        "a.tsx": TS + "function f({ a: [rate] }) { rate; }\nconst g = (rate = 1) => rate;\nclass A<rate> { x: rate; }\n"
        "type B = { [rate: string]: 1; rate: 2 };\ntype C = [rate: 1];\nenum D { rate = 1, b = rate }\n"
        "const h = <rate rate={x.rate}>rate</rate>;\nexport { keep as rate2, keep as rate };\n"
    },
    "js: computed exports": {
        "a.js": "module.exports = { «rate: 1, »...c };\n",
        "b.js": 'const { rate } = require("./a");\n',
    },
    "js: a tested member": {"a.js": TS, "b.js": 'import * as a from "./a";\nif (a.rate) f(a.rate);\n'},
    "js: a global script": {"a.js": "«var rate = 1;\n»f(rate);\n"},
    "go: moved within its package": MOD
    | {"a/a.go": GO, "a/c.go": "package a\n«→var K, Rate int\n»", "m.go": GO_USE + "var x = a.Rate\n"},
    "go: a local hides the package": MOD | {"a/a.go": GO, "m.go": GO_USE + "func f() { a := a.New(); g(a.Rate) }\n"},
    "go: local names": {
        "a.go": GO + "type T struct{ Rate int }\nvar t = T{Rate: 1}.Rate\nfunc f(Rate int) { g(Rate) }\n"
        "func h[Rate any](r Rate) {}\nfunc (l L[Rate]) i(r Rate) {}\nfunc j() { for _, Rate := range x { g(Rate) } }\n"
        "func k() { switch Rate := x.(type) { default: g(Rate) } }\nfunc m() (Rate int) { return Rate }\n"
    },
    "go: now generated": {"a.go": GO + "var x = Rate\n", "x.pb.go": "package a\n«→const Rate = 1\n»"},
    "go: now a template": {"a.go": GO + "var x = Rate\n", "x.templ": "«→templ Rate() {}\n»"},
    "go: exported for tests": MOD
    | {"a/a.go": GO, "a/export_test.go": "package a\n«→const Rate = 1\n»", "a/x_test.go": GO_USE + "var x = a.Rate\n"},
    "go: now a module": {
        "go.mod": "module x.io/m\n«→require x.io/m/a v1.0.0\n»",
        "a/a.go": "«package a\n»",
        "m.go": GO_USE,
    },
    "go: a builtin type": {
        "a.go": "package a\n«type any = interface{}\ntype comparable int\n»var x any\nvar y comparable\n"
    },
    "go: test data": MOD | {"a/a.go": GO, "testdata/m.go": GO_USE + "var x = a.Rate\n"},
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_reference_that_the_change_broke_is_found(name):
    assert broken_files(BROKEN[name]) == [list(BROKEN[name])[-1]]


@pytest.mark.parametrize("name", NOT_BROKEN)
def test_code_that_may_still_work_is_not_broken(name):
    assert broken_files(NOT_BROKEN[name]) == []


def test_a_moved_file_breaks_its_own_relative_imports():
    files = {"a.ts": "export let rate;\n", "b.ts": f"«{ts('./a')}»", "x/b.ts": f"«→{ts('./a')}»"}
    assert broken_files(files, {"b.ts": "x/b.ts"}) == ["x/b.ts"]
