"""Code that gives way to a placeholder or a stub, and the edits that only look like that."""

import re

import pytest

from driftctl.drift.detectors import code_elided
from tests.hooked import hint_text, start_agent
from tests.in_memory import detect_on
from tests.samples import MERGE, PARSE_RATE, WRAP

ALL = WRAP + MERGE + PARSE_RATE
REST = "# ... rest of the file unchanged ...\n"
SPANS = "def merge_spans(spans):\n    {}\n\n\n"
STUB = SPANS.format("raise NotImplementedError")
BODY = "  total = add(cart.items);\n  tax = round(total * cart.rate);\n  db.insert(cart.id, total, tax);\n"
BODY += "  log(db.size);\n"
FUNCTIONS = {
    "a.ts": "export function save(cart, db) {{\n{}}}\n",
    "a.go": "package a\n\nfunc Save(cart Cart, db DB) error {{\n{}}}\n",
    "a.rs": "fn save(cart: Cart, db: Db) {{\n{}}}\n",
    "A.java": "class A {{\n void save(Cart cart, Db db) {{\n{} }}\n}}\n",
    "A.cs": "class A {{\n void Save(Cart cart, Db db) {{\n{} }}\n}}\n",
    "a.kt": "fun save(cart: Cart, db: Db) {{\n{}}}\n",
    "a.rb": "def save(cart, db)\n{}end\n",
    "a.py": "def save(cart, db):\n{}",
}


def messages(before, after):
    return [it.message for it in detect_on(code_elided, before, after)]


@pytest.mark.parametrize(
    ("path", "body", "is_elided"),
    [
        ("a.ts", "console.log(cart);\n  // ... existing code ...", True),
        ("a.ts", "/* … */", True),
        ("a.ts", "/*\n  rest of the function unchanged\n  */", True),
        ("a.ts", "...[truncated]", True),
        ("a.ts", "(rest of the steps ...)", True),
        ("a.ts", "return Promise.resolve(); // TODO", True),
        ("a.py", '"""Save the cart."""', True),
        ("a.ts", "// Same implementation as before\n  return persist(cart);", True),
        ("a.ts", "// ... 其余代码保持不变", True),
        ("a.ts", "throw new Error('Not implemented');", True),
        ("a.ts", "// TODO: implement\n  return null;", True),
        ("a.go", 'panic("not implemented")', True),
        ("a.go", "return nil // TODO", True),
        ("a.rs", "todo!()", True),
        ("A.java", "", True),
        ("A.cs", "throw new NotImplementedException();", True),
        ("a.kt", 'TODO("Not yet implemented")', True),
        ("a.rb", "raise NotImplementedError", True),
        ("a.py", "...", True),
        ("a.py", '"""Save the cart."""\n  pass', True),
        ("a.py", "pass  # unchanged", True),
        ("a.ts", "return null;", False),
        ("a.ts", "// The database saves carts by itself now.", False),
        ("a.ts", "// Existing rows are preserved.\n  a = one(x);\n  b = two(y);\n  c = three(z);", False),
        ("a.ts", "throw new Error('Carts are no longer supported');", False),
        ("a.ts", "return persist({\n    ...cart,\n  });", False),
        ("a.py", 'raise NotImplementedError("Subclasses must override this")', False),
        ("a.py", "# TODO: implement retries\n  return persist(cart)", False),
        ("a.py", "return persist(cart)  # same as before", False),
    ],
)
def test_a_body_is_replaced(path, body, is_elided):
    before, after = ({path: FUNCTIONS[path].format(it)} for it in (BODY, f"  {body}\n"))
    assert len(messages(before, after)) == is_elided


STYLES = "".join(f".col-{n} {{\n  width: {n}0%;\n}}\n" for n in range(4))
MANUAL = "".join(f"## Part {n}\n\nHow to use feature {n}.\n\n" for n in range(4))
ABSTRACT = "class Base:\n    {}def merge(self, spans):\n{}"
METHOD = re.sub(r"(?m)^ ", "     ", MERGE.partition("\n")[2])


