import pytest

from tests.samples import MERGE, PARSE_RATE, WRAP

TOTAL = "    # In cents.\n    @cache\n    def total(self):\n        return sum(self.items)  # net\n"
SIZE = "    def size(self):\n        return len(self.items)\n"
CART = f"class Cart:\n{TOTAL}\n{SIZE}"
ALONE = f"class Cart:\n{TOTAL}"
OVERLOADS = "class A {\n  int add(int a) { return a; }\n\n  int add(int a, int b) { return a + b; }\n}\n"
API = "const api = {\n  get() { return 1; },\n  put() { return 2; }\n};\n"
STORIES = {
    "removed": ("a.py", "total", CART, f"class Cart:\n{SIZE}", CART),
    "edited": (
        "a.py",
        "Cart.total",
        CART,
        CART.replace("sum", "max").replace("len", "min"),
        CART.replace("len", "min"),
    ),
    "comment left": ("a.py", "total", CART, f"class Cart:\n    # In cents.\n\n{SIZE}", CART),
    "class emptied": ("a.py", "total", CART, "class Cart:\n    pass\n", ALONE),
    "class emptied on one line": ("a.py", "total", CART, "class Cart: ...\n", ALONE),
    "class gone": ("a.py", "total", f"x = 1\n\n\n{CART}", "x = 1\n", f"x = 1\n\n\n{ALONE}"),
    "class renamed": ("a.py", "total", CART, f"class Bag:\n{SIZE}", CART.replace("Cart", "Bag")),
    "file gone": ("a.py", "total", CART, None, ALONE),
    "renamed": ("a.py", "parse_rate", PARSE_RATE + WRAP, PARSE_RATE.replace("parse_", "to_"), PARSE_RATE),
    "between": ("a.py", "wrap_words", PARSE_RATE + WRAP + MERGE, PARSE_RATE + MERGE, PARSE_RATE + WRAP + MERGE),
    "broken": (
        "a.py",
        "parse_rate",
        PARSE_RATE + WRAP,
        PARSE_RATE.replace("float(", "float((") + WRAP,
        PARSE_RATE + WRAP,
    ),
    "tabs and CRLF": (
        "a.py",
        "total",
        CART,
        *("\ufeff" + it.replace("    ", "\t").replace("\n", "\r\n") for it in (f"class Cart:\n{SIZE}", CART)),
    ),
    "broken elsewhere": ("a.py", "parse_rate", PARSE_RATE + WRAP, WRAP + "x = = 1\n", PARSE_RATE + WRAP + "x = = 1\n"),
    "a string keeps its lines": (
        "a.py",
        "sql",
        'class A:\n    def sql(self):\n        return """\n        x\n        """\n',
        "class A:\n\tn = 1\n",
        'class A:\n\tdef sql(self):\n\t\treturn """\n        x\n        """\n\n\tn = 1\n',
    ),
    "after the imports": ("a.py", "f", "def f():\n    pass\n", "import os\n", "import os\n\n\ndef f():\n    pass\n"),
    "no body": (
        "a.rb",
        "f",
        "class A\n  def f\n    1\n  end\nend\n",
        "class A\nend\n",
        "class A\n  def f\n    1\n  end\nend\n",
    ),
    "no braces": ("a.kt", "f", "class A {\n  fun f() = 1\n}\n", "class A\n", "class A {\n  fun f() = 1\n}\n"),
    "package line": ("a.go", "F", "package a\n\nfunc F() {}\n\nfunc G() {}\n", None, "package a\n\nfunc F() {}\n"),
    "field": (
        "a.ts",
        "f",
        "class A {\n  n = 1;\n  f = () => 1;\n}\n",
        "class A {\n  n = 1;\n}\n",
        "class A {\n  n = 1;\n  f = () => 1;\n}\n",
    ),
    "shared const": (
        "a.js",
        "b",
        "const a = () => 1, b = () => 2;\n",
        "const a = () => 1, b = () => 3;\n",
        "const a = () => 1, b = () => 2;\n",
    ),
    "another impl": (
        "a.rs",
        "g",
        "impl A {\n    fn f() {}\n}\n\nimpl T for A {\n    fn g() {}\n}\n",
        "impl A {\n    fn f() {}\n}\n",
        "impl A {\n    fn f() {}\n}\n\nimpl T for A {\n    fn g() {}\n}\n",
    ),
    "overload": ("A.java", "A.add:4", OVERLOADS, "class A {\n  int add(int a) { return a; }\n}\n", OVERLOADS),
    "comma before": ("a.js", "put", API, "const api = {\n  get() { return 1; }\n};\n", API),
    "comma after": ("a.js", "get", API, "const api = {\n  put() { return 2; }\n};\n", API),
    "empty braces": ("A.java", "add:2", OVERLOADS, "class A {}\n", "class A {\n  int add(int a) { return a; }\n}\n"),
}


