-- The hub's tables, for both engines. Each has a struct in rows.rs, which explains its columns.

CREATE TABLE head (
    id INTEGER PRIMARY KEY,
    hub_id TEXT NOT NULL,
    version INTEGER NOT NULL,
    directory_version INTEGER NOT NULL,
    change_seq INTEGER NOT NULL,
    last_id INTEGER NOT NULL,
    filed_through INTEGER NOT NULL,
    unfiled INTEGER NOT NULL,
    agents INTEGER NOT NULL,
    agents_seen INTEGER NOT NULL,
    undelivered INTEGER NOT NULL,
    retrying INTEGER NOT NULL,
    delivering INTEGER NOT NULL,
    chores_at INTEGER NOT NULL,
    audit_seq INTEGER NOT NULL,
    audit_hash BLOB NOT NULL,
    audit_at INTEGER NOT NULL,
    pruned_seq INTEGER NOT NULL,
    pruned_hash BLOB NOT NULL
);

CREATE TABLE settings (id INTEGER PRIMARY KEY, json TEXT NOT NULL);

CREATE TABLE agents (
    id TEXT PRIMARY KEY,
    serial INTEGER NOT NULL,
    removed INTEGER NOT NULL,
    enabled INTEGER NOT NULL,
    revoked INTEGER NOT NULL,
    admission TEXT NOT NULL,
    probes INTEGER NOT NULL,
    guest INTEGER NOT NULL,
    demo INTEGER NOT NULL,
    home TEXT,
    token BLOB NOT NULL,
    secret TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    name TEXT NOT NULL,
    webhook_url TEXT,
    tags TEXT NOT NULL,
    accept_from TEXT NOT NULL,
    blocked TEXT NOT NULL,
    capabilities TEXT NOT NULL,
    search TEXT NOT NULL,
    a2a TEXT,
    card TEXT
);
CREATE UNIQUE INDEX agents_by_token ON agents (token);
CREATE INDEX agents_by_home ON agents (home) WHERE home IS NOT NULL;
CREATE INDEX agents_pending ON agents (serial) WHERE removed = 0 AND demo = 0 AND admission <> 'active';
CREATE INDEX agents_transient ON agents (updated_at) WHERE removed = 0 AND (demo = 1 OR admission = 'probing');

CREATE TABLE names (folded TEXT PRIMARY KEY, agent TEXT NOT NULL) WITHOUT ROWID;

CREATE TABLE tags (folded TEXT NOT NULL, agent TEXT NOT NULL, PRIMARY KEY (folded, agent)) WITHOUT ROWID;

