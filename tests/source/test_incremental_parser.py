import random
from dataclasses import astuple
from pathlib import Path

import pytest

from driftctl.source.incremental_parser import Reparser
from driftctl.source.source_cache import FileVersion


def outline_of(name, raw, reparser=None):
    version = FileVersion(name, "", raw)
    version.reparser = reparser
    return version.outline.errors, list(map(astuple, version.outline.functions))


@pytest.mark.parametrize(
    "sample", sorted((Path(__file__).parents[2] / "fixtures/languages").iterdir()), ids=lambda it: it.name
)
def test_a_file_reads_the_same_whatever_came_before_it(sample):
    chance, reparser, whole = random.Random(sample.name), Reparser(), sample.read_bytes().splitlines(keepends=True)
    for _ in range(20):
        lines = list(whole)
        for _ in range(chance.randrange(3)):
            at = chance.randrange(len(lines))
            lines[at : at + chance.randrange(2)] = chance.choice(([], [b"\n"], [chance.choice(whole)]))
        raw = b"".join(lines).rstrip(chance.choice((b"", b"\n")))
        assert outline_of(sample.name, raw, reparser) == outline_of(sample.name, raw)
