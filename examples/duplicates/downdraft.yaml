# Both datastores name one database, so the whole load is pushed down.
datastores:
  src: { url: "${DWH_URL:-sqlite:example.db}" }
  dwh: { url: "${DWH_URL:-sqlite:example.db}" }
