"""Code cut from one version of a file, and fitted to the layout of another."""

from dataclasses import dataclass

from driftctl.source.editing.syntax_members import Extent, Syntax
from driftctl.source.editing.whitespace import indent_at, indent_of, indent_step, line_end_of, with_line_end


@dataclass(frozen=True)
class Snippet:
    """Spans of the source that make one member when they are joined."""

    source: Syntax
    spans: tuple[tuple[int, int], ...]
    remark: tuple[int, int]
    """The comment after its last line."""

    @classmethod
    def of(cls, source: Syntax, extent: Extent, *, semicolon: bool = False) -> "Snippet":
        has_semicolon = semicolon and source.raw[extent.code_stop : extent.separator_stop].endswith(b";")
        stop = extent.separator_stop if has_semicolon else extent.code_stop
        return cls(source, ((extent.start, stop),), (extent.separator_stop, extent.stop))

    def fitted(self, target: bytes, indent: bytes, separator: bytes = b"", *, remark: bool = True) -> bytes:
        """From its first character to its last, for a line of the target that has this indentation."""
        raw = self.source.raw
        old_indent = indent_at(raw, self.spans[0][0])
        old_step = indent_step(raw) or b"    "
        step = indent_step(target) or old_step
        if step[0] == old_step[0] and indent == old_indent:
            step = old_step

        def moved(start: int, stop: int) -> bytes:
            first, *lines = raw[start:stop].split(b"\n")
            result, at = [first], start + len(first) + 1
            for line in lines:
                is_code = bool(line.strip()) or (at + len(line) == stop and not line.endswith(b"\r"))
                if is_code and line.startswith(old_indent) and not self.source.is_in_string(at):
                    inner = indent_of(rest := line[len(old_indent) :])
                    result.append(indent + inner.replace(old_step, step) + rest[len(inner) :])
                else:
                    result.append(line)
                at += len(line) + 1
            return b"\n".join(result)

        text = b"".join(moved(*span) for span in self.spans) + separator + (moved(*self.remark) if remark else b"")
        end = self.line_end(target)
        return text if end == line_end_of(raw) else with_line_end(text, end)

    def line_end(self, target: bytes) -> bytes:
        return line_end_of(target if b"\n" in target else self.source.raw)
