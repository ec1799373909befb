"""Scores how likely it is that one function became another, when neither name nor body matches exactly."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from driftctl.model.source import Function
from driftctl.source.body_similarity import BodyComparer
from driftctl.source.replaced_names import replaced_names
from driftctl.text.path_kinds import is_test
from driftctl.text.similarity import jaccard, name_similarity, token_similarity
from driftctl.text.words import stems_of_name

Scope = tuple[str, str]
"""A function's path and container."""
Pair = tuple[Function, Function]
"""An old function and a new one."""

MIN_BODY_TOKENS = 8
"""Bodies of fewer tokens, such as `return None`, are often equal by chance."""
RELATED, CLOSE = 0.5, 0.8
"""The share of their words that two bodies have in common after an ordinary edit, and after a small one."""
_MIN_TOKENS_IF_EQUAL = 10
"""Two functions often share a shorter body, such as `{ return this.values() }`."""
_MIN_TOKENS_TO_DIFFER = 25
"""Shorter functions that differ in one word, such as `min` and `max`, are often two functions."""
_COMMON_WORDS = frozenset({"return", "self", "this", "if", "else", "for", "in", "new", "let", "const", "var"})
_MAX_CANDIDATES = 8
_MAX_FUNCTIONS_PER_FEATURE = 40
"""A feature that more functions share is ignored, which keeps matching close to linear."""
_MAX_CHANGED_CALLS = 8
"""If a caller lost or gained more calls than this, it does not show which was renamed to which."""


class _Gap(NamedTuple):
    """Where an unmatched function stands in its scope."""

    before: Hashable
    after: Hashable
    """The nearest matched functions, in their old versions, or else the scope."""
    place: tuple[int, int]
    """Its index among the unmatched functions between those, and their number."""


class SimilarityScorer:
    def __init__(self, before: Sequence[Function], after: Sequence[Function], scopes: Mapping[Function, Scope]) -> None:
        self._before, self._after, self._scopes = before, after, scopes
        self._old_scopes = {scopes[it] for it in before}
        self._new_scopes = {scopes[it] for it in after}
        self._name_counts = Counter(it.name for it in (*before, *after))
        self._names = set(self._name_counts)
        self._learned: set[Function] = set()
        self._renamed_calls: dict[str, set[str]] = defaultdict(set)
        self._replaced_names: set[tuple[str, str]] = set()
        """Each old name with a new one that took its place in a definition or a use, not merely in the same caller."""
        self._renamings: set[Hashable] = set()
        self._moves: dict[Scope, Counter[Scope]] = defaultdict(Counter)
        self._gaps: dict[Function, _Gap] = {}
        """The place of each function that has no match yet."""
        self._digest_counts: Counter[str] = Counter()

    @cached_property
    def _bodies(self) -> BodyComparer:
        return BodyComparer(self._before, self._after, self._gaps)

    def learn(self, origins: Mapping[Function, Function]) -> None:
        """Learn from the matches so far which names changed, where functions moved, and which are adjacent."""
        self._gaps.clear()
        self._record_gaps(self._before, {old: old for old in origins.values()})
        self._record_gaps(self._after, origins)
        self._digest_counts = Counter(it.digest for it in self._gaps)
        for new, old in origins.items():
            if new not in self._learned:
                self._learned.add(new)
                self._learn_pair(old, new)

    def candidates(self, olds: Collection[Function], news: Collection[Function]) -> Iterator[Pair]:
        by_feature: dict[Hashable, list[Function]] = defaultdict(list)
        for old in olds:
            scopes = (self._scopes[old], *self._moves.get(self._scopes[old], ()))
            names = (old.name, *sorted(self._renamed_calls.get(old.name, ())))
            for feature in self._features(old, scopes, names):
                by_feature[feature].append(old)
        for new in news:
            votes: dict[Function, float] = defaultdict(float)
            for feature in self._features(new, [self._scopes[new]], [new.name]):
                if len(found := by_feature.get(feature, ())) <= _MAX_FUNCTIONS_PER_FEATURE:
                    for old in found:
                        votes[old] += (1 if isinstance(feature, str) else 4) / len(found)
            for old in sorted(votes, key=lambda it: -votes[it])[:_MAX_CANDIDATES]:
                yield old, new

    def score(self, old: Function, new: Function) -> float:
        old_scope, new_scope = self._scopes[old], self._scopes[new]
        body, tokens = self._bodies.compare(old, new), min(len(old.body), len(new.body))
        are_constructors = _is_constructor(old) and _is_constructor(new)
        if old_scope == new_scope and (old.name == new.name or are_constructors):
            # Overloads match, unless another function fits better.
            return 0.55 + body + 0.5 * _parameter_similarity(old, new) + 0.3 * self._position_score(old, new)
        is_known_move = new_scope in self._moves.get(old_scope, ())
        # A class was renamed if it is gone and its methods appear in a new one.
        is_scope_renamed = is_known_move and old_scope not in self._new_scopes and new_scope not in self._old_scopes
        is_same_scope = old_scope == new_scope or is_scope_renamed
        names = name_similarity(old.name, new.name)
        if are_constructors and (is_same_scope or is_known_move):
            names = 1.0
        size = min(1.0, (tokens + 4) / (2 * MIN_BODY_TOKENS))
        headers = token_similarity(_header_without_name(old), _header_without_name(new))
        score = 0.75 * body * size + 0.25 * names + 0.1 * headers - 0.15 * (old.nested != new.nested)
        if names == 1:
            is_related = is_known_move or old.class_name == new.class_name
            score += 0.35 if is_scope_renamed else 0.2 if is_related else 0.15 if self._is_rare(new.name) else 0.05
        if (old.name, new.name) in self._replaced_names:
            score += 0.25
        elif new.name in self._renamed_calls.get(old.name, ()) or _renaming(old, new) in self._renamings:
            score += 0.15
        if old.digest == new.digest and names and (is_same_scope or self._digest_counts[old.digest] == 2):
            score += 0.1  # A tiny body counts for little otherwise.
        if body < RELATED and is_test(old.path) != is_test(new.path):
            score -= 0.15  # A test often shares a name and some words with the code that it tests.
        if is_same_scope:
            score += 0.05 + self._position_score(old, new)
        elif not is_known_move and old.name != new.name:
            score -= 0.1
        if score > RELATED and (self._bodies.is_part_of_caller(new, old) or self._bodies.is_part_of_caller(old, new)):
            score -= 0.3
        return score + 0.001 * (self._gaps[old].place == self._gaps[new].place)  # Equal functions keep their order.

    def _learn_pair(self, old: Function, new: Function) -> None:
        if self._scopes[old] != self._scopes[new]:
            self._moves[self._scopes[old]][self._scopes[new]] += 1
        if (inner := (self._scopes[old][0], old.qualified)) in self._old_scopes and inner != (new.path, new.qualified):
            self._moves[inner][new.path, new.qualified] += 1  # Inner functions go with the one around them.
        if old.name != new.name:
            self._renamed_calls[old.name].add(new.name)
            self._replaced_names.add((old.name, new.name))
            self._renamings.add(_renaming(old, new))
        if old.digest != new.digest:
            lost, gained = set(old.body).difference(new.body), set(new.body).difference(old.body)
            for name, successor in replaced_names(old, new, lost & self._names, gained & self._names):
                self._replaced_names.add((name, successor))
                self._renamed_calls[name].add(successor)
            lost, gained = lost & old.calls, gained & new.calls
            for name in lost | gained:
                self._bodies.add_edited_caller(name, *((old, new) if name in gained else (new, old)))
            for name in lost if max(len(lost), len(gained)) <= _MAX_CHANGED_CALLS else ():
                self._renamed_calls[name] |= gained

    def _is_rare(self, name: str) -> bool:
        """Return whether a name has several words, and only one function on each side has it."""
        return self._name_counts[name] == 2 and len(stems_of_name(name)) > 1

    def _features(self, function: Function, scopes: Sequence[Scope], names: Sequence[str]) -> Iterator[Hashable]:
        yield from self._bodies.weights(function)
        yield from (("name", name) for name in names)
        yield from ((scope, name) for scope in scopes for name in (*names, *stems_of_name(function.name)))
        gap = self._gaps[function]
        yield from (("before", gap.before), ("after", gap.after))

    def _record_gaps(self, functions: Sequence[Function], anchors: Mapping[Function, Function]) -> None:
        for scope, members in group_by(functions, self._scopes.__getitem__).items():
            runs = [list(run) for _, run in groupby(members, anchors.__contains__)]
            for position, run in enumerate(runs):
                if run[0] not in anchors:
                    before = anchors[runs[position - 1][-1]] if position else scope
                    after = anchors[runs[position + 1][0]] if position + 1 < len(runs) else scope
                    self._gaps.update((it, _Gap(before, after, (n, len(run)))) for n, it in enumerate(run))

    def _position_score(self, old: Function, new: Function) -> float:
        ours, theirs = self._gaps[old], self._gaps[new]
        return 0.05 * ((ours.before == theirs.before) + (ours.after == theirs.after) + (ours == theirs))


