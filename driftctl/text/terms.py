"""Reduces a text to hashes of its words, identifiers and file names, and looks a change up in them."""

import math
import re
from zlib import crc32

from driftctl.model.prompts import Terms
from driftctl.text.redaction import MASK
from driftctl.text.words import NAME, count_stems, is_stop_word, stems_of_name

MAX_TEXT = 40_000
_MAX_WORDS, _MAX_NAMES, _MAX_FILES = 1000, 500, 200
_HASH_MASK = (1 << 24) - 1
"""Few enough bits that many words share each hash, and enough that two in one text seldom do."""
_PATH_CHARACTERS = re.compile(r"[\w@.\-/\\\[\]()]+")
_FILE_NAME = re.compile(r"[\w.-]*\.[A-Za-z]\w{0,7}|README|CHANGELOG|[A-Z][a-z]+file")
_HYPHENATED = re.compile(r"\b\w+(?:-\w+)+")


def terms_in(text: str) -> Terms:
    text = text[:MAX_TEXT].replace(MASK, " ")
    words = [it for it in count_stems(text).most_common() if not is_stop_word(it[0])][:_MAX_WORDS]
    names = [it for it in dict.fromkeys(NAME.findall(text)) if len(stems_of_name(it)) > 1]
    names += (it.replace("-", "") for it in _HYPHENATED.findall(text))
    keys = [f"name {it.lower()}" for it in names[:_MAX_NAMES]]
    for path in file_names(text)[:_MAX_FILES]:
        parts = path.lower().split("/")
        keys += [f"file {'/'.join(parts[-2:])}", f"base {parts[-1]}"]
    counts = dict.fromkeys(map(term_hash, keys), 1) | {term_hash(stem): count for stem, count in words}
    return Terms(counts, round(sum(count_weight(count) ** 2 for _, count in words), 2))


def file_names(text: str) -> list[str]:
    """Return the words that look like paths, without a leading `./`, `@` or bracket, or what follows the name."""
    found: dict[str, None] = {}
    for word in _PATH_CHARACTERS.findall(text):
        *folders, last = word[-300:].replace("\\", "/").lstrip("@([").rstrip("/").split("/")
        if name := _FILE_NAME.match(last):
            found["/".join((*(it for it in folders if it.strip(".")), name[0]))] = None
    return list(found)


def term_hash(term: str) -> int:
    return crc32(term.encode(errors="replace")) & _HASH_MASK


def count_weight(count: int) -> float:
    return 1 + math.log(count)


def name_key(name: str) -> int:
    return term_hash(f"name {name.lower()}")


def path_keys(path: str) -> tuple[int, int, int]:
    """Return the keys of a file as named with its folder, by its name alone, and without its extension."""
    parts = path.lower().split("/")
    with_folder = f"file {'/'.join(parts[-2:])}" if parts[1:] else f"base {parts[0]}"
    return term_hash(with_folder), term_hash(f"file {parts[-1]}"), term_hash(f"file {parts[-1].rpartition('.')[0]}")
