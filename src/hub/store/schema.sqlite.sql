-- Letters enter these indexes in bulk (see `Tx::file_letters`), so the view adds the few that have come since.
CREATE INDEX letters_by_recipient ON letters (stage, recipient, id) WHERE filed = 1;
CREATE INDEX letters_by_sender ON letters (sender, kind, ended_at, id) WHERE filed = 1;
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

-- REPLACE would get past both.
CREATE TRIGGER audit_is_never_replaced BEFORE INSERT ON audit WHEN NEW.seq <= (SELECT max(seq) FROM audit)
BEGIN SELECT RAISE(ABORT, 'audit records can only be appended'); END;
