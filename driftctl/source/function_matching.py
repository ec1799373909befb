"""Matches old functions to new ones across all the files of a change, without relying on line numbers.

Exact matches come first: the same scope and name, unless the bodies show that the name was reused, and then the same
body. What they reveal, such as a renamed class or a changed call, helps to score the rest.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from posixpath import splitext

from driftctl.model.source import Function
from driftctl.source.function_similarity import MIN_BODY_TOKENS, Pair, SimilarityScorer, group_by
from driftctl.source.reused_names import reused_names

_MIN_SCORES = (1.0, 0.75, 0.55)
"""The minimum score in each round. Each round's matches inform the scores of the next."""


def match_functions(
    before: Sequence[Function], after: Sequence[Function], renamed: Mapping[str, str]
) -> dict[Function, Function]:
    """Map each function that has an earlier version to that version. `renamed` maps old paths to new ones."""
    renamed = {**renamed, **_ported_files(before, after, renamed)}
    scopes = {it: (renamed.get(it.path, it.path), it.container) for it in before}
    scopes.update((it, (it.path, it.container)) for it in after)
    olds, news = dict.fromkeys(before), dict.fromkeys(after)
    origins: dict[Function, Function] = {}

    def link(pairs: Iterable[Pair]) -> None:
        for old, new in pairs:
            if old in olds and new in news:
                origins[new] = old
                del olds[old], news[new]

    def pairs_by(key: Callable[[Function], Hashable], *, in_order: bool = False) -> list[Pair]:
        if not olds or not news:
            return []
        new_groups = group_by(news, key)
        return [
            pair
            for value, group in group_by(olds, key).items()
            if value is not None and len(group) == len(new_groups.get(value, ())) and (in_order or len(group) == 1)
            for pair in zip(group, new_groups[value], strict=True)
        ]

    link(pairs_by(lambda it: (scopes[it], it.name, it.parameters, it.digest), in_order=True))
    namesakes = dict(pairs_by(lambda it: (scopes[it], it.name)))
    namesakes.update(pairs_by(lambda it: (scopes[it], it.name, it.parameters), in_order=True))
    named = {*namesakes, *namesakes.values()}
    link(
        pairs_by(lambda it: (it.qualified, it.digest) if len(it.body) >= MIN_BODY_TOKENS and it not in named else None)
    )
    link(reused_names(olds, news, namesakes))
    link(pairs_by(lambda it: (scopes[it], it.name, it.parameters), in_order=True))
    link(pairs_by(lambda it: (scopes[it], it.name)))
    link(pairs_by(lambda it: (it.qualified, it.digest) if len(it.body) >= MIN_BODY_TOKENS else None))
    link(pairs_by(lambda it: (it.name, it.digest) if len(it.body) >= MIN_BODY_TOKENS else None))
    link(pairs_by(lambda it: it.digest if len(it.body) >= 2 * MIN_BODY_TOKENS else None))
    scorer = None
    for min_score in _MIN_SCORES:
        if olds and news:
            scorer = scorer or SimilarityScorer(before, after, scopes)
            scorer.learn(origins)
            scored = [(scorer.score(*pair), pair) for pair in scorer.candidates(olds, news)]
            link(pair for score, pair in sorted(scored, key=lambda it: -it[0]) if score >= min_score)
    return origins


def _ported_files(before: Sequence[Function], after: Sequence[Function], renamed: Mapping[str, str]) -> dict[str, str]:
    """Pair the paths that changed only their extension. `Cart.java` and `Cart.kt` share too few lines for a rename."""
    olds, news = {renamed.get(it.path, it.path) for it in before}, {it.path for it in after}
    added = {splitext(path)[0]: path for path in sorted(news - olds)}
    gone = (path for path in sorted(olds - news) if renamed.get(path, path) == path)
    return {path: port for path in gone if (port := added.pop(splitext(path)[0], None))}
