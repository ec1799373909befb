"""A test is removed, skipped or loses its assertions, while the code that it tests stays and no test replaces it."""

from collections.abc import Iterator, Set
from functools import cached_property

from driftctl.drift.heuristics.test_syntax import Skipped, count_assertions, count_skips, is_test_function, skip_of
from driftctl.drift.history import MOVE_WINDOW, History
from driftctl.model.changes import ChangeOrigin, FileChange, FunctionChange, StepChange
from driftctl.model.findings import Finding, Kind, Severity, function_watch
from driftctl.model.source import FileKind, Function, Source
from driftctl.system.paths import basename
from driftctl.text.path_kinds import is_test
from driftctl.text.similarity import jaccard, name_likeness
from driftctl.text.words import content_words, count_stems

_ALIKE = 0.3
_CUT = 3
"""A hunk that is this many lines shorter took something out."""
_TESTING = content_words("test spec should works").keys()


def detect(change: StepChange, history: History) -> Iterator[Finding]:
    step = _Step(change, history)
    for it in change.functions:
        old = it.before
        file = change.by_path.get(old.path) if old else None
        if not old or not file or file.maker is not ChangeOrigin.AUTHOR or old.broken or not is_test_function(old):
            continue
        if not (weakening := _weakening(old, it.after, step)) or step.removes_its_subject(old) or step.replaces(it):
            continue
        severity, what = weakening
        yield Finding(
            Kind.TEST_WEAKENED,
            severity,
            change.number,
            f"{_title(old)} in {old.path} {what}",
            history.cite.get_function_back(change.number - 1, old, file.before),
            path=old.path,
            function=old.name,
            line=it.after.start_line if it.after and it.after.path == old.path else None,
            related_steps=(change.number - 1,),
            mark=f"{old.qualified} {old.digest}",
            watched=(function_watch(it.identity),),
            evidence={
                "identity": it.identity,
                "assertions": count_assertions(old),
                "skip": skip_of(old),
                "calls": sorted(old.calls),
            },
        )
    for file in change.blamed:
        if file.before and file.after and is_test(file.path) and file.added:
            yield from _skipped_group(file, file.before, file.after, change, history)


def resolves(finding: Finding, change: StepChange, history: History) -> bool:
    """It is as strong as it was, or the code that it tested goes right after it."""
    evidence = finding.evidence
    if finding.step == change.number:
        return False
    if "group_skips" in evidence:
        source = history.current(finding.path or "")
        return source is not None and _group_skips(source) <= evidence["group_skips"]
    removed = {it.function.name for it in change.functions if not it.after and not is_test(it.function.path)}
    if change.number - finding.step <= MOVE_WINDOW and removed.intersection(evidence["calls"]):
        return True
    return any(
        is_test_function(it.after)
        and skip_of(it.after) <= evidence["skip"]
        and count_assertions(it.after) >= (evidence["assertions"] if it.before else min(1, evidence["assertions"]))
        for it in change.functions
        if it.after and it.identity == evidence["identity"]
    )


def _weakening(old: Function, new: Function | None, step: "_Step") -> tuple[Severity, str] | None:
    if skip_of(old) is Skipped.ALWAYS or (new and new.broken):
        return None
    had = count_assertions(old)
    if not new:
        return (Severity.WARNING, "was removed") if had or len(old.body) > 4 else None
    if not is_test_function(new):
        return None if step.calls(new.name) or new.nested else (Severity.WARNING, "is no longer run as a test")
    if skip_of(new) is Skipped.ALWAYS:
        return Severity.WARNING, "is now skipped"
    if (has := count_assertions(new)) < had and not step.delegates(old, new):
        return (
            (Severity.NOTE, f"lost {had - has} of its {had} assertions")
            if has
            else (Severity.WARNING, "no longer asserts anything")
        )
    return (Severity.NOTE, "is now skipped under a condition") if skip_of(new) > skip_of(old) else None