def is_later_version(old: Function, new: Function) -> bool:
    """Return whether two matched functions are alike enough for one to overwrite the other."""
    size, shared = min(len(old.body), len(new.body)), shared_words(old, new)
    if old.name == new.name:
        return shared >= (RELATED if old.container == new.container else CLOSE)
    is_renamed_copy = [new.name if it == old.name else it for it in old.body] == list(new.body)
    return size >= _MIN_TOKENS_IF_EQUAL if is_renamed_copy else size >= _MIN_TOKENS_TO_DIFFER and shared >= CLOSE


def shared_words(old: Function, new: Function) -> float:
    return 1.0 if old.digest == new.digest else word_overlap(old.body, new.body)


def word_overlap(*bodies: Sequence[str]) -> float:
    """Return the share of their names and literals that two token lists have in common."""
    ours, theirs = ({it for it in body if it[-1].isalnum() or it[-1] in '_"`'} - _COMMON_WORDS for body in bodies)
    return 2 * len(ours & theirs) / (len(ours) + len(theirs) or 1)


def _parameter_similarity(old: Function, new: Function) -> float:
    """Words count as well as their order, because languages put a type before or after its name."""
    ours, theirs = ({token.lower() for token in it.parameters if token[-1].isalnum()} for it in (old, new))
    return (token_similarity(("(", *old.parameters), ("(", *new.parameters)) + jaccard(ours, theirs)) / 2


def _is_constructor(function: Function) -> bool:
    return function.name in (function.class_name, "constructor")


def _renaming(old: Function, new: Function) -> Hashable:
    """Return the words that a name lost and gained. One change often renames many functions in the same way."""
    ours, theirs = frozenset(stems_of_name(old.name)), frozenset(stems_of_name(new.name))
    return ours - theirs, theirs - ours


def _header_without_name(function: Function) -> list[str]:
    return ["", *(token for token in function.header if token != function.name)]


def group_by(functions: Iterable[Function], key: Callable[[Function], Hashable]) -> dict[Hashable, list[Function]]:
    groups = defaultdict(list)
    for function in functions:
        groups[key(function)].append(function)
    return groups
