"""Builds runs from the entries of a transcript."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from driftctl.model.calls import EventTime, Message, Run, ToolUse, Usage
from driftctl.transcripts.entries import (
    Branch,
    Entry,
    Position,
    Prompt,
    Speaker,
    Stop,
    ToolCall,
    ToolResult,
    Wait,
    Wrapper,
    max_usage,
    parse_time,
)

_NO_RESULT = ToolResult("", "", cancelled=True)


@dataclass
class _CallDraft:
    call: ToolCall
    result: ToolResult = _NO_RESULT
    is_wrapper: bool = False
    ended: float = 0


@dataclass
class _RunDraft:
    agent: str
    branch: int
    prompt: Prompt
    events: list[_CallDraft | Message] = field(default_factory=list)
    replies: list[tuple[int, str]] = field(default_factory=list)
    """For each reply, the index in `events` at which it began, and its id."""
    times: list[EventTime] = field(default_factory=list)
    is_waiting: bool = False
    reply_start: int = 0
    ended_by_itself: bool = False

    def to_run(self, name: str, conversation: str, client: str, usage_by_id: dict[str, Usage]) -> Run:
        """Charge each reply's tokens to the first call that follows its start."""
        tokens_at: Counter[int] = Counter()
        for index, reply_id in self.replies:
            tokens_at[index] += usage_by_id[reply_id].tokens
        events: list[ToolUse | Message] = []
        times: list[EventTime] = []
        uncharged = 0
        for index, (event, time) in enumerate(zip(self.events, self.times, strict=True)):
            uncharged += tokens_at[index]
            if isinstance(event, Message):
                events.append(event)
                times.append(time)
            elif not event.is_wrapper:
                events.append(event.call.with_result(event.result, uncharged if self.replies else None))
                times.append(time._replace(ended=max(event.ended, time.made)))
                uncharged = 0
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
            usage=[usage_by_id[reply_id] for _, reply_id in self.replies],
            times=times if all(it.made for it in times) else (),
        )


class _RunBuilder:
    def __init__(self) -> None:
        self.drafts: list[_RunDraft] = []
        self.usage_by_id: dict[str, Usage] = {}
        self._current: dict[str, _RunDraft] = {}
        self._calls: dict[tuple[str, str], _CallDraft] = {}
        self._agent = ""
        self._branch = 0
        self._time = 0.0
        self._default_prompt = Prompt(None)

    def add(self, entry: Entry) -> None:
        match entry:
            case Position(time):
                self._time = parse_time(time) or self._time
            case Wait() if self._agent in self._current:
                self._draft().is_waiting = True
            case Speaker(agent):
                self._agent = agent
            case Branch(request):
                self._branch += 1
                self._default_prompt = Prompt(request)
                self._current.pop(self._agent, None)
            case Prompt():
                self._start_run(entry)
            case Stop(by_itself) if self._agent in self._current:
                self._draft().ended_by_itself, self._draft().is_waiting = by_itself, True
            case Message():
                self._add_event(entry)
            case ToolCall() if not (entry.may_be_duplicate and (self._agent, entry.id) in self._calls):
                self._calls[self._agent, entry.id] = _CallDraft(entry)
                self._add_event(self._calls[self._agent, entry.id])
            case ToolResult() if call := self._calls.get((self._agent, entry.id)):
                call.ended = self._time
                if call.result.exit_status is None:
                    call.result = entry
                self._draft().reply_start = len(self._draft().events)
            case Wrapper() if call := self._calls.get((self._agent, entry.id)):
                call.is_wrapper = True
            case Usage() if entry.id in self.usage_by_id:
                self.usage_by_id[entry.id] = max_usage(self.usage_by_id[entry.id], entry)
            case Usage() if entry.tokens:
                self.usage_by_id[entry.id] = entry
                self._draft().replies.append((self._draft().reply_start, entry.id))

    def _add_event(self, event: _CallDraft | Message) -> None:
        draft = self._draft()
        draft.events.append(event)
        draft.times.append(EventTime(self._time, self._time, draft.is_waiting))
        draft.is_waiting = False
        draft.ended_by_itself = isinstance(event, Message) and not event.is_reasoning

    def _draft(self) -> _RunDraft:
        return self._current.get(self._agent) or self._start_run(self._default_prompt)

    def _start_run(self, prompt: Prompt) -> _RunDraft:
        draft = self._current[self._agent] = _RunDraft(self._agent, self._branch, prompt)
        self.drafts.append(draft)
        return draft


def build_runs(entries: Iterable[Entry], name: str, conversation: str, client: str) -> list[Run]:
    """Return the runs in the order in which they began. A call that has no result counts as cancelled."""
    builder = _RunBuilder()
    for entry in entries:
        builder.add(entry)
    run_counts: Counter[str] = Counter()
    runs = []
    for draft in builder.drafts:
        run_counts[draft.agent] += 1
        agent = f"/{draft.agent}" if draft.agent else ""
        thread = conversation + agent + (f"~{draft.branch}" if draft.branch else "")
        runs.append(draft.to_run(f"{name}{agent}#{run_counts[draft.agent]}", thread, client, builder.usage_by_id))
    return runs
