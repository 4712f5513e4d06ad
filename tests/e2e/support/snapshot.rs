use downdraft_dialects::DialectKind;

use super::{Project, repository};

/// One folder under `snapshots/`.
pub struct Snapshots(insta::Settings);

impl Snapshots {
    pub fn new(folder: &str) -> Self {
        let mut settings = insta::Settings::new();
        settings.set_snapshot_path(repository().join("snapshots").join(folder));
        settings.set_prepend_module_to_snapshot(false);
        settings.set_omit_expression(true);
        Self(settings)
    }

    pub fn assert(&self, name: &str, text: &str) {
        self.0.bind(|| insta::assert_snapshot!(name, text));
    }

    /// A flow's IR as it was bound, its plan, and its script in each dialect. `arguments` are the flow and its options.
    pub fn assert_compiled(&self, project: &Project, arguments: &[&str]) {
        let output = |command: &[&str]| project.output(&[command, arguments].concat());
        let passes = output(&["explain", "--passes"]);
        self.assert("ir", passes.split("\n\n").next().unwrap());
        self.assert("plan", &output(&["explain"]));
        for dialect in DialectKind::ALL {
            self.assert(dialect.name(), &output(&["sql", "--dialect", dialect.name()]));
        }
    }
}
