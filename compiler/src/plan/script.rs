//! A plan as the text that `downdraft sql` prints.

use super::{Action, Plan, Sql};

pub(super) fn write(plan: &Plan, subflow: Option<usize>) -> String {
    let tasks = plan.tasks.iter().filter(|task| subflow.is_none_or(|number| task.subflow == number));
    let statements = tasks.filter_map(|task| match &task.action {
        Action::Execute { sql, .. } => Some(sql.clone()),
        Action::Lock { sql, .. } | Action::Create { sql, .. } | Action::Commit { sql, .. } => {
            Some(Sql::from(sql.clone()))
        }
        Action::Snapshot { .. } | Action::Stream { .. } => None,
    });
    statements.map(|sql| sql.text(|shared, _| format!(":value_{}", shared.0)) + ";\n").collect()
}
