"""Putting several moments to the guard on one `Watch`."""

from collections.abc import Sequence

from driftctl.model.agent_events import Moment, Verdict
from driftctl.workflows.live.turns import HANDLERS
from driftctl.workflows.live.watch import Watch

_ANALYSIS_TIME = 0.1
"""Seconds, while a reply may be waiting. The rest is done between requests."""


def prepare(watch: Watch, keys: Sequence[str]) -> None:
    watch.secrets = [*watch.secrets, *keys]
    analysis_time = min(watch.settings.limits_analysis_time, _ANALYSIS_TIME)
    watch.settings = watch.settings.with_values({"limits.analysis_time": analysis_time})


def play(watch: Watch, moment: Moment, text: str = "") -> Verdict:
    watch.event = watch.event._replace(moment=moment, text=text, calls=())
    return HANDLERS[moment](watch)
