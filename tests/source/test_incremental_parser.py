import random
from dataclasses import astuple
from pathlib import Path

import pytest

from driftctl.source.incremental_parser import IncrementalParser
from driftctl.source.source_cache import FileVersion


def outline_of(name, raw, reparser=None):
    version = FileVersion(name, "", raw)
    version.reparser = reparser
    return version.outline.errors, list(map(astuple, version.outline.functions))


@pytest.mark.parametrize(
    "sample", sorted((Path(__file__).parents[2] / "fixtures/languages").iterdir()), ids=lambda it: it.name
)
def test_incremental_parsing_gives_the_same_outline_as_a_full_parse(sample):
    rng, reparser, whole = (
        random.Random(sample.name),
        IncrementalParser(),
        sample.read_bytes().splitlines(keepends=True),
    )
    for _ in range(20):
        lines = list(whole)
        for _ in range(rng.randrange(3)):
            at = rng.randrange(len(lines))
            lines[at : at + rng.randrange(2)] = rng.choice(([], [b"\n"], [rng.choice(whole)]))
        raw = b"".join(lines).rstrip(rng.choice((b"", b"\n")))
        assert outline_of(sample.name, raw, reparser) == outline_of(sample.name, raw)