CREATE TABLE mailboxes (
    agent TEXT PRIMARY KEY,
    undelivered INTEGER NOT NULL,
    delivered_unread INTEGER NOT NULL,
    unanswered INTEGER NOT NULL,
    backlog INTEGER NOT NULL,
    last_task INTEGER NOT NULL,
    last_seen_at INTEGER,
    woken_through INTEGER NOT NULL,
    woken_for TEXT,
    woken_at INTEGER NOT NULL,
    wakes INTEGER NOT NULL,
    wakes_since INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX mailboxes_by_presence ON mailboxes (last_seen_at) WHERE last_seen_at IS NOT NULL;

-- Content is kept apart, so that a change of state rewrites a narrow row.
CREATE TABLE letters (
    id INTEGER PRIMARY KEY,
    kind TEXT NOT NULL,
    sender TEXT NOT NULL,
    alias TEXT,
    guest INTEGER NOT NULL,
    demo INTEGER NOT NULL,
    recipient TEXT NOT NULL,
    reply_to INTEGER,
    parent INTEGER,
    depth INTEGER NOT NULL,
    priority TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    deadline_at INTEGER,
    size INTEGER NOT NULL,
    digest BLOB NOT NULL,
    status TEXT NOT NULL,
    stage TEXT NOT NULL,
    attempts TEXT,
    push_at INTEGER,
    settled_at INTEGER,
    audit_seq INTEGER,
    read_at INTEGER,
    retried_as INTEGER,
    state TEXT,
    report INTEGER,
    events INTEGER NOT NULL,
    event_bytes INTEGER NOT NULL,
    answered INTEGER NOT NULL,
    stalled INTEGER NOT NULL,
    reminded INTEGER NOT NULL,
    heard_at INTEGER,
    ended_at INTEGER NOT NULL,
    erased INTEGER NOT NULL,
    filed INTEGER NOT NULL,
    due_at INTEGER
);
-- To find letters by recipient, sender, timer or lack of an outcome, query the view `mail`, which each engine defines
-- with its indexes.
CREATE INDEX letters_by_task ON letters (reply_to) WHERE reply_to IS NOT NULL;
CREATE INDEX letters_to_push ON letters (recipient, push_at, priority, id) WHERE push_at IS NOT NULL;

CREATE TABLE contents (id INTEGER PRIMARY KEY, summary TEXT NOT NULL, json TEXT NOT NULL);

CREATE TABLE reports (
    id INTEGER PRIMARY KEY,
    task INTEGER NOT NULL,
    state TEXT NOT NULL,
    reported_by TEXT NOT NULL,
    reported_at INTEGER NOT NULL,
    relayed_to INTEGER,
    late INTEGER NOT NULL,
    unread_followups INTEGER NOT NULL,
    erased INTEGER NOT NULL,
    size INTEGER NOT NULL,
    digest BLOB NOT NULL,
    message_digest BLOB NOT NULL,
    message TEXT,
    result TEXT
);
CREATE INDEX reports_by_task ON reports (task, id);

CREATE TABLE repeats (id TEXT PRIMARY KEY, created_at INTEGER NOT NULL, request BLOB NOT NULL, reply TEXT NOT NULL);
CREATE INDEX repeats_by_age ON repeats (created_at);

CREATE TABLE lanes (agent TEXT PRIMARY KEY, due_at INTEGER NOT NULL, lease TEXT) WITHOUT ROWID;
CREATE INDEX lanes_due ON lanes (due_at);

CREATE TABLE invites (
    id TEXT PRIMARY KEY,
    token BLOB NOT NULL,
    uses_left INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    expires_at INTEGER NOT NULL,
    guest INTEGER NOT NULL,
    rekeys TEXT,
    draft TEXT
);
CREATE UNIQUE INDEX invites_by_token ON invites (token);

CREATE TABLE homes (
    id TEXT PRIMARY KEY,
    token BLOB NOT NULL,
    invite TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    revoked INTEGER NOT NULL
);
CREATE UNIQUE INDEX homes_by_token ON homes (token);

CREATE TABLE quotas (id TEXT PRIMARY KEY, opened_at INTEGER NOT NULL, used INTEGER NOT NULL);

CREATE TABLE sessions (id BLOB PRIMARY KEY, cookie BLOB, expires_at INTEGER NOT NULL);

-- Whose mail each commit touched, for the hubs that share a PostgreSQL database.
CREATE TABLE changes (seq INTEGER PRIMARY KEY, agents TEXT NOT NULL);

CREATE TABLE audit (
    seq INTEGER PRIMARY KEY,
    written_at INTEGER NOT NULL,
    class TEXT NOT NULL,
    nth INTEGER NOT NULL,
    letter INTEGER,
    actor TEXT NOT NULL,
    subject TEXT,
    enqueued_at INTEGER,
    outcome TEXT NOT NULL,
    attempt_count INTEGER NOT NULL,
    attempts TEXT NOT NULL,
    digest BLOB,
    note TEXT,
    hash BLOB NOT NULL
);
CREATE INDEX audit_by_class ON audit (class, written_at, seq);

-- The A2A adapter's tables, whose structs are in a2a.rs.

CREATE TABLE a2a_tasks (id INTEGER PRIMARY KEY, context TEXT NOT NULL);

CREATE TABLE a2a_pushes (
    id TEXT PRIMARY KEY,
    task INTEGER NOT NULL,
    config TEXT NOT NULL,
    sent_through INTEGER NOT NULL,
    failures INTEGER NOT NULL,
    due_at INTEGER
);
CREATE INDEX a2a_pushes_by_task ON a2a_pushes (task, id);
CREATE INDEX a2a_pushes_due ON a2a_pushes (due_at) WHERE due_at IS NOT NULL;

CREATE TABLE a2a_outward (
    id INTEGER PRIMARY KEY,
    remote_id TEXT,
    context TEXT,
    sent_through INTEGER NOT NULL,
    sent_at INTEGER NOT NULL,
    unreported TEXT,
    reported TEXT NOT NULL,
    due_at INTEGER
);
CREATE INDEX a2a_outward_due ON a2a_outward (due_at) WHERE due_at IS NOT NULL;
