import pytest

from driftctl.source.editing.replace_function import put_function
from driftctl.source.source_cache import FileVersion
from driftctl.system.errors import DriftError

CLASS, PYTHON_CLASS, RUBY_CLASS = "class A {\n%s\n}\n", "class A:\n    n = 1\n\n%s\n", "class A\n%s\nend\n"
# The file, its text around a function, and two functions of one name. BODY is filled in.
ROLES = {
    "trait": ("a.rs", "%s\n", "impl Display for A {\n  fn f() { BODY }\n}", "impl Debug for A {\n  fn f() { BODY }\n}"),
    "trait argument": (
        "a.rs",
        "%s\n",
        "impl From<u8> for A { fn f() { BODY } }",
        "impl From<i8> for A { fn f() { BODY } }",
    ),
    "reference": ("a.rs", "%s\n", "impl T for A { fn f() { BODY } }", "impl<'a> T for &'a A { fn f() { BODY } }"),
    "inherent": ("a.rs", "%s\n", "impl A { fn f() { BODY } }", "impl T for A { fn f() { BODY } }"),
    "js setter": ("a.js", CLASS, "  get f() { BODY }", "  set f(v) { BODY }"),
    "ts static": ("a.ts", CLASS, "  static f() { BODY }", "  f() { BODY }"),
    "tsx static field": ("a.tsx", CLASS, "  static f = () => { BODY };", "  f = () => { BODY };"),
    "property": (
        "a.py",
        PYTHON_CLASS,
        "    @property\n    def f(a):\n        BODY",
        "    @f.setter\n    def f(a):\n        BODY",
    ),
    "stub": ("a.py", "%s\n", "@typing.overload\ndef f(a):\n    BODY", "def f(a):\n    BODY"),
    "receiver": ("a.kt", "%s\n", "fun Int.f() { BODY }", "fun <T> List<T>.f() { BODY }"),
    "companion": ("a.kt", CLASS, "  fun f() { BODY }", "  companion object {\n    fun f() { BODY }\n  }"),
    "scala object": ("a.scala", "%s\n", "class A {\n  def f() = BODY\n}", "object A {\n  def f() = BODY\n}"),
    "extension": ("a.scala", "%s\n", "extension (a: Int)\n  def f() = BODY", "extension (a: Long)\n  def f() = BODY"),
    "swift static": ("a.swift", CLASS, "  static func f() { BODY }", "  func f() { BODY }"),
    "ruby self": ("a.rb", RUBY_CLASS, "  def self.f\n    BODY\n  end", "  def f\n    BODY\n  end"),
    "singleton": (
        "a.rb",
        RUBY_CLASS,
        "  class << self\n    def f\n      BODY\n    end\n  end",
        "  def f\n    BODY\n  end",
    ),
    "interface": ("a.cs", CLASS, "  void IList.f() { BODY; }", "  [A.B(1)] void f() { BODY; }"),
    "static constructor": ("a.cs", CLASS, "  static A() { BODY; }", "  A() { BODY; }"),
}
VARIANTS = {
    "cfg": ("a.rs", "%s\n", "#[cfg(unix)]\nfn f() { BODY }", "#[cfg(not(unix))]\nfn f() { BODY }"),
    "cfg on impl": (
        "a.rs",
        "%s\n",
        "#[cfg(unix)]\nimpl A { fn f() { BODY } }",
        "#[cfg(windows)]\nimpl A { fn f() { BODY } }",
    ),
    "trait path": (
        "a.rs",
        "%s\n",
        "impl io::Write for A { fn f() { BODY } }",
        "impl fmt::Write for A { fn f() { BODY } }",
    ),
    "type argument": ("a.rs", "%s\n", "impl A<u8> { fn f() { BODY } }", "impl A<i8> { fn f() { BODY } }"),
    "init": ("a.go", "package a\n\n%s\n", "func init() { BODY }", "func init() { BODY }"),
    "register": (
        "a.py",
        "%s\n",
        "@show.register(int)\ndef _(a):\n    BODY",
        "@show.register(str)\ndef _(a):\n    BODY",
    ),
    "annotation": (
        "a.py",
        "%s\n",
        "@show.register\ndef _(a: int):\n    BODY",
        "@show.register\ndef _(a: str):\n    BODY",
    ),
    "python if": (
        "a.py",
        "%s\n",
        "if WINDOWS:\n    def f():\n        BODY",
        "if not WINDOWS:\n    def f():\n        BODY",
    ),
    "prototype": ("a.js", "%s\n", "A.prototype.f = function () { BODY };", "A.f = function () { BODY };"),
    "object": ("a.js", "%s\n", "serve({\n  f() { BODY }\n});", "listen({\n  f() { BODY }\n});"),
    "java": ("A.java", CLASS, "  void f(int a) { BODY; }", "  void f(long a) { BODY; }"),
    "ifdef": ("a.c", "%s\n", "#ifdef A\nvoid f() { BODY; }\n#endif", "#ifndef A\nvoid f() { BODY; }\n#endif"),
    "const": ("a.cpp", "struct A {\n%s\n};\n", "  int f() { BODY; }", "  int f() const { BODY; }"),
    "generic": ("a.cs", CLASS, "  void f() { BODY; }", "  void f<T>() { BODY; }"),
    "label": ("a.swift", "%s\n", "func f(to a: Int) { BODY }", "func f(from a: Int) { BODY }"),
    "where": (
        "a.swift",
        "%s\n",
        "extension A where T: B {\n  func f() { BODY }\n}",
        "extension A where T: C {\n  func f() { BODY }\n}",
    ),
    "php": ("a.php", "<?php\n%s\n", "if (A) {\n  function f() { BODY; }\n}", "if (B) {\n  function f() { BODY; }\n}"),
    "lua": ("a.lua", "%s\n", "if a then\n  function f() BODY end\nend", "if b then\n  function f() BODY end\nend"),
    "bash": ("a.sh", "%s\n", "if a; then\n  f() { $BODY; }\nfi", "if b; then\n  f() { $BODY; }\nfi"),
}
EDITS = {
    "decorator": ("a.py", "%s\n", "@route('/a')\ndef f():\n    BODY", "@atexit.register\ndef f():\n    BODY"),
    "static method": (
        "a.py",
        PYTHON_CLASS,
        "    @property\n    def f(a):\n        BODY",
        "    @staticmethod\n    def f():\n        BODY",
    ),
    "registered": (
        "a.py",
        "%s\n",
        "@show.register(int)\ndef _(a):\n    BODY",
        "@show.register(int)\ndef _(b):\n    BODY",
    ),
    "attribute": ("a.rs", "%s\n", "#[inline]\nfn f() { BODY }", "#[cfg(not(test))]\nfn f() { BODY }"),
    "wider cfg": ("a.rs", "%s\n", "#[cfg(unix)]\nfn f() { BODY }", "#[cfg(any(unix, wasi))]\nfn f() { BODY }"),
    "java": (
        "A.java",
        CLASS,
        "  void f(int a, List<B> b) { BODY; }",
        "  static void f(final int c, @C List<B> d) { BODY; }",
    ),
    "kotlin": ("a.kt", "%s\n", "fun Int.f(a: Int) { BODY }", "@B fun Int.f(b: Int = 1) { BODY }"),
    "cpp": ("a.cpp", "%s\n", "int f(const A &a, int b) { BODY; }", "long f(const A &, int c = 1) { BODY; }"),
    "swift": ("a.swift", "%s\n", "func f(a: Int) { BODY }", "func f(a b: Int) { BODY }"),
    "go": ("a.go", "package a\n\n%s\n", "func (a A) f() { BODY }", "func (b *A) f(n int) { BODY }"),
    "arrow": ("a.ts", "%s\n", "function f() { BODY }", "export const f = (set) => { BODY };"),
}


