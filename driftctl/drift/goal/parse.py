"""Parses a goal from plain text or Markdown, accepting many ways to write each section."""

import re
from collections import defaultdict

from driftctl.model.goal import ChecklistItem, Goal
from driftctl.text.markdown import checklist_item, prose_lines, without_bullet

_TEXT, _REQUIREMENTS, _SCOPE, _DONE_WHEN, _NOT_PART = "text", "requirements", "scope", "done_when", "not_part"
_SECTIONS = {
    name.strip(): section
    for section, names in {
        _TEXT: "goal, goals, objective, task, summary, ziel, aufgabe",
        _REQUIREMENTS: "requirements, requirement, tasks, todo, to do, checklist, anforderungen",
        _SCOPE: "scope, in scope, files in scope, files, paths, umfang",
        _DONE_WHEN: "done when, done if, definition of done, acceptance criteria, success criteria, fertig wenn",
        _NOT_PART: "not part of the task, not part of this task, not part, out of scope, not in scope, non goals, "
        "non goal, nongoals, nicht teil der aufgabe, nicht ziele",
    }.items()
    for name in names.split(",")
}
_LABEL = re.compile(
    r"[^\w`]*(?:\d+[.)]\s*)?[*_]*(?P<name>[^\W\d_][^:：*_#]{2,30}?)[\s*_#]*(?:[:：](?:[*_]+(?=\s|$))?\s*(?P<rest>.*))?"
)
_HEADING = re.compile(r"\s*#+\s*(.*?)(?:\s+#+)?\s*")
_EMPHASIS = re.compile(r"^(\*\*|__)(.+)\1$")
_COMMA = re.compile(r"[,;，](?![^{(]*[})])")


def parse_goal(text: str, source: str, *, is_from_request: bool = False) -> Goal | None:
    """Return None if the text has no description, requirements or scope."""
    sections: dict[str, list[str]] = defaultdict(list)
    requirements: list[ChecklistItem] = []
    section, under_heading, after_blank, has_content = _TEXT, False, False, False
    for line in prose_lines(text, keep_fenced=True):
        if not line.strip():
            after_blank = True
            continue
        heading, bullet = _HEADING.fullmatch(line), without_bullet(line)
        if label := _parse_label(line, is_item=bullet is not None):
            section, content = label
            under_heading, has_content, bullet = heading is not None, False, None
        elif heading:
            section, content = _TEXT, heading[1]
        else:
            content = line.strip() if bullet is None else bullet
            # A paragraph after a blank line ends the section, unless the section began with a heading.
            if bullet is None and has_content and after_blank and not under_heading:
                section = _TEXT
        after_blank, has_content = False, has_content or bool(content)
        item = checklist_item(content)
        if item and section != _DONE_WHEN and (section in (_TEXT, _REQUIREMENTS) or not under_heading):
            requirements.append(item)
        elif content and section in (_TEXT, _REQUIREMENTS) and (bullet is not None or (label and section != _TEXT)):
            requirements.append(ChecklistItem(content, done=False))
        elif content:
            sections[_TEXT if section == _REQUIREMENTS else section].append(item.text if item else content)
    description = "\n".join(_EMPHASIS.sub(r"\2", line) for line in sections[_TEXT])
    goal = Goal(
        text=description or "; ".join(it.text for it in requirements),
        source=source,
        requirements=tuple(requirements),
        # In a prompt, a `Files:` line usually belongs to one step of a pasted plan.
        scope=() if is_from_request else tuple(it for line in sections[_SCOPE] for it in _parse_patterns(line)),
        done_when=tuple(sections[_DONE_WHEN]),
        not_part=tuple(part.strip("`") for line in sections[_NOT_PART] for part in _split_list(line)),
        is_from_request=is_from_request,
    )
    return goal if goal.text or goal.scope else None


def _parse_label(line: str, *, is_item: bool) -> tuple[str, str] | None:
    """Return the section that a line opens and the text after its label, or None if it opens none."""
    parts = _LABEL.fullmatch(line.strip())
    if not parts or (is_item and parts["rest"] is None) or checklist_item(line):
        return None
    section = _SECTIONS.get(" ".join(re.split(r"[\s‐‑–-]+", parts["name"].lower())))
    return (section, parts["rest"] or "") if section else None


def _split_list(line: str) -> list[str]:
    return [part for piece in _COMMA.split(line) if (part := piece.strip().removeprefix("and ").removesuffix("."))]


def _parse_patterns(line: str) -> list[str]:
    if quoted := re.findall(r"`([^`]+)`", line):
        outside = _split_list(re.sub(r"`[^`]+`[^,`]*", "", line))
        return [*(part for text in quoted for part in _split_list(text)), *(it for it in outside if " " not in it)]
    patterns = []
    for part in _split_list(re.sub(r"\s+(?:\(.*\)|[#–—-]+\s.*)$", "", line)):
        words = [word.strip("\"'“”‘’").replace("\\*", "*") for word in part.split() if word != "and"]
        patterns += words if all(re.search(r"[/*.\\]", word) for word in words) else [part.strip("\"'“”‘’")]
    return patterns
