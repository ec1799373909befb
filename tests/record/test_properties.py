"""What holds for any sequence of edits."""

import shutil
import tempfile

from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from tests.samples import MERGE, PARSE_RATE, WRAP
from tests.sandbox import Sandbox, files_in

GOAL = "# Goal\n\n- [ ] Parse a rate from text\n"
PATHS = st.sampled_from(["a.py", "b.py", "pkg", "pkg/c.py", "pkg/d e.py", "a.py/é.py"])
FUNCTIONS = st.sampled_from([PARSE_RATE, WRAP, MERGE]).map(str.encode)
CONTENTS = st.lists(FUNCTIONS, min_size=1, max_size=3).map(b"".join) | st.sampled_from([b"", b"\0\xff", b"a\r\nb"])
PICK = st.integers(0, 5)
EDITS = st.one_of(
    st.tuples(st.just("write"), PATHS, CONTENTS),
    # No link leads to another: `git apply` cannot replace a loop of links.
    st.tuples(st.just("link"), PATHS, st.sampled_from(["GOAL.md", ".", "nowhere"])),
    st.tuples(st.just("rename"), PICK, PATHS),
    st.tuples(st.sampled_from(["delete", "flip_mode", "break_syntax"]), PICK),
    st.tuples(st.sampled_from(["move_function", "copy_function"]), FUNCTIONS, PATHS),
    st.tuples(st.just("revert"), PICK, PICK),
)


class Editor:
    """Edits that are always possible: each clears its own way, and picks among the files that exist."""

    def __init__(self, project):
        self.project = project
        self.states = []

    def write(self, name, content):
        self._clear(name)
        self.project.write({name: content})

    def link(self, name, target):
        self._clear(name)
        self.project.link(name, target)

    def rename(self, pick, name):
        for old, (content, _) in self._picked(pick):
            self._clear(old)
            self.write(name, content)

    def delete(self, pick):
        for name, _ in self._picked(pick):
            self._clear(name)

    def flip_mode(self, pick):
        for name, _ in self._picked(pick):
            (self.project.root / name).chmod(self.project.permissions(name) ^ 0o100)

    def break_syntax(self, pick):
        for name, (content, _) in self._picked(pick):
            self.project.write({name: content.replace(b"):", b"(:", 1)})

    def move_function(self, function, name):
        self.project.write({it: content.replace(function, b"") for it, (content, _) in self._files().items()})
        self.copy_function(function, name)

    def copy_function(self, function, name):
        self.write(name, self._files().get(name, (b"",))[0] + function)

    def revert(self, step, pick):
        for name, (content, _) in self._picked(pick, self.states[step % len(self.states)]):
            self.write(name, content)

    def snapshot(self):
        if self.project.step()["created"]:
            self.states.append(files_in(self.project.root))
        assert self.states[-1] == files_in(self.project.root)

    def _files(self, state=None):
        found = files_in(self.project.root) if state is None else state
        return {name: it for name, it in found.items() if isinstance(it, tuple) and name != "GOAL.md"}

    def _picked(self, pick, state=None):
        files = sorted(self._files(state).items())
        return [files[pick % len(files)]] if files else []

    def _clear(self, name):
        path = self.project.root / name
        for place in (path.parent, path):
            if place.is_symlink() or place.is_file():
                place.unlink()
        shutil.rmtree(path, ignore_errors=True)


@settings(
    max_examples=10,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
    phases=[Phase.generate],
)
@given(st.lists(st.lists(EDITS, min_size=1, max_size=3), min_size=4, max_size=7))
def test_every_step_restores_and_patches_exactly_and_a_rebuilt_index_agrees(story):
    with tempfile.TemporaryDirectory() as base:
        editor = Editor(project := Sandbox(base))
        project.write({"GOAL.md": GOAL, "a.py": PARSE_RATE + WRAP})
        editor.snapshot()
        for edits in story:
            for name, *arguments in edits:
                getattr(editor, name)(*arguments)
            editor.snapshot()

        (patched := project.base / "patched").mkdir()
        for step, state in enumerate(editor.states, 1):
            project.git("apply", stdin=project.ctl("diff", step).stdout, cwd=patched)
            assert files_in(patched) == state
            project.ctl("restore", "--step", step, "--delete", env={"DRIFTCTL_DEBUG": "1"})
            assert files_in(project.root) == state

        before = project.findings(state=None), project.json("drift", "tree", "--all")
        (project.store / "index.db").unlink()
        assert (project.findings(state=None), project.json("drift", "tree", "--all")) == before
