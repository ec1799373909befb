"""The commit message that stores a step: a subject line, then one line of JSON."""

import json

from driftctl.model.steps import Cause, Skip, Step


def format_step(step: Step) -> str:
    data = {
        "step": step.number,
        "session": step.session,
        "time": step.time,
        "cause": step.cause,
        "actor": step.actor,
        "head": step.head,
        "subject": step.subject,
        "umask": _format_octal(step.umask),
        "permissions": {path: _format_octal(bits) for path, bits in sorted(step.permissions.items())},
        "skipped": {path: skip and skip.name.lower() for path, skip in sorted(step.skipped.items())},
        "by_git": step.by_git,
        "unstashed": step.unstashed,
        "existed": step.existed,
        "pruned": step.pruned or None,
    }
    nonempty = {key: value for key, value in data.items() if value not in (None, {}, ())}
    return f"Step {step.number} ({step.cause})\n\n{json.dumps(nonempty)}\n"


def parse_step(message: str) -> Step:
    data = json.loads(message.partition("\n\n")[2])
    return Step(
        number=data["step"],
        session=data["session"],
        time=data["time"],
        cause=Cause(data["cause"]),
        actor=data.get("actor"),
        head=data.get("head"),
        subject=data.get("subject"),
        umask=_parse_octal(data.get("umask")),
        permissions={path: _parse_octal(bits) for path, bits in data.get("permissions", {}).items()},
        skipped={path: Skip[name.upper()] if name else None for path, name in data.get("skipped", {}).items()},
        by_git=tuple(data.get("by_git", ())),
        unstashed=tuple(data.get("unstashed", ())),
        existed=tuple(data.get("existed", ())),
        pruned=data.get("pruned", 0),
    )


def _format_octal(bits: int | None) -> str | None:
    return None if bits is None else f"{bits:04o}"


def _parse_octal(octal: str | None) -> int | None:
    return None if octal is None else int(octal, 8)
