"""An error blocks a commit, so it must be sure. Each case is the files before, and the change."""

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

SURE = {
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
UNSURE = {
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
FINE = {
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
        for cases, expected in ((SURE, [("error", "high")]), (UNSURE, [("note", "low")]), (FINE, []))
        for name, case in cases.items()
    ],
)
def test_a_function_goes(project, before, change, expected):
    project.step(before)
    project.step(change)
    assert [(it["severity"], it["confidence"]) for it in project.findings("function-lost")] == expected


@pytest.mark.parametrize("mend", [{"b.py": "x = 1\n"}, {"b.py": None}, {"c.py": PY}, None])
def test_it_resolves_when_the_function_is_back_or_nothing_calls_it(project, mend):
    project.step({"a.py": PY + KEEP, "b.py": "from a import tidy\n"})
    (found,) = project.step(GONE)["findings"]
    assert found["message"] == "tidy was removed from a.py, but b.py:1 still imports it"
    project.idle()
    assert project.alarms() == ["function-lost"]
    project.step(mend) if mend else project.follow(found["command"])
    assert project.findings("function-lost") == []