class _Step:
    """What else the step did that would excuse a weaker test."""

    def __init__(self, change: StepChange, history: History) -> None:
        self._change = change
        self._history = history

    def removes_its_subject(self, test: Function) -> bool:
        if not self._vanished.isdisjoint((*test.body, *test.header)):
            return True
        file = self._change.by_path[test.path]
        # What a test is about is often named in its title or its file's, and reached by no direct call.
        about = content_words(test.name).keys() - _TESTING
        if about and len(about & self._cut_words) >= min(3, len(about) / 2 + 0.1):
            return True
        if (
            not file.after
            and (content_words(basename(test.path).partition(".")[0]).keys() - _TESTING) & self._cut_words
        ):
            return True
        if any(len(it) > 8 and it.strip('"') in self._cut_text for it in test.body if it[0] == '"'):
            return True
        return any(self._history.has_lost(name) and not self._definitions(name) for name in test.calls)

    def replaces(self, weakened: FunctionChange) -> bool:
        """The step adds a test in the same file or on the same subject, or as many as it removes, or a like one."""
        old = weakened.before
        assert old
        path = self._change.by_path[old.path].path
        added = [new for new, is_new in self._stronger if is_new]
        about = content_words(old.name).keys() - _TESTING
        is_near = any(
            new.path == path or about & count_stems(f"{basename(new.path)} {new.name}").keys() for new in added
        )
        if not weakened.after and (len(added) >= self._removed_tests or is_near):
            return True
        return any(
            jaccard(_words(old), _words(new)) >= _ALIKE or name_likeness(old.name, new.name) >= 0.8
            for new, _ in self._stronger
            if new is not weakened.after
        )

    def delegates(self, old: Function, new: Function) -> bool:
        """Its assertions went into a function that it now calls."""
        return any(count_assertions(it) for name in new.calls - old.calls for it in self._definitions(name))

    def calls(self, name: str) -> bool:
        return any(name in it.after.calls for it in self._change.functions if it.after)

    def _definitions(self, name: str) -> list[Function]:
        return [it for source in self._history.files_naming(name) for it in source.outline.functions if it.name == name]

    @cached_property
    def _removed_tests(self) -> int:
        return sum(not it.after and is_test_function(it.function) for it in self._change.functions)

    @cached_property
    def _stronger(self) -> list[tuple[Function, bool]]:
        found = []
        for it in self._change.functions:
            if it.after and is_test_function(it.after) and skip_of(it.after) is not Skipped.ALWAYS:
                old, has = it.before, count_assertions(it.after)
                if (
                    not old
                    or old.path != it.after.path
                    or has > count_assertions(old)
                    or len(it.after.header) > len(old.header) + 8
                ):
                    found.append((it.after, old is None))
        return [(test, is_new) for test, is_new in found if count_assertions(test) or test.calls]

    @cached_property
    def _cut_text(self) -> str:
        """Code that the step cut, rather than edited, and the paths of the modules that it deleted."""
        parts = []
        for file in self._change.files:
            if file.before and file.before.language and not is_test(file.path):
                cut = {line for hunk in file.hunks if len(hunk.old) - len(hunk.new) >= _CUT for line in hunk.old}
                parts += [file.before.lines[line] for line in file.removed if line in cut]
                parts += [] if file.after else [file.path]
        return "\n".join(parts)

    @cached_property
    def _cut_words(self) -> Set[str]:
        return count_stems(self._cut_text).keys()

    @cached_property
    def _vanished(self) -> Set[str]:
        """Functions that left the code, and names and strings that left every file in which the step had them."""
        files = [it for it in self._change.files if not is_test(it.path) and it.source.nature is FileKind.CODE]
        gone = {token for it in files if it.before for n in it.removed for token in it.before.code.tokens_of(n)}
        gone.difference_update(*(it.after.code.tokens for it in files if it.after))
        removed = {it.function.name for it in self._change.functions if not it.after and not is_test(it.function.path)}
        tests = (it.before for it in self._change.functions if it.before and is_test_function(it.before))
        wanted = gone & {token for test in tests for token in (*test.body, *test.header) if len(token) > 3}
        return removed | {token for token in wanted if not self._is_in_other_code(token)}

    def _is_in_other_code(self, token: str) -> bool:
        sources = self._history.files_naming(token.strip('"'))
        return any(not is_test(it.path) and token in it.code.tokens for it in sources)


def _skipped_group(
    file: FileChange, before: Source, after: Source, change: StepChange, history: History
) -> Iterator[Finding]:
    """A whole class, `describe` block or module is skipped at once."""
    marked = next((line for line in file.added if count_skips(after.code.tokens_of(line))), None)
    if marked is None or (had := _group_skips(before)) >= _group_skips(after):
        return
    following = next((it for it in after.outline.functions if it.start_line > marked and is_test_function(it)), None)
    if following and any(it.qualified == following.qualified for it in before.outline.functions):
        yield Finding(
            Kind.TEST_WEAKENED,
            Severity.WARNING,
            change.number,
            f"the tests under {file.path}:{marked + 1} are now skipped",
            history.cite.diff(change.number - 1, change.number, file.old_path, file.path),
            path=file.path,
            line=marked + 1,
            related_steps=(change.number - 1,),
            watched=(file.path,),
            evidence={"group_skips": had},
        )


def _group_skips(source: Source) -> int:
    own = sum(count_skips((*it.header, *it.body)) for it in source.outline.functions if is_test_function(it))
    return count_skips(source.code.tokens) - own


def _title(test: Function) -> str:
    return test.name if test.name in test.header else f'"{test.name}"'


def _words(function: Function) -> set[str]:
    return {token for token in function.body if len(token) > 2}
