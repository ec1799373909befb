"""Reading `git diff --raw` output from a real repository."""

from driftctl.worktree.git import commits, staged


def test_empty_commits_and_names_that_look_like_records_keep_their_places(project):
    project.commit({"a": "1"})
    project.git("commit", "--allow-empty", "-m", "empty")
    project.commit({":colon": "2", "\nnewline": "3", "a": None})
    history = [it.id for it in commits.first_parents(project.root, "HEAD", 0)]
    expected = [[], ["\nnewline", ":colon", "a"]]
    recent = staged.recent_commits(project.root, 2)
    assert [commit for commit, _ in recent] == history[1:]
    assert [[it.path for it in changes] for _, changes in recent] == expected
    edits = list(commits.edits_by_commit(project.root, history))
    assert [list(it) for it in edits] == [["a"], *expected]
    assert edits[2]["a"] is None
