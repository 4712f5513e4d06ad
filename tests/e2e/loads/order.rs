//! From any state that the foreign keys allow, a run reaches any other.

use itertools::Itertools;

use super::{counts, lines, ways};
use crate::support::{Cases, Layout, Project, Server, in_each_layout};

/// Each table with the tables that its columns `up` and `side` refer to.
type Schema = [(&'static str, &'static str, Option<&'static str>)];

const CHAIN: &Schema = &[("crews", "ships", None), ("ships", "fleets", None), ("fleets", "fleets", None)];
const CIRCLE: &Schema = &[("crews", "ships", Some("crews")), ("ships", "crews", None)];

fn create(project: &Project, schema: &Schema, action: &str) {
    let dwh = project.database("dwh");
    let keys = |up: &str, side: Option<&str>| {
        let key = |(column, parent): (&str, &str)| format!("FOREIGN KEY ({column}) REFERENCES {parent} (id) {action}");
        [("up", up)].into_iter().chain(side.map(|side| ("side", side))).map(key).collect_vec()
    };
    for (name, up, side) in schema {
        project.create(&format!("src.new_{name}"), "id int, up int, side int", "");
        // SQLite cannot add a key later, but lets one refer to a table that is still to come.
        let inline =
            if dwh.server == Server::Sqlite { format!(", {}", keys(up, *side).join(", ")) } else { String::new() };
        dwh.execute(&format!("CREATE TABLE {name} (id int NOT NULL PRIMARY KEY, up int, side int{inline})"));
    }
    for (name, up, side) in schema.iter().filter(|_| dwh.server != Server::Sqlite) {
        keys(up, *side).iter().for_each(|key| dwh.execute(&format!("ALTER TABLE {name} ADD {key}")));
    }
}

/// Some of the ids below 8 in each table, referring to one another at random.
fn any_state(schema: &Schema, random: &mut fastrand::Rng) -> Vec<Vec<String>> {
    let ids = schema.iter().map(|_| (1..8).filter(|_| random.u8(..3) > 0).chain([8]).collect_vec()).collect_vec();
    let mut one_of = |table: Option<&str>| match schema.iter().position(|(name, ..)| Some(*name) == table) {
        Some(parent) if random.u8(..6) > 0 => random.choice(&ids[parent]).unwrap().to_string(),
        _ => "NULL".to_owned(),
    };
    let mut state = Vec::new();
    for ((_, up, side), own) in schema.iter().zip(&ids) {
        state.push(own.iter().map(|id| format!("{id} | {} | {}", one_of(Some(up)), one_of(*side))).collect());
    }
    state
}

fn reach_any_state(layout: Layout, schema: &Schema, action: &str, modes: &[&str], seed: u64) {
    let (project, mut random) = (Project::new(layout), fastrand::Rng::with_seed(seed));
    create(&project, schema, action);
    for (way, turn) in ways(layout).into_iter().cycle().zip(0..6) {
        let target = |(place, (name, ..)): (usize, &(&str, _, _))| {
            let mode = modes[(turn / 2 + place) % modes.len()];
            format!("  {name}: {{ target: {{ from: src.new_{name}, table: dwh.{name}, mode: {mode} }} }}")
        };
        project.write("load.yaml", format!("steps:\n{}", schema.iter().enumerate().map(target).join("\n")));
        let state = any_state(schema, &mut random);
        for ((name, ..), rows) in schema.iter().zip(&state) {
            project.set_rows(&format!("src.new_{name}"), &rows.join("\n"));
        }
        way.run(&project, &["load.yaml"]).success();
        for ((name, ..), rows) in schema.iter().zip(&state) {
            assert_eq!(&lines(&project, "*", name), rows, "{name} in turn {turn}, {way:?}");
        }
    }
}

in_each_layout!(seeded_states_are_reached, |layout| {
    let (sync, replace) = ("sync, keys: [id]", "replace");
    let mut cases = Cases::default();
    let kinds = [
        ("", vec![sync]),
        ("ON DELETE CASCADE", vec![sync, replace]),
        ("ON DELETE SET NULL", vec![replace, sync]),
        ("", vec![replace]),
    ];
    for (seed, (schema, (action, modes))) in itertools::iproduct!([CHAIN, CIRCLE], &kinds).enumerate() {
        let name = format!("{} tables {action} {modes:?}", schema.len());
        cases.check(&name, || reach_any_state(layout, schema, action, modes, seed as u64));
    }
});

in_each_layout!(a_child_moves_while_a_unique_value_passes_to_a_new_parent, |layout| {
    let project = Project::new(layout);
    project.create("src.new_ships", "id bigint, name varchar(9)", "3 | Auk \n 4 | Tern");
    project.create("src.new_crews", "id int, ship bigint", "10 | 3");
    project.database("dwh").execute(
        "CREATE TABLE ships (id bigint NOT NULL PRIMARY KEY, name varchar(9) UNIQUE);
        CREATE TABLE crews (id int NOT NULL PRIMARY KEY, ship bigint NOT NULL, FOREIGN KEY (ship) REFERENCES ships (id));
        INSERT INTO ships VALUES (1, 'Gull'), (2, 'Tern'); INSERT INTO crews VALUES (10, 1), (11, 2)",
    );
    let flow = "steps:
  crews: { target: { from: src.new_crews, table: dwh.crews, mode: sync, keys: [id] } }
  ships: { target: { from: src.new_ships, table: dwh.ships, mode: sync, keys: [id] } }";
    project.write("load.yaml", flow);
    assert_eq!(counts(&project, &["run", "load.yaml"], "dwh.ships"), [2, 0, 2]);
    assert_eq!(lines(&project, "*", "crews"), ["10 | 3"]);
});

in_each_layout!(references_that_wait_are_not_counted, |layout| {
    let project = Project::new(layout);
    create(&project, &CHAIN[2..], "");
    project.write(
        "load.yaml",
        "steps: { load: { target: { from: src.new_fleets, table: dwh.fleets, mode: sync, keys: [id] } } }",
    );
    project.set_rows("src.new_fleets", "1 | 2 | NULL \n 2 | 3 | NULL \n 3 | 1 | NULL");
    assert_eq!(counts(&project, &["run", "load.yaml"], "dwh.fleets"), [3, 0, 0]);
    project.set_rows("src.new_fleets", "4 | 4 | NULL");
    assert_eq!(counts(&project, &["run", "load.yaml"], "dwh.fleets"), [1, 0, 3]);
});
