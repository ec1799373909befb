"""Judges a step's findings by the net change since its prompt, and by whether the user asked for that change.

The detectors see one step at a time. A finding that the prompt makes harmless is resolved at once or becomes a note.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property

from driftctl.drift.heuristics.moves import MOVED_SHARE
from driftctl.drift.heuristics.net_lines import NetLines
from driftctl.drift.heuristics.requests import Action, Request, Subject
from driftctl.drift.history import MOVE_WINDOW, History
from driftctl.drift.prompt_requests import PromptRequests
from driftctl.drift.uncommitted import Commits
from driftctl.model.changes import FunctionChange, StepChange
from driftctl.model.findings import REVERT_KINDS, Finding, FindingState, Kind, Severity, function_dependency
from driftctl.model.source import is_first_party
from driftctl.model.steps import BASELINE
from driftctl.project.project import Project
from driftctl.text.lines import is_significant

MAY_BE_DELIBERATE = "may_be_deliberate"
"""Marks a revert of the agent's own work. The call that made it decides, and is recorded after the step."""
_MIN_WASTED_STEPS = 3
"""Taking back fewer steps of the same prompt is an experiment, which is how agents work."""
_MAX_DELIBERATE_STEPS = 7
"""Taking back more is worth a warning even when the agent means to."""
_MAX_SUBJECT_LINES = 300
_PARTS = (Kind.WORK_DELETED, Kind.FUNCTION_REVERTED, Kind.FUNCTION_REWRITTEN, Kind.CODE_REPEATED)
"""A reverted file gets none of these for the code inside it."""


def judge(
    project: Project, change: StepChange, history: History, findings: Sequence[Finding], earlier: Sequence[Finding]
) -> Sequence[Finding]:
    """Return the step's findings as judged. `earlier` are those about its files that were open before it."""
    requests, commits = PromptRequests(project), Commits(project, change)
    if change.step.pruned or not (request := requests.at(change.number)):
        return findings
    reverted = {it.path for it in findings if it.kind is Kind.FILE_REVERTED}
    discarded = {it.path: it for it in commits.find_discarded_edits(history, reverted)}
    findings = [*discarded.values(), *(it for it in findings if it.path not in discarded or it.kind not in _PARTS)]
    context = _PromptJudge(change, history, commits, requests, request, findings, earlier)
    return [context.follow_lines(_RULES[it.kind](context, it)) if it.kind in _RULES else it for it in findings]


def prompt_dependency(prompt: int | None) -> str:
    """Return a stand-in for a path, with which a finding depends on every step of a prompt."""
    return function_dependency(f"prompt {prompt}")


def outdated(earlier: Sequence[Finding], change: StepChange, history: History) -> Iterator[Finding]:
    """Yield the earlier findings whose work this step has put back, or has finished moving."""
    net_lines = cache(lambda since: NetLines(history, since))
    prompt = history.prompt_of(change.number)
    for finding in earlier if prompt else ():
        lost = finding.evidence.get("net_lost") if prompt_dependency(prompt) in finding.watched else None
        if _is_put_back(finding, change, history) or (lost and net_lines(finding.evidence["since"]).have_moved(lost)):
            yield finding


def _is_put_back(finding: Finding, change: StepChange, history: History) -> bool:
    if finding.kind not in REVERT_KINDS:
        return False
    undone = finding.evidence["undone"]
    if finding.kind is Kind.FUNCTION_REVERTED:
        edits = (it.after for it in change.functions if it.identity == finding.evidence["identity"])
        return any(it and it.digest == undone for it in edits)
    if not (file := change.by_path.get(finding.path or "")) or not file.after:
        return False
    before, after = (history.source(file.path, blob).keys for blob in (undone, finding.evidence["restored"]))
    lost = set(filter(is_significant, before)).difference(after)
    return file.after.blob == undone or len(lost.intersection(file.after.keys)) >= max(1, MOVED_SHARE * len(lost))


