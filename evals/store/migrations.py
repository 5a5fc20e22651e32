"""The schema's history. A released migration never changes: add a new one to MIGRATIONS."""

import sqlite3

from evals.store import search_text

APPLICATION_ID = int.from_bytes(b"EVAL")

_FIRST_SCHEMA = """
CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    batch_id TEXT NOT NULL,
    name TEXT NOT NULL,
    model TEXT NOT NULL,
    dataset TEXT NOT NULL,
    started_at TEXT NOT NULL,
    kind TEXT NOT NULL,
    repeats INTEGER NOT NULL,
    status TEXT NOT NULL,
    finished_at TEXT,
    note TEXT,
    git_commit TEXT,
    agent TEXT NOT NULL,
    scorers TEXT NOT NULL,
    parent TEXT,
    recipe TEXT
);

-- What the queries in reductions.py gave for a finished run. Any row can be deleted.
CREATE TABLE _reductions (
    run_id TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    query TEXT NOT NULL,
    rows TEXT NOT NULL,
    PRIMARY KEY (run_id, query)
);

CREATE TABLE tasks (
    run_id TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    position INTEGER NOT NULL,
    task_id TEXT NOT NULL,
    digest TEXT NOT NULL,
    tags TEXT NOT NULL,
    task TEXT NOT NULL,
    UNIQUE (run_id, task_id),
    UNIQUE (run_id, position)
);

-- Prompts and tool schemas, which many trials have in common.
CREATE TABLE _shared (id INTEGER PRIMARY KEY, digest TEXT NOT NULL UNIQUE, body TEXT NOT NULL);

CREATE TABLE _trials (
    id INTEGER PRIMARY KEY,
    run_id TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    task_id TEXT NOT NULL,
    repeat INTEGER NOT NULL,
    status TEXT NOT NULL DEFAULT 'running',
    stop_reason TEXT,
    steps INTEGER NOT NULL DEFAULT 0,
    replies INTEGER NOT NULL DEFAULT 0,
    input_tokens INTEGER,
    output_tokens INTEGER,
    cost_usd REAL,
    scoring_replies INTEGER NOT NULL DEFAULT 0,
    scoring_cost_usd REAL,
    duration_ms REAL,
    replayed INTEGER NOT NULL DEFAULT 0,
    restarts INTEGER NOT NULL DEFAULT 0,
    indexed INTEGER NOT NULL DEFAULT 0,
    error TEXT,
    output TEXT,
    UNIQUE (run_id, task_id, repeat)
);

CREATE INDEX _trials_by_run ON _trials (run_id);

-- A trial's events lie in the next three tables; `position` orders them across all three.
-- It is negative for the events of an attempt that had to start again.
CREATE TABLE _messages (
    trial INTEGER NOT NULL REFERENCES _trials ON DELETE CASCADE,
    position INTEGER NOT NULL,
    step INTEGER NOT NULL,
    purpose TEXT NOT NULL,
    shared INTEGER REFERENCES _shared,
    message TEXT,
    PRIMARY KEY (trial, position)
);

CREATE TABLE _model_calls (
    trial INTEGER NOT NULL REFERENCES _trials ON DELETE CASCADE,
    position INTEGER NOT NULL,
    step INTEGER NOT NULL,
    purpose TEXT NOT NULL,
    attempt INTEGER NOT NULL,
    model TEXT NOT NULL,
    frame INTEGER NOT NULL REFERENCES _shared,
    context TEXT NOT NULL,
    finish TEXT,
    input_tokens INTEGER,
    output_tokens INTEGER,
    cached_tokens INTEGER,
    cache_write_tokens INTEGER,
    reasoning_tokens INTEGER,
    cost_usd REAL,
    started_at REAL,
    duration_ms REAL,
    cause TEXT,
    source TEXT NOT NULL,
    error TEXT,
    reply TEXT,
    PRIMARY KEY (trial, position)
);

CREATE TABLE _tool_calls (
    trial INTEGER NOT NULL REFERENCES _trials ON DELETE CASCADE,
    position INTEGER NOT NULL,
    step INTEGER NOT NULL,
    call_id TEXT NOT NULL,
    name TEXT NOT NULL,
    fault TEXT,
    started_at REAL,
    duration_ms REAL,
    arguments TEXT NOT NULL,
    raw_arguments TEXT NOT NULL,
    error TEXT,
    result TEXT,
    state_change TEXT,
    images TEXT,
    PRIMARY KEY (trial, position)
);

CREATE TABLE _scores (
    trial INTEGER NOT NULL REFERENCES _trials ON DELETE CASCADE,
    position INTEGER NOT NULL,
    name TEXT NOT NULL,
    passed INTEGER,
    value REAL,
    reason TEXT NOT NULL,
    PRIMARY KEY (trial, position)
);

CREATE TABLE _past_scores (
    trial INTEGER NOT NULL REFERENCES _trials ON DELETE CASCADE,
    replaced_at TEXT NOT NULL,
    name TEXT NOT NULL,
    passed INTEGER,
    value REAL,
    reason TEXT NOT NULL
);

CREATE INDEX _past_scores_by_trial ON _past_scores (trial);

CREATE TABLE _findings (
    trial INTEGER NOT NULL REFERENCES _trials ON DELETE CASCADE,
    position INTEGER NOT NULL,
    step INTEGER NOT NULL,
    kind TEXT NOT NULL,
    tool TEXT,
    is_primary INTEGER NOT NULL,
    detail TEXT NOT NULL,
    expected TEXT,
    PRIMARY KEY (trial, position)
);

CREATE VIEW _words AS
SELECT id, task_id || ' ' || coalesce(error, '')
    || coalesce((SELECT group_concat(' ' || json_extract(message, '$.content'), '')
        FROM _messages WHERE trial = t.id), '')
    || coalesce((SELECT group_concat(' ' || json_extract(reply, '$.content'), '')
        FROM _model_calls WHERE trial = t.id), '')
    || coalesce((SELECT group_concat(' ' || name || ' ' || arguments || ' '
        || coalesce(result, c.error, ''), '') FROM _tool_calls c WHERE trial = t.id), '') AS words
FROM _trials t;

-- Filled when a run ends, which is far cheaper than at every commit.
CREATE VIRTUAL TABLE _search USING fts5 (words, content = '', detail = none, columnsize = 0);

CREATE VIEW trials AS
SELECT run_id, task_id, repeat, status, stop_reason, output, error, steps,
    input_tokens, output_tokens, cost_usd, scoring_cost_usd, duration_ms, replayed, restarts
FROM _trials;

CREATE VIEW messages AS
SELECT run_id, task_id, repeat, position, step, purpose, coalesce(message, s.body) AS message
FROM _messages JOIN _trials t ON t.id = trial LEFT JOIN _shared s ON s.id = shared;

CREATE VIEW model_calls AS
SELECT run_id, task_id, repeat, position, step, purpose, attempt, model, finish, reply,
    c.input_tokens, c.output_tokens, cached_tokens, cache_write_tokens, reasoning_tokens,
    c.cost_usd, started_at, c.duration_ms, c.error, cause, source
FROM _model_calls c JOIN _trials t ON t.id = trial;

CREATE VIEW tool_calls AS
SELECT run_id, task_id, repeat, position, step, call_id, name, arguments, raw_arguments, result,
    c.error, fault, state_change, images, started_at, c.duration_ms
FROM _tool_calls c JOIN _trials t ON t.id = trial;

CREATE VIEW scores AS
SELECT run_id, task_id, repeat, name, passed, value, reason
FROM _scores JOIN _trials t ON t.id = trial;

CREATE VIEW past_scores AS
SELECT run_id, task_id, repeat, replaced_at, name, passed, value, reason
FROM _past_scores JOIN _trials t ON t.id = trial;

CREATE VIEW findings AS
SELECT run_id, task_id, repeat, step, kind, tool, detail, expected, is_primary
FROM _findings JOIN _trials t ON t.id = trial
"""


