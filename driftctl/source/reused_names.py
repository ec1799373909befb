"""Finds the functions that gave their name to another, as when `parse` becomes `parse_v1` beside a new `parse`."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from itertools import pairwise

from driftctl.model.source import Function
from driftctl.source.function_similarity import CLOSE, MIN_BODY_TOKENS, Pair
from driftctl.text.similarity import token_similarity

_MARGIN = 0.25
"""How much more alike another function must be than the namesake, if nothing else explains the namesake."""
_MIN_SIMILARITY = 0.65
_MAX_OWN_SIMILARITY = 0.95
"""Namesakes that are more alike than this are always one function."""
_MAX_CANDIDATES = 3
_MAX_FUNCTIONS_PER_FEATURE = 20


def reused_names(
    olds: Collection[Function], news: Collection[Function], namesakes: Mapping[Function, Function]
) -> list[Pair]:
    """Return the pairs whose code is so alike that they take a function from its namesake."""
    if not namesakes or len(olds) + len(news) == 2:
        return []
    partners = {**namesakes, **{new: old for old, new in namesakes.items()}}
    own = {it: score for pair in namesakes.items() for score in [_similarity(*pair)] for it in pair}
    unsure = {it for it, score in own.items() if score < _MAX_OWN_SIMILARITY}
    if not unsure:
        return []
    olds, news = ([it for it in side if it in unsure or it not in own] for side in (olds, news))
    rivals = [pair for pair in _candidates(olds, news) if not unsure.isdisjoint(pair)]
    chosen: dict[Pair, float] = {}
    taken: set[Function] = set()
    for score, (old, new) in sorted(((_similarity(*it), it) for it in rivals), key=lambda it: -it[0]):
        is_better = score >= _MIN_SIMILARITY and score > max(own.get(old, 0), own.get(new, 0))
        if not is_better or old in taken or new in taken:
            continue
        if not _wraps(partners.get(old), new, old) and not _wraps(partners.get(new), old, new):
            chosen[old, new] = score
            taken |= {old, new}
    return [
        pair
        for pair, score in chosen.items()
        if (contested := [it for it in pair if it in partners])
        and all(partners[it] in taken or score - own[it] >= _MARGIN + max(0, CLOSE - score) for it in contested)
    ]


def _candidates(olds: Collection[Function], news: Collection[Function]) -> Iterator[Pair]:
    """Pair each new function with the old ones that share most of its rare tokens."""
    index = defaultdict(list)
    for old in olds:
        for feature in _features(old):
            index[feature].append(old)
    for new in news:
        found = (index.get(feature, ()) for feature in _features(new))
        votes = Counter(old for group in found if len(group) <= _MAX_FUNCTIONS_PER_FEATURE for old in group)
        for old, _ in votes.most_common(_MAX_CANDIDATES):
            sizes = sorted((len(old.body), len(new.body)))
            is_renamed_copy = (old.container, old.digest) == (new.container, new.digest)
            if is_renamed_copy or (sizes[0] >= 2 * MIN_BODY_TOKENS and 2 * sizes[0] > sizes[1]):
                yield old, new


def _features(function: Function) -> Collection[str]:
    return dict.fromkeys(function.body) if len(function.body) >= MIN_BODY_TOKENS else ()


def _similarity(old: Function, new: Function) -> float:
    return token_similarity((*old.parameters, *old.body), (*new.parameters, *new.body))


def _wraps(namesake: Function | None, helper: Function, whole: Function) -> bool:
    """Return whether the namesake hands its work to a helper that was extracted from `whole`, or inlined into it."""
    if not namesake:
        return False
    if helper.name != whole.name and helper.name in namesake.calls:
        return True
    names = {helper.name} if helper.container == namesake.container else {helper.name, helper.class_name, "super"}
    is_delegating_constructor = ("this", "(") in pairwise(namesake.body)
    return is_delegating_constructor or any(namesake.body.count(name) > whole.body.count(name) for name in names)
