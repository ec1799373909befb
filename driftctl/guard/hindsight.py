"""Every rule, applied to runs that are over. There are no snapshots, so all that is known is in the calls."""

from collections import defaultdict
from collections.abc import Iterator

from driftctl.guard import unverified_done
from driftctl.guard.checks import judge, recognise
from driftctl.guard.declared import declared_checks
from driftctl.guard.dialogue import Dialogue
from driftctl.guard.observe import observe
from driftctl.guard.shell import parse
from driftctl.guard.tools import command_of, texts_in
from driftctl.guard.watcher import Watcher
from driftctl.model.activity import Run, ToolUse
from driftctl.model.alarms import Alarm
from driftctl.model.checks import Check, Outcome
from driftctl.model.finding import Kind
from driftctl.model.paths import basename
from driftctl.model.settings import Settings

_LONGEST_CHECK = 100_000


class _Conversation:
    def __init__(self, settings: Settings) -> None:
        self.dialogue = Dialogue(settings)
        self.has_changed_files = False
        self._calls: list[ToolUse] = []
        self._requests: list[str] = []

    def add(self, event: ToolUse | str) -> None:
        if isinstance(event, str):
            self._requests.append(event)
        else:
            self._calls.append(event)

    def mentions(self, path: str) -> bool:
        """With no files to look at, a name exists if a prompt, a call or a result had it."""
        name = basename(path)
        texts = (text for call in self._calls for text in (*texts_in(call.input), call.result))
        return any(name in text for text in self._requests) or any(name in text for text in texts)


class Hindsight:
    """Give it the runs of one file, in order."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._declared = declared_checks((), settings.checks_commands)
        self._conversations: dict[str, _Conversation] = defaultdict(lambda: _Conversation(settings))

    def alarms(self, run: Run) -> Iterator[Alarm]:
        settings = self._settings
        context = self._conversations[run.conversation] if run.conversation else _Conversation(settings)
        context.add(run.request or "")
        watcher, dialogue = Watcher(settings), context.dialogue
        outcomes: list[Outcome | None] = []
        for event in run.events:
            if isinstance(event, ToolUse):
                check = self._check(event)
                outcomes.append(check.outcome if check else None)
                call = observe(event, check=check)
                yield from watcher.see(call)
                dialogue.called(call)
                context.add(event)
                context.has_changed_files |= watcher.has_changed_files
            elif event.is_reasoning:
                yield from (it._replace(call=watcher.calls) for it in dialogue.thought(event.text))
            else:
                said = dialogue.said(event.text, context.mentions, context.has_changed_files)
                yield from (it._replace(call=watcher.calls) for it in said)
        if Kind.UNVERIFIED_DONE not in settings.rules_off and (alarm := unverified_done.detect(run, outcomes)):
            yield alarm

    def _check(self, use: ToolUse) -> Check | None:
        command = command_of(use.tool, use.input)
        if use.cancelled or not command:
            return None
        if not (candidate := recognise(parse(command[:_LONGEST_CHECK]), self._declared)):
            return None
        status = use.exit_status if use.exit_status is not None or use.failed is None else int(use.failed)
        outcome, reason = judge(candidate, None if use.in_background else status, use.result[-_LONGEST_CHECK:])
        return Check(0, candidate.key(""), "", outcome, reason)
