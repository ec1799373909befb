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
