"""Matches old functions to new ones across all the files of a change, without relying on line numbers.

Exact matches come first: the same scope and name, then the same body. What they reveal, such as a renamed class or a
changed call, helps to score the rest.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence

from driftctl.model.source import Function
from driftctl.source.function_similarity import MIN_BODY_TOKENS, SimilarityScorer, group_by

_MIN_SCORES = (1.0, 0.75, 0.55)
"""The minimum score in each round. Each round's matches inform the scores of the next."""


def match_functions(
    before: Sequence[Function], after: Sequence[Function], renamed: Mapping[str, str]
) -> dict[Function, Function]:
    """Map each function that has an earlier version to that version. `renamed` maps old paths to new ones."""
    scopes = {it: (renamed.get(it.path, it.path), it.container) for it in before}
    scopes.update((it, (it.path, it.container)) for it in after)
    olds, news = dict.fromkeys(before), dict.fromkeys(after)
    origins: dict[Function, Function] = {}

    def link(pairs: Iterable[tuple[Function, Function]]) -> None:
        for old, new in pairs:
            if old in olds and new in news:
                origins[new] = old
                del olds[old], news[new]

    def link_by(key: Callable[[Function], Hashable], *, in_order: bool = False) -> None:
        new_groups = group_by(news, key)
        for value, group in group_by(olds, key).items():
            others = new_groups.get(value, [])
            if value is not None and len(group) == len(others) and (in_order or len(group) == 1):
                link(zip(group, others, strict=True))

    link_by(lambda it: (scopes[it], it.name, it.parameters, it.digest), in_order=True)
    link_by(lambda it: (scopes[it], it.name, it.parameters), in_order=True)
    link_by(lambda it: (scopes[it], it.name))
    link_by(lambda it: (it.qualified, it.digest) if len(it.body) >= MIN_BODY_TOKENS else None)
    link_by(lambda it: (it.name, it.digest) if len(it.body) >= MIN_BODY_TOKENS else None)
    link_by(lambda it: it.digest if len(it.body) >= 2 * MIN_BODY_TOKENS else None)
    scorer = None
    for min_score in _MIN_SCORES:
        if olds and news:
            scorer = scorer or SimilarityScorer(before, after, scopes)
            scorer.learn(origins)
            scored = [(scorer.score(*pair), pair) for pair in scorer.candidates(olds, news)]
            link(pair for score, pair in sorted(scored, key=lambda it: -it[0]) if score >= min_score)
    return origins
