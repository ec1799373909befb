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


def test_a_lookalike_with_another_name_stays_and_is_named(project):
    lowest = "def min_price(items):\n    return min(it.price for it in items if it.in_stock)\n"
    project.step({"a.py": lowest})
    project.step({"a.py": lowest.replace("min", "max")})

    result = project.json("restore", "--step", 1, "--function", "min_price")

    assert (result["replaced"], result["later_version"]["name"]) == (None, "max_price")
    assert lowest in project.read("a.py") and "max_price" in project.read("a.py")


def test_an_overload_that_came_after_a_removal_stays(project):
    for method in ("void log(int a) { System.out.println(a); }", "", "void log(long a) { System.out.println(a); }"):
        project.step({"A.java": f"class A {{\n  {method}\n}}\n"})

    project.ctl("restore", "--step", 1, "--function", "log")

    assert "log(int a)" in project.read("A.java") and "log(long a)" in project.read("A.java")


def test_a_rewritten_method_of_a_renamed_class_is_replaced_and_named(project):
    project.step({"a.py": CART})
    project.step({"a.py": CART.replace("Cart", "Bag")})
    project.step({"a.py": CART.replace("Cart", "Bag").replace("sum(self.items)", "0")})

    assert "It replaces Bag.total at a.py:3-5." in project.text("restore", "--step", 1, "--function", "total")
    assert project.read("a.py") == CART.replace("Cart", "Bag")


def test_lines_that_end_in_cr_stay_so(project):
    old = CART.replace("\n", "\r").encode()
    project.step({"a.py": old})
    project.step({"a.py": f"class Cart:\n{SIZE}".replace("\n", "\r").replace("len", "min")})

    project.ctl("restore", "--step", 1, "--function", "total")

    assert (project.root / "a.py").read_bytes() == old.replace(b"len", b"min")
    assert project.ctl("show", "--step", 1, "--function", "size").stdout == SIZE.replace("\n", "\r").encode()


@pytest.mark.parametrize(
    ("path", "text", "old", "new"),
    [
        ("a.js", "function f() { return 'café'; }\nfunction g() { return 'naïve'; }\n", "cp1252", "utf-8"),
        ("a.js", "function f() { return 'café'; }\nfunction g() { return 'naïve'; }\n", "utf-8", "cp1252"),
        ("a.js", "function f() { return 'café'; }\nfunction g() { return 1; }\n", "cp1252", "utf-16"),
        ("a.py", "# coding: {}\n\ndef f(): return 'чай'\ndef g(): return 1\n", "koi8-r", "utf-8"),
    ],
)
def test_a_function_comes_back_in_the_encoding_of_the_file(project, path, text, old, new):
    project.step({path: text.replace("{}", old).encode(old)})
    project.step({path: text.replace("{}", new).replace("return '", "return 'x", 1).encode(new)})

    project.ctl("restore", "--step", 1, "--function", "f")

    assert (project.root / path).read_bytes() == text.replace("{}", new).encode(new)


def test_a_function_that_the_encoding_cannot_hold_is_refused(project):
    project.step({"a.py": "def f():\n    return 'чай'\n"})
    project.step({"a.py": "# coding: latin-1\n"})

    assert "cannot be written in iso" in project.error("restore", "--step", 1, "--function", "f")
