import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftctl.agents.install import jsonc_editor

WORDS = st.text(st.sampled_from('a/*"\\,:{}[] \né'), max_size=5)
VALUES = st.recursive(
    st.none() | st.integers(0, 9) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.dictionaries(WORDS, VALUES, min_size=1, max_size=4), VALUES, st.sampled_from([None, 2, 4, "\t"]), st.data())
def test_an_edit_gives_the_text_that_the_same_layout_would(document, value, indent, data):
    def written(content):
        return json.dumps(content, indent=indent, ensure_ascii=False)

    assert jsonc_editor.append(written(document), (), value, key="new") == written(document | {"new": value})
    gone = data.draw(st.sampled_from(list(document)))
    assert jsonc_editor.remove(written(document | {"new": 1}), ("new",)) == written(document)
    rest = {key: it for key, it in document.items() if key != gone}
    assert jsonc_editor.remove(written(document | {"new": 1}), (gone,)) == written(rest | {"new": 1})


@pytest.mark.parametrize(
    "text",
    [
        '{\n  "ours": 1, // note\n  "a": 2\n}',
        '{ // note\n  "ours": 1, "a": 2\n}',
        '{"a": 2, // note\n  "ours": 1}',
        '{"a": 2 // note\n  , "ours": 1}',
        '{"ours": 1 /* note, */\n  , "a": 2}',
    ],
)
def test_a_comment_beside_what_is_removed_stays_and_swallows_nothing(text):
    left = jsonc_editor.remove(text, ("ours",))
    assert jsonc_editor.parse(left) == {"a": 2}
    assert "note" in left
