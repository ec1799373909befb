"""Reasoning, from a client that passes it on as it streams."""

from driftctl.guard import advice
from driftctl.guard.dialogue import Dialogue
from driftctl.guard.output import digest
from driftctl.guard.thinking_loop import in_stream
from driftctl.model.agent_events import ALLOW, Action, Ending, Verdict
from driftctl.model.kinds import Severity
from driftctl.workflows.live.switches import Mode
from driftctl.workflows.live.watch import Watch


def judge(watch: Watch) -> Verdict:
    """The event has the block so far. Between two calls there is one warning, and one finding."""
    text = watch.redacted(watch.event.text)
    streaming = in_stream(text, watch.settings)
    if not streaming and watch.event.is_partial:
        return ALLOW
    watch.join_session()
    with watch.run() as run:
        alarms = [streaming] if streaming else []
        if not watch.event.is_partial and run.notes.is_news(digest(text, str(run.calls))):
            dialogue = Dialogue(watch.settings, run.notes.dialogue)
            alarms += dialogue.thought(text)
            run.notes.dialogue = dialogue.to_json()
        if is_news := bool(alarms) and run.notes.is_news(f"reasoning after {run.calls}"):
            watch.report(run, alarms[:1])
        elif streaming and streaming.severity is Severity.ERROR and watch.mode is Mode.ENFORCE:
            run.ending = Ending.STOPPED
            return Verdict(Action.STOP, advice.signed(f"The run is stopped: {streaming.message}."))
    if not is_news or watch.mode is Mode.RECORD:
        return ALLOW
    return Verdict(Action.HINT, advice.signed(advice.fact(alarms[0].kind, alarms[0].message)))
