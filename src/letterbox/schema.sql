-- A box's tables. spool.rs explains them.

CREATE TABLE box (id TEXT NOT NULL);

CREATE TABLE letters (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    high_priority INTEGER NOT NULL,
    stage TEXT NOT NULL,
    passed_over INTEGER NOT NULL,
    received_at INTEGER NOT NULL,
    changed_at INTEGER NOT NULL,
    size INTEGER NOT NULL,
    json TEXT
);
CREATE INDEX letters_by_stage ON letters (stage, seq, size, id);
CREATE INDEX letters_to_run ON letters (high_priority DESC, seq) WHERE stage = 'pending' AND kind = 'task' AND passed_over = 0;

CREATE TABLE outbox (
    seq INTEGER PRIMARY KEY,
    letter TEXT NOT NULL,
    path TEXT NOT NULL,
    key TEXT NOT NULL,
    body TEXT NOT NULL,
    from_worker INTEGER NOT NULL
);
