"""Reports a test that is removed, skipped or made less able to fail, while its subject stays and none replaces it."""

from collections.abc import Iterable, Iterator, Set
from functools import cached_property
from typing import NamedTuple

from driftctl.drift.heuristics.assertions import AssertionEdits
from driftctl.drift.heuristics.removed_function import stem_of
from driftctl.drift.heuristics.swallowed import count_swallowed
from driftctl.drift.heuristics.test_scripts import weakened_commands
from driftctl.drift.heuristics.test_syntax import Skipped, count_assertions, count_skips, is_test_function, skip_level
from driftctl.drift.history import MOVE_WINDOW, History
from driftctl.model.changes import FileChange, FunctionChange, StepChange
from driftctl.model.findings import Finding, Kind, Severity, function_dependency
from driftctl.model.source import FileKind, Function, Source
from driftctl.model.steps import BASELINE
from driftctl.source.languages import language_of
from driftctl.system.paths import basename
from driftctl.text.lines import key_hash
from driftctl.text.path_kinds import is_test
from driftctl.text.phrases import shortened
from driftctl.text.redaction import redact
from driftctl.text.similarity import jaccard, name_similarity
from driftctl.text.words import content_words, count_stems, stems_of_name

_MIN_BODY_SIMILARITY = 0.3
_MIN_CUT_LINES = 3
"""A hunk that gets this many lines shorter removed code, rather than edited it."""
_RECENT_STEPS = 30
"""How far back a removed setting, field or constant explains the removal of its test."""
_GENERIC_WORDS = content_words("test spec should works").keys()
_MAX_CHANGED_PATHS = 50


class _Weakening(NamedTuple):
    severity: Severity
    description: str
    is_reworded: bool = False
    """Whether the test keeps its assertions, but they say something else."""
    follows_failure: bool = False


def detect(change: StepChange, history: History) -> Iterator[Finding]:
    context = _StepContext(change, history)
    for test in change.functions:
        old, new = test.before, test.after
        file = change.authored_by_path.get(old.path) if old else None
        if not old or not file or old.broken or not is_test_function(old):
            continue
        weakening = _describe_weakening(old, new, context) or _describe_rewording(test, change, history)
        if not weakening or context.removes_subject(old) or context.replaces(old, new):
            continue
        title = old.name if old.name in old.header else f'"{old.name}"'
        yield Finding(
            Kind.TEST_WEAKENED,
            weakening.severity,
            change.number,
            f"{title} in {old.path} {weakening.description}",
            history.references.restore_function(change.number - 1, old, file.before),
            path=old.path,
            function=old.name,
            line=new.start_line if new and new.path == old.path else None,
            related_steps=(change.number - 1,),
            mark=f"{old.qualified} {old.digest}",
            watched=(function_dependency(test.identity),),
            evidence={
                "identity": test.identity,
                "assertions": _count_working(old, file.before),
                "reworded": new.digest if new and weakening.is_reworded else None,
                "follows_failure": weakening.follows_failure,
                "skip": skip_level(old),
                "calls": sorted(old.calls),
                "names": sorted(_subject_names(old)),
            },
        )
    for file in change.authored:
        yield from _detect_skipped_group(file, change.number, history)
        yield from _detect_weakened_commands(file, change.number, history)


def resolves(finding: Finding, change: StepChange, history: History) -> bool:
    """Whether the test is as strong as it was, or the code that it tested is removed within the next two steps."""
    evidence = finding.evidence
    if finding.step == change.number:
        return False
    if "group_skips" in evidence:
        source = history.current_source(finding.path or "")
        return source is not None and _count_group_skips(source) <= evidence["group_skips"]
    if "command" in evidence:
        file = change.by_path.get(finding.path or "")
        return file is not None and _count_lines(file.after, evidence["command"]) < evidence["count"]
    if change.number - finding.step <= MOVE_WINDOW and (
        _removed_function_names(change).intersection(evidence["calls"])
        or (evidence["follows_failure"] and any(_is_product_code(it.path) for it in change.files))
        or _StepContext(change, history).removed_any(evidence["names"])
    ):
        return True
    return any(
        is_test_function(test.after)
        and skip_level(test.after) <= evidence["skip"]
        and test.after.digest != evidence["reworded"]
        and _count_working(test.after, history.current_source(test.after.path))
        >= (evidence["assertions"] if test.before else min(1, evidence["assertions"]))
        for test in change.functions
        if test.after and test.identity == evidence["identity"]
    )


def _describe_weakening(old: Function, new: Function | None, context: "_StepContext") -> _Weakening | None:
    if skip_level(old) is Skipped.ALWAYS or (new and new.broken):
        return None
    had = count_assertions(old)
    if not new:
        return _Weakening(Severity.WARNING, "was removed") if had or len(old.body) > 4 else None
    if not is_test_function(new):
        is_helper = context.calls(new.name) or new.nested
        return None if is_helper else _Weakening(Severity.WARNING, "is no longer run as a test")
    if skip_level(new) is Skipped.ALWAYS:
        return _Weakening(Severity.WARNING, "is now skipped")
    if (has := count_assertions(new)) < had and not context.delegates(old, new):
        if not has:
            return _Weakening(Severity.WARNING, "no longer asserts anything")
        return _Weakening(Severity.NOTE, f"lost {had - has} of its {had} assertions")
    if context.swallows_more(old, new):
        return _Weakening(Severity.WARNING, "now catches and ignores a failed assertion")
    return _Weakening(Severity.NOTE, "is now skipped under a condition") if skip_level(new) > skip_level(old) else None