_RUN_SPECS_AND_OWN_AGENTS = """
ALTER TABLE runs RENAME COLUMN recipe TO spec;

UPDATE runs SET spec = json_object(
    'folder', json_extract(spec, '$.folder'),
    'concurrency', json_extract(spec, '$.concurrency'),
    'named_files', json_extract(spec, '$.code'),
    'source', json_remove(spec, '$.folder', '$.concurrency', '$.code')
) WHERE spec IS NOT NULL;

ALTER TABLE _model_calls ADD COLUMN original_cost_usd REAL;

ALTER TABLE _model_calls ADD COLUMN sent TEXT;

-- Set for a user's own agent whose model calls did not reach us.
ALTER TABLE _trials ADD COLUMN unseen INTEGER NOT NULL DEFAULT 0;

-- NULL where the tool calls' changes give the final state, and JSON's null where it was not seen.
ALTER TABLE _trials ADD COLUMN state TEXT;

CREATE TABLE _metrics (
    trial INTEGER NOT NULL REFERENCES _trials ON DELETE CASCADE,
    name TEXT NOT NULL,
    value REAL NOT NULL,
    PRIMARY KEY (trial, name)
) WITHOUT ROWID;

CREATE VIEW metrics AS
SELECT run_id, task_id, repeat, name, value FROM _metrics JOIN _trials t ON t.id = trial;

CREATE TABLE labels (
    run_id TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    task_id TEXT NOT NULL,
    repeat INTEGER NOT NULL,
    label TEXT NOT NULL,
    note TEXT,
    step INTEGER,
    labelled_at TEXT NOT NULL,
    PRIMARY KEY (run_id, task_id, repeat)
);

-- What texts.py keeps for search. A trial with no row here is searched from its events.
CREATE TABLE _texts (trial INTEGER PRIMARY KEY, is_packed INTEGER NOT NULL, text BLOB NOT NULL);

-- Not a foreign key, since runs are deleted with those turned off.
CREATE TRIGGER _drop_text AFTER DELETE ON _trials
BEGIN DELETE FROM _texts WHERE trial = old.id; END;

DROP TABLE _search;

DROP VIEW _words;

DROP VIEW trials;

CREATE VIEW trials AS
SELECT run_id, task_id, repeat, status, stop_reason, output, error,
    iif(unseen, NULL, steps) AS steps,
    input_tokens, output_tokens, cost_usd, scoring_cost_usd, duration_ms, replayed, restarts
FROM _trials;

DROP VIEW model_calls;

-- Replies that were taken over keep their counts for the limits, and add nothing to the totals.
CREATE VIEW model_calls AS
SELECT run_id, task_id, repeat, position, step, purpose, attempt, model, finish, reply,
    iif(source IN ('fork', 'resume'), 0, c.input_tokens) AS input_tokens,
    iif(source IN ('fork', 'resume'), 0, c.output_tokens) AS output_tokens,
    iif(source IN ('fork', 'resume'), NULL, cached_tokens) AS cached_tokens,
    iif(source IN ('fork', 'resume'), NULL, cache_write_tokens) AS cache_write_tokens,
    iif(source IN ('fork', 'resume'), NULL, reasoning_tokens) AS reasoning_tokens,
    c.cost_usd, started_at, c.duration_ms, c.error, cause, source, original_cost_usd
FROM _model_calls c JOIN _trials t ON t.id = trial
"""