def restore(path, old, today):
    """Restore the first function, as if the history linked it to today's first."""
    before, current = FileVersion(path, "", old.encode()), FileVersion(path, "", today.encode())
    return put_function(before, before.outline.functions[0], current, next(iter(current.outline.functions), None))


def with_bodies(path, functions, *names):
    call = "%s" if path.endswith(".sh") else "%s()"
    return [it.replace("BODY", call % name) for it, name in zip(functions, names, strict=True)]


@pytest.mark.parametrize("swapped", [False, True])
@pytest.mark.parametrize("case", ROLES | VARIANTS)
def test_a_namesake_that_can_stand_beside_it_stays(case, swapped):
    path, frame, *functions = (ROLES | VARIANTS)[case]
    old, other = with_bodies(path, functions[::-1] if swapped else functions, "one", "one" if case in ROLES else "two")

    edit = restore(path, frame % old, frame % other)

    assert edit.replaced is None
    assert old in edit.version.text and other in edit.version.text


@pytest.mark.parametrize("case", ROLES | VARIANTS)
def test_an_edited_function_is_told_from_its_namesake(case):
    path, frame, *functions = (ROLES | VARIANTS)[case]
    old, other = with_bodies(path, functions, "one", "two")
    edited = old.replace("one()", "one(1)").replace("$one", "$one a")

    assert restore(path, frame % old, frame % f"{edited}\n{other}").version.text == frame % f"{old}\n{other}"


