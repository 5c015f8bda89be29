-- A directory search reads this index alone, not the wide rows.
CREATE INDEX agents_listed ON agents (serial, admission, enabled, id, search) WHERE removed = 0 AND demo = 0;

CREATE TRIGGER audit_never_changes BEFORE UPDATE ON audit
BEGIN SELECT RAISE(ABORT, 'audit records cannot be changed'); END;

CREATE TRIGGER audit_is_only_pruned BEFORE DELETE ON audit WHEN OLD.seq > (SELECT pruned_seq FROM head)
BEGIN SELECT RAISE(ABORT, 'audit records leave only by kizuna audit prune'); END;

-- REPLACE would get past both.
CREATE TRIGGER audit_is_never_replaced BEFORE INSERT ON audit WHEN NEW.seq <= (SELECT max(seq) FROM audit)
BEGIN SELECT RAISE(ABORT, 'audit records can only be appended'); END;
