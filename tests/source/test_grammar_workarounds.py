"""Valid code that a grammar rejects or misreads."""

import pytest

from driftctl.model.changes import ChangeType, FileChange
from driftctl.source.editing.replace_function import put_function
from driftctl.source.function_diff import compare_functions
from driftctl.source.source_cache import FileVersion
from driftctl.system.errors import DriftError

CFG_IF = """cfg_if::cfg_if! {
    if #[cfg(unix)] {
        fn page() -> u32 { 4096 }
    } else {
        fn page() -> u32 { 512 }
    }
}
"""
DOOR = """UCLASS()
class GAME_API Door final : public Actor {
  GENERATED_BODY()
 public:
  int Width() const {
    return frame_ * 2;
  }
 private:
  int frame_ GUARDED_BY(lock_);
};
"""
# The grammar rejects a property named `abstract`, and no workaround covers that.
CLOSE_ALL = "function closeAll(files) {\n  let paper: { abstract: string };\n  files.flush(1);\n}\n"
PRICE = "function price(cents) {\n  return cents / 100;\n}\n"


def version(path, text):
    return FileVersion(path, "", text.encode())


def restored(path, old, current, index=0):
    old = version(path, old)
    return put_function(old, old.outline.functions[index], version(path, current), None).version.text


def removed(path, before, after):
    changes = compare_functions([FileChange(version(path, before), version(path, after))]).changes
    return [it.before.name for it in changes if it.change_type is ChangeType.REMOVED]


@pytest.mark.parametrize(
    "path, text, names",
    [
        ("a.tsx", 'const A = () => <a href="/?a=1&b=2">Q&A &#128465; {a && b}</a>;', ["A"]),
        ("a.jsx", "const A = () => <p>Cost & time</p>;", ["A"]),
        ("a.ts", "export type * as A from 'a';\nfunction f() { g<typeof import('a')>(); }", ["f"]),
        ("a.ts", "class A<in T, out U> { accessor x = 1; f(a: import('a').B[]) {} }", ["A.f"]),
        ("a.h", DOOR, ["Door.Width"]),
        ("a.h", "class A : public QObject {\n  Q_OBJECT\npublic slots:\n  void f() {}\n};", ["A.f"]),
        ("a.h", "class HTTP_CLIENT final : B { void f() {} };", ["HTTP_CLIENT.f"]),
        ("a.rs", "cfg_net! {\n  cfg_unix! { fn f() {} }\n  impl A { cfg_rt! { fn g() {} } }\n}", ["f", "A.g"]),
        ("a.rs", CFG_IF, ["page", "page"]),
        ("a.rs", "fn f() -> u8 { cfg_if! { if #[cfg(unix)] { 1 } else { 2 } } }", ["f"]),
    ],
)
def test_valid_code_has_its_functions_and_no_errors(path, text, names):
    outline = version(path, text + "\n").outline
    assert ([it.qualified for it in outline.functions], outline.errors) == (names, 0)


def test_a_real_error_is_still_one():
    assert version("a.tsx", "const A = () => <p>Q&A {a & }</p>;\n").outline.errors


@pytest.mark.parametrize(
    "current", [CFG_IF.replace("512", "1"), CFG_IF.replace("        fn page() -> u32 { 512 }\n", "")]
)
def test_a_function_returns_to_its_own_branch_of_cfg_if(current):
    assert restored("a.rs", CFG_IF, current, 1) == CFG_IF


def test_a_branch_of_cfg_if_is_not_rebuilt():
    with pytest.raises(DriftError, match="block that contained it is gone"):
        restored("a.rs", CFG_IF, "fn main() {}\n", 1)


def test_a_cfg_macro_is_rebuilt_and_its_twin_is_left_alone():
    off, on = "cfg_not_rt! {\n    fn spawn() {}\n}\n", "cfg_rt! {\n    fn spawn() { run() }\n}\n"
    assert restored("a.rs", off + on, off, 1) == off + on


def test_a_function_returns_to_the_second_of_two_equal_blocks():
    text = "cfg_rt! {\n    use a::b;\n}\nconst A: u8 = 1;\ncfg_rt! {\n%s}\n"
    assert restored("a.rs", text % "    fn f() {}\n", text % "") == text % "    fn f() {}\n"


def test_a_method_returns_to_a_class_with_macros():
    assert restored("a.h", DOOR, DOOR[: DOOR.index("  int Width")] + DOOR[DOOR.index(" private") :]) == DOOR


def test_an_error_elsewhere_does_not_block_a_restore_at_the_end_of_a_namespace():
    text = f"namespace game {{\nItem** items = new Item*[size];\n\n{DOOR}\n}}  // namespace game\n"
    assert version("a.h", text).outline.errors
    assert restored("a.h", text, text.replace("* 2", "* 3")) == text


@pytest.mark.parametrize("current", ["", CLOSE_ALL.replace("(1)", "(2)"), "function closeAll(files) {\n}\n"])
def test_a_function_that_the_grammar_rejects_comes_back(current):
    assert version("a.ts", CLOSE_ALL).outline.errors
    assert restored("a.ts", CLOSE_ALL + PRICE, current + PRICE) == CLOSE_ALL + PRICE


@pytest.mark.parametrize("rest", ["", "\n\nconsole.log(price(1));\n"])
def test_a_new_error_hides_no_loss_elsewhere(rest):
    assert removed("a.ts", PRICE + rest, CLOSE_ALL + rest) == ["price"]


@pytest.mark.parametrize("after", [PRICE.replace("function", "functon"), PRICE.replace("/", "/ /"), "function pri(\n"])
def test_a_function_that_an_error_may_hide_is_not_lost(after):
    assert removed("a.ts", PRICE, after) == []
