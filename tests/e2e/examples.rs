//! Runs each folder of `examples/` by the command that the manual gives.

use std::process::Command;

use crate::support::{
    Cases, Database, Layout, Outcome, Project, Server, Snapshots, entries, in_each_layout, repository,
};

/// Each example with the files that it exports, after its last night.
const EXAMPLES: &[(&str, &[(&str, &str)])] = &[
    ("deletes", &[("dim_store", "store,town,is_open\n1,Ghent,true\n2,Lille,false\n3,Breda,true\n4,Aachen,true\n")]),
    (
        "duplicates",
        &[(
            "parcels",
            "parcel,scanned,place\n\
             501,2025-03-02 13:20:00,Delivered\n\
             502,2025-03-01 11:05:00,Shop\n\
             503,2025-03-02 18:00:00,Hub\n",
        )],
    ),
    (
        "history",
        &[(
            "dim_customer",
            "customer_sk,customer_id,name,city,valid_from,valid_to,is_current\n\
             1,1,Harbour Café,Ghent,2025-03-01 00:00:00,2025-03-02 00:00:00,false\n\
             4,1,Harbour Café,Bruges,2025-03-02 00:00:00,9999-12-31 00:00:00,true\n\
             2,2,Mill Bakery,Lille,2025-03-01 00:00:00,9999-12-31 00:00:00,true\n\
             3,3,Corner Deli,Breda,2025-03-01 00:00:00,2025-03-02 00:00:00,false\n\
             5,3,Corner Deli,Breda,2025-03-03 00:00:00,9999-12-31 00:00:00,true\n\
             6,4,Station Kiosk,Aachen,2025-03-03 00:00:00,9999-12-31 00:00:00,true\n",
        )],
    ),
    (
        "overwrite",
        &[(
            "dim_product",
            "sku,name,price\nK-100,Kettle,34.90\nM-210,Mug,6.50\nS-400,Strainer,4.25\nT-330,Teapot,24.00\n",
        )],
    ),
    (
        "update_as_insert",
        &[(
            "rate_log",
            "rate_sk,currency,per_euro,seen\n\
             1,CHF,0.9400,2025-03-01\n\
             2,DKK,7.4600,2025-03-01\n\
             3,CHF,0.9525,2025-03-02\n\
             4,NOK,11.7000,2025-03-02\n",
        )],
    ),
    (
        "warehouse",
        &[
            (
                "sales_by_region",
                "ordered,region,orders,amount\n\
                 2025-02-28,North,1,79.80\n\
                 2025-03-01,East,1,78.00\n\
                 2025-03-01,South,2,1275.00\n\
                 2025-03-02,East,1,13.00\n\
                 2025-03-02,North,1,39.00\n\
                 2025-03-02,South,1,34.90\n\
                 2025-03-02,Unknown,1,34.90\n\
                 2025-03-03,East,1,12.75\n\
                 2025-03-03,South,1,8.50\n",
            ),
            ("rejected_sales", "channel,order_id,sku,quantity,failed_rules\nweb,74,X-000,1,known_product\n"),
        ],
    ),
];

const VARIABLES: [&str; 4] = ["ERP_URL", "ERP_SCHEMA", "DWH_URL", "DWH_SCHEMA"];

fn copy_of_examples() -> Project {
    let project = Project::empty();
    project.copy(&repository().join("examples"), ".");
    project
}

fn run(project: &Project, arguments: &[&str]) {
    let mut command = Command::new("bash");
    command.arg(project.path("run")).args(arguments).env("DOWNDRAFT", env!("CARGO_BIN_EXE_downdraft"));
    Outcome::of(VARIABLES.iter().fold(&mut command, Command::env_remove)).success();
}

fn each_example_gives_its_files(layout: Layout) {
    let project = copy_of_examples();
    let [erp, _, dwh] = layout.servers().map(|server| (server != Server::Sqlite).then(|| Database::new(server)));
    let mut cases = Cases::default();
    for (name, files) in EXAMPLES {
        cases.check(name, || {
            if let (Some(erp), Some(dwh)) = (&erp, &dwh) {
                [erp, dwh].into_iter().for_each(Database::drop_tables);
                project.write(&format!("{name}/.env.server"), format!("ERP_URL={}\nDWH_URL={}\n", erp.url, dwh.url));
                run(&project, &[name, "--env", "server"]);
                assert!(!dwh.tables().is_empty(), "the example did not use the server");
            } else {
                run(&project, &[name]);
            }
            for (file, content) in *files {
                assert_eq!(project.read(&format!("{name}/out/{file}.csv")).as_deref(), Some(*content), "{file}");
            }
        });
    }
}

