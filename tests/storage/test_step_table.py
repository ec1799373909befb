import random

from driftctl.project.open import open_project
from driftctl.storage.location import Location


def test_the_index_has_each_file_of_each_step_as_the_repository_does(project):
    chance, names, store = random.Random(1), ["a.py", "b.py", "c.py", "d/e.py"], project.base / "store"
    (project.root / "d").mkdir()
    for number in range(14):
        for _ in range(2):
            path, other = (project.root / it for it in chance.sample(names, 2))
            if not path.exists() or chance.random() < 0.3:
                path.write_text("".join(f"value_{n} = {chance.random()}\n" for n in range(9)))
            elif chance.random() < 0.7:
                path.replace(other)
            else:
                path.unlink()
        project.write({"count.txt": str(number)})
        project.ctl("snapshot", "--store", store)

    with open_project(Location(project.root, store, True)) as opened:
        steps = opened.index.steps
        assert any(it.path != it.old_path for step in steps.numbers() for it in steps.changes(step))
        for step in steps.numbers():
            files = opened.shadow.files(opened.commit(step))
            assert {it: steps.entry_at(it, step) for it in names} == {it: files.get(it) for it in names}
