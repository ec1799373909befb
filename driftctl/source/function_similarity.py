"""Scores how likely it is that one function became another, when neither name nor body matches exactly."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import groupby

from driftctl.model.source import Function
from driftctl.text.similarity import name_similarity, token_similarity
from driftctl.text.words import stems_of_name

Scope = tuple[str, str]
"""A function's path and container."""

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


class SimilarityScorer:
    def __init__(self, before: Sequence[Function], after: Sequence[Function], scopes: Mapping[Function, Scope]) -> None:
        self._before, self._after, self._scopes = before, after, scopes
        self._document_frequency = Counter(token for it in (*before, *after) for token in set(it.body))
        self._total = len(before) + len(after) + 20
        self._weights: dict[Function, dict[str, float]] = {}
        self._body_scores: dict[tuple[Function, Function], float] = {}
        self._old_scopes = {scopes[it] for it in before}
        self._new_scopes = {scopes[it] for it in after}
        self._learned: set[Function] = set()
        self._renamed_calls: dict[str, set[str]] = defaultdict(set)
        self._moves: dict[Scope, Counter[Scope]] = defaultdict(Counter)
        self._gaps: dict[Function, tuple[Hashable, Hashable, int]] = {}

    def learn(self, origins: Mapping[Function, Function]) -> None:
        """Learn from the matches so far which calls were renamed, where functions moved, and which are adjacent."""
        for new, old in origins.items():
            if new in self._learned:
                continue
            self._learned.add(new)
            if self._scopes[old] != self._scopes[new]:
                self._moves[self._scopes[old]][self._scopes[new]] += 1
            if old.digest != new.digest:
                lost, gained = set(old.body).difference(new.body), set(new.body).difference(old.body)
                lost, gained = lost & old.calls, gained & new.calls
                for name in lost if max(len(lost), len(gained)) <= _MAX_CHANGED_CALLS else ():
                    self._renamed_calls[name] |= gained
        self._gaps = {}
        self._record_gaps(self._before, {old: old for old in origins.values()})
        self._record_gaps(self._after, origins)

    def candidates(self, olds: Collection[Function], news: Collection[Function]) -> Iterator[tuple[Function, Function]]:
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
        if old_scope == new_scope and old.name == new.name:  # Overloads.
            return 1.0 + self._body_score(old, new) + token_similarity(("(", *old.parameters), ("(", *new.parameters))
        is_known_move = new_scope in self._moves.get(old_scope, ())
        # A class was renamed if it is gone and its methods appear in a new one.
        is_scope_renamed = is_known_move and old_scope not in self._new_scopes and new_scope not in self._old_scopes
        is_same_scope = old_scope == new_scope or is_scope_renamed
        names = name_similarity(old.name, new.name)
        if old.name == old.container.rpartition(".")[2] and new.name == new.container.rpartition(".")[2]:
            names = 1.0 if is_same_scope or is_known_move else names  # Constructors are named after their class.
        body = self._body_score(old, new)
        size = min(1.0, (min(len(old.body), len(new.body)) + 4) / (2 * MIN_BODY_TOKENS))
        headers = token_similarity(_header_without_name(old), _header_without_name(new))
        score = 0.75 * body * size + 0.25 * names + 0.1 * headers
        if old.name == new.name or names == 1:
            score += 0.35 if is_scope_renamed else 0.2 if is_known_move or old.container == new.container else 0.05
        if new.name in self._renamed_calls.get(old.name, ()):
            score += 0.25
        if is_same_scope:
            score += 0.05 + self._position_score(old, new)
        elif not is_known_move and old.name != new.name:
            score -= 0.1
        return score - 0.15 * (old.nested != new.nested)

    def _features(self, function: Function, scopes: Sequence[Scope], names: Sequence[str]) -> Iterator[Hashable]:
        yield from self._token_weights(function)
        yield from (("name", name) for name in names)
        yield from ((scope, name) for scope in scopes for name in (*names, *stems_of_name(function.name)))
        before, after, _ = self._gaps[function]
        yield from (("before", before), ("after", after))

    def _record_gaps(self, functions: Sequence[Function], anchors: Mapping[Function, Function]) -> None:
        """Record each unmatched function's matched neighbors in its scope, and the size of the gap between them."""
        for scope, members in group_by(functions, self._scopes.__getitem__).items():
            runs = [list(run) for _, run in groupby(members, anchors.__contains__)]
            for position, run in enumerate(runs):
                if run[0] not in anchors:
                    before = anchors[runs[position - 1][-1]] if position else scope
                    after = anchors[runs[position + 1][0]] if position + 1 < len(runs) else scope
                    self._gaps.update(dict.fromkeys(run, (before, after, len(run))))

    def _position_score(self, old: Function, new: Function) -> float:
        (old_before, old_after, olds), (new_before, new_after, news) = self._gaps[old], self._gaps[new]
        sides = (old_before == new_before) + (old_after == new_after)
        return 0.05 * sides + 0.05 * (sides == 2 and olds == news == 1)

    def _body_score(self, old: Function, new: Function) -> float:
        """Compare two bodies. Rare tokens count most, and token order counts a little."""
        if (old, new) not in self._body_scores:
            ours, theirs = self._token_weights(old), self._token_weights(new)
            shared = sum(min(weight, theirs[token]) for token, weight in ours.items() if token in theirs)
            sizes = sorted((sum(ours.values()), sum(theirs.values())))
            words = (1.4 * shared / sum(sizes) + 0.3 * shared / sizes[0]) if shared else float(not sizes[1])
            order = token_similarity(("{", *old.body, "}"), ("{", *new.body, "}"))
            self._body_scores[old, new] = 0.7 * words + 0.3 * order
        return self._body_scores[old, new]

    def _token_weights(self, function: Function) -> Mapping[str, float]:
        if function not in self._weights:
            counts = Counter(token for token in function.body if token[-1].isalnum() or token[-1] in '_"')
            self._weights[function] = {
                token: math.sqrt(count) * math.log(1 + self._total / self._document_frequency[token])
                for token, count in counts.items()
            }
        return self._weights[function]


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


def _header_without_name(function: Function) -> list[str]:
    return ["", *(token for token in function.header if token != function.name)]


def group_by(functions: Iterable[Function], key: Callable[[Function], Hashable]) -> dict[Hashable, list[Function]]:
    groups = defaultdict(list)
    for function in functions:
        groups[key(function)].append(function)
    return groups
