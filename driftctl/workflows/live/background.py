"""The end of a command that was put into the background."""

from driftctl.guard.output import result_trace
from driftctl.model.agent_events import ALLOW, Verdict
from driftctl.model.calls import Call, Trace
from driftctl.workflows.live.gate import judged_check
from driftctl.workflows.live.watch import Watch


def end(watch: Watch) -> Verdict:
    """It was counted when it began. Only now can it be evidence, for the files that it began on."""
    call, journal = watch.event.calls[0], watch.journal
    mark, known = journal.runs.mark(watch.agent.task, call.id), journal.runs.latest(watch.agent)
    if not mark or not mark.writing or not known:
        return ALLOW
    steps = mark.step, watch.snapshot(after_write=True).step
    command = known.notes.background.get(call.id)
    check = judged_check(watch, call, command, mark.step) if command else None
    with watch.run() as run:
        journal.runs.set_mark(watch.agent, mark._replace(writing=False))
        if run.notes.background.pop(call.id, None) and check:
            traces = Trace(mark.input or "", check.command), result_trace(call.result, watch.secrets)
            ended = Call(watch.session, mark.time, watch.now - mark.time, call.tool, *traces, call.exit_status, *steps)
            journal.calls.finish(ended._replace(run=run.number, failed=bool(call.failed)), check)
    return ALLOW
