"""Tells from the text of a Python file which names it may take from a module, so that few files have to be parsed."""

import re
from collections.abc import Callable, Collection
from functools import lru_cache

from driftctl.source.modules.syntax import has_word
from driftctl.system.paths import encode

_GAP = rb"(?:[\s\\]++|\#[^\n]*+){0,40}+"
"""What may stand between two tokens."""
_IMPORTED = rb"import\b(?:\((?:[^)#]|\#[^\n]*)*+|\\\r?\n|[^\n(])*+"
_FROM_PACKAGE = re.compile(rb"from(?:%s\.)+%s(%s)" % (_GAP, _GAP, _IMPORTED))


def names_taken(raw: bytes, module_words: Collection[str], *, is_in_package: bool) -> Callable[[str], bool]:
    """Return a test for names. `module_words` has the last part of the name of each module that offers them.

    If one of those is a package that holds the file, the file can import from it by dots alone.
    """
    found = [it for word in module_words for it in _after(word).findall(raw)]
    found += _FROM_PACKAGE.findall(raw) if is_in_package else ()
    text = b" ".join(found)
    takes_any = b"*" in text or b"as" in found
    return lambda name: has_word(raw if takes_any else text, name)


@lru_cache(maxsize=256)
def _after(word: str) -> re.Pattern[bytes]:
    """Match a module's word, and capture what follows: an attribute, the names imported from it, or `as`."""
    literal = re.escape(encode(word))
    following = rb"\.%s[\w\x80-\xff]+|%s|as\b" % (_GAP, _IMPORTED)
    return re.compile(rb"%s(?<!\w%s)(?!\w)(?=%s(%s))" % (literal, literal, _GAP, following))
