"""Results as JSON. Scripts depend on these keys: add to them, and never rename or remove one."""

from collections.abc import Mapping
from typing import Any

from driftctl.model.changes import FunctionChange
from driftctl.model.findings import Finding
from driftctl.model.goal import Goal, Tree
from driftctl.model.prompts import Spend
from driftctl.model.source import FunctionLocation
from driftctl.model.steps import Change, Session, Skip, Status
from driftctl.views.formatting import command_line

Document = dict[str, Any]


def finding(finding: Finding) -> Document:
    return {
        "id": finding.id,
        "kind": finding.kind,
        "severity": finding.severity,
        "state": finding.state,
        "confidence": "high" if finding.confident else "low",
        "step": finding.step or None,
        "session": finding.session or None,
        "prompt": finding.prompt,
        "related_steps": finding.related_steps,
        "path": finding.path,
        "function": finding.function,
        "line": finding.line,
        "message": finding.message,
        "command": command_line(finding.command) if finding.command else None,
        "cost_usd": finding.cost_usd,
    }


def change(change: Change) -> Document:
    renamed = {"old_path": change.old_path} if change.status is Status.RENAMED else {}
    return {"path": change.path, "status": change.status, **renamed}


def skipped(reasons: Mapping[str, Skip]) -> list[Document]:
    return [{"path": path, "reason": reason} for path, reason in sorted(reasons.items())]


def spend(spent: Spend) -> Document:
    return {
        "cost_usd": spent.usd,
        "tokens": spent.tokens,
        "priced_usd": spent.priced_usd,
        "unpriced_tokens": spent.unpriced_tokens,
    }


def session(session: Session, spent: Spend) -> Document:
    return {
        "session": session.number,
        "task": session.task,
        "request": session.request,
        "first_step": session.first_step,
        "last_step": session.last_step,
        **spend(spent),
    }


def function(location: FunctionLocation | None) -> Document | None:
    if not location:
        return None
    return {
        "path": location.path,
        "name": location.name,
        "qualified": location.qualified,
        "start_line": location.start_line,
        "end_line": location.end_line,
    }


def function_change(change: FunctionChange) -> Document:
    return {"change": change.change_type, "before": function(change.before), "after": function(change.after)}


def goal(goal: Goal | None) -> Document:
    return {
        "text": goal and goal.text,
        "source": goal and goal.source,
        "requirements": [{"text": item.text, "done": item.done} for item in (goal.requirements if goal else ())],
        "scope": goal.scope if goal else (),
        "done_when": goal.done_when if goal else (),
        "not_part": goal.not_part if goal else (),
    }


def tree(tree: Tree) -> Document:
    return {
        "goal": tree.goal and tree.goal.text,
        "steps": [
            {
                "step": node.step,
                "session": node.work.session,
                "prompt": node.prompt,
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
            for node in tree.nodes
        ],
        "branches": [
            {"branch": first, "name": name, "steps": steps}
            for first, name in tree.branch_names.items()
            if (steps := tree.branches.get(first))
        ],
        "requirements": [{"text": item.text, "done": item.done, "steps": steps} for item, steps in tree.requirements],
        "last_green": tree.last_green,
        "off_goal_usd": tree.off_goal_usd,
        "thrown_away_usd": tree.thrown_away_usd,
        **spend(tree.spend),
    }
