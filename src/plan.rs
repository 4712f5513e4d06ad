use std::fmt;

use downdraft_compiler::explain::Pushdown;
use downdraft_project::failure::Failure;
use downdraft_project::workspace::Workspace;

/// What a flow does, and where. Its secret parameters are masked.
#[derive(Clone)]
pub struct Plan {
    name: String,
    script: String,
    explanation: String,
    explanation_json: String,
    is_pushed_down: bool,
}

impl Plan {
    pub(crate) fn all(workspace: &Workspace) -> Result<Vec<Self>, Failure> {
        let plans = workspace.plan_all()?.into_iter().map(|compiled| Self {
            name: compiled.result.flow.clone(),
            script: compiled.script(),
            explanation: compiled.explanation(),
            explanation_json: format!("{:#}", compiled.explanation_json()),
            is_pushed_down: compiled.result.explanation.pushdown == Pushdown::Full,
        });
        Ok(plans.collect())
    }

    /// The flow's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What `downdraft sql` prints.
    pub fn sql(&self) -> String {
        self.script.clone()
    }

    /// What `downdraft explain` prints.
    pub fn explain(&self) -> String {
        self.explanation.clone()
    }

    /// What `downdraft explain --format json` prints.
    pub fn explain_json(&self) -> String {
        self.explanation_json.clone()
    }

    /// Whether the database does all of it, so that no row enters the engine.
    pub fn is_pushed_down(&self) -> bool {
        self.is_pushed_down
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.explanation)
    }
}
