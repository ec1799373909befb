"""Bringing a journal up to the current store format. A new journal starts as format 1, and takes the same steps."""

from driftctl.storage.database import Database

# Tables keep their names. A process of an older release that is still running takes a missing table for damage.
_FORMAT_2 = """
ALTER TABLE requests ADD COLUMN task TEXT;
ALTER TABLE requests ADD COLUMN client TEXT;
ALTER TABLE requests ADD COLUMN made_step INTEGER;
ALTER TABLE requests ADD COLUMN reply TEXT;
ALTER TABLE calls ADD COLUMN prompt INTEGER;
ALTER TABLE calls ADD COLUMN summary TEXT NOT NULL DEFAULT '';
ALTER TABLE calls ADD COLUMN writes INTEGER NOT NULL DEFAULT 1;
ALTER TABLE runs ADD COLUMN prompt INTEGER;
ALTER TABLE spend ADD COLUMN prompt INTEGER;
ALTER TABLE spend ADD COLUMN model TEXT;
CREATE TABLE evidence (
    id INTEGER PRIMARY KEY, prompt INTEGER NOT NULL, source TEXT NOT NULL, label TEXT NOT NULL, step INTEGER NOT NULL,
    terms TEXT NOT NULL
);
CREATE INDEX evidence_by_prompt ON evidence (prompt);
CREATE INDEX requests_by_task ON requests (task, step);
CREATE INDEX requests_by_step ON requests (step);
CREATE INDEX calls_by_prompt ON calls (prompt);
CREATE INDEX calls_by_step ON calls (step_after) WHERE writes AND step_after > step_before;
CREATE INDEX spend_by_prompt ON spend (prompt);
PRAGMA user_version = 2
"""
_BY_TIME = "SELECT id FROM requests INDEXED BY requests_by_time WHERE requests.task IS"
_LATEST = "ORDER BY requests.time DESC, id DESC LIMIT 1"
# A run starts just before its prompt is stored. A cost that came with a prompt was spent on the one before, if any.
_LINK_PROMPTS = f"""
UPDATE requests SET task = coalesce(
    (SELECT task FROM sessions WHERE session = requests.session),
    (SELECT task FROM spend WHERE session = requests.session)
);
CREATE INDEX requests_by_time ON requests (task, time);
UPDATE runs SET prompt = coalesce(
    (SELECT min(id) FROM requests WHERE requests.task = runs.task AND subagent = '' AND step = first_step
        AND time BETWEEN started AND max(active, started + 1)),
    ({_BY_TIME} runs.task AND time <= active {_LATEST})
);
UPDATE requests SET client = (SELECT client FROM runs WHERE runs.task = requests.task AND prompt = requests.id);
UPDATE calls SET prompt = (
    {_BY_TIME} (SELECT task FROM sessions WHERE session = calls.session) AND requests.time <= calls.time {_LATEST}
);
UPDATE spend SET prompt = coalesce(
    ({_BY_TIME} spend.task AND requests.time < spend.time {_LATEST}),
    ({_BY_TIME} spend.task AND requests.time = spend.time {_LATEST})
);
DROP INDEX requests_by_time
"""


def migrate(db: Database) -> None:
    """Migrate a journal of format 1. The caller holds one transaction around it, so that a kill leaves it as it was."""
    db.run_all(_FORMAT_2)
    link_prompts(db)


def link_prompts(db: Database) -> None:
    """Give the rows of format 1 their prompts, by task and time."""
    db.run_all(_LINK_PROMPTS)
