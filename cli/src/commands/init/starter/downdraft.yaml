# yaml-language-server: $schema=.schemas/project.json
datastores:
  # A SQLite file needs no server. For PostgreSQL, put DWH_URL=postgres://USER@HOST/DATABASE in .env.
  dwh:
    url: "${DWH_URL:-sqlite:warehouse.db}"
