"""Words in prose, names and paths, reduced to stems."""

import re
from collections import Counter
from functools import lru_cache
from itertools import chain

import Stemmer

from driftctl.text.redaction import MASK

NAME = re.compile(r"[^\W\d]\w*")
_WORD_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|[\d_]+")
_CJK_RUN = re.compile("([\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+)")
MAX_NAME_LENGTH = 80
_STEMMER = Stemmer.Stemmer("english", 0)  # Its own cache is slower than stemming.

_STOP_WORDS = frozenset(
    _STEMMER.stemWords(
        """a about after again all also an and any are as at be been before but by can could did do does doing don each
        for from had has have how i if in instead into is it its just let like me more must my need no not now of on
        only or other our please same should so some such than that the their them then there these they this those to
        too us very want was we were what when where which while who why will with without would you your
        add change create ensure fix implement improve make new support update use write
        der die das den dem des ein eine einen und oder als mit von zu im nicht ist sind""".split()  # noqa: SIM905
    )
)


@lru_cache(maxsize=1 << 17)
def stems_of_name(name: str) -> tuple[str, ...]:
    """Split a name into stems: `parseHTTPHeaders` gives pars, http and header. CJK text gives character pairs."""
    if len(name) > MAX_NAME_LENGTH and name.isascii():
        return ()
    if name.isascii() and name.isalpha() and (name.isupper() or name[1:].islower()):
        return (_STEMMER.stemWord(name.lower()),) if name[1:] else ()
    parts: list[str] = []
    for position, run in enumerate(_CJK_RUN.split(name)):
        if position % 2:
            parts += (run[at : at + 2] for at in range(max(1, len(run) - 1)))
        else:
            parts += (part.lower() for part in _WORD_BOUNDARY.split(run) if len(part) > 1)
    return tuple(_STEMMER.stemWords(parts))


def is_stop_word(stem: str) -> bool:
    return stem in _STOP_WORDS


def count_stems(text: str) -> Counter[str]:
    return Counter(chain.from_iterable(map(stems_of_name, NAME.findall(text))))


def content_words(text: str) -> dict[str, str]:
    """Map each stem in the text, except for stop words, to the first word that it came from."""
    found: dict[str, str] = {}
    for name in NAME.findall(text.replace(MASK, " ")):
        stems = stems_of_name(name)
        words = [part.lower() for part in _WORD_BOUNDARY.split(name) if len(part) > 1]
        for stem, word in zip(stems, words if len(words) == len(stems) else stems, strict=True):
            if stem not in _STOP_WORDS:
                found.setdefault(stem, word)
    return found
