"""Compares a prompt's changes to one file with the evidence of what was asked for, and with other changes."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import repeat
from operator import mul
from typing import NamedTuple

from driftctl.drift.goal.distance import Rarity
from driftctl.model.goal import FileWork
from driftctl.model.prompts import Terms
from driftctl.source.search_terms import name_term, word_term
from driftctl.system.paths import basename
from driftctl.text.builtins import is_standard_name
from driftctl.text.path_kinds import is_test, subject_of
from driftctl.text.terms import count_weight, name_key, path_keys, term_hash
from driftctl.text.words import count_stems, is_stop_word, stems_of_name

# Each strength is from 0 to 1. They were tuned on real sessions, which benchmarks/sessions.py plays.
_PATH_NAMED, _FILE_NAMED, _MODULE_NAMED, _FUNCTION_NAMED, _NAME_SHARED = 0.8, 0.5, 0.3, 0.8, 0.2
_SAME_FILE, _TEST_OF, _NEW_FUNCTION_USED, _FUNCTION_USED = 0.9, 0.5, 0.9, 0.65
_HALF_MATCH, _HALF_LINK = 0.3, 0.55
"""The cosine similarity that has a strength of a half: with a text, and with another change."""
_TYPICAL_RARITY = 0.45
"""Stands in for the rarity of a text's other words, which cannot be looked up by their hashes."""
_RARITY_EXPONENT = 1.5
_TOP_WORDS = 25


class Match(NamedTuple):
    strength: float
    name: str | None = None
    """The file or function that the text names, if that is the strongest part."""


class Link(NamedTuple):
    strength: float
    reason: str


class FileProfile:
    """The words and names of some changes to one file, each weighted by its rarity in the project."""

    def __init__(self, changes: Sequence[FileWork], rarity: Rarity) -> None:
        self.path = path = changes[0].path
        self._rarity = rarity
        self._subject, self._is_test = subject_of(path), is_test(path)
        counts: Counter[str] = Counter()
        for change in changes:
            counts.update(change.words)
        weights = Counter({stem: count_weight(count) for stem, count in counts.items()})
        for text in (path, basename(path)):
            weights.update(count_stems(text.rpartition(".")[0] or text).keys())
        self._rarities = {stem: rarity(word_term(stem)) for stem in weights if not is_stop_word(stem)}
        length = math.hypot(*(weights[stem] * it for stem, it in self._rarities.items())) or 1.0
        self._vector = {stem: weights[stem] * it / length for stem, it in self._rarities.items()}
        self._hashes = {term_hash(stem): stem for stem in self._vector}
        functions = [it for change in changes for it in change.functions if not is_standard_name(it[1])]
        self._new_functions = {name for change_type, name in functions if change_type != "modified"}
        self._functions = self._new_functions | {name for _, name in functions if _is_compound(name)}
        self._names = {name for it in changes for name in it.names if not is_standard_name(name)} | self._functions
        self._new_names = {name for it in changes for name in it.names[: it.telling] if _is_compound(name)}
        self._name_keys = {name_key(name): name for name in sorted(self._names) if _is_compound(name)}
        self._path_keys = path_keys(path)
        top_words = sorted(self._vector, key=lambda stem: -self._vector[stem])[:_TOP_WORDS]
        self.keys = [*map(word_term, top_words), *map(name_term, sorted(self._functions | self._new_names))]
        """Two changes are compared only if one has a key that the other is filed under."""
        self.keys += [f"/{self._subject}", f"//{path}"]
        self.filed_under = {*self.keys, *map(name_term, self._names)}

    def match(self, terms: Terms) -> Match:
        counts = terms.counts
        shared = [(self._hashes[key], count_weight(counts[key])) for key in filter(counts.__contains__, self._hashes)]
        product = sum(self._vector[stem] * weight * self._rarities[stem] for stem, weight in shared)
        others = max(0.0, terms.size - sum(weight**2 for _, weight in shared)) * _TYPICAL_RARITY**2
        length = math.sqrt(others + sum((weight * self._rarities[stem]) ** 2 for stem, weight in shared))
        parts = [Match(_saturate(product / length, _HALF_MATCH, 2) if product else 0.0)]
        with_folder, *alone = (key in counts for key in self._path_keys)
        if with_folder or any(alone):
            parts.append(Match(_PATH_NAMED if with_folder else _FILE_NAMED, basename(self.path)))
        elif name_key(module := basename(self.path).partition(".")[0].replace("-", "")) in counts:
            parts.append(Match(_MODULE_NAMED, module))
        names = [name for key, name in self._name_keys.items() if key in counts]
        if function := self._rarest(self._functions.intersection(names)):
            parts.append(Match(_FUNCTION_NAMED * self._rarity(name_term(function)), function))
        if name := self._rarest(names):
            parts.append(Match(_NAME_SHARED * self._name_weight(name), name))
        return Match(any_of(it.strength for it in parts), max(parts, key=lambda it: it.strength).name)

    def link(self, other: "FileProfile") -> Link:
        """Return how strongly this change belongs with another, and why."""
        file = basename(other.path)
        cosine = sum(map(mul, self._vector.values(), map(other._vector.get, self._vector, repeat(0))))
        parts = [Link(_saturate(cosine, _HALF_LINK, 3), f"like the work in {file}")]
        if self.path == other.path:
            parts.append(Link(_SAME_FILE, "same file"))
        elif self._subject == other._subject and self._is_test != other._is_test:
            parts.append(Link(_TEST_OF, f"test of {file}" if self._is_test else f"tested by {file}"))
        uses = []
        for definer, user in ((other, self), (self, other)):
            if name := self._rarest(definer._functions & user._names):
                strength = _NEW_FUNCTION_USED if name in definer._new_functions else _FUNCTION_USED
                verb = "tests" if self._is_test else "uses"
                reason = f"{verb} {name}" if definer is other else f"{file} uses {name}"
                uses.append(Link(strength * self._name_weight(name), reason))
        parts += [max(uses)] if uses else []
        if name := self._rarest(self._new_names & other._new_names):
            parts.append(Link(_NAME_SHARED * self._name_weight(name), f"shares {name} with {file}"))
        return Link(any_of(it.strength for it in parts), max(parts).reason)

    def _rarest(self, names: Iterable[str]) -> str | None:
        return max(names, key=lambda name: (self._rarity(name_term(name)), name), default=None)

    def _name_weight(self, name: str) -> float:
        return float(self._rarity(name_term(name)) ** _RARITY_EXPONENT)


def _is_compound(name: str) -> bool:
    return len(stems_of_name(name)) > 1


def _saturate(value: float, half: float, steepness: int) -> float:
    return value**steepness / (value**steepness + half**steepness)


def any_of(strengths: Iterable[float]) -> float:
    return 1 - math.prod(1 - it for it in strengths)
