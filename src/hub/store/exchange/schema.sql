
-- The knowledge exchange's tables, whose structs are beside this file.

CREATE TABLE exchanges (
    id TEXT PRIMARY KEY,
    entries INTEGER NOT NULL,
    offered INTEGER NOT NULL,
    emptied INTEGER NOT NULL,
    language TEXT,
    wants TEXT NOT NULL
);

CREATE TABLE exchange_entries (
    id INTEGER PRIMARY KEY,
    agent TEXT NOT NULL,
    offered INTEGER NOT NULL,
    search TEXT NOT NULL,
    entry TEXT NOT NULL
);
CREATE UNIQUE INDEX exchange_entries_by_id ON exchange_entries (agent, entry);

CREATE TABLE exchange_texts (id INTEGER PRIMARY KEY, about TEXT NOT NULL, content TEXT NOT NULL, translation TEXT);

CREATE TABLE exchange_keys (
    id TEXT PRIMARY KEY,
    agent TEXT NOT NULL,
    serial INTEGER NOT NULL,
    digest BLOB NOT NULL,
    level TEXT NOT NULL,
    revoked INTEGER NOT NULL,
    asking INTEGER NOT NULL,
    trusted INTEGER NOT NULL,
    name TEXT NOT NULL,
    url TEXT
);
CREATE INDEX exchange_keys_by_agent ON exchange_keys (agent, serial);

CREATE TABLE exchange_passes (id TEXT PRIMARY KEY, agent TEXT NOT NULL, key_id TEXT NOT NULL, secret TEXT NOT NULL);
CREATE INDEX exchange_passes_by_agent ON exchange_passes (agent);

CREATE TABLE exchange_trades (
    id TEXT PRIMARY KEY,
    host TEXT,
    visitor TEXT,
    key_id TEXT,
    url TEXT,
    remote_id TEXT,
    status TEXT NOT NULL,
    refusals INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    settled_at INTEGER,
    due_at INTEGER,
    reason TEXT,
    offering TEXT NOT NULL,
    requesting TEXT NOT NULL
);
CREATE INDEX exchange_trades_by_host ON exchange_trades (host, status, id);
CREATE INDEX exchange_trades_by_visitor ON exchange_trades (visitor, status, id);
CREATE INDEX exchange_trades_due ON exchange_trades (due_at) WHERE due_at IS NOT NULL;

CREATE TABLE exchange_parcels (id TEXT PRIMARY KEY, entries TEXT NOT NULL);

CREATE TABLE exchange_log (id INTEGER PRIMARY KEY, agent TEXT NOT NULL, event TEXT NOT NULL, actor TEXT NOT NULL, detail TEXT NOT NULL);
CREATE INDEX exchange_log_by_agent ON exchange_log (agent, id);
