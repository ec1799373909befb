"""Renders an agent's closing message. HTML, links and images stay text, so a message can load and run nothing."""

from markdown_it import MarkdownIt
from markupsafe import Markup

_RULES = ("backticks", "blockquote", "emphasis", "fence", "heading", "list", "newline", "table")
_PARSER = MarkdownIt("zero", {"breaks": True}).enable(_RULES)


def render_markdown(text: str) -> Markup:
    tokens = _PARSER.parse(text)
    for token in tokens:
        token.attrs.pop("style", None)  # A column's alignment, which the page's policy would refuse.
        token.info = ""  # A code block's language would become a class.
        if token.type.startswith("heading_"):
            token.tag = "h5"
        for child in (it for it in token.children or () if it.markup in ("_", "__")):
            child.type, child.content = "text", child.markup  # These are more often part of a name, as in __init__.py.
    return Markup(_PARSER.renderer.render(tokens, _PARSER.options, {}))
