"""Reads the Python code of a Jupyter notebook."""

import json
import re
from collections.abc import Iterator

_SOURCE_KEY = re.compile(r'"source"\s*:\s*')
_OTHER_LANGUAGE = re.compile(r"\s*%%(?!time|capture|prun)")
_MAGIC = re.compile(r"^(\s*)(?:[\w, ]+=\s*)?[%!]{1,2}[\w./].*")


def is_notebook(path: str) -> bool:
    return path.endswith(".ipynb") and ".ipynb_checkpoints/" not in path


def notebook_code(text: str) -> bytes:
    """Return the code cells as one module. Each line has the number that it has in a file that Jupyter saved."""
    try:
        cells = list(_python_cells(text))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return b""  # Like any malformed data file, it calls nothing.
    lines: list[str] = []
    for first_line, source in cells:
        lines += [""] * (first_line - len(lines))
        lines += [_MAGIC.sub(r"\1pass", line) for line in source.removesuffix("\n").split("\n")]
    return "".join(f"{line}\n" for line in lines).encode(errors="replace")


def _python_cells(text: str) -> Iterator[tuple[int, str]]:
    notebook, decoder = json.loads(text), json.JSONDecoder()
    metadata = notebook.get("metadata", {})
    language = metadata.get("kernelspec", {}).get("language") or metadata.get("language_info", {}).get("name")
    if language and not language.lower().startswith("python"):
        return
    starts = (it.end() for it in _SOURCE_KEY.finditer(text))
    line = counted = 0
    for cell in notebook["cells"]:
        start = next((it for it in starts if decoder.raw_decode(text, it)[0] == cell["source"]), counted)
        line, counted = line + text.count("\n", counted, start), start
        if cell["cell_type"] == "code" and not _OTHER_LANGUAGE.match(source := "".join(cell["source"])):
            yield line + text.startswith(("[\n", "[\r"), start), source
