"""Measures each prompt's work against what was asked for.

A file's changes get support from the evidence, and from supported changes that they are linked to. They are judged
against the best-supported file of the same prompt, because prompts differ so much in how much they say.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from heapq import nlargest
from itertools import chain
from typing import NamedTuple

from driftctl.drift.goal.distance import Rarity
from driftctl.drift.goal.file_profile import FileProfile, any_of
from driftctl.model.goal import Asked, FileWork, StepWork
from driftctl.model.prompts import Evidence, EvidenceSource, PromptEvidence

_MIN_SUPPORT = 0.2
"""If no file of a prompt has this much, the evidence does not show what was wanted, and there is no verdict."""
_MIN_DIRECT = 0.5
"""A file that the evidence supports this well by itself was asked for, whatever a written goal's scope says."""
_WEIGHTS = {EvidenceSource.REFERENCE: 0.6, EvidenceSource.FAILURE: 0.6}
"""These mention much that nobody asked for. Other sources weigh 1."""
_REFUSED_PROPOSAL = 0.2
_EARLIER_REQUEST, _EARLIER_WORK, _LINK_DECAY = 0.4, 0.7, 0.95
_MAX_EARLIER_REQUESTS, _MAX_EARLIER_FILES = 6, 200
_ROUNDS, _MAX_LINKS, _CANDIDATES_PER_KEY = 2, 5, 6
_PLACES = {
    EvidenceSource.PROMPT: "prompt {number}",
    EvidenceSource.PROPOSAL: "the reply before prompt {number}",
    EvidenceSource.PLAN: "the approved plan",
    EvidenceSource.ANSWER: "your message",
    EvidenceSource.COMMAND: "the command of prompt {number}",
    EvidenceSource.REFERENCE: "{label}",
}


class _Weighted(NamedTuple):
    evidence: Evidence
    weight: float
    prompt: int


@dataclass(eq=False)
class _File:
    profile: FileProfile
    prompt: int
    matched: float = 0.0
    """Its support from the evidence alone."""
    support: float = 0.0
    reason: str = ""
    is_direct: bool = False


def measure_prompts(
    requests: Sequence[PromptEvidence], work: Mapping[int, Sequence[StepWork]], rarity: Rarity, off_closeness: float
) -> dict[int, dict[str, Asked]]:
    """Return the result by prompt and path. A prompt with no verdict is left out. `work` is keyed by prompt."""
    results = {}
    earlier_requests: dict[str | None, list[PromptEvidence]] = defaultdict(list)
    earlier_files: dict[str | None, list[_File]] = defaultdict(list)
    for request in requests:
        recent, on_goal = earlier_requests[request.task], earlier_files[request.task]
        recent[:] = [request, *recent[:_MAX_EARLIER_REQUESTS]]
        files = list(_matched_files(request.number, work.get(request.number, ()), list(_weighted(recent)), rarity))
        _propagate(files, on_goal)
        if (best := max((it.support for it in files), default=0)) >= _MIN_SUPPORT:
            results[request.number] = {
                it.profile.path: Asked(it.support / best, it.reason, it.is_direct) for it in files
            }
            on_goal += (it for it in files if it.support / best > off_closeness)
            del on_goal[:-_MAX_EARLIER_FILES]
    return results


def _weighted(newest_first: Sequence[PromptEvidence]) -> Iterator[_Weighted]:
    """Weigh the evidence. A request keeps its full weight until a later one asks for something else."""
    is_current = True
    for request in newest_first:
        for evidence in request.evidence:
            is_refused = request.is_refusal and evidence.source is EvidenceSource.PROPOSAL
            weight = _REFUSED_PROPOSAL if is_refused else _WEIGHTS.get(evidence.source, 1.0)
            yield _Weighted(evidence, weight if is_current else weight * _EARLIER_REQUEST, request.number)
        is_current = is_current and not request.is_substantive


def _matched_files(
    prompt: int, steps: Sequence[StepWork], evidence: Sequence[_Weighted], rarity: Rarity
) -> Iterator[_File]:
    changes: dict[str, list[tuple[int, FileWork]]] = defaultdict(list)
    for work in steps:
        for change in work.files:
            changes[change.path].append((work.step, change))
    for edits in changes.values():
        file = _File(FileProfile([change for _, change in edits], rarity), prompt)
        for item, weight, number in evidence:
            # A failure that follows the file's first edit may be its result, and does not show that it was wanted.
            if item.step >= edits[0 if item.source is EvidenceSource.FAILURE else -1][0] or weight <= file.support:
                continue
            match = file.profile.match(item.terms)
            if weight * match.strength > file.support:
                file.support, file.reason = weight * match.strength, _reason(item, number, match.name)
                file.is_direct = item.source is not EvidenceSource.FAILURE and file.support >= _MIN_DIRECT
        file.matched = file.support
        yield file


def _reason(evidence: Evidence, prompt: int, name: str | None) -> str:
    if evidence.source is EvidenceSource.FAILURE:
        return f"after `{evidence.label}` failed"
    place = _PLACES[evidence.source].format(number=prompt, label=evidence.label)
    if name:
        return f"named in {place}"
    return f"asked for in {place}" if evidence.source is EvidenceSource.PROMPT else f"described in {place}"


def _propagate(files: Sequence[_File], earlier: Sequence[_File]) -> None:
    """Inherit by the best link. Last, a match and several links add up; earlier, they would feed back."""
    link = cache(FileProfile.link)
    for count in (*[1] * _ROUNDS, _MAX_LINKS) if files else ():
        support = {it: it.support * _LINK_DECAY for it in files} | {it: it.support * _EARLIER_WORK for it in earlier}
        for file, candidates in _candidates(files, support):
            others = (it for it in candidates if count > 1 or support[it] > file.support)
            shares = {it: link(file.profile, it.profile).strength * support[it] for it in others}
            best = nlargest(count, shares, key=shares.__getitem__)
            inherited = any_of([*(shares[it] for it in best), file.matched * (count > 1)])
            if not best or inherited <= file.support:
                continue
            if shares[other := best[0]] > file.support:
                file.reason = link(file.profile, other.profile).reason
                if other.profile.path == file.profile.path:
                    file.reason = f"continues prompt {other.prompt}"
            file.support = inherited


def _candidates(files: Sequence[_File], support: Mapping[_File, float]) -> Iterator[tuple[_File, list[_File]]]:
    """Compare a file only with the best-supported few for each of its keys, so that the time is linear."""
    ranked = sorted((it for it in support if support[it]), key=lambda it: -support[it])
    by_key = _first_by_key(((it, it.profile.keys) for it in ranked), (it.profile.filed_under for it in files))
    by_name = _first_by_key(((it, it.profile.filed_under) for it in ranked), (it.profile.keys for it in files))
    for file in files:
        found = [it for key in file.profile.keys for it in by_name.get(key, ())]
        found += (it for key in sorted(file.profile.filed_under & by_key.keys()) for it in by_key[key])
        yield file, [it for it in dict.fromkeys(found) if it is not file]


def _first_by_key(
    files: Iterable[tuple[_File, Iterable[str]]], wanted: Iterable[Iterable[str]]
) -> dict[str, list[_File]]:
    found: dict[str, list[_File]] = defaultdict(list)
    unfilled = set(chain.from_iterable(wanted))
    for file, keys in files:
        for key in unfilled.intersection(keys):
            found[key].append(file)
            if len(found[key]) == _CANDIDATES_PER_KEY:
                unfilled.remove(key)
    return found
