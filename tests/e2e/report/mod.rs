//! `report`. What a reader sees is tested in headless Chromium, by `scripts/test --set browser`.

mod nights;

use std::os::unix::fs::MetadataExt;
use std::process::Command;

use serde_json::{Value as Json, json};

use crate::lineage::harbour;
use crate::support::{Layout, Outcome, Project, Server, repository};

const ONE_FILE: Layout = Layout::One(Server::Sqlite);

/// What is on the page after each action. `visitor.js` has the actions.
fn visit<const N: usize>(project: &Project, actions: [(&str, &str); N]) -> [Json; N] {
    project.output(&["report"]);
    visit_at(project, 1440, actions)
}

/// The same, for a report that is written already, in a window of this width.
fn visit_at<const N: usize>(project: &Project, width: u32, actions: [(&str, &str); N]) -> [Json; N] {
    let actions = json!(actions[..]).to_string().replace('&', "&amp;").replace('"', "&quot;");
    let visitor = format!("<script data-actions=\"{actions}\">{}</script></body>", include_str!("visitor.js"));
    project.write("visited.html", project.read("report.html").unwrap().replace("</body>", &visitor));

    let mut chromium = Command::new(std::env::var("DOWNDRAFT_TEST_CHROMIUM").unwrap_or_else(|_| "chromium".into()));
    chromium.args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]);
    chromium.args([
        "--disable-background-networking",
        "--disable-component-update",
        &format!("--window-size={width},900"),
    ]);
    // Chromium refuses to start as root with its sandbox.
    chromium.args((project.path(".").metadata().unwrap().uid() == 0).then_some("--no-sandbox"));
    chromium.arg(format!("--user-data-dir={}", project.path(".profile").display()));
    chromium.args(["--virtual-time-budget=5000", "--dump-dom"]).arg(project.path("visited.html"));
    let page = Outcome::of(&mut chromium).success();
    let seen = page.split("data-seen=\"").nth(1).and_then(|rest| rest.split('"').next()).expect("the visitor ran");
    let seen: Vec<Json> =
        serde_json::from_str(&percent_encoding::percent_decode_str(seen).decode_utf8().unwrap()).unwrap();
    assert_eq!(seen[N - 1]["errors"], json!([]));
    seen.try_into().unwrap()
}

fn has(text: &Json, words: &str) -> bool {
    text.as_str().unwrap().contains(words)
}

#[test]
fn is_one_file_with_no_address_of_a_server() {
    let project = harbour(Layout::One(Server::Postgres));
    assert_eq!(project.json(&["report", ".", "--out", "out/review.html"]), json!({ "written": ["out/review.html"] }));
    let page = project.read("out/review.html").unwrap();
    assert!(page.contains("default-src 'none'") && page.contains("dwh.tonnage"));
    assert!(!page.replace("http://www.w3.org/2000/svg", "").contains("://"));

    project.output(&["catalog"]);
    project.output(&["report", "--offline"]);
    assert!(project.read("report.html").unwrap().contains("dwh.tonnage"));
}

#[test]
#[ignore = "run by scripts/test --set browser"]
fn browser_finds_sources_and_impact_in_two_clicks() {
    let project = harbour(ONE_FILE);
    let [_, zone, name] =
        visit(&project, [("click", "canvas dwh.dim_ship"), ("click", "details zone"), ("click", "details name")]);
    assert_eq!(zone["details"]["Comes from"][0], "zones.csv.zone");
    assert_eq!(zone["details"]["Flows that break without it"], json!(["dim_ship", "tonnage"]));
    assert_eq!(zone["details"]["Columns that depend on it"][0], "dwh.tonnage.zone");
    assert_eq!(
        zone["lit"],
        json!(["dim_ship", "dwh.dim_ship", "dwh.tonnage", "out/tonnage.csv", "tonnage", "zones.csv"])
    );
    assert_eq!(name["lit"], json!(["dim_ship", "dwh.dim_ship", "src.ships"]));
    assert_eq!(name["focused"], "name");
}

#[test]
#[ignore = "run by scripts/test --set browser"]
fn browser_shows_sites_subflows_moves_sql_and_the_last_run() {
    let project = harbour(Layout::Split([Server::Sqlite, Server::Sqlite, Server::Postgres]));
    project.write(
        "moved.yaml",
        "steps:
           heavy: { query: 'SELECT imo, tons FROM src.calls WHERE tons > 1' }
           across: { data_transfer: { from: heavy, type: table, datastore: dwh } }
           sums: { query: 'SELECT imo, sum(tons) AS tons FROM across GROUP BY imo' }
           load: { target: { from: sums, table: dwh.sums, create: true, mode: upsert, keys: [imo], method: cached } }",
    );
    project.output(&["run", "moved.yaml"]);
    let clicks = ["index moved", "canvas sums", "details tons", "canvas load"];
    let [flow, sums, tons, load] = visit(&project, clicks.map(|text| ("click", text)));
    assert_eq!(flow["boxes"], json!(["moved_1", "moved_2"]));
    assert_eq!(flow["colours"], 3);
    assert!(has(&flow["moves"][0], " row"), "{flow}");
    assert!(has(&flow["legend"], "rows move to another site") && has(&flow["text"], "is partial: "), "{flow}");
    assert_eq!(flow["outcomes"]["moved"], json!(["succeeded", "dwh.sums: 1 inserted"]));
    assert_eq!(sums["details"]["Columns"], json!(["imo", "tons"]));
    assert!(has(&sums["text"], "runs in dwh") && has(&sums["text"], "GROUP BY"), "{sums}");
    assert_eq!(tons["lit"], json!(["across", "dwh.sums", "heavy", "load", "src.calls", "sums"]));
    assert!(has(&load["text"], "Not pushed down") && has(&load["text"], "cached"), "{load}");
}

