"""The chat's `prompts` and `undo` commands."""

from driftctl.history.prompts import PromptFilter, PromptWork, list_prompts
from driftctl.history.undo import undo_prompt
from driftctl.model.agent_events import Agent
from driftctl.project.line_counts import line_totals
from driftctl.project.open import open_project
from driftctl.storage.location import Location, OpenMode
from driftctl.system.paths import command_line
from driftctl.system.reporter import SILENT, WarningCollector
from driftctl.text.costs import full_cost, missing_price, short_cost
from driftctl.text.phrases import counted, listed, prompt_name, prompt_title, shortened

_MAX_LISTED = 10


def prompts(location: Location, agent: Agent) -> list[str]:
    with open_project(location, OpenMode.READ, SILENT) as project:
        found = list_prompts(project, PromptFilter(task=agent.task), _MAX_LISTED)
    if not found.prompts:
        return ["This conversation has no prompt yet. `driftctl prompts` in a terminal lists the project's."]
    heading = ", ".join(filter(None, (counted(len(found.prompts), "prompt"), full_cost(found.spend))))
    return [
        f"This conversation's latest {heading}:",
        *map(_row, found.prompts),
        missing_price(found.spend),
        "`/driftctl undo N` takes one back.",
    ]


def _row(work: PromptWork) -> str:
    record = work.record
    files = "{} +{} -{}".format(counted(len(work.files), "file"), *line_totals(work.files)) if work.files else ""
    check = f"checks {record.check_state}" if record.check_state != "none" else ""
    parts = (shortened(prompt_title(record.prompt.text), 50), files, check, short_cost(record.spend))
    return f"{record.number:>4}  {' · '.join(filter(None, parts))}"


def undo(location: Location, agent: Agent, name: str) -> list[str]:
    """Undo a prompt. `last` counts only this conversation's prompts."""
    warnings = WarningCollector()
    with open_project(location, OpenMode.WRITE, warnings) as project:
        done = undo_prompt(project, name, task=agent.task)
        prompt = project.journal.prompts.get(done.prompt)
    assert prompt
    result, what = done.restoration, prompt_name(prompt.number, prompt.text)
    if not result.step:
        return [f"Nothing of {what} is left to undo. `/driftctl prompts` lists the others.", *warnings.messages]
    if result.kept_existing:
        warnings.warn(f"Kept {listed(result.kept_existing)}, which may have existed before without being stored.")
    if result.not_written:
        warnings.warn(f"Left {listed(sorted(result.not_written))} unchanged, because it cannot be backed up.")
    for broken in result.broken_imports[:_MAX_LISTED]:
        warnings.warn(broken.describe(is_done=True))
    return [
        f"Undid {what} in {listed([it.path for it in result.changes])}.",
        *warnings.messages,
        f"To get it back, run `{command_line(('undo', str(result.step)))}` in a terminal.",
    ]
