"""Chooses the pending work that is given to worker processes."""

import math
import os
from collections.abc import Iterator

from driftctl.drift.parse_worker import Job, ParseWorker, Task
from driftctl.drift.prepared_step import prepare_step
from driftctl.drift.search_indexer import bulk_entry
from driftctl.drift.step_size import bulk_start
from driftctl.project.project import Project

_MIN_FILES = 150
"""For fewer changed files, starting a worker process costs more than it saves."""


def start_workers(project: Project, analyzed: int, files_left: int) -> Iterator[ParseWorker]:
    """Start one for the files that are indexed in bulk, and one for the steps that are compared, if they are enough."""
    if files_left < _MIN_FILES or (os.cpu_count() or 1) < 2:
        return
    steps, done = project.index.steps, project.index.analysis.get("indexed", ["", 0])[0]
    bulk: list[Task] = []
    compared: list[Task] = []
    end = project.index.deferred.first_unfinished() or math.inf
    for number in (it for it in steps.numbers(analyzed) if it < end):
        start = bulk_start(steps, number)
        additions = [] if start is None else steps.additions(number, after=done or start)
        # The worker takes three in four of these, because this process also has to write the index.
        bulk += [(number, it.path, (it.path, it.after)) for n, it in enumerate(additions) if n % 4]
        if number != steps.first():
            compared.append(
                (number, "", [it for it in steps.changes(number, additions_until=start) if it.alters_content])
            )
        done = ""
    jobs: list[tuple[Job, list[Task], int]] = [
        (bulk_entry, bulk, len(bulk)),
        (prepare_step, compared, sum(len(changes) for *_, changes in compared)),
    ]
    for job, tasks, files in jobs:
        if files >= _MIN_FILES:
            yield ParseWorker(project.shadow.path, project.settings.limits_parse_size, tasks, job)
