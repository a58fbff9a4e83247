CREATE EXTENSION IF NOT EXISTS vector;
CREATE EXTENSION IF NOT EXISTS btree_gin;

CREATE TABLE members (
    workspace text, name text, role text NOT NULL,
    PRIMARY KEY (workspace, name)
);
CREATE TABLE tokens (
    workspace text, digest text, member text NOT NULL, expires timestamptz, revoked timestamptz,
    PRIMARY KEY (workspace, digest),
    FOREIGN KEY (workspace, member) REFERENCES members
);
CREATE TABLE projects (
    workspace text, project text, length bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (workspace, project)
);
CREATE TABLE entries (
    workspace text, project text, seq bigint,
    hash text NOT NULL, replica text NOT NULL, op text NOT NULL, memory text NOT NULL, object text NOT NULL,
    author text NOT NULL, at timestamptz NOT NULL DEFAULT now(), waits boolean NOT NULL, change bytea NOT NULL,
    PRIMARY KEY (workspace, project, seq),
    UNIQUE (workspace, project, hash)
);
CREATE INDEX ON entries (workspace, project, replica, author, seq);
CREATE INDEX ON entries (workspace, project, seq) WHERE op IN ('reject', 'erase', 'lift');
CREATE INDEX ON entries (workspace, project, memory) WHERE waits;
CREATE TABLE objects (
    workspace text, project text, name text, memory text NOT NULL, data bytea NOT NULL,
    only_for text NOT NULL, -- its author, until it is approved; reviewers can read it too
    PRIMARY KEY (workspace, project, name)
);
CREATE TABLE passages (
    workspace text, project text, event text, part smallint,
    session text NOT NULL, author text NOT NULL, speaker text NOT NULL, at timestamptz, text text NOT NULL,
    words tsvector GENERATED ALWAYS AS (strip(to_tsvector('english', text))) STORED,
    vector halfvec(384),
    PRIMARY KEY (workspace, project, event, part)
);
-- As an expression, so that no plan takes the primary key for a project that its statistics don't know yet.
CREATE INDEX ON passages USING gin ((workspace || '/' || project), words);
-- Each vector's sign bits, in rows narrow enough to scan.
CREATE TABLE signs (
    workspace text, project text, event text, part smallint, model text NOT NULL, bits bit(384) NOT NULL,
    PRIMARY KEY (workspace, project, event, part),
    FOREIGN KEY (workspace, project, event, part) REFERENCES passages ON DELETE CASCADE
);

-- Every request takes this role, which sees one workspace, even if the hub logs in as a superuser.
DO $$
DECLARE name text;
BEGIN
    IF NOT EXISTS (SELECT FROM pg_roles WHERE rolname = 'afterword_request') THEN
        CREATE ROLE afterword_request NOLOGIN;
    END IF;
    IF NOT pg_has_role('afterword_request', 'USAGE') THEN
        GRANT afterword_request TO CURRENT_USER;
    END IF;
    FOREACH name IN ARRAY '{members,tokens,projects,entries,objects,passages,signs}'::text[] LOOP
        EXECUTE format('ALTER TABLE %I ENABLE ROW LEVEL SECURITY', name);
        EXECUTE format(
            'CREATE POLICY own ON %I USING (workspace = (SELECT current_setting(''afterword.workspace'')))', name
        );
        EXECUTE format('GRANT SELECT, INSERT, UPDATE, DELETE ON %I TO afterword_request', name);
    END LOOP;
END $$;
REVOKE UPDATE, DELETE ON entries FROM afterword_request;

-- Row-level security keeps @@ from using its index, so this runs as the owner and names the workspace itself.
CREATE FUNCTION holding(text, text, integer) RETURNS TABLE (event text, part smallint)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path FROM CURRENT SET enable_seqscan = off AS $$
    SELECT event, part FROM passages
    WHERE workspace || '/' || project = current_setting('afterword.workspace') || '/' || $1 AND words @@ $2::tsquery
    LIMIT $3
$$;
REVOKE ALL ON FUNCTION holding FROM PUBLIC;
GRANT EXECUTE ON FUNCTION holding TO afterword_request;