#[test]
#[ignore = "run by scripts/test --set browser"]
fn browser_has_search_keys_and_both_themes() {
    let [_, steps, found, _, second, first, _, opened, _, _, below, back, dark] = visit(
        &harbour(ONE_FILE),
        [
            ("press", "/"),
            ("type", "zoned"),
            ("type", "SHIP name"),
            ("press", "ArrowDown"),
            ("press", "ArrowDown"),
            ("press", "ArrowUp"),
            ("press", "ArrowUp"),
            ("press", "Enter"),
            ("click", "canvas src.ships"),
            ("click", "tools Go to the graph"),
            ("press", "ArrowDown"),
            ("press", "Escape"),
            ("click", "tools Light / dark"),
        ],
    );
    assert_eq!(
        [&steps["index"], &found["index"]],
        [&json!({ "Steps": ["zoned"] }), &json!({ "Columns": ["name", "name"] })]
    );
    assert_eq!([&second["focus_area"], &first["focus_area"], &opened["focus_area"]], ["index", "index", "details"]);
    assert_eq!([&opened["title"], &below["focused"]], ["src.ships.name", "dim_ship"]);
    assert_eq!(back["lit"], json!([]));
    assert_ne!(dark["background"], back["background"]);
}

#[test]
#[ignore = "run by scripts/test --set browser"]
fn browser_shows_the_warehouse_example_on_small_screens() {
    let project = Project::empty();
    project.copy(&repository().join("examples/warehouse"), ".");
    for command in ["run", "report"] {
        Outcome::of(project.command(&[command, ".", "--as-of=2025-03-01"]).env_remove("ERP_URL").env_remove("DWH_URL"))
            .success();
    }
    for width in [1280, 800] {
        let [first, key, left, _, back, quantity, follower, _, copy, stale] = visit_at(
            &project,
            width,
            [
                ("look", ""),
                ("open", "table=dwh.fact_sales&column=customer_sk"),
                ("unfold", ""),
                ("open", "flow=fact_sales"),
                ("back", ""),
                ("open", "table=dwh.fact_sales&column=quantity"),
                ("open", "flow=stage_web_orders&step=unreadable"),
                ("open", "flow=fact_sales&step=load"),
                ("click", "sql Copy"),
                ("open", "flow=fact_sales&step=gone"),
            ],
        );
        assert_eq!([&first["graph_is_cut"], &first["page_scrolls"], &copy["page_scrolls"]], [false; 3], "{width}");
        assert!(first["details_top"].as_f64() < Some(60.0) && has(&first["legend"], "staged: "), "{first}");
        assert_eq!(first["focus_area"], "details");
        assert_eq!(key["details"]["Comes from"], json!(["dwh.dim_customer.customer_sk"]));
        assert!(has(&key["text"], "a generated key, numbered by dim_customer"), "{key}");
        assert_eq!([&left["place"], &back["place"]], [&json!([60, 1]); 2]);
        assert_eq!(quantity["details"]["Flows that break without it"][0], "fact_sales");
        assert_eq!(follower["details"]["Root cause"], json!(["web_orders"]));
        assert!(has(&copy["copied"], "INSERT INTO fact_sales") && copy["sql_width"].as_f64() > Some(600.0), "{copy}");
        assert!(stale["title"] == "fact_sales" && has(&stale["text"], "the step “gone”"), "{stale}");
    }
}

#[test]
#[ignore = "run by scripts/test --set browser"]
fn browser_keeps_names_and_sql_as_text() {
    const NAME: &str = "</script><!--<img src=x onerror=alert(1)><b>&amp;#=";
    let project = Project::new(ONE_FILE);
    project.database("src").execute(&format!("CREATE TABLE odd (\"{NAME}\" int)"));
    let steps =
        json!({ "q": { "query": "SELECT * FROM src.odd" }, "o": { "target": { "from": "q", "file": "<b>.csv" } } });
    project.write("odd.yaml", json!({ "description": NAME, "steps": steps }).to_string());
    let [flow, step, column] =
        visit(&project, [("click", "index odd"), ("click", "canvas q"), ("click", &format!("details {NAME}"))]);
    assert!(has(&flow["text"], NAME) && has(&step["text"], &format!("\"{NAME}\"")), "{step}");
    assert_eq!(column["details"]["Columns that depend on it"], json!([format!("<b>.csv.{NAME}")]));
    assert_eq!([&flow["injected"], &step["injected"], &column["injected"]], [0; 3]);
}

#[test]
#[ignore = "run by scripts/test --set browser"]
fn browser_stays_readable_at_200_flows() {
    let project = Project::new(ONE_FILE);
    project.create("dwh.t0", "id int, v int", "");
    for number in 1..=200 {
        let query =
            format!("SELECT id, a.v + b.v AS v FROM dwh.t{} a JOIN dwh.t{} b USING (id)", number / 4, number / 5);
        let load = format!("{{ from: q, table: dwh.t{number}, create: true }}");
        project.write(
            &format!("f{number}.yaml"),
            format!("steps:\n  q: {{ query: '{query}' }}\n  load: {{ target: {load} }}"),
        );
    }
    let [all, _, _, traced] =
        visit(&project, [("press", "/"), ("type", "t200"), ("click", "index dwh.t200"), ("click", "details v")]);
    assert_eq!(all["nodes"].as_array().unwrap().len(), 401);
    assert!(all["overlaps"] == false && all["lowest_node"].as_f64() > Some(30.0), "{all}");
    assert!(traced["lit"].as_array().unwrap().contains(&json!("dwh.t0")));
}
