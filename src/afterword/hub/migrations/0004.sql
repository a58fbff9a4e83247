-- For how many days a workspace keeps shared turns. With no row here, it keeps them for ever.
CREATE TABLE retention (workspace text PRIMARY KEY, days double precision NOT NULL);
-- The turns that expired by the time of their arrival. Their own time would not keep them from coming back.
CREATE TABLE expired (workspace text, project text, event text, PRIMARY KEY (workspace, project, event));
ALTER TABLE passages ADD COLUMN received timestamptz NOT NULL DEFAULT now();
CREATE INDEX ON passages (least(at, received));

DO $$
DECLARE name text;
BEGIN
    FOREACH name IN ARRAY '{retention,expired}'::text[] LOOP
        EXECUTE format('ALTER TABLE %I ENABLE ROW LEVEL SECURITY', name);
        EXECUTE format(
            'CREATE POLICY own ON %I USING (workspace = (SELECT current_setting(''afterword.workspace'')))', name
        );
        EXECUTE format('GRANT SELECT ON %I TO afterword_request', name);
    END LOOP;
END $$;
