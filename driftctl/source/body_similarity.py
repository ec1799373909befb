"""Compares function bodies, allowing for helpers that were extracted from them or inlined into them."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence, Set
from dataclasses import replace
from itertools import pairwise

from driftctl.model.source import Function

_MAX_OVERLOADS = 3
"""A call to a name that more functions have does not show which is meant."""
_MAX_CALLS = 8
"""How many of a function's helpers or callers are tried."""
_MIN_GAIN = 0.05
_MIN_SHARE = 0.5
"""How much of a body another function must account for to be where it came from."""


class BodyComparer:
    """`unmatched` holds the functions of both sides that have no match yet, and shrinks as they get one."""

    def __init__(self, before: Sequence[Function], after: Sequence[Function], unmatched: Collection[Function]) -> None:
        self._unmatched = unmatched
        self._document_frequency = Counter(token for it in (*before, *after) for token in set(it.body))
        self._total = len(before) + len(after) + 20
        self._weights: dict[Function, dict[str, float]] = {}
        self._pairs: dict[Function, Set[Hashable]] = {}
        self._scores: dict[tuple[Function, Function], float] = {}
        self._inlined: dict[tuple[Function, Function], Function] = {}
        self._helpers: dict[Function, list[Function]] = defaultdict(list)
        self._callers: dict[Function, list[Function]] = defaultdict(list)
        self._edited_callers: dict[str, list[tuple[Function, Function]]] = defaultdict(list)
        self._find_helpers(before, after)
        self._find_helpers(after, before)

    def add_edited_caller(self, name: str, without_call: Function, with_call: Function) -> None:
        """Record two versions of a function, of which only one calls `name`."""
        self._edited_callers[name].append((without_call, with_call))

    def compare(self, old: Function, new: Function) -> float:
        return max(self._compare_with_helpers(old, new), self._compare_with_helpers(new, old))

    def is_part_of_caller(self, helper: Function, other: Function) -> bool:
        """Return whether a function looks more like a part that left or joined its caller than like `other`."""
        own = self._compare(helper, other)
        callers = [it for it in self._callers[helper] if it in self._unmatched][:_MAX_CALLS]
        if any(self._compare_with_helpers(it, other) > max(own + _MIN_GAIN, _MIN_SHARE) for it in callers):
            return True
        weights = self.weights(helper)
        for whole, rest in self._edited_callers[helper.name][:_MAX_CALLS] if helper.name != other.name else ():
            had, has = self.weights(whole), self.weights(rest)
            taken = sum(weight for token, weight in weights.items() if had.get(token, 0) > has.get(token, 0))
            if taken > max(own, _MIN_SHARE) * sum(weights.values()):
                return True
        return False

    def weights(self, function: Function) -> Mapping[str, float]:
        """Return the weight of each name and literal in a body. Rare ones weigh most."""
        if function not in self._weights:
            counts = Counter(token for token in function.body if token[-1].isalnum() or token[-1] in '_"')
            self._weights[function] = {
                token: math.sqrt(count) * math.log(1 + self._total / self._document_frequency[token])
                for token, count in counts.items()
            }
        return self._weights[function]

    def _find_helpers(self, side: Sequence[Function], other_side: Sequence[Function]) -> None:
        """Record the helpers of each function: those that it calls, and whose name the other side lacks."""
        known = {it.name for it in other_side}
        functions = [it for it in side if it in self._unmatched]
        by_name = defaultdict(list)
        for function in (it for it in functions if it.name not in known):
            by_name[function.name].append(function)
        for caller in functions if by_name else ():
            for name in sorted((by_name.keys() & caller.calls) - {caller.name}):
                found = [it for it in by_name[name] if it.path == caller.path] or by_name[name]
                for helper in found if len(found) <= _MAX_OVERLOADS else ():
                    self._helpers[caller].append(helper)
                    self._callers[helper].append(caller)

    def _compare_with_helpers(self, caller: Function, other: Function) -> float:
        """Inline the helper that helps most. A caller that adds nothing to its helper is only a wrapper."""
        best = plain = self._compare(caller, other)
        for helper in self._helpers[caller][:_MAX_CALLS]:
            if helper in self._unmatched and not helper.nested:
                if (caller, helper) not in self._inlined:
                    self._inlined[caller, helper] = replace(caller, body=caller.body + helper.body)
                together = self._compare(self._inlined[caller, helper], other)
                if together > max(plain, self._compare(helper, other)) + _MIN_GAIN:
                    best = max(best, together)
        return best

    def _compare(self, one: Function, other: Function) -> float:
        """Compare two bodies as they stand. Their words count most, and token order counts a little."""
        if (one, other) not in self._scores:
            ours, theirs = self.weights(one), self.weights(other)
            shared = sum(min(weight, theirs[token]) for token, weight in ours.items() if token in theirs)
            sizes = sorted((sum(ours.values()), sum(theirs.values())))
            words = (1.4 * shared / sum(sizes) + 0.3 * shared / sizes[0]) if shared else float(not sizes[1])
            first, second = self._token_pairs(one), self._token_pairs(other)
            order = 2 * len(first & second) / (len(first) + len(second))
            self._scores[one, other] = self._scores[other, one] = 0.7 * words + 0.3 * order
        return self._scores[one, other]

    def _token_pairs(self, function: Function) -> Set[Hashable]:
        """Return the pairs of adjacent tokens. Repeats are numbered, so that an intersection counts them."""
        if function not in self._pairs:
            counts = Counter(pairwise(("{", *function.body, "}")))
            self._pairs[function] = {(pair, n) for pair, count in counts.items() for n in range(count)}
        return self._pairs[function]
