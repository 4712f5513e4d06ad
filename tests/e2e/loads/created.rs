//! A table that `create` makes holds all that the flow gives it.

use super::{Way, counts, ways};
use crate::support::{Project, in_each_layout};

const LATER_STEPS: &str = "steps:
  changes: { table_comparison: { from: src.ships, table: dwh.fleet, keys: [id], deletes: all } }
  placed: { lookup: { from: changes, table: src.ports, keys: { port: id }, columns: { port_name: name } } }
  marked:
    map_operation:
      from: placed
      insert: { set: { added: current_date } }
      delete: { to: update, set: { removed: current_date } }
  keyed: { key_generation: { from: marked, table: dwh.fleet, column: sk } }
  load: { target: { from: keyed, table: dwh.fleet, create: true } }";

in_each_layout!(columns_that_later_steps_add_are_created, |layout| {
    let project = Project::new(layout);
    project.create("src.ships", "id int, port int", "");
    project.create("src.ports", "id int, name varchar(9)", "5 | Hull");
    project.declare("dwh.fleet", "id int, port_name text, added date, removed date, sk bigint");
    project.write("load.yaml", LATER_STEPS);
    for way in ways(layout) {
        project.database("dwh").execute("DROP TABLE IF EXISTS fleet");
        project.set_rows("src.ships", "1 | 5 \n 2 | 6");
        way.run(&project, &["load.yaml", "--as-of=2025-01-01"]).success();
        project.set_rows("src.ships", "1 | 5");
        way.run(&project, &["load.yaml", "--as-of=2025-01-02"]).success();
        project.assert_rows("dwh.fleet", "1 | Hull | 2025-01-01 | NULL | 1 \n 2 | NULL | 2025-01-01 | 2025-01-02 | 2");
    }
});

in_each_layout!(two_targets_create_a_table_that_holds_both, |layout| {
    let project = Project::new(layout);
    project.create("src.coarse", "id int, depth decimal(4,1)", "1 | 2.5");
    project.create("src.fine", "id bigint, depth decimal(6,3), note varchar(9)", "5000000000 | 1.125 | sonar");
    project.declare("dwh.depths", "id bigint, depth decimal(6,3), note text");
    let flow = "steps:
  first: { target: { from: src.coarse, table: dwh.depths, create: true } }
  second: { target: { from: src.fine, table: dwh.depths, create: true } }";
    project.write("load.yaml", flow);
    project.output(&["run", "load.yaml"]);
    project.assert_rows("dwh.depths", "1 | 2.500 | NULL \n 5000000000 | 1.125 | sonar");
});

in_each_layout!(inferred_values_are_stored_whole_or_refused, |layout| {
    let project = Project::new(layout);
    project.declare("dwh.sales", "id int, count int, price decimal(9,1), zip int, day date");
    let flow = |columns: &str, mode: &str| {
        format!(
            "steps:
  rows: {{ source: {{ file: in.csv{columns} }} }}
  load: {{ target: {{ from: rows, table: dwh.sales, create: true, mode: {mode} }} }}"
        )
    };
    let file = |row: &str| project.write("in.csv", format!("id,count,price,zip,day\n{row}\n"));
    project.write("load.yaml", flow("", "apply"));
    file("1,10,1.5,80331,2025-01-01");
    project.output(&["run", "load.yaml"]);
    let misfits = [
        ("2,0.49,1.5,80331,2025-01-01", "sales.count"),
        ("2,10,1.249,80331,2025-01-01", "sales.price"),
        ("2,10,1.5,01067,2025-01-01", "sales.zip"),
        ("2,10,1.5,80331,2025-01-02 13:14:15", "sales.day"),
    ];
    for (mode, way) in [("apply", Way::Engine), ("upsert, keys: [id]", Way::Pushed)] {
        project.write("load.yaml", flow("", mode));
        for (row, column) in misfits {
            file(row);
            way.run(&project, &["load.yaml"]).failure(1, &[column, "whole"]);
        }
    }
    file("1,10.00,1.500,80331,2025-01-01 00:00:00");
    assert_eq!(counts(&project, &["run", "load.yaml"], "dwh.sales"), [0, 0, 0]);
    project.write("load.yaml", flow(", columns: { price: 'decimal(9,3)' }", "replace"));
    file("1,10,1.249,80331,2025-01-01");
    project.output(&["run", "load.yaml"]);
    project.assert_rows("dwh.sales", "1 | 10 | 1.2 | 80331 | 2025-01-01");
});