in_each_layout!(results, each_example_gives_its_files);

#[test]
fn the_warehouse_deploys_to_an_empty_database_and_survives_a_new_column_and_a_late_member() {
    let (project, database) = (copy_of_examples(), Database::new(Server::Postgres));
    let call = |verb: &str, night: &str| {
        let mut command = project.command(&[verb, "warehouse", "--env=postgres", "--as-of", night]);
        VARIABLES.iter().fold(&mut command, Command::env_remove);
        Outcome::of(command.env("ERP_URL", database.url.as_str()).env("DWH_URL", database.url.as_str())).success();
    };
    call("check", "2025-03-01");
    call("run", "2025-03-01..2025-03-02");
    let late = "SELECT customer_sk, region, is_inferred::int, first_loaded
        FROM dwh.fact_sales JOIN dwh.dim_customer USING (customer_sk) WHERE order_id = 76";
    assert_eq!(database.lines(late), ["6 | Not known yet | 1 | 2025-03-02"]);

    call("check", "2025-03-03");
    call("run", "2025-03-03");
    assert_eq!(database.lines(late), ["6 | East | 0 | 2025-03-02"]);
    let versions = "SELECT customer_sk, name, coalesce(segment, '-'), is_current::int FROM dwh.dim_customer ORDER BY 1";
    let wanted = [
        "0 | Unknown | - | 1",
        "1 | Harbour Café | - | 0",
        "2 | Mill Bakery | retail | 1",
        "3 | Corner Deli | retail | 1",
        "4 | Harbour Café | hospitality | 1",
        "5 | Station Kiosk | retail | 1",
        "6 | Ferry Bar | hospitality | 1",
    ];
    assert_eq!(database.lines(versions), wanted);
    assert_eq!(database.lines("SELECT channel FROM dwh.sales_by_channel ORDER BY 1"), ["erp", "web"]);
}

#[test]
fn every_example_is_listed() {
    let folders = entries(&repository().join("examples")).into_iter().filter(|path| path.is_dir());
    let names: Vec<_> = folders.map(|path| path.file_name().unwrap().to_owned()).collect();
    assert_eq!(names, EXAMPLES.iter().map(|(name, _)| *name).collect::<Vec<_>>());
}

#[test]
fn snapshots() {
    let project = copy_of_examples();
    let mut cases = Cases::default();
    for (name, _) in EXAMPLES {
        cases.check(name, || {
            run(&project, &[name]);
            let files = entries(&project.path(name));
            let flows = files.iter().filter_map(|path| path.file_name()?.to_str()?.strip_suffix(".yaml"));
            for flow in flows.filter(|flow| !["downdraft", "source_system", "export"].contains(flow)) {
                let arguments = [&format!("{name}/{flow}.yaml"), "--as-of=2025-03-03"];
                Snapshots::new(&format!("examples/{name}/{flow}")).assert_compiled(&project, &arguments, &[]);
            }
        });
    }
}

#[test]
fn a_dimension_with_every_history_feature_has_a_script_that_is_short_enough_to_review() {
    let project = copy_of_examples();
    run(&project, &["warehouse"]);
    let flow =
        project.read("warehouse/dim_customer.yaml").unwrap().replace("c.*", "c.customer_id, trim(c.name) AS name");
    let (without_members, _) = flow.split_once("      unknown_member").unwrap();
    project.write("warehouse/dim_customer.yaml", without_members.replace("dwh.dim_customer", "dwh.customers"));
    project.output(&["run", "warehouse/dim_customer.yaml", "--as-of=2025-03-03"]);
    let script = project.output(&["sql", "warehouse/dim_customer.yaml", "--as-of=2025-03-03", "--dialect=postgres"]);
    assert!(script.lines().count() < 170, "{script}");
    assert_eq!([script.matches(": check that ").count(), script.matches("THEN 'delete'").count()], [6, 1], "{script}");
}
