use downdraft::Compiler;

use super::{SQLITE, birds};

#[test]
fn gives_what_the_commands_print() {
    let project = birds(SQLITE);
    project.output(&["catalog"]);
    let text = |name| project.read(name).unwrap();
    let compiler = Compiler::new(&text("downdraft.yaml"));
    let compiler = compiler.catalog("src", &text("catalog/src.yaml")).catalog("dwh", &text("catalog/dwh.yaml"));
    let plan = compiler.compile("birds", &text("birds.yaml")).unwrap();
    assert_eq!(plan.sql(), project.output(&["sql", "birds.yaml"]));
    assert_eq!(plan.explain().trim_end(), project.output(&["explain", "birds.yaml"]).trim_end());
    assert!(plan.is_pushed_down());

    let forced = text("birds.yaml").replace("keys:", "method: sorted, keys:");
    assert!(!compiler.compile("birds", &forced).unwrap().is_pushed_down());
    let error = compiler.compile("birds", &text("birds.yaml").replace("grams", "gram")).unwrap_err().to_string();
    assert!(error.contains("birds.yaml:3") && error.contains("did you mean `grams`"), "{error}");
}

#[test]
fn for_each_gives_several_plans() {
    let compiler = Compiler::new("datastores: { dwh: { dialect: mysql } }").catalog("dwh", "").as_of("2025-03-01");
    let flow = "for_each: [{ name: a }, { name: b }]
steps:
  day: { query: SELECT current_date AS day }
  load: { target: { from: day, table: \"dwh.${name}\", create: true } }";
    let plans = compiler.compile_each("days", flow).unwrap();
    assert_eq!(plans.iter().map(downdraft::Plan::name).collect::<Vec<_>>(), ["days.a", "days.b"]);
    assert!(plans[0].sql().contains("2025-03-01"));
    assert!(compiler.compile("days", flow).unwrap_err().to_string().contains("compile_each"));
}
