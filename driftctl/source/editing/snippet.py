"""Code taken from one version of a file and reformatted to fit another."""

from dataclasses import dataclass

from driftctl.source.editing.syntax_members import Extent, SyntaxTree
from driftctl.source.editing.whitespace import indent_at, indent_of, indent_step, line_end_of, with_line_end


@dataclass(frozen=True)
class Snippet:
    """Byte spans of the source that form one member when joined."""

    source: SyntaxTree
    spans: tuple[tuple[int, int], ...]
    trailing_comment: tuple[int, int]

    @classmethod
    def of(cls, source: SyntaxTree, extent: Extent, *, semicolon: bool = False) -> "Snippet":
        has_semicolon = semicolon and source.raw[extent.code_stop : extent.separator_stop].endswith(b";")
        stop = extent.separator_stop if has_semicolon else extent.code_stop
        return cls(source, ((extent.start, stop),), (extent.separator_stop, extent.stop))

    def format_for(self, target: bytes, indent: bytes, separator: bytes = b"", *, comment: bool = True) -> bytes:
        """Return the text for a line of `target` with this indentation. The first line is left unindented."""
        raw = self.source.raw
        old_indent = indent_at(raw, self.spans[0][0])
        old_step = indent_step(raw) or b"    "
        step = indent_step(target) or old_step
        if step[0] == old_step[0] and indent == old_indent:
            step = old_step

        def reindent(start: int, stop: int) -> bytes:
            first, *lines = raw[start:stop].split(b"\n")
            result, offset = [first], start + len(first) + 1
            for line in lines:
                is_code = bool(line.strip()) or (offset + len(line) == stop and not line.endswith(b"\r"))
                if is_code and line.startswith(old_indent) and not self.source.is_in_string(offset):
                    inner = indent_of(rest := line[len(old_indent) :])
                    result.append(indent + inner.replace(old_step, step) + rest[len(inner) :])
                else:
                    result.append(line)
                offset += len(line) + 1
            return b"\n".join(result)

        text = b"".join(reindent(*span) for span in self.spans) + separator
        text += reindent(*self.trailing_comment) if comment else b""
        end = self.line_end(target)
        return text if end == line_end_of(raw) else with_line_end(text, end)

    def line_end(self, target: bytes) -> bytes:
        return line_end_of(target if b"\n" in target else self.source.raw)