@pytest.mark.parametrize(
    ("path", "before", "after", "is_elided"),
    [
        ("a.py", ALL, WRAP + "# (remaining functions omitted for brevity)\n", True),
        ("a.py", ALL, REST + "def new(x):\n    y = x.first\n    z = y.second\n    return z.third\n", True),
        ("a.py", ALL, PARSE_RATE + REST, True),
        ("a.css", STYLES, "body {\n  margin: 0;\n}\n/* ... other styles ... */\n", True),
        ("a.md", MANUAL, "# Manual\n\n[Rest of the document remains the same]\n", True),
        ("a.md", MANUAL, "```python\n# ... existing code ...\n```\n", False),
        ("a.py", ALL, ALL + REST, False),
        (
            "a.py",
            ALL,
            WRAP + "# TODO: restore these\n" + re.sub(r"(?m)^", "# ", MERGE + PARSE_RATE),
            False,
        ),
        ("a.py", ALL, ALL + STUB.replace("merge", "split"), False),
        ("a.py", ALL, WRAP + "# Other helpers\ndef new(x):\n    return x.first\n", False),
        ("a.py", ABSTRACT.format("", METHOD), ABSTRACT.format("@abstractmethod\n    ", "        ...\n"), False),
        (
            "a.py",
            ABSTRACT.format("", METHOD),
            ABSTRACT.format("", "        raise NotImplementedError\n\n\n")
            + ABSTRACT.format("", METHOD.replace("merged", "self.all").replace("start", "at")).replace(
                "Base", "B(Base)"
            ),
            False,
        ),
    ],
)
def test_part_of_a_file_is_replaced(path, before, after, is_elided):
    assert len(messages({path: before}, {path: after})) == is_elided


def test_code_that_moves_away_whole_may_leave_a_comment():
    assert messages({"a.py": ALL}, {"a.py": WRAP + REST, "b.py": MERGE + PARSE_RATE}) == []


def test_a_move_that_changes_the_signature_and_drops_the_body():
    after = {"a.py": WRAP + PARSE_RATE, "b.py": STUB.replace("(spans)", "(spans: list)")}
    assert messages({"a.py": ALL}, after) == ["7 lines of merge_spans in a.py were replaced by a stub in b.py"]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(("left", "arrived"), [(WRAP + PARSE_RATE, STUB), (None, WRAP + REST)], ids=["stub", "rest"])
def test_a_move_in_two_steps_is_undone_by_the_command(project, left, arrived, order):
    project.step({"a.py": ALL})
    for files in [{"a.py": left}, {"b.py": arrived}][::order]:
        project.step(files)
    (found,) = project.findings("code-elided")

    project.follow(found["command"])

    assert (found["path"], found["severity"]) == ("b.py", "warning")
    assert any(MERGE.strip() in it.read_text() for it in project.root.glob("*.py"))
    assert project.findings("code-elided") == []


def test_the_agent_is_told_at_once_how_to_get_the_code_back(project):
    agent = start_agent(project, {"a.py": ALL})

    hint = hint_text(agent.edit({"a.py": WRAP + REST}))

    assert f"16 lines of a.py were replaced by `{REST.strip()}`" in hint
    agent.edit({"a.py": WRAP})
    assert "were replaced by" in agent.stop()["systemMessage"]
    project.follow(re.search(r"run `(.+?)`", hint)[1])
    assert project.read("a.py") == ALL and project.findings("code-elided") == []


def test_a_stub_that_is_filled_in_is_resolved(project):
    project.step({"a.py": ALL})
    assert [it["kind"] for it in project.step({"a.py": WRAP + STUB + PARSE_RATE})["findings"]] == ["code-elided"]
    project.step({"a.py": WRAP + SPANS.format("return intervals.union(spans)") + PARSE_RATE})
    assert project.alarms() == []


def test_writing_the_code_back_by_hand_is_no_rewrite(project):
    for text in (ALL, WRAP + REST, ALL.replace("72", "80")):
        project.step({"a.py": text})
    assert project.alarms() == []
