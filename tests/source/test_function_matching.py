"""Matching functions across versions, as `diff --functions` reports it."""

from textwrap import indent

from driftctl.model.changes import FileChange
from driftctl.source.function_diff import compare_functions
from driftctl.source.function_similarity import SimilarityScorer
from driftctl.source.source_cache import FileVersion
from tests.samples import MERGE, PARSE_RATE, WRAP


def changes(project, before, after):
    project.step(before)
    project.step(after)
    found = project.json("diff", "--functions")["functions"]
    return sorted(
        (it["change"], *(side["qualified"] if side else "" for side in (it["before"], it["after"]))) for it in found
    )


def in_class(name, text):
    return f"class {name}:\n" + indent(text, "    ")


def test_layout_and_comments_change_no_function(project):
    before = in_class("A", WRAP) + in_class("B", WRAP)
    assert changes(project, {"a.py": before}, {"a.py": "\n# Rows.\n" + before.replace('""', "''  # none")}) == []


def test_a_dedent_is_a_change(project):
    after = MERGE.replace("        merged.append", "    merged.append")
    assert changes(project, {"a.py": MERGE}, {"a.py": after}) == [("modified", "merge_spans", "merge_spans")]


def test_renamed_moved_and_edited_at_once(project):
    moved = in_class("Rates", PARSE_RATE.replace("parse_rate", "read").replace("4)", "6)"))
    found = changes(project, {"a.py": PARSE_RATE + WRAP, "b.py": MERGE}, {"a.py": WRAP, "b.py": MERGE + moved})
    assert found == [("moved", "parse_rate", "Rates.read")]


def test_an_extracted_helper_is_new_and_its_source_is_modified(project):
    after = MERGE.replace("merge_spans", "_merge") + "def merge_spans(spans):\n    return _merge(spans)\n"
    assert changes(project, {"a.py": MERGE}, {"a.py": after}) == [
        ("added", "", "_merge"),
        ("modified", "merge_spans", "merge_spans"),
    ]


def test_a_changed_call_reveals_a_tiny_functions_new_name(project):
    text = "def {0}():\n    return {1}\n\n\n" + MERGE + "def total(n):\n    return n * {0}()\n"
    found = changes(project, {"a.py": text.format("vat", "RATE")}, {"a.py": text.format("tax_share", "RATE / 100")})
    assert ("renamed", "vat", "tax_share") in found


def test_unrelated_work_in_the_same_place_is_not_a_rename(project):
    found = changes(project, {"a.py": WRAP + MERGE}, {"a.py": WRAP + PARSE_RATE})
    assert found == [("added", "", "parse_rate"), ("removed", "merge_spans", "")]


def test_the_pairs_that_are_scored_grow_with_the_functions_and_not_their_square(monkeypatch):
    def version(path, text):
        return FileVersion(path, "", text.encode())

    def body(n):
        return MERGE.replace("merged", f"merged_{n}")

    files = [
        FileChange(
            version(f"m{n}.py", body(n)),
            version(f"m{n}.py", body(n).replace("merge_spans", "join").replace("max", "min")),
        )
        for n in range(300)
    ]
    scored = []
    score = SimilarityScorer.score
    monkeypatch.setattr(SimilarityScorer, "score", lambda *args: scored.append(1) or score(*args))
    assert len(compare_functions(files).origins) == 300
    assert len(scored) <= 300 * 8 * 3


def origins(before, after, path="a.py"):
    """The earlier name of each function that has an earlier version."""
    file = FileChange(FileVersion(path, "", before.encode()), FileVersion(path, "", after.encode()))
    return {new.qualified: old.qualified for new, old in compare_functions([file]).origins.items()}


def test_a_function_keeps_its_history_when_another_takes_its_name():
    after = MERGE.replace("merge_spans", "merge_sorted") + PARSE_RATE.replace("parse_rate", "merge_spans")
    assert origins(MERGE, after) == {"merge_sorted": "merge_spans"}


def test_two_functions_can_swap_names():
    after = MERGE.replace("merge_spans", "parse_rate") + PARSE_RATE.replace("parse_rate", "merge_spans")
    assert origins(MERGE + PARSE_RATE, after) == {"parse_rate": "merge_spans", "merge_spans": "parse_rate"}


