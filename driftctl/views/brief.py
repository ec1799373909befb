"""Shows the brief as text and as JSON."""

from driftctl.guard.brief import Brief
from driftctl.guard.brief_text import brief_lines, clip
from driftctl.views import json
from driftctl.views.formatting import command_line
from driftctl.views.run import check_document
from driftctl.views.terminal import Terminal


def show_brief(terminal: Terminal, brief: Brief) -> None:
    for line in brief_lines(brief):
        terminal.line((line, "bold" if line.startswith("#") else ""))


def brief_document(brief: Brief) -> json.Document:
    return {
        "text": "\n".join(brief_lines(brief)) + "\n",
        "step": brief.step,
        "goal": brief.goal and clip(brief.goal.text, 600),
        "sessions": [it.session.number for it in brief.sessions],
        "lost": [
            {"step": it.step, "path": it.path, "function": it.function, "command": command_line(it.command)}
            for it in brief.lost
        ],
        "flagged": [it.id for it in brief.flagged],
        "next": [clip(it.text, 160) for it in brief.todo],
        "last_green": brief.green and brief.green.check.step,
        "failing": check_document(brief.failing),
    }