class _PromptJudge:
    def __init__(
        self,
        change: StepChange,
        history: History,
        commits: Commits,
        requests: PromptRequests,
        request: Request,
        findings: Sequence[Finding],
        earlier: Sequence[Finding],
    ) -> None:
        self._change, self._history, self._commits = change, history, commits
        self._requests, self._request, self._findings = requests, request, findings
        warned = (it for it in earlier if it.kind in REVERT_KINDS and it.severity is not Severity.NOTE)
        self._already_reverted = {(it.path, it.function) for it in warned if it.step > request.step}
        self._net_lines = NetLines(history, request.step)

    def follow_lines(self, finding: Finding) -> Finding:
        """Resolve a file's deletion or revert if its lines moved under this prompt, or else watch for that."""
        if not finding.discards_file or finding.state is not FindingState.OPEN:
            return finding
        if self._net_lines.have_moved(lost := self._net_lines.lost_from(self._change.by_path[finding.path or ""])):
            return finding._replace(state=FindingState.RESOLVED)
        return finding._replace(
            watched=(*finding.watched, prompt_dependency(self._request.prompt)),
            evidence={**finding.evidence, "net_lost": lost, "since": self._request.step},
        )

    def copy(self, finding: Finding) -> Finding:
        original = finding.watched[1]
        # Of several copies that were asked for, one may resemble another more than the original.
        is_new = self._are_own([it.step for it in self._history.versions(original)])
        if self._request.asks_to(Action.COPY, Subject(original)) or (is_new and self._request.mentions(Action.COPY)):
            return self._as_asked(finding)
        return finding

    def revert(self, finding: Finding) -> Finding:
        undone = finding.undone_steps
        if asked := self._if_asked(finding, undone, Action.DISCARD, Action.RETURN):
            return asked
        if (finding.path, finding.function) in self._already_reverted:
            return finding._replace(state=FindingState.RESOLVED)  # The first of a series stands for them all.
        if finding.evidence.get("is_redo"):
            subject = self._subject(finding, finding.related_steps[:1])
            is_rejected = any(self._was_wanted(step, subject) for step in undone if step <= self._request.step)
            return finding if is_rejected else _resolved(finding)
        if sum(it.discards_file for it in self._discards) > 1:
            return finding
        if self._wasted_steps < _MIN_WASTED_STEPS and self._are_own(undone):
            return finding._replace(severity=Severity.NOTE)
        is_agents = self._wasted_steps <= _MAX_DELIBERATE_STEPS and all(self._requests.prompts(undone))
        if is_agents and not self._request.forbids(Action.DISCARD):
            return finding._replace(evidence={**finding.evidence, MAY_BE_DELIBERATE: True})
        return finding

    def rewrite(self, finding: Finding) -> Finding:
        (removed_at,) = finding.related_steps
        is_set_aside = finding.evidence.get("is_same") or finding.step - removed_at <= MOVE_WINDOW
        if self._are_own([removed_at]) and is_set_aside:
            return _resolved(finding)
        return self._if_asked(finding, [removed_at], Action.RETURN) or finding

    def deletion(self, finding: Finding) -> Finding:
        steps = self._steps_that_wrote(finding)
        if asked := self._if_asked(finding, steps, Action.DISCARD, Action.REPLACE):
            return asked
        is_bulk = finding.discards_file and len(self._discards) > 1 and self._wasted_steps >= _MIN_WASTED_STEPS
        if self._are_own(steps) and not is_bulk:
            return _resolved(finding)
        source = self._change.by_path[finding.path or ""].source
        if (
            not finding.discards_file
            or (is_first_party(source) and not source.text.strip())
            or self._commits.has(source)
        ):
            return finding
        if not is_first_party(source) and all(self._requests.prompts(steps)):
            return finding  # Data that the agent made is usually the output of a command.
        message, evidence = f"{finding.message}, and no commit has that version", {"uncommitted": True}
        return finding._replace(severity=Severity.WARNING, message=message, evidence={**finding.evidence, **evidence})

    def pivot(self, finding: Finding) -> Finding:
        """A request may name any of the files that lost the most, or ask to start again."""
        subjects = (Subject(path, is_recent=self._requests.is_recent(path, self._request)) for path in finding.watched)
        is_asked = any(
            self._request.asks_to(action, it) for it in subjects for action in (Action.DISCARD, Action.REPLACE)
        )
        return self._as_asked(finding) if is_asked else finding

    def weakened_test(self, finding: Finding) -> Finding:
        if asked := self._if_asked(finding, [], Action.DISCARD):
            return asked
        test = self._function(finding)
        if not test or not self._are_own([test.added_at]):
            return finding
        if finding.severity is Severity.NOTE:
            return _resolved(finding)
        return finding if test.after or self._request.asks_for_tests else finding._replace(severity=Severity.NOTE)

    def _if_asked(self, finding: Finding, steps: Sequence[int], *actions: Action) -> Finding | None:
        """Return the finding as resolved, if the prompt asks to do one of these to the work of the given steps."""
        if mentioned := list(filter(self._request.mentions, actions)):
            subject = self._subject(finding, steps)
            if any(self._request.asks_to(action, subject) for action in mentioned):
                return self._as_asked(finding)
        return None

    def _as_asked(self, finding: Finding) -> Finding:
        return _resolved(finding._replace(message=f"{finding.message}; prompt {self._request.prompt} asked for it"))

    def _was_wanted(self, step: int, subject: Subject) -> bool:
        """Whether the user made the step that took the work out, or asked for it."""
        request = self._requests.at(step)
        return not request or request.asks_to(Action.DISCARD, replace(subject, is_recent=True))

    def _subject(self, finding: Finding, steps: Sequence[int]) -> Subject:
        path = finding.path or ""
        texts = [*{it.text for it in map(self._requests.at, steps) if it and it is not self._request}]
        if edit := self._function(finding):
            # A test uses much that it is not about.
            texts += () if finding.kind is Kind.TEST_WEAKENED else (edit.before or edit.function).body
        elif (file := self._change.by_path.get(path)) and file.before and file.after:
            texts += [file.before.lines[n] for n in file.removed[:_MAX_SUBJECT_LINES]]
            texts += [file.after.lines[n] for n in file.added[:_MAX_SUBJECT_LINES]]
        elif file:
            texts += [it.qualified for it in file.source.outline.functions]
        name = edit.function.qualified if edit else finding.function or ""
        return Subject(path, name, " ".join(texts), self._requests.is_recent(path, self._request))

    def _function(self, finding: Finding) -> FunctionChange | None:
        return self._functions.get(finding.evidence.get("identity", ""))

    def _are_own(self, steps: Sequence[int]) -> bool:
        return set(self._requests.prompts(steps)) == {self._request.prompt}

    def _steps_that_wrote(self, finding: Finding) -> Sequence[int]:
        """Return the steps whose work a revert or a deletion discards."""
        if finding.kind in REVERT_KINDS:
            return finding.undone_steps
        if not finding.discards_file:
            return [finding.evidence["added_at"]]
        steps = []
        for step, change in reversed(self._history.versions(finding.path or "")):
            steps.append(step)
            if not change.before:
                return steps
        return [*steps, BASELINE]  # It was renamed from a file that may be of any age.

    @cached_property
    def _functions(self) -> Mapping[str, FunctionChange]:
        return {it.identity: it for it in self._change.functions}

    @cached_property
    def _discards(self) -> list[Finding]:
        return [it for it in self._findings if it.discards_file or it.kind in REVERT_KINDS]

    @cached_property
    def _wasted_steps(self) -> int:
        return len({step for it in self._discards for step in self._steps_that_wrote(it)})


def _resolved(finding: Finding) -> Finding:
    return finding._replace(state=FindingState.RESOLVED, evidence={**finding.evidence, "is_intended": True})


_RULES: Mapping[Kind, Callable[[_PromptJudge, Finding], Finding]] = {
    **dict.fromkeys(REVERT_KINDS, _PromptJudge.revert),
    **dict.fromkeys((Kind.FILE_REWRITTEN, Kind.FUNCTION_REWRITTEN), _PromptJudge.rewrite),
    Kind.CODE_REPEATED: _PromptJudge.copy,
    Kind.WORK_DELETED: _PromptJudge.deletion,
    Kind.PIVOT: _PromptJudge.pivot,
    Kind.TEST_WEAKENED: _PromptJudge.weakened_test,
}
