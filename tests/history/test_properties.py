"""Whatever was edited, ignored, renamed or checked out, taking it back removes only files that were created."""

import os
import time
from random import Random

import pytest

NAMES = ["a.py", "b.txt", "run.log", ".env", "prod.env", "data/c.txt", "data/d.log", "src/e.py", "src/data/f.txt"]
FOLDERS = ["data", "src", "out"]
RULES = ["data/", "*.log", "!run.log", "*.txt", "src/", "!*.txt", "out/", ".env"]
RULE_FILES = [".gitignore", ".gitignore", ".driftignore", "src/.gitignore", ".git/info/exclude"]
SEEDS = range(int(os.environ.get("DRIFTCTL_TEST_SEEDS", "8")))


class Story:
    """Each file's first line is an id that it keeps through edits and renames."""

    def __init__(self, project, seed):
        self.project, self.root, self.random = project, project.root, Random(seed)
        self.ids = 0
        self.before = {}
        """The ids on disk just before each step."""
        self.at = {}
        """The ids on disk when each step was recorded."""
        self.last_seen = set()

    def files(self):
        paths = (it for it in self.root.rglob("*") if it.is_file() and ".git" not in it.relative_to(self.root).parts)
        return {path: text.split()[0] for path in sorted(paths) if (text := path.read_text()).startswith("id")}

    def pick(self):
        return self.random.choice(list(self.files()) or [None])

    def free_path(self):
        path = self.root / self.random.choice(NAMES)
        path.parent.mkdir(parents=True, exist_ok=True)
        return None if path.exists() else path

    def create(self, path=None):
        if path := path or self.free_path():
            self.ids += 1
            path.write_text(f"id{self.ids}\n")

    def edit(self):
        if path := self.pick():
            path.write_text(f"{path.read_text()}line {self.random.random()}\n")

    def delete(self):
        if path := self.pick():
            path.unlink()

    def rename(self):
        if (old := self.pick()) and (new := self.free_path()):
            old.rename(new)

    def rename_folder(self):
        old, new = (self.root / it for it in self.random.sample(FOLDERS, 2))
        if old.is_dir() and not new.exists():
            old.rename(new)

    def change_rules(self):
        self.project.write({self.random.choice(RULE_FILES): "\n".join(self.random.sample(RULES, 2)) + "\n"})

    def work_in_worktree(self):
        folder = self.root / self.random.choice([".claude/worktrees/w", "tree"])
        if not folder.exists():
            self.project.git("worktree", "add", "--detach", folder)
        self.create(folder / f"{self.ids}.py")

    def snapshot(self):
        time.sleep(0.012)  # File times have the resolution of the kernel's clock tick.
        result, ids = self.project.step(), set(self.files().values())
        if result["created"]:
            self.before[result["step"]], self.at[result["step"]] = self.last_seen, ids
        self.last_seen = ids

    def play(self):
        self.project.commit({"README": "text\n"})
        self.change_rules()
        for _ in NAMES[3:]:
            self.create()
        self.snapshot()
        actions = [self.create, self.create, self.edit, self.delete, self.rename, self.rename, self.rename_folder]
        for _ in range(7):
            for action in self.random.choices([*actions, *[self.change_rules] * 3, self.work_in_worktree], k=3):
                action()
            self.snapshot()

    def removed_by(self, *command):
        """Run the command, and return the ids that it removes."""
        before = self.files()
        result = self.project.ctl("--json", *command, status=None)
        assert result.returncode in (0, 3) and b"Internal error" not in result.stderr, result.stderr.decode()
        after = self.files()
        in_worktrees = {path for path in before if {"worktrees", "tree"} & set(path.relative_to(self.root).parts)}
        assert in_worktrees <= after.keys()
        return set(before.values()) - set(after.values())


@pytest.mark.parametrize("seed", SEEDS)
def test_undo_removes_only_files_that_its_step_created(project, seed):
    story = Story(project, seed)
    story.play()

    for step in sorted(story.at, reverse=True)[:-1]:
        assert story.removed_by("undo", step) <= story.at[step] - story.before[step]


@pytest.mark.parametrize("seed", SEEDS)
def test_restore_with_delete_removes_only_files_created_since_its_target(project, seed):
    story = Story(project, 1000 + seed)
    story.play()

    for step in sorted(story.random.sample(sorted(story.at), min(3, len(story.at))), reverse=True):
        assert story.removed_by("restore", "--step", step, "--delete").isdisjoint(story.at[step])