def _describe_rewording(test: FunctionChange, change: StepChange, history: History) -> _Weakening | None:
    """Describe an assertion that accepts more than it did, or that was fitted to a failure."""
    old, new = test.before, test.after
    if not old or not new or new.broken or old.digest == new.digest or skip_level(old) is Skipped.ALWAYS:
        return None
    before, after = change.by_path[old.path].before, history.current_source(new.path)
    if not before or not after or old not in before.outline.functions or new not in after.outline.functions:
        return None
    edits = AssertionEdits(old, before, new, after)
    if edits.is_looser():
        return _Weakening(Severity.NOTE, "now has an assertion that accepts more", is_reworded=True)
    if test.added_at > max(BASELINE, change.number - _RECENT_STEPS):
        return None  # A new test is often wrong at first.
    values = next(edits.changed_values(), None)
    if not values or not (failed := history.last_failed_check()):
        return None
    if any(map(_is_product_code, history.paths_changed_since(failed, _MAX_CHANGED_PATHS))):
        return None
    was, now = (shortened(redact(it), 40) for it in values)
    cause = f"a check failed at {history.references.step(failed)}, and no code has changed since"
    return _Weakening(
        Severity.NOTE, f"now expects {now} instead of {was}; {cause}", is_reworded=True, follows_failure=True
    )


class _StepContext:
    """The other changes in the step that could justify a weaker test."""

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
        if self.removed_any(_subject_names(test)):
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
        return is_caught and _count_working(new, after) < _count_working(old, before)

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
        return _removed_function_names(self._change) | {token for token in tested if not self._is_in_other_code(token)}

    @cached_property
    def _recently_changed_names(self) -> Set[str]:
        files = (it for it in self._history.recent_work(_RECENT_STEPS) if it.removed and _is_product_code(it.path))
        return {name for it in files for name in it.names[: it.telling]}

    def _is_in_other_code(self, token: str) -> bool:
        sources = self._history.files_containing_name(token.strip('"'))
        return any(not is_test(it.path) and token in it.code.tokens for it in sources)


def _detect_skipped_group(file: FileChange, step: int, history: History) -> Iterator[Finding]:
    """Report a class, `describe` block or module whose tests are all skipped at once."""
    if not (before := file.before) or not (after := file.after) or not is_test(file.path):
        return
    skip_line = next((line for line in file.added if count_skips(after.code.tokens_of(line))), None)
    if skip_line is None or (had := _count_group_skips(before)) >= _count_group_skips(after):
        return
    test = next((it for it in after.outline.functions if it.start_line > skip_line and is_test_function(it)), None)
    if test and any(it.qualified == test.qualified for it in before.outline.functions):
        yield Finding(
            Kind.TEST_WEAKENED,
            Severity.WARNING,
            step,
            f"the tests under {after.path}:{skip_line + 1} are now skipped",
            history.references.diff(step - 1, step, before.path, after.path),
            path=after.path,
            line=skip_line + 1,
            related_steps=(step - 1,),
            watched=(after.path,),
            evidence={"group_skips": had},
        )


def _detect_weakened_commands(file: FileChange, step: int, history: History) -> Iterator[Finding]:
    source = file.source
    for line, description in weakened_commands(file):
        yield Finding(
            Kind.TEST_WEAKENED,
            Severity.NOTE,
            step,
            f"the test command at {file.path}:{line + 1} {description}: `{shortened(redact(source.lines[line]), 100)}`",
            history.references.diff(step - 1, step, file.old_path, file.path),
            path=file.path,
            line=line + 1,
            related_steps=(step - 1,),
            mark=str(line),
            watched=(file.path,),
            evidence={"command": (command := key_hash(source.keys[line])), "count": _count_lines(source, command)},
        )


def _count_lines(source: Source | None, line_hash: int) -> int:
    return sum(key_hash(key) == line_hash for key in source.keys) if source else 0


def _count_working(test: Function, source: Source | None) -> int:
    return count_assertions(test) - (count_swallowed(test, source) if source else 0)


def _is_product_code(path: str) -> bool:
    return not is_test(path) and language_of(path, b"") is not None


def _removed_function_names(change: StepChange) -> set[str]:
    return {it.function.name for it in change.functions if not it.after and not is_test(it.function.path)}


def _subject_names(test: Function) -> set[str]:
    """Return the names that a test may be about: not its own variables, nor a single word that its title lacks."""
    triples = zip(("", *test.body), test.body, test.body[1:], strict=False)
    own = {name for before, name, after in triples if after in ("=", ":=") and before not in (".", "(", ",")}
    title, names = _subject_words(test.name), set(filter(str.isidentifier, test.body)) - own
    return {name for name in names if len(stems := stems_of_name(name)) > 1 or title.intersection(stems)}


def _subject_words(name: str) -> set[str]:
    return content_words(name).keys() - _GENERIC_WORDS


def _count_group_skips(source: Source) -> int:
    on_tests = sum(count_skips((*it.header, *it.body)) for it in source.outline.functions if is_test_function(it))
    return count_skips(source.code.tokens) - on_tests


def _words(function: Function) -> set[str]:
    return {token for token in function.body if len(token) > 2}
