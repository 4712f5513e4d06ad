datastores:
  erp: { url: "${ERP_URL:-sqlite:erp.db}", schema: "${ERP_SCHEMA:-}" }
  dwh: { url: "${DWH_URL:-sqlite:dwh.db}", schema: "${DWH_SCHEMA:-}" }
