import random
from pathlib import Path

import pytest

from driftctl.source.source_cache import FileVersion
from driftctl.text.fingerprints import distinct_shape_fingerprints
from driftctl.text.quick_shape import quick_shape

SAMPLES = sorted((Path(__file__).parents[2] / "fixtures/languages").iterdir())
PIECES = (
    *("if", "return", "iffy", "NULL", "n", "x1", "$el", "naïve", "0x1F", "1.5e3", "%", "%s", "%=", "(", ")", "{", "}"),
    *(",", ";", "->", "==", "===", "<<=", "++", "&&", "...", "-", ">", '"a // b"', '"\\""', "'c'", "/* a\nb */", "/"),
    *("// it's\n", "\n", "\r\n", "\\\n"),
)


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda it: it.name)
def test_it_gives_the_lexers_fingerprints(sample):
    version = FileVersion(sample.name, "", sample.read_bytes())
    found = distinct_shape_fingerprints(quick_shape(version.raw, version.grammar.syntax))
    assert found and found == version.fingerprint_counts.keys()


@pytest.mark.parametrize("path", ["a.c", "a.go", "a.java", "a.kt"])
def test_any_sequence_of_ordinary_tokens_has_the_lexers_shape(path):
    rng = random.Random(path)
    for _ in range(200):
        version = FileVersion(path, "", " ".join(rng.choices(PIECES, k=30)).encode())
        quick = quick_shape(version.raw, version.grammar.syntax)
        assert (quick.shape, quick.starts) == (version.code.shape, version.code.starts), version.text
