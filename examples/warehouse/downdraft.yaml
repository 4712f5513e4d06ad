datastores:
  erp: { url: "${ERP_URL:-sqlite:erp.db}", schema: "${ERP_SCHEMA:-}" }
  dwh: { url: "${DWH_URL:-sqlite:dwh.db}", schema: "${DWH_SCHEMA:-}" }
functions:
  line_amount: { args: [quantity, price], returns: "decimal(12,2)", sql: quantity * price }
