datastores:
  erp: { url: "${ERP_URL:-sqlite:erp.db}" }
  dwh: { url: "${DWH_URL:-sqlite:dwh.db}" }
