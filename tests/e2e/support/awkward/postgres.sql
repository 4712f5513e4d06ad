-- Makes the current database as awkward as PostgreSQL allows, for the sessions that start after this one.

DO $$
DECLARE setting text;
BEGIN
  FOREACH setting IN ARRAY ARRAY[
    'DateStyle = German', 'extra_float_digits = -15', 'default_transaction_isolation = serializable'
  ] LOOP
    EXECUTE format('ALTER DATABASE %I SET %s', current_database(), setting);
  END LOOP;
END $$;