@pytest.mark.parametrize("story", STORIES)
def test_a_function_comes_back_and_nothing_else_changes(project, story):
    path, name, old, today, expected = STORIES[story]
    project.step({path: old, "notes.txt": "x\n"})
    project.step({path: today})

    project.ctl("restore", "--step", 1, "--function", name)

    assert project.read(path) == expected
    assert project.json("log")["steps"][-1]["cause"] == "restore"


def test_show_gives_the_exact_bytes_with_decorator_and_comment(project):
    project.step({"a.py": CART.encode().replace(b"cents", b"\xa2")})
    project.step({"a.py": None})

    assert project.ctl("show", "--step", 1, "--function", "total").stdout == TOTAL.encode().replace(b"cents", b"\xa2")
    assert "last existed at step 1" in project.error("show", "--step", 2, "--function", "total")


def test_a_moved_function_is_replaced_where_it_is_now_even_before_a_snapshot(project):
    project.step({"a.py": PARSE_RATE + WRAP, "b.py": MERGE})
    project.step({"a.py": WRAP, "b.py": MERGE + PARSE_RATE})
    project.write({"b.py": MERGE + PARSE_RATE.replace("parse_", "to_").replace("4)", "2)")})

    project.ctl("restore", "--step", 1, "--function", "parse_rate", "--", ":/a.py")

    assert (project.read("a.py"), project.read("b.py")) == (WRAP, MERGE + PARSE_RATE)


def test_a_renamed_file_gets_its_function_back(project):
    project.step({"a.py": PARSE_RATE + WRAP})
    project.step({"a.py": WRAP})
    project.step({"a.py": None, "b.py": WRAP})

    project.ctl("restore", "--step", 1, "--function", "parse_rate")

    assert (project.stored(), project.read("b.py")) == ({"b.py"}, PARSE_RATE + WRAP)


def test_a_dry_run_names_the_imports_that_it_would_lack(project):
    project.step({"a.py": f"import os\nfrom functools import cache, wraps\n\n\n{CART}"})
    project.step({"a.py": f"class Cart:\n{SIZE}"})

    told = project.text("restore", "--step", 1, "--function", "total", "--dry-run")

    assert "It uses cache" in told and "import os" not in told
    assert "total" not in project.read("a.py")


def test_overloads_are_listed_with_their_lines(project):
    project.step({"A.java": OVERLOADS})

    assert "A.add:4 :/A.java" in project.error("restore", "--step", 1, "--function", "add")


def test_a_nested_function_needs_the_function_around_it(project):
    project.step({"a.py": "def outer():\n    def inner():\n        return 1\n\n    return inner\n"})
    project.step({"a.py": WRAP})

    assert "inside outer" in project.error("restore", "--step", 1, "--function", "inner")
    assert project.read("a.py") == WRAP


def test_a_method_follows_its_class_to_another_file(project):
    project.step({"a.py": WRAP + CART, "b.py": MERGE})
    project.step({"a.py": f"{WRAP}class Cart:\n{SIZE}"})
    project.step({"a.py": f"from b import Cart\n{WRAP}", "b.py": f"{MERGE}class Cart:\n{SIZE}"})

    project.ctl("restore", "--step", 1, "--function", "Cart.total")

    assert project.read("b.py") == MERGE + CART


def test_a_file_in_utf16_stays_so(project):
    project.step({"a.py": (PARSE_RATE + WRAP).encode("utf-16")})
    project.step({"a.py": WRAP.encode("utf-16")})

    project.ctl("restore", "--step", 1, "--function", "parse_rate")

    assert (project.root / "a.py").read_bytes() == (PARSE_RATE + WRAP).encode("utf-16")


def test_a_function_hidden_by_an_open_bracket_is_not_written_twice(project):
    broken = PARSE_RATE.replace("float(", "float((") + WRAP.replace("72", "80")
    project.step({"a.py": PARSE_RATE + WRAP})
    project.step({"a.py": broken})

    project.ctl("restore", "--step", 1, "--function", "wrap_words", status=None)

    assert project.read("a.py") in (broken, broken.replace("80", "72"))
