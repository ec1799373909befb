"""Reports a session that opens with much the same request as an earlier one."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

from driftctl.config.settings import Settings
from driftctl.model.findings import Finding, Kind, Severity
from driftctl.model.prompts import Prompt
from driftctl.model.step_references import StepReferences
from driftctl.text.phrases import shortened
from driftctl.text.redaction import redact
from driftctl.text.similarity import jaccard
from driftctl.text.words import content_words

_STOCK_WORDS = content_words(
    "continue resume proceed go going ahead keep carry left off next step task plan try finish rest work working ok "
    "okay yes thanks looks good done commit push run test failing error bug everything review weiter bitte"
).keys()


def detect(
    request: Prompt, earlier: Sequence[Prompt], first_steps: Mapping[int, int], settings: Settings
) -> Iterator[Finding]:
    """Unlike other detectors, this takes a request, because a session can start without a step."""
    words = _words(request.text)
    if not request.opens_session or not words - _STOCK_WORDS:
        return
    # If only one word is not a stock word, the rest of the wording must agree too.
    min_similarity = max(settings.request_similarity, 0.75 if len(words - _STOCK_WORDS) == 1 else 0)
    for old in reversed(earlier):
        is_earlier = old.opens_session and old.session < request.session
        if is_earlier and jaccard(words, _words(old.text)) >= min_similarity:
            first = first_steps.get(old.session, old.step)
            first = first if first <= request.step else old.step
            yield Finding(
                Kind.REQUEST_REPEATED,
                Severity.WARNING,
                request.step,
                f"session {request.session} asks for what session {old.session} was asked: "
                f'"{shortened(redact(old.text))}"',
                StepReferences().diff(old.step, request.step) if old.step < request.step else ("log",),
                related_steps=(first,),
                mark=str(request.session),
                session=request.session,
                prompt=request.number,
            )
            return


@lru_cache(maxsize=4096)
def _words(text: str) -> frozenset[str]:
    return frozenset(content_words(text))
