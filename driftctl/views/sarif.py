"""Findings as a SARIF 2.1.0 log, which code-scanning services read."""

import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from urllib.parse import quote

from driftctl import __version__
from driftctl.model.findings import Finding, Kind, Severity
from driftctl.system.paths import encode
from driftctl.text.decoding import printable
from driftctl.views.formatting import command_line
from driftctl.views.json import Document

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_RULES = {
    Kind.FUNCTION_LOST: (Severity.ERROR, "A removed or renamed function is still called or imported."),
    Kind.IMPORT_BROKEN: (Severity.ERROR, "A removed or renamed module, class or other name is still imported or used."),
    Kind.FUNCTION_REVERTED: (Severity.WARNING, "A function goes back to an earlier version."),
    Kind.FUNCTION_REWRITTEN: (Severity.WARNING, "A function that was removed is written again."),
    Kind.FILE_REVERTED: (Severity.WARNING, "A file goes back to an earlier version."),
    Kind.FILE_REWRITTEN: (Severity.WARNING, "A file that was deleted is written again."),
    Kind.CODE_ELIDED: (Severity.WARNING, "Existing code is replaced by a placeholder comment or a stub."),
    Kind.CODE_REPEATED: (Severity.WARNING, "New code repeats code that is still there."),
    Kind.TEST_WEAKENED: (Severity.WARNING, "A test is removed, skipped or made less able to fail."),
    Kind.PIVOT: (Severity.WARNING, "One change replaces a large part of the project."),
    Kind.PLAN_TICKED_EMPTY: (Severity.WARNING, "An item in the plan is ticked, with no work to match it."),
    Kind.WORK_DELETED: (Severity.NOTE, "A file or a function is deleted."),
}


def sarif_log(findings: Sequence[Finding]) -> bytes:
    kinds = list(dict.fromkeys((*_RULES, *(it.kind for it in findings))))
    seen: Counter[str] = Counter()
    results = []
    for finding in findings:
        # A finding's id changes with lines and commits, so it is no fingerprint. Equal keys are numbered in order.
        key = "\0".join((finding.kind, finding.path or "", finding.function or ""))
        seen[key] += 1
        fingerprint = hashlib.sha256(encode(f"{key}\0{seen[key]}")).hexdigest()[:32]
        # GitHub reads only the line's hash. Ours stands in where the file is gone, or two results would become one.
        line_hash = finding.evidence.get("line_hash")
        seen[place := f"{finding.kind}\0{finding.path}\0\0{line_hash}"] += 1
        primary = line_hash if line_hash and seen[place] == 1 else f"{fingerprint[:16]}:1"
        fingerprints = {"driftctl/v1": fingerprint, "primaryLocationLineHash": primary}
        results.append(_result(finding, kinds.index(finding.kind), fingerprints))
    driver = {"name": "driftctl", "version": __version__, "rules": [_rule(kind) for kind in kinds]}
    log = {"$schema": _SCHEMA, "version": "2.1.0", "runs": [{"tool": {"driver": driver}, "results": results}]}
    return json.dumps(log, indent=2).encode() + b"\n"


def _rule(kind: Kind) -> Document:
    level, text = _RULES.get(kind, (Severity.WARNING, kind.replace("-", " ").capitalize() + "."))
    return {
        "id": kind,
        "name": kind.title().replace("-", ""),
        "shortDescription": {"text": text},
        "fullDescription": {"text": text},
        "help": {"text": f"{text} To switch the rule off, set rules.{kind} to false in .driftctl.toml."},
        "defaultConfiguration": {"level": level},
    }


def _result(finding: Finding, rule: int, fingerprints: Document) -> Document:
    # GitHub refuses a log in which a result has no location, so a finding on the whole project points at its root.
    file = {"uri": quote(encode(finding.path or ".")), "uriBaseId": "%SRCROOT%"}
    location: Document = {"physicalLocation": {"artifactLocation": file, "region": {"startLine": finding.line or 1}}}
    if finding.function:
        location["logicalLocations"] = [{"fullyQualifiedName": printable(finding.function), "kind": "function"}]
    command = {"command": command_line(finding.command)} if finding.command else {}
    return {
        "ruleId": finding.kind,
        "ruleIndex": rule,
        "level": finding.severity,
        "message": {"text": printable(finding.message)},
        "locations": [location],
        "partialFingerprints": fingerprints,
        "properties": {"confidence": "high" if finding.confident else "low", **command},
    }
