"""The part of a message that is the writer's own sentences."""

from collections.abc import Iterator

_CODE_ENDS = ("{", "}", ";", "(", "[", "\\", "},", "],", "),", '",')


def prose_lines(text: str) -> Iterator[str]:
    """Without code, tables, rules and quoted blocks."""
    fence = ""
    for raw in text.splitlines():
        line = raw.strip()
        if fence:
            fence = "" if line.startswith(fence) and not line.strip(fence[0]) else fence
        elif line.startswith(("```", "~~~")) and line[:3] not in line.lstrip(line[0]):
            fence = line[: len(line) - len(line.lstrip(line[0]))]
        elif any(map(str.isalpha, line)) and not _is_set_apart(raw, line):
            yield line


def _is_set_apart(raw: str, line: str) -> bool:
    is_item = line.startswith(("- ", "* ")) or line[0].isdigit()
    is_indented = raw.startswith(("    ", "\t")) and not is_item
    return is_indented or line.startswith(("|", ">", "│")) or line.count(" | ") > 1 or line.endswith(_CODE_ENDS)
