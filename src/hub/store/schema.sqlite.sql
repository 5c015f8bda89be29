-- Letters enter these indexes in bulk (see filing.rs), so the view adds those that have come since.
-- SQLite itself ends each index with the id.
CREATE INDEX letters_by_recipient ON letters (stage, recipient) WHERE filed = 1;
CREATE INDEX letters_by_sender ON letters (sender, kind, ended_at) WHERE filed = 1;
CREATE INDEX letters_due ON letters (due_at) WHERE filed = 1 AND due_at IS NOT NULL;
CREATE INDEX letters_undelivered ON letters (priority) WHERE filed = 1 AND settled_at IS NULL;
CREATE VIEW mail AS
SELECT * FROM letters WHERE filed = 1 UNION ALL
SELECT * FROM letters WHERE id > (SELECT filed_through FROM head WHERE id = 1) AND filed = 0;

-- A directory search reads this index alone, not the wide rows.
CREATE INDEX agents_listed ON agents (serial, admission, enabled, id, search) WHERE removed = 0 AND demo = 0;
-- So does a search of an inventory.
CREATE INDEX exchange_entries_listed ON exchange_entries (agent, id, offered, search);

CREATE TRIGGER audit_never_changes BEFORE UPDATE ON audit
BEGIN SELECT RAISE(ABORT, 'audit records cannot be changed'); END;

CREATE TRIGGER audit_is_only_pruned BEFORE DELETE ON audit WHEN OLD.seq > (SELECT pruned_seq FROM head)
BEGIN SELECT RAISE(ABORT, 'audit records leave only by kizuna audit prune'); END;

-- REPLACE would get past both. With ABORT, every insert would first copy its pages, to be able to undo them.
CREATE TRIGGER audit_is_never_replaced BEFORE INSERT ON audit WHEN NEW.seq <= (SELECT max(seq) FROM audit)
BEGIN SELECT RAISE(FAIL, 'audit records can only be appended'); END;
