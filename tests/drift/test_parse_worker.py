"""Results must not depend on whether a worker process parsed the files."""

import os
import shutil
import sys

from driftctl.source import function_parser
from tests.samples import MERGE, WRAP


def test_the_same_findings_with_a_worker_without_one_and_with_one_that_dies(project):
    project.commit({"keep.txt": "k\n"})
    for body in (WRAP, MERGE, WRAP):
        project.commit({f"m{n}.py": body.replace("(", f"_{n}(", 1) + f"N = {n}\n" for n in range(60)})
    parses = project.base / "parses"

    def replay(cores, python):
        def prepare():
            os.cpu_count, sys.executable = lambda: cores, python
            parse = function_parser.parse_outline
            function_parser.parse_outline = lambda *args: parses.touch() or parse(*args)

        parses.unlink(missing_ok=True)
        return project.json("replay", prepare=prepare)["findings"], parses.exists()

    alone, with_worker, with_dead_worker = (
        replay(1, sys.executable),
        replay(2, sys.executable),
        replay(2, shutil.which("false")),
    )
    assert alone[0] and alone[0] == with_worker[0] == with_dead_worker[0]
    assert [parsed_in_main_process for _, parsed_in_main_process in (alone, with_worker, with_dead_worker)] == [
        True,
        False,
        True,
    ]
