//! A development environment beside production: `defer`, and snapshots that are the same in both.

use serde_json::json;

use super::{SQLITE, birds, flow};
use crate::support::{Database, Layout, Project, Server};

/// Production has `sites` and `counts`. Development, under `--env dev`, has nothing yet.
struct Site {
    project: Project,
    prod: String,
    dev: String,
    /// In MariaDB a schema is a database.
    _schemas: Vec<Database>,
}

impl Site {
    fn new(server: Server) -> Self {
        let project = Project::new(Layout::One(server));
        let schemas: Vec<_> = (0..2).filter(|_| server == Server::Mariadb).map(|_| Database::new(server)).collect();
        let (prod, dev) = match &schemas[..] {
            [prod, dev] => (prod.name.clone(), dev.name.clone()),
            _ => {
                project.database("dwh").execute("CREATE SCHEMA prod; CREATE SCHEMA dev");
                ("prod".into(), "dev".into())
            }
        };
        let datastore = json!({ "schema": "${BIRD_SCHEMA}", "defer": prod });
        project.configure(&json!({ "dwh": datastore, "ref": datastore }));
        project.write(".env", format!("BIRD_SCHEMA={prod}"));
        project.write(".env.dev", format!("BIRD_SCHEMA={dev}"));
        let site = Self { project, prod, dev, _schemas: schemas };
        site.create(&site.prod, "sites", 1);
        site.create(&site.prod, "counts", 10);
        site
    }

    fn create(&self, schema: &str, table: &str, value: u32) {
        let dwh = self.project.database("dwh");
        dwh.execute(&format!("CREATE TABLE {schema}.{table} (n int)"));
        dwh.execute(&format!("INSERT INTO {schema}.{table} VALUES ({value})"));
    }

    /// What a step gives in development.
    fn sum(&self, step: &str, more: &[&str]) -> String {
        self.project
            .write("sum.yaml", format!("steps: {{ sum: {step}, save: {{ target: {{ from: sum, file: sum.csv }} }} }}"));
        self.project.output(&[&["run", "sum.yaml", "--env", "dev"], more].concat());
        self.project.read("sum.csv").unwrap().replace("n\n", "").trim().to_owned()
    }
}

#[test]
fn a_table_is_read_from_production_until_development_has_it() {
    const QUERY: &str = "{ query: 'SELECT s.n + c.n AS n FROM dwh.sites s, dwh.counts c' }";
    const NATIVE: &str = "{ sql: { datastore: dwh, text: 'SELECT s.n + c.n AS n FROM sites s, counts c' } }";
    for server in [Server::Postgres, Server::Mariadb] {
        let site = Site::new(server);
        let project = &site.project;
        assert_eq!([site.sum(QUERY, &[]), site.sum(NATIVE, &[])], ["11", "11"]);
        project.output(&["catalog", "--env", "dev"]);

        site.create(&site.dev, "counts", 20);
        assert_eq!([site.sum(NATIVE, &[]), site.sum(QUERY, &[]), site.sum(QUERY, &["--offline"])], ["21", "21", "21"]);
        let deferred = json!([{ "table": "dwh.sites", "schema": site.prod }]);
        assert_eq!(project.json(&["explain", "sum.yaml", "--env", "dev"])["deferred"], deferred);
        project.output(&["catalog", "--env", "dev"]);
        assert_eq!(project.json(&["explain", "sum.yaml", "--env", "dev", "--offline"])["deferred"], deferred);
        assert!(project.output(&["explain", "sum.yaml", "--env", "dev"]).contains("dwh.sites is read from the schema"));
        assert_eq!(project.json(&["explain", "sum.yaml"])["deferred"], json!([]));
    }
}

#[test]
fn a_table_that_the_flow_writes_is_never_deferred() {
    let site = Site::new(Server::Postgres);
    let project = &site.project;
    for (read, written) in
        [("dwh.counts", "dwh.counts"), ("ref.counts", "dwh.counts"), ("dwh.counts", "dwh.dev.counts")]
    {
        project.write("a.yaml", flow(&format!("SELECT n + 1 AS n FROM {read}"), written, ""));
        project.call(&["run", "a.yaml", "--env", "dev"]).failure(2, &[&format!("there is no table `{read}`")]);
    }

    project.write("a.yaml", flow("SELECT n + 1 AS n FROM dwh.sites", "dwh.counts", "create: true"));
    project.write("b.yaml", flow("SELECT n FROM dwh.counts", "dwh.totals", "create: true"));
    assert_eq!(project.json(&["explain", ".", "--env", "dev"])["flows"][1]["deferred"], json!([]));
    project.output(&["run", ".", "--env", "dev"]);
    let both = project.database("dwh").try_query("SELECT t.n || ' ' || c.n FROM dev.totals t, prod.counts c");
    assert_eq!(both.unwrap(), [[Some("2 10".to_owned())]]);
}

#[test]
fn defer_needs_a_schema() {
    let project = birds(SQLITE);
    project.configure(&json!({ "dwh": { "defer": "prod" } }));
    project.call(&["check"]).failure(2, &["`defer` needs a `schema`"]);
}

#[test]
fn snapshots_are_the_same_in_every_environment() {
    let site = Site::new(Server::Postgres);
    let project = &site.project;
    project.write(".env", "BIRD_SCHEMA=prod\nBIRD_OUT=exports");
    project.write(".env.dev", "BIRD_SCHEMA=dev\nBIRD_OUT=scratch");
    project.write(
        "f.yaml",
        "params: { out: { default: '${BIRD_OUT}' } }
steps:
  sum: { query: 'SELECT s.n + c.n AS n, :out AS folder FROM dwh.sites s, dwh.prod.counts c' }
  save: { target: { from: sum, file: '${out}/sum.csv' } }",
    );
    project.output(&["catalog"]);
    project.output(&["test", "--accept"]);
    project.output(&["test", "--env", "dev"]);
    project.output(&["catalog", "--env", "dev"]);
    project.output(&["test", "--env", "dev"]);
    assert!(project.read("snapshots/f.sql").unwrap().contains("\"${BIRD_SCHEMA}\".sites"));

    project.output(&["run", "f.yaml", "--env", "dev"]);
    assert_eq!(project.read("scratch/sum.csv").as_deref(), Some("n,folder\n11,scratch\n"));
}

#[test]
fn snapshots_change_with_row_counts_only_if_the_plan_does() {
    let project = Project::empty();
    project.write("downdraft.yaml", "datastores: { erp: { dialect: postgres }, dwh: { dialect: postgres } }");
    let query = "SELECT s.amount FROM erp.sales s JOIN dwh.claims c ON c.sale = s.id";
    project.write("f.yaml", flow(query, "dwh.refunds", ""));
    let with_rows = |sales: u32, claims: u32| {
        let sales = format!("sales: {{ rows: {sales}, columns: {{ id: int primary key, amount: int }} }}");
        let claims = format!("claims: {{ rows: {claims}, columns: {{ sale: int }} }}");
        project.write("catalog/erp.yaml", format!("tables: {{ {sales} }}"));
        project.write("catalog/dwh.yaml", format!("tables: {{ {claims}, refunds: {{ columns: {{ amount: int }} }} }}"));
    };
    with_rows(400_000, 500);
    project.output(&["test", "--accept"]);
    assert!(project.read("snapshots/f.plan.txt").unwrap().contains("the rows that match the keys of"));
    with_rows(900_000, 700);
    project.output(&["test"]);
    with_rows(10, 900_000);
    assert_eq!(project.call(&["test"]).status, Some(1));
}
