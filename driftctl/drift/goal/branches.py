"""Which off-goal steps belong together, and what each branch is about."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from driftctl.drift.goal.distance import FileScore, Rarity
from driftctl.drift.goal.related_changes import SharedNames
from driftctl.model.goal import FileWork
from driftctl.model.steps import Status
from driftctl.system.paths import basename, folder_of
from driftctl.text.builtins import is_given
from driftctl.text.words import content_words

_LINKED = 0.5
_MAIN_WORDS, _RARE = 8, 0.6
_NEARBY = 5
"""Steps. Further apart, a file, a folder or some words in common are not enough to make two detours one."""
_LAYOUT_WORDS = content_words("src lib app test tests spec pkg internal main index init utils get set docs").keys()


class Branches:
    """Off-goal steps are given to it in order."""

    def __init__(self, ties: SharedNames, rarity: Rarity) -> None:
        self._ties = ties
        self._rarity = rarity
        self._by_word: dict[str, int] = {}
        self._holders: dict[str, list[FileScore]] = {}
        self._made: dict[str, int] = {}
        self._by_place: dict[str, int] = {}

    def kin_of(self, step: int, readings: Sequence[FileScore]) -> int | None:
        """An earlier off-goal step that made its files or has its rare names, or a recent one on the same ground."""
        main = _main(readings)
        links = (link for it in main for link in self._ties.links(it, self._holders))
        words = Counter(self._by_word.get(stem, 0) for stem in self._themes(main))
        nearby = [
            *(self._by_place.get(place, 0) for it in main for place in (it.work.path, _home(it.work.path))),
            *(earlier for earlier, count in words.items() if count > 1),
        ]
        return (
            max((self._made.get(it.work.path, 0) for it in main), default=0)
            or max((link.other.step for link in links if link.strength >= _LINKED), default=None)
            or max((earlier for earlier in nearby if earlier and step - earlier <= _NEARBY), default=None)
        )

    def add(self, step: int, readings: Sequence[FileScore]) -> None:
        self._made.update((it.work.path, step) for it in readings if it.work.status == Status.ADDED)
        self._by_word.update(dict.fromkeys(self._themes(_main(readings)), step))
        for reading in _main(readings):
            self._ties.enter(reading, self._holders, latest=True)
            self._by_place[reading.work.path] = self._by_place[_home(reading.work.path)] = step

    def _themes(self, readings: Sequence[FileScore]) -> set[str]:
        """The rare words among each change's main ones."""
        main = {stem for it in readings for stem in list(it.work.words)[:_MAIN_WORDS]}
        return {stem for stem in main if self._rarity.of_word(stem) > _RARE and not is_given(stem) and len(stem) > 3}


def _main(readings: Sequence[FileScore]) -> list[FileScore]:
    """A line in a changelog or an index must not tie every detour to every other."""
    largest = max(it.work.size for it in readings)
    return [it for it in readings if 3 * it.work.size >= largest]


def _home(path: str) -> str:
    """The folder, unless it is one that holds everything."""
    folder = folder_of(path)
    return folder if content_words(basename(folder)).keys() - _LAYOUT_WORDS else path


def name_branch(files: Iterable[FileWork], rarity: Rarity) -> str:
    """The few rare words that its paths and functions keep coming back to."""
    weights: dict[str, float] = defaultdict(float)
    spelling: dict[str, str] = {}
    first = ""
    for work in files:
        first = first or work.path
        titles = content_words(
            " ".join([work.path.rpartition(".")[0] or work.path, *(name for _, name in work.functions[:5])])
        )
        for stem, word in titles.items():
            if stem not in _LAYOUT_WORDS and not is_given(word):
                spelling.setdefault(stem, word)
                weights[stem] += 1 + min(work.words.get(stem, 0), 4) / 4
    best = sorted(weights, key=lambda stem: -math.sqrt(weights[stem]) * (0.05 + rarity.of_word(stem)))[:3]
    return ", ".join(word for stem, word in spelling.items() if stem in best) or first
