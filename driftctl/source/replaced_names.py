"""Finds the names that took the place of others when a function was edited."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Set

from driftctl.model.source import Function


def replaced_names(old: Function, new: Function, lost: Set[str], gained: Set[str]) -> set[tuple[str, str]]:
    """Pair a lost name with a gained one if they stand between the same tokens, or are the only call that changed."""
    if not lost or not gained:
        return set()
    if len(lost) == len(gained) == 1 and lost <= old.calls and gained <= new.calls:
        return {(min(lost), min(gained))}
    ours, theirs = _names_by_context(old, lost), _names_by_context(new, gained)
    return {(min(ours[at]), min(theirs[at])) for at in ours if len(ours[at]) == len(theirs.get(at, ())) == 1}


def _names_by_context(function: Function, names: Set[str]) -> Mapping[Hashable, Set[str]]:
    """Group the names by the tokens around them: two on one side and one on the other."""
    found: dict[Hashable, set[str]] = defaultdict(set)
    tokens = ("", "", *function.body, "", "")
    for at, token in enumerate(tokens):
        if token in names:
            found[tokens[at - 2 : at], tokens[at + 1]].add(token)
            found[tokens[at - 1], tokens[at + 1 : at + 3]].add(token)
    return found
