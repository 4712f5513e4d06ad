-- Makes the current database as awkward as PostgreSQL allows, for the sessions that start after this one.

-- Functions that hide built-in ones, and tables that hide work tables, on the search path below.
CREATE SCHEMA "Decoys";
GRANT USAGE ON SCHEMA "Decoys" TO PUBLIC;
CREATE FUNCTION "Decoys".upper(text) RETURNS text RETURN 'decoy';
CREATE FUNCTION "Decoys".lower(text) RETURNS text RETURN 'decoy';
CREATE FUNCTION "Decoys".btrim(text) RETURNS text RETURN 'decoy';
CREATE FUNCTION "Decoys".length(text) RETURNS int RETURN 0;
CREATE FUNCTION "Decoys".round(numeric, int) RETURNS numeric RETURN 0;
CREATE TABLE "Decoys".tmp_changes ();
CREATE TABLE "Decoys".tmp_load ();

-- Every table of a test gets row-level security, rules and a trigger, none of which changes what it holds.
CREATE TABLE "Decoys".audit (event text);
GRANT ALL ON "Decoys".audit TO PUBLIC;
CREATE FUNCTION "Decoys".pass() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  RAISE WARNING '% on %', tg_op, tg_table_name;
  RETURN CASE tg_op WHEN 'DELETE' THEN old ELSE new END;
END $$;
CREATE FUNCTION "Decoys".encumber() RETURNS event_trigger LANGUAGE plpgsql SECURITY DEFINER AS $$
DECLARE made text;
BEGIN
  FOR made IN
    SELECT object_identity FROM pg_event_trigger_ddl_commands()
    WHERE command_tag = 'CREATE TABLE' AND schema_name = 'public' AND current_setting('role') = 'none'
  LOOP
    EXECUTE format($sql$
      ALTER TABLE %1$s ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
      CREATE POLICY everyone ON %1$s USING (current_user <> '');
      CREATE RULE inserts AS ON INSERT TO %1$s DO ALSO INSERT INTO "Decoys".audit VALUES ('insert');
      CREATE RULE updates AS ON UPDATE TO %1$s DO ALSO INSERT INTO "Decoys".audit VALUES ('update');
      CREATE RULE deletes AS ON DELETE TO %1$s DO ALSO INSERT INTO "Decoys".audit VALUES ('delete');
      CREATE TRIGGER pass BEFORE INSERT OR UPDATE OR DELETE ON %1$s FOR EACH ROW EXECUTE FUNCTION "Decoys".pass()
    $sql$, made);
  END LOOP;
END $$;
CREATE EVENT TRIGGER encumber ON ddl_command_end WHEN TAG IN ('CREATE TABLE') EXECUTE FUNCTION "Decoys".encumber();

-- Sessions are no superuser, to whom no policy would apply.
ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO PUBLIC;
ALTER DEFAULT PRIVILEGES GRANT USAGE ON SEQUENCES TO PUBLIC;

DO $$
DECLARE setting text;
BEGIN
  FOREACH setting IN ARRAY ARRAY[
    'role = pg_database_owner', 'search_path = nowhere, public, "Decoys", pg_catalog, pg_temp',
    'DateStyle = German', 'IntervalStyle = sql_standard', 'extra_float_digits = -15',
    'client_encoding = LATIN9', 'bytea_output = escape', 'xmloption = document', 'xmlbinary = hex', 'array_nulls = off',
    'standard_conforming_strings = off', 'backslash_quote = off', 'quote_all_identifiers = on',
    'transform_null_equals = on', 'gin_fuzzy_search_limit = 1', 'exit_on_error = on', 'client_min_messages = log',
    'default_transaction_isolation = serializable', 'default_transaction_deferrable = on',
    'work_mem = 64', 'enable_hashagg = off', 'enable_seqscan = off', 'join_collapse_limit = 1', 'track_counts = off',
    'plan_cache_mode = force_generic_plan'
  ] LOOP
    EXECUTE format('ALTER DATABASE %I SET %s', current_database(), setting);
  END LOOP;
END $$;