_ROLES_AND_FAULTS = """
ALTER TABLE _model_calls ADD COLUMN role TEXT;
ALTER TABLE _model_calls ADD COLUMN charges TEXT;

ALTER TABLE _tool_calls ADD COLUMN strike TEXT;

ALTER TABLE _tool_calls ADD COLUMN told TEXT;

DROP VIEW tool_calls;

CREATE VIEW tool_calls AS
SELECT run_id, task_id, repeat, position, step, call_id, name, arguments, raw_arguments, result,
    c.error, fault, state_change, images, started_at, c.duration_ms, strike, told
FROM _tool_calls c JOIN _trials t ON t.id = trial;

-- So that a run without roles is summed without reading its calls.
CREATE INDEX _calls_of_roles ON _model_calls (trial) WHERE role IS NOT NULL;

ALTER TABLE _trials ADD COLUMN log TEXT;

ALTER TABLE _trials ADD COLUMN our_tools TEXT;

UPDATE _trials SET our_tools = (
    SELECT json_group_array(json_extract(tool.value, '$.name'))
    FROM runs, json_each(runs.agent, '$.tools') tool WHERE runs.id = run_id
) WHERE run_id IN (
    SELECT runs.id FROM runs, json_each(runs.agent) setting
    WHERE setting.key IN ('entry', 'command', 'url') AND setting.value IS NOT NULL
);

-- `migrate` writes them again, with the calls as a trace shows them.
DELETE FROM _texts;

DROP VIEW model_calls;

-- Replies that were taken over keep their counts for the limits, and add nothing to the totals.
CREATE VIEW model_calls AS
SELECT run_id, task_id, repeat, position, step, purpose, attempt, model, finish, reply,
    iif(source IN ('fork', 'resume'), 0, c.input_tokens) AS input_tokens,
    iif(source IN ('fork', 'resume'), 0, c.output_tokens) AS output_tokens,
    iif(source IN ('fork', 'resume'), NULL, cached_tokens) AS cached_tokens,
    iif(source IN ('fork', 'resume'), NULL, cache_write_tokens) AS cache_write_tokens,
    iif(source IN ('fork', 'resume'), NULL, reasoning_tokens) AS reasoning_tokens,
    c.cost_usd, started_at, c.duration_ms, c.error, cause, source, original_cost_usd, role
FROM _model_calls c JOIN _trials t ON t.id = trial
"""

MIGRATIONS = (_FIRST_SCHEMA, _RUN_SPECS_AND_OWN_AGENTS, _ROLES_AND_FAULTS)
VERSION = len(MIGRATIONS)


def migrate(db: sqlite3.Connection, version: int) -> None:
    """Apply the migrations that follow `version`, in one transaction."""
    stamps = [f"PRAGMA application_id = {APPLICATION_ID}", f"PRAGMA user_version = {VERSION}"]
    db.executescript(";".join(["BEGIN IMMEDIATE", *MIGRATIONS[version:], *stamps]))
    sql = "SELECT id FROM _trials WHERE id NOT IN (SELECT trial FROM _texts) AND status != ?"
    for [trial] in db.execute(sql, ("running",)).fetchall():
        search_text.save(db, trial)
    db.execute("COMMIT")