@pytest.mark.parametrize("case", EDITS)
def test_a_function_with_an_edited_heading_and_a_new_body_is_replaced(case):
    path, frame, *functions = EDITS[case]
    old, edited = with_bodies(path, functions, "one", "two")

    assert restore(path, frame % old, frame % edited).version.text == frame % old


def test_a_function_that_was_split_by_platform_is_refused():
    split = "#[cfg(unix)]\nfn f() { one() }\n#[cfg(windows)]\nfn f() { two() }\n"

    with pytest.raises(DriftError, match="clash with another f"):
        restore("a.rs", "fn f() { one() }\n", split)


@pytest.mark.parametrize(
    ("path", "old", "today"),
    [
        ("a.py", "def f():\n    return 1\n", "def f():\n    return max(1,\n    def g(self):\n        return 2\n"),
        ("a.py", "def f():\n    pass\ndef g():\n    pass\n", "def f():\n    a = 1\n    def g():\n        pass\n"),
        ("a.js", "function f() {\n  a();\n}\n", "function f() {\n  a(`;\n  g(b) {\n    c();\n  }\n}\n"),
        ("a.js", "function f() {\n  a();\n}\n", "function f() { a((); } function g() { b(); }\n"),
        ("a.js", "function f() {\n  a();\n}\n", "function f() {\n  /* a();\n}\nfunction g() {\n  /* b */\n}\n"),
        ("a.php", "<?php\nfunction f() {\n  a();\n}\n", "<?php\nfunction f() {\n  a(';\n  function g() {}\n}\n"),
    ],
)
def test_a_function_that_was_swallowed_is_not_removed(path, old, today):
    with pytest.raises(DriftError, match="also remove g"):
        restore(path, old, today)


@pytest.mark.parametrize("case", ["property", "init", "java", "cfg", "trait"])
def test_a_broken_namesake_is_not_overwritten(case):
    path, frame, *functions = (ROLES | VARIANTS)[case]
    old, other = with_bodies(path, functions, "one", "two(three, four")

    with pytest.raises(DriftError, match="does not parse"):
        restore(path, frame % old, frame % other)


@pytest.mark.parametrize(
    ("path", "old", "today"),
    [
        ("a.py", "def f():\n    a = 1\n    return a\n", "def f():\n    a = 2\n\n((b,\n    return a\n"),
        ("A.java", "class A {\n  void f() {\n    a();\n  }\n}\n", "class A {\n  int f() {\n    b();\n}\n"),
        (
            "a.rs",
            "impl A {\n  fn g() {}\n}\nmod tests {\n  fn f() {}\n}\n",
            "impl A {\n  fn g() {\n    B { ((a,\n      b: c(d),\n    }\n  }\n\n  fn h() {}\n}\n",
        ),
        (
            "A.java",
            "class A {\n  void g() {\n    b();\n  }\n  void f() {}\n}\n",
            "class A {\n  void g() {\n    b();\n\n}\n",
        ),
    ],
)
def test_a_function_is_not_written_where_an_error_blurs_the_edges(path, old, today):
    before = FileVersion(path, "", old.encode())

    with pytest.raises(DriftError, match="does not parse"):
        put_function(before, before.outline.functions[-1], FileVersion(path, "", today.encode()), None)


def test_a_method_does_not_go_into_a_function_that_took_in_its_neighbor():
    body = "(self):\n        return load(self.path, self.mode, strict=True)\n"
    today = f"def setup():\n    def g{body}"

    edit = restore("a.py", f"class A:\n    def f(self):\n        pass\n\n    def g{body}", today)

    assert edit.function.qualified == "A.f" and today in edit.version.text


def test_a_function_is_not_put_under_the_directive_of_its_namesake():
    old = CLASS % "#if X\n  void f() { one(); }\n#endif"

    with pytest.raises(DriftError, match="clash with another A"):
        restore("a.cs", old, old.replace("X", "Y").replace("one", "two"))


def test_a_constructor_does_not_go_into_a_renamed_class():
    old = CLASS % "  A(int a) { this.a = check(a, LIMIT); }"

    with pytest.raises(DriftError, match="its class is now B"):
        restore("A.java", old, old.replace("A", "B"))
