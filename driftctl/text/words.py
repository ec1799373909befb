"""Words in prose, names and paths, reduced to stems."""

import re
from collections import Counter
from functools import lru_cache

import Stemmer

NAME = re.compile(r"[^\W\d]\w*")
_HUMPS = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|[\d_]+")
_UNSPACED = re.compile("([\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+)")
_LONGEST_NAME = 80
_STEMMER = Stemmer.Stemmer("english")

_FILLER = frozenset(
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
    """`parseHTTPHeaders` gives pars, http and header. Scripts without spaces give pairs of characters."""
    if len(name) > _LONGEST_NAME and name.isascii():
        return ()
    parts: list[str] = []
    for position, run in enumerate(_UNSPACED.split(name)):
        if position % 2:
            parts += (run[at : at + 2] for at in range(max(1, len(run) - 1)))
        else:
            parts += (part.lower() for part in _HUMPS.split(run) if len(part) > 1)
    return tuple(_STEMMER.stemWords(parts))


def count_stems(text: str) -> Counter[str]:
    counts: Counter[str] = Counter()
    for name, count in Counter(NAME.findall(text)).items():
        for stem in stems_of_name(name):
            counts[stem] += count
    return counts


def content_words(text: str) -> dict[str, str]:
    """The stems of a sentence that say what it is about, each with a word that it came from."""
    found: dict[str, str] = {}
    for name in NAME.findall(text):
        stems = stems_of_name(name)
        spelt = [part.lower() for part in _HUMPS.split(name) if len(part) > 1]
        for stem, word in zip(stems, spelt if len(spelt) == len(stems) else stems, strict=True):
            if stem not in _FILLER:
                found.setdefault(stem, word)
    return found
