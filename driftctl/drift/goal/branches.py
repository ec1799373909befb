"""Groups related off-goal steps into branches, and names each branch.

Steps of one prompt share a branch if one works on a file that another made, if they share a rare name, or if they are
at most five steps apart and share a file, a folder or rare words. Without prompts, a branch stays within a session.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from driftctl.drift.goal.distance import FileScore, Rarity
from driftctl.drift.goal.related_changes import MAX_CHANGES_PER_NAME, SharedNames
from driftctl.drift.goal.scope import top_words
from driftctl.model.goal import FileWork
from driftctl.model.steps import Status
from driftctl.source.search_terms import word_term
from driftctl.system.paths import basename, folder_of
from driftctl.text.builtins import is_standard_name
from driftctl.text.words import content_words

_MIN_LINK_STRENGTH = 0.5
_MIN_TOPIC_RARITY = 0.6
_MAX_STEP_GAP = 5
"""For steps further apart, sharing a file, a folder or some words is not enough to put them on one branch."""
_GENERIC_WORDS = content_words("src lib app test tests spec pkg internal main index init utils get set docs").keys()


class BranchMatcher:
    """Finds the earlier step that an off-goal step belongs with. Steps must be added in order."""

    def __init__(self, shared_names: SharedNames, rarity: Rarity) -> None:
        self._shared_names = shared_names
        self._rarity = rarity
        self._by_word: dict[str, int] = {}
        self._by_name: dict[str, list[FileScore]] = {}
        self._added_by: dict[str, int] = {}
        self._by_location: dict[str, int] = {}

    def find_related_step(self, step: int, scores: Sequence[FileScore]) -> int | None:
        """Return a step that added these files, else one that shares rare names, else a recent, similar one."""
        major = _major_changes(scores)
        links = (link for it in major for link in self._shared_names.links(it, self._by_name))
        words = Counter(self._by_word.get(stem, 0) for stem in self._topic_words(major))
        locations = (location for it in major for location in (it.work.path, _specific_folder(it.work.path)))
        nearby = [self._by_location.get(location, 0) for location in locations]
        nearby += (earlier for earlier, count in words.items() if count > 1)
        return (
            max((self._added_by.get(it.work.path, 0) for it in major), default=0)
            or max((link.other.step for link in links if link.strength >= _MIN_LINK_STRENGTH), default=None)
            or max((earlier for earlier in nearby if earlier and step - earlier <= _MAX_STEP_GAP), default=None)
        )

    def add(self, step: int, scores: Sequence[FileScore]) -> None:
        self._added_by.update((it.work.path, step) for it in scores if it.work.status == Status.ADDED)
        self._by_word.update(dict.fromkeys(self._topic_words(_major_changes(scores)), step))
        for score in _major_changes(scores):
            for name in self._shared_names.names(score):
                self._by_name[name] = [score, *self._by_name.get(name, ())][:MAX_CHANGES_PER_NAME]
            self._by_location[score.work.path] = self._by_location[_specific_folder(score.work.path)] = step

    def _topic_words(self, scores: Sequence[FileScore]) -> set[str]:
        """Return the rare words among each change's most frequent ones."""
        stems = {stem for it in scores for stem in top_words(it.work)}
        rare = (it for it in stems if self._rarity(word_term(it)) > _MIN_TOPIC_RARITY)
        return {it for it in rare if not is_standard_name(it) and len(it) > 3}


def _major_changes(scores: Sequence[FileScore]) -> list[FileScore]:
    """Drop small changes, so that a line in a changelog or an index file does not link unrelated steps."""
    largest = max(it.work.size for it in scores)
    return [it for it in scores if 3 * it.work.size >= largest]


def _specific_folder(path: str) -> str:
    """Return the file's folder, or the path itself if the folder is a generic one such as `src`."""
    folder = folder_of(path)
    return folder if content_words(basename(folder)).keys() - _GENERIC_WORDS else path


def name_branch(files: Sequence[FileWork], rarity: Rarity) -> str:
    """Return up to three rare words that recur in the branch's paths and function names, or else its first path."""
    weights: dict[str, float] = defaultdict(float)
    spelling: dict[str, str] = {}
    for work in files:
        names = [work.path.rpartition(".")[0] or work.path, *(name for _, name in work.functions[:5])]
        for stem, word in content_words(" ".join(names)).items():
            if stem not in _GENERIC_WORDS and not is_standard_name(word):
                spelling.setdefault(stem, word)
                weights[stem] += 1 + min(work.words.get(stem, 0), 4) / 4
    best = sorted(weights, key=lambda stem: -math.sqrt(weights[stem]) * (0.05 + rarity(word_term(stem))))[:3]
    return ", ".join(word for stem, word in spelling.items() if stem in best) or files[0].path
