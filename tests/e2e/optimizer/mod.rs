//! The optimizer: its choices, on catalogs without a server and on real databases.

mod choices;
mod estimates;
mod joins;
mod live;
mod stored_order;
mod tpch;

use serde_json::{Value as Json, json};

use crate::support::Project;

const ERP: &str = "
tables:
  sales:
    rows: 4000000
    primary_key: [id]
    columns: { id: int, shop: int, item: int, day: date, amount: int, note: text }
  items: { rows: 50000, primary_key: [id], columns: { id: int, name: text, kind: text } }
  newcomers: { rows: 1000, primary_key: [id], columns: { id: int, name: text } }
  everyone: { rows: 2500000, primary_key: [id], columns: { id: int, name: text } }
";
const CRM: &str = "
tables:
  shops: { rows: 200, primary_key: [id], columns: { id: int, name: text, region: text } }
  visits: { rows: 90000, columns: { shop: int, day: date, note: text } }
";
const DWH: &str = "
tables:
  people: { rows: 2500000, primary_key: [id], columns: { id: int, name: text } }
  heap: { rows: 2500000, columns: { id: int, name: text } }
  claims: { rows: 50000, primary_key: [sale], columns: { sale: int, reason: text } }
  facts: { rows: 9000000, columns: { shop: int, day: date, amount: int } }
";

/// Three datastores that are known only from their catalogs: `erp` and `dwh` on PostgreSQL, and `crm` on SQLite.
fn offline(mut settings: Json) -> Project {
    let project = Project::empty();
    for (name, dialect, catalog) in [("erp", "postgres", ERP), ("crm", "sqlite", CRM), ("dwh", "postgres", DWH)] {
        settings[name]["dialect"] = dialect.into();
        project.write(&format!("catalog/{name}.yaml"), catalog);
    }
    project.write("downdraft.yaml", json!({ "datastores": settings }).to_string());
    project
}

/// The steps of a flow that loads the query `q` into a new table.
fn loading(sql: &str) -> Json {
    json!({ "q": { "query": sql }, "load": { "target": { "from": "q", "table": "dwh.result", "create": true } } })
}

fn write_flow(project: &Project, steps: &Json) {
    project.write("flow.yaml", json!({ "steps": steps }).to_string());
}

fn explained(project: &Project, steps: &Json, options: &[&str]) -> Json {
    write_flow(project, steps);
    project.json(&[&["explain", "flow.yaml"], options].concat())
}
