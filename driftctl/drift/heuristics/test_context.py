"""Looks at the rest of a step, and at recent steps, for what could justify a weaker test."""

from collections.abc import Iterable, Set
from functools import cached_property

from driftctl.drift.heuristics.removed_function import stem_of
from driftctl.drift.heuristics.swallowed import count_swallowed
from driftctl.drift.heuristics.test_syntax import Skipped, count_assertions, is_test_function, skip_level
from driftctl.drift.history import History
from driftctl.model.changes import StepChange
from driftctl.model.source import FileKind, Function, Source
from driftctl.source.languages import language_of
from driftctl.system.paths import basename
from driftctl.text.path_kinds import is_test
from driftctl.text.similarity import jaccard, name_similarity
from driftctl.text.words import content_words, count_stems, stems_of_name

_MIN_BODY_SIMILARITY = 0.3
_MIN_CUT_LINES = 3
"""A hunk that gets this many lines shorter removed code, rather than edited it."""
RECENT_STEPS = 30
"""How far back a removed setting or constant explains the removal of its test, and how long a test counts as new."""
_GENERIC_WORDS = content_words("test spec should works").keys()


class StepContext:
    def __init__(self, change: StepChange, history: History) -> None:
        self._change = change
        self._history = history

    def removes_subject(self, test: Function) -> bool:
        """Whether the code under test was removed, by this step or an earlier one."""
        if not self._removed_tokens.isdisjoint((*test.body, *test.header)):
            return True
        # A test often names its subject in its title or its file name, without calling it directly.
        subject = _subject_words(test.name)
        if subject and len(subject & self._cut_words) >= min(3, len(subject) / 2 + 0.1):
            return True
        if not self._change.by_path[test.path].after and _subject_words(stem_of(test.path)) & self._cut_words:
            return True
        if any(len(it) > 8 and it.strip('"') in self._cut_text for it in test.body if it[0] == '"'):
            return True
        if self.removed_any(subject_names(test)):
            return True
        return any(self._history.has_removed_function(name) and not self._definitions(name) for name in test.calls)

    def removed_any(self, names: Iterable[str]) -> bool:
        """Whether one of the names has left the code outside the tests, in this step or a recent one."""
        return any(name in self._recently_changed_names and not self._is_in_other_code(name) for name in names)

    def replaces(self, old: Function, new: Function | None) -> bool:
        """Whether the step adds or strengthens a similar test, or makes up for a removed test with new ones."""
        path, subject = self._change.by_path[old.path].path, _subject_words(old.name)
        added = [test for test, is_new in self._stronger_tests if is_new]
        related = (it.path == path or subject & count_stems(f"{basename(it.path)} {it.name}").keys() for it in added)
        if not new and (len(added) >= self._removed_test_count or any(related)):
            return True
        return any(
            jaccard(_words(old), _words(test)) >= _MIN_BODY_SIMILARITY or name_similarity(old.name, test.name) >= 0.8
            for test, _ in self._stronger_tests
            if test is not new
        )

    def delegates(self, old: Function, new: Function) -> bool:
        """Whether the test now calls a helper that has assertions."""
        return any(count_assertions(it) for name in new.calls - old.calls for it in self._definitions(name))

    def swallows_more(self, old: Function, new: Function) -> bool:
        """Whether fewer assertions can fail the test, because their failure is caught."""
        before, after = self._change.by_path[old.path].before, self._history.current_source(new.path)
        is_caught = after is not None and count_swallowed(new, after) > 0
        return is_caught and count_working(new, after) < count_working(old, before)

    def calls(self, name: str) -> bool:
        return any(name in it.after.calls for it in self._change.functions if it.after)

    def _definitions(self, name: str) -> list[Function]:
        sources = self._history.files_containing_name(name)
        return [it for source in sources for it in source.outline.functions if it.name == name]

    @cached_property
    def _removed_test_count(self) -> int:
        return sum(not it.after and is_test_function(it.function) for it in self._change.functions)

    @cached_property
    def _stronger_tests(self) -> list[tuple[Function, bool]]:
        """The tests that were added, moved, or given more assertions or parameters, each with whether it is new."""
        tests = []
        for old, new in ((it.before, it.after) for it in self._change.functions):
            if not new or not is_test_function(new) or skip_level(new) is Skipped.ALWAYS:
                continue
            has = count_assertions(new)
            if not old or old.path != new.path or has > count_assertions(old) or len(new.header) > len(old.header) + 8:
                tests.append((new, old is None))
        return [(test, is_new) for test, is_new in tests if count_assertions(test) or test.calls]

    @cached_property
    def _cut_text(self) -> str:
        """The non-test code that the step cut rather than edited, and the paths of the modules that it deleted."""
        parts = []
        for file in self._change.files:
            if file.before and file.before.language and not is_test(file.path):
                cut = {n for hunk in file.hunks if len(hunk.old) - len(hunk.new) >= _MIN_CUT_LINES for n in hunk.old}
                parts += [file.before.lines[line] for line in file.removed if line in cut]
                parts += [] if file.after else [file.path]
        return "\n".join(parts)

    @cached_property
    def _cut_words(self) -> Set[str]:
        return count_stems(self._cut_text).keys()

    @cached_property
    def _removed_tokens(self) -> Set[str]:
        """The names of removed functions, and the names and strings in changed tests that just left the other code."""
        files = [it for it in self._change.files if not is_test(it.path) and it.source.kind is FileKind.CODE]
        gone = {token for it in files if it.before for n in it.removed for token in it.before.code.tokens_of(n)}
        gone.difference_update(*(it.after.code.tokens for it in files if it.after))
        tests = (it.before for it in self._change.functions if it.before and is_test_function(it.before))
        tested = gone & {token for test in tests for token in (*test.body, *test.header) if len(token) > 3}
        return removed_function_names(self._change) | {token for token in tested if not self._is_in_other_code(token)}

    @cached_property
    def _recently_changed_names(self) -> Set[str]:
        files = (it for it in self._history.recent_work(RECENT_STEPS) if it.removed and is_product_code(it.path))
        return {name for it in files for name in it.names[: it.telling]}

    def _is_in_other_code(self, token: str) -> bool:
        sources = self._history.files_containing_name(token.strip('"'))
        return any(not is_test(it.path) and token in it.code.tokens for it in sources)


def count_working(test: Function, source: Source | None) -> int:
    return count_assertions(test) - (count_swallowed(test, source) if source else 0)


def is_product_code(path: str) -> bool:
    return not is_test(path) and language_of(path, b"") is not None


def removed_function_names(change: StepChange) -> set[str]:
    return {it.function.name for it in change.functions if not it.after and not is_test(it.function.path)}


def subject_names(test: Function) -> set[str]:
    """Return the names that a test may be about: not its own variables, nor a single word that its title lacks."""
    triples = zip(("", *test.body), test.body, test.body[1:], strict=False)
    own = {name for before, name, after in triples if after in ("=", ":=") and before not in (".", "(", ",")}
    title, names = _subject_words(test.name), set(filter(str.isidentifier, test.body)) - own
    return {name for name in names if len(stems := stems_of_name(name)) > 1 or title.intersection(stems)}


def _subject_words(name: str) -> set[str]:
    return content_words(name).keys() - _GENERIC_WORDS


def _words(function: Function) -> set[str]:
    return {token for token in function.body if len(token) > 2}
