import random
from dataclasses import astuple
from pathlib import Path

import pytest

from driftctl.source.source_cache import FileVersion


def outline_of(path, raw):
    outline = FileVersion(path, "", raw).outline
    return outline.errors, [astuple(it)[1:] for it in outline.functions]


@pytest.mark.parametrize(
    "sample", sorted((Path(__file__).parents[2] / "fixtures/languages").iterdir()), ids=lambda it: it.name
)
def test_incremental_parsing_gives_the_same_outline_as_a_full_parse(sample):
    rng, whole = random.Random(sample.name), sample.read_bytes().splitlines(keepends=True)
    for n in range(20):
        lines = list(whole)
        for _ in range(rng.randrange(3)):
            at = rng.randrange(len(lines))
            lines[at : at + rng.randrange(2)] = rng.choice(([], [b"\n"], [rng.choice(whole)]))
        raw = b"".join(lines).rstrip(rng.choice((b"", b"\n")))
        assert outline_of(sample.name, raw) == outline_of(f"new{n}/{sample.name}", raw)
