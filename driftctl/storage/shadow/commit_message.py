"""A step as a commit message: a subject for people, then one line of JSON."""

import json

from driftctl.model.steps import Cause, Skip, Step


def format_step(step: Step) -> str:
    facts = {
        "step": step.number,
        "session": step.session,
        "time": step.time,
        "cause": step.cause,
        "actor": step.actor,
        "head": step.head,
        "subject": step.subject,
        "umask": _octal(step.umask),
        "permissions": {path: _octal(bits) for path, bits in sorted(step.permissions.items())},
        "skipped": {path: skip and skip.name.lower() for path, skip in sorted(step.skipped.items())},
        "by_git": step.by_git,
        "unstashed": step.unstashed,
        "pruned": step.pruned or None,
    }
    given = {key: value for key, value in facts.items() if value not in (None, {}, ())}
    return f"Step {step.number} ({step.cause})\n\n{json.dumps(given)}\n"


def parse_step(message: str) -> Step:
    facts = json.loads(message.partition("\n\n")[2])
    return Step(
        number=facts["step"],
        session=facts["session"],
        time=facts["time"],
        cause=Cause(facts["cause"]),
        actor=facts.get("actor"),
        head=facts.get("head"),
        subject=facts.get("subject"),
        umask=_bits(facts.get("umask")),
        permissions={path: _bits(bits) for path, bits in facts.get("permissions", {}).items()},
        skipped={path: Skip[name.upper()] if name else None for path, name in facts.get("skipped", {}).items()},
        by_git=tuple(facts.get("by_git", ())),
        unstashed=tuple(facts.get("unstashed", ())),
        pruned=facts.get("pruned", 0),
    )


def _octal(bits: int | None) -> str | None:
    return None if bits is None else f"{bits:04o}"


def _bits(octal: str | None) -> int | None:
    return None if octal is None else int(octal, 8)
