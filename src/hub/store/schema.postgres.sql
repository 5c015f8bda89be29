CREATE INDEX letters_by_recipient ON letters (stage, recipient, id);
CREATE INDEX letters_by_sender ON letters (sender, kind, ended_at, id);
CREATE INDEX letters_due ON letters (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX letters_undelivered ON letters (priority, id) WHERE settled_at IS NULL;
CREATE VIEW mail AS SELECT * FROM letters;

CREATE INDEX agents_listed ON agents (serial) WHERE removed = 0 AND demo = 0;
CREATE INDEX exchange_entries_listed ON exchange_entries (agent, id);

-- SQLite's name for a substring search, so that one query serves both.
CREATE FUNCTION instr(text, text) RETURNS integer LANGUAGE sql IMMUTABLE AS 'SELECT strpos($1, $2)';

CREATE FUNCTION audit_guard() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_OP <> 'DELETE' THEN
        RAISE 'audit records cannot be changed';
    ELSIF OLD.seq > (SELECT pruned_seq FROM head WHERE id = 1) THEN
        RAISE 'audit records leave only by kizuna audit prune';
    END IF;
    RETURN OLD;
END $$;

CREATE TRIGGER audit_never_changes BEFORE UPDATE OR TRUNCATE ON audit FOR EACH STATEMENT EXECUTE FUNCTION audit_guard();
CREATE TRIGGER audit_is_only_pruned BEFORE DELETE ON audit FOR EACH ROW EXECUTE FUNCTION audit_guard();

-- These rows change with every batch: leave room for new versions on the same page.
ALTER TABLE mailboxes SET (fillfactor = 50);
