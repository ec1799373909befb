"""Functions in Vue, Svelte and Astro files."""

import pytest

from driftctl.source.editing.replace_function import preamble, put_function
from driftctl.source.source_cache import FileVersion
from driftctl.system.errors import DriftError

BUMP = "function bump(by) {\n  count = Math.min(count + by, 10);\n}\n"
LOAD = "export function load() {\n  return fetch('/count');\n}\n"
FILES = {
    "Count.vue": '<template>Don\'t</template>\n<script setup lang="ts" generic="T extends A<B>">\n%s</script>\n',
    "Count.svelte": f'<script context="module">\n{LOAD}</script>\n<script>\n%s</script>\n<b>{{count}}</b>\n',
    "Count.astro": f"---\n%s---\n<h1>Count</h1>\n<script>\n{LOAD}</script>\n",
}


def version(path, text):
    return FileVersion(path, "", text.encode())


def restored(path, old, current):
    old = version(path, old)
    bump = next(it for it in old.outline.functions if it.name == "bump")
    return put_function(old, bump, version(path, current), None).version.text


@pytest.mark.parametrize("path", FILES)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "before, after", [(BUMP, BUMP.replace("10", "99")), (BUMP, ""), (f"let a;\n{BUMP}", "let a;\n")]
)
def test_a_function_returns_to_its_own_script(path, line_end, before, after):
    old, current = ((FILES[path] % it).replace("\n", line_end) for it in (before, after))
    assert restored(path, old, current) == old


@pytest.mark.parametrize("path", FILES)
def test_a_function_returns_to_a_deleted_component(path):
    old = FILES[path] % BUMP
    assert BUMP in restored(path, old, preamble(version(path, old)).decode())


def test_a_function_is_not_put_into_a_script_of_another_kind():
    with pytest.raises(DriftError, match="script that contained it is gone"):
        restored("A.vue", f"<script setup>\n{BUMP}</script>\n", "<script>\nexport default {}\n</script>\n")


def test_only_running_scripts_are_parsed():
    text = (
        f"<!--\n<script>\n{LOAD}</script>\n-->\n"
        '<script type="application/ld+json">\n{"a": 1, "b": 2}\n</script>\n'
        '<script src="a.js" />\n'
        f"<p>function text() {{}}</p>\n<script>\n{BUMP}</script>\n"
    )
    outline = version("A.svelte", text).outline
    assert ([(it.name, it.start_line) for it in outline.functions], outline.errors) == ([("bump", 14)], 0)
