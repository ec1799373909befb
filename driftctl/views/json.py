"""Results as JSON. Scripts depend on these keys: add to them, and never rename or remove one."""

from collections.abc import Mapping
from typing import Any

from driftctl.model.changes import FunctionChange
from driftctl.model.findings import Finding
from driftctl.model.goal import Goal, Tree
from driftctl.model.source import FunctionLocation
from driftctl.model.steps import Change, Session, Skip, Status
from driftctl.views.formatting import command_line

Document = dict[str, Any]


def finding(it: Finding) -> Document:
    return {
        "id": it.id,
        "kind": it.kind,
        "severity": it.severity,
        "state": it.state,
        "confidence": "high" if it.confident else "low",
        "step": it.step or None,
        "session": it.session or None,
        "related_steps": it.related_steps,
        "path": it.path,
        "function": it.function,
        "line": it.line,
        "message": it.message,
        "command": command_line(it.command) if it.command else None,
        "cost_usd": it.cost_usd,
    }


def change(it: Change) -> Document:
    return {"path": it.path, "status": it.status} | ({"old_path": it.old_path} if it.status is Status.RENAMED else {})


def skipped(reasons: Mapping[str, Skip]) -> list[Document]:
    return [{"path": path, "reason": reason} for path, reason in sorted(reasons.items())]


def session(it: Session) -> Document:
    return {
        "session": it.number,
        "task": it.task,
        "request": it.request,
        "first_step": it.first_step,
        "last_step": it.last_step,
    }


def function(it: FunctionLocation | None) -> Document | None:
    if not it:
        return None
    return {
        "path": it.path,
        "name": it.name,
        "qualified": it.qualified,
        "start_line": it.start_line,
        "end_line": it.end_line,
    }


def function_change(it: FunctionChange) -> Document:
    return {"change": it.change_type, "before": function(it.before), "after": function(it.after)}


def goal(it: Goal | None) -> Document:
    return {
        "text": it and it.text,
        "source": it and it.source,
        "requirements": [{"text": item.text, "done": item.done} for item in (it.requirements if it else ())],
        "scope": it.scope if it else (),
        "done_when": it.done_when if it else (),
        "not_part": it.not_part if it else (),
    }


def tree(it: Tree) -> Document:
    return {
        "goal": it.goal and it.goal.text,
        "steps": [
            {
                "step": node.step,
                "session": node.work.session,
                "parent": node.parent,
                "branch": node.branch,
                "distance": node.distance,
                "off_goal": node.off_goal,
                "kept": None if node.kept is None else round(node.kept, 4),
                "dead": node.dead,
                "reasons": node.reasons,
                "requirements": node.requirements,
                "check": node.check,
                "warnings": node.warnings,
                "cost_usd": node.cost_usd,
            }
            for node in it.nodes
        ],
        "branches": [
            {"branch": first, "name": name, "steps": steps}
            for first, name in it.branch_names.items()
            if (steps := it.branches.get(first))
        ],
        "requirements": [{"text": item.text, "done": item.done, "steps": steps} for item, steps in it.requirements],
        "last_green": it.last_green,
        "off_goal_usd": it.off_goal_usd,
        "thrown_away_usd": it.thrown_away_usd,
    }
