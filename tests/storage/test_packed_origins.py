import random

from driftctl.model.line_origins import Credit, LineOrigin
from driftctl.storage.database import IN_MEMORY, Database
from driftctl.storage.index import blame


def test_origins_read_back_after_many_edits_and_old_ones_do_not_pile_up():
    db, chance = Database(IN_MEMORY, durable=False), random.Random(1)
    db.create(blame.SCHEMA)
    table, origins, sizes = blame.BlameTable(db), [LineOrigin(1)] * 30, []
    for step in range(2, 400):
        at = chance.randrange(len(origins))
        origins[at : at + 2] = [LineOrigin(step, step % 7 == 0, (Credit(1), Credit(step, ("é\udcff", "x"))))] * 2
        table.put("a.py", str(step), origins)
        sizes.append(db.value("SELECT length(lines) FROM origins"))
        assert table.origins("a.py", str(step)) == blame.BlameTable(db).origins("a.py", str(step)) == origins
    db.close()

    assert max(sizes[200:]) < 2 * max(sizes[:100])