def test_a_rewritten_function_keeps_its_name_when_its_old_code_is_gone():
    assert origins(MERGE, PARSE_RATE.replace("parse_rate", "merge_spans") + WRAP) == {"merge_spans": "merge_spans"}


def test_a_renamed_function_is_not_mistaken_for_the_helper_extracted_from_it():
    start = "    rows = read_rows(path, strict=True)\n    log.info('read', len(rows))\n"
    work = "    for row in rows:\n        ledger.post(row.account, row.cents * rate, memo=row.note or DEFAULT)\n"
    after = f"def import_ledger(path):\n{start}    post_all(rows)\ndef post_all(rows):\n{work}"
    assert origins(f"def load(path):\n{start}{work}", after) == {"import_ledger": "load"}


def test_tiny_equal_bodies_are_told_apart_by_their_names():
    def stubs(*names):
        return in_class("A", "".join(f"def {name}(self):\n    pass\n" for name in names))

    found = origins(stubs("on_open", "on_close"), stubs("handle_close", "handle_open"))
    assert found == {"A.handle_close": "A.on_close", "A.handle_open": "A.on_open"}


def test_methods_follow_a_nested_class_that_moves_out():
    inner = "class Row { int size() { return n; } void clear() { n = 0; } }"
    found = origins(f"class Table {{ {inner} }}", f"class Table {{ }}\n{inner}", "A.java")
    assert found == {"Row.size": "Table.Row.size", "Row.clear": "Table.Row.clear"}


def links(before, after):
    """The earlier version of each function, given the text of some files by path."""
    sides = [{path: FileVersion(path, "", text.encode()) for path, text in side.items()} for side in (before, after)]
    files = [FileChange(*(side.get(path) for side in sides)) for path in {**before, **after}]
    found = compare_functions(files).origins.items()
    return {(new.name, new.start_line): (old.name, old.start_line) for new, old in found}


def test_constructors_follow_a_file_that_is_ported_to_another_language():
    java = "class Late extends Error {\nLate(String text) { super(text); }\nLate(Throwable cause) { super(cause); }\n}"
    kotlin = "class Late : Error {\nconstructor(cause: Throwable) {}\nconstructor(text: String) {}\n}"
    found = links({"Late.java": java}, {"Late.kt": kotlin})
    assert found == {("constructor", 2): ("Late", 3), ("constructor", 3): ("Late", 2)}


def test_ported_overloads_are_told_apart_by_their_types():
    java = "class Out {\nvoid put(long n) { add(n); }\nvoid put(double n) { add(n); }\n}"
    kotlin = "class Out {\nfun put(n: Double) { add(n) }\nfun put(n: Long) { add(n) }\n}"
    assert links({"Out.java": java}, {"Out.kt": kotlin}) == {("put", 2): ("put", 3), ("put", 3): ("put", 2)}


def test_a_function_that_is_passed_and_not_called_reveals_its_new_name():
    text = "def {0}({1}):\n    return {2}\n" + MERGE + "def ranked(rows):\n    return sorted(rows, key={0})\n"
    found = origins(text.format("age", "row", "row.years"), text.format("seniority", "it", "it.years or 0"))
    assert found.get("seniority") == "age"


def test_a_call_gained_elsewhere_in_a_caller_does_not_make_a_rename():
    before = "def warm(cache):\n    cache.fill()\ndef run(cache):\n    warm(cache)\n    return cache.rows\n"
    helpers = "def count(cache):\n    return len(cache.rows)\ndef show(n):\n    print(n)\n"
    after = helpers + "def run(cache):\n    rows = cache.rows\n    return rows, show(1 + count(rows.cache))\n"
    assert origins(before, after) == {"run": "run"}


def test_a_function_does_not_become_the_test_helper_of_the_same_name():
    before = {"text.py": "def quote_text(value):\n    return escape(value, indent)\n"}
    helper = "def quote_text(expected, value, indent):\n    check_equal(expected, util.quoted(value, indent))\n"
    assert links(before, {"tests/test_text.py": helper}) == {}
