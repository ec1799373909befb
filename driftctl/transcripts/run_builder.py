"""Entries put together as runs."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from driftctl.model.calls import Message, Run, ToolUse, Usage
from driftctl.transcripts.entries import Answer, Branched, Called, Ended, Entry, Prompt, Speaker, Withdrawn, largest


@dataclass
class _Call:
    called: Called
    answer: Answer | None = None
    withdrawn: bool = False

    def finished(self, tokens: int | None) -> ToolUse:
        answer = self.answer or Answer("", "", cancelled=True)
        return ToolUse(
            self.called.tool,
            self.called.input,
            answer.result,
            None if answer.cancelled else answer.failed,
            answer.exit_status,
            self.called.id,
            answer.cancelled,
            answer.in_background,
            tokens=tokens,
        )


@dataclass
class _Draft:
    agent: str
    branch: int
    prompt: Prompt
    events: list[_Call | Message] = field(default_factory=list)
    replies: list[tuple[int, str]] = field(default_factory=list)
    """Each reply's id, after the place in `events` at which it began."""
    reply_start: int = 0
    ended_by_itself: bool = False

    def finished(self, name: str, conversation: str, client: str, spent: dict[str, Usage]) -> Run:
        tokens_at: Counter[int] = Counter()
        for place, reply in self.replies:
            tokens_at[place] += spent[reply].tokens
        events: list[ToolUse | Message] = []
        owed = 0
        for place, event in enumerate(self.events):
            owed += tokens_at[place]
            if isinstance(event, Message):
                events.append(event)
            elif not event.withdrawn:
                events.append(event.finished(owed if self.replies else None))
                owed = 0
        return Run(
            name,
            events,
            request=self.prompt.text,
            task=self.prompt.id or None,
            conversation=conversation,
            client=client,
            is_subagent=bool(self.agent),
            ended_by_itself=self.ended_by_itself,
            tokens=tokens_at.total() if self.replies else None,
            usage=[spent[reply] for _, reply in self.replies],
        )


class _Assembly:
    def __init__(self) -> None:
        self.drafts: list[_Draft] = []
        self.spent: dict[str, Usage] = {}
        self._open: dict[str, _Draft] = {}
        self._calls: dict[tuple[str, str], _Call] = {}
        self._agent = ""
        self._branch = 0
        self._implied = Prompt(None)

    def add(self, entry: Entry) -> None:
        match entry:
            case Speaker(agent):
                self._agent = agent
            case Branched(request):
                self._branch += 1
                self._implied = Prompt(request)
                self._open.pop(self._agent, None)
            case Prompt():
                self._start(entry)
            case Ended(by_itself) if self._agent in self._open:
                self._draft().ended_by_itself = by_itself
            case Message():
                self._happened(entry)
            case Called() if not (entry.restated and (self._agent, entry.id) in self._calls):
                self._calls[self._agent, entry.id] = _Call(entry)
                self._happened(self._calls[self._agent, entry.id])
            case Answer() if call := self._calls.get((self._agent, entry.id)):
                if not call.answer or call.answer.exit_status is None:
                    call.answer = entry
                self._draft().reply_start = len(self._draft().events)
            case Withdrawn() if call := self._calls.get((self._agent, entry.id)):
                call.withdrawn = True
            case Usage() if entry.id in self.spent:
                self.spent[entry.id] = largest(self.spent[entry.id], entry)
            case Usage() if entry.tokens:
                self.spent[entry.id] = entry
                self._draft().replies.append((self._draft().reply_start, entry.id))

    def _happened(self, event: _Call | Message) -> None:
        draft = self._draft()
        draft.events.append(event)
        draft.ended_by_itself = isinstance(event, Message) and not event.is_reasoning

    def _draft(self) -> _Draft:
        return self._open.get(self._agent) or self._start(self._implied)

    def _start(self, prompt: Prompt) -> _Draft:
        draft = self._open[self._agent] = _Draft(self._agent, self._branch, prompt)
        self.drafts.append(draft)
        return draft


def assemble(entries: Iterable[Entry], name: str, conversation: str, client: str) -> list[Run]:
    """In the order in which they began. A call that was never answered counts as cancelled."""
    assembly = _Assembly()
    for entry in entries:
        assembly.add(entry)
    numbers: Counter[str] = Counter()
    runs = []
    for draft in assembly.drafts:
        numbers[draft.agent] += 1
        agent = f"/{draft.agent}" if draft.agent else ""
        context = conversation + agent + (f"~{draft.branch}" if draft.branch else "")
        runs.append(draft.finished(f"{name}{agent}#{numbers[draft.agent]}", context, client, assembly.spent))
    return runs
