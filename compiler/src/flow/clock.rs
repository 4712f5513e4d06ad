//! Whether a flow's rows depend on the run's clock. It goes by the flow's words, since its tables need not exist yet.

use super::parameters::CLOCK;
use super::{LoadMode, Step, StepKind};
use crate::yaml::{Content, Node};

/// The functions of portable SQL that read the clock.
pub(crate) const CLOCK_FUNCTIONS: [&str; 8] =
    ["current_date", "current_timestamp", "current_time", "localtimestamp", "localtime", "now", "sysdate", "systime"];

/// `written` is the flow's `steps` in its file.
pub(super) fn is_read(steps: &[Step], written: &Node) -> bool {
    let keeps_history = |step: &Step| match &step.kind {
        StepKind::TableTarget(target) => matches!(target.mode, LoadMode::History { .. }),
        kind => matches!(kind, StepKind::HistoryPreserving(_)),
    };
    let takes_clock = |step: &Step| matches!(&step.kind, StepKind::Sql(sql) if sql.params.iter().any(|name| name.eq_ignore_ascii_case(CLOCK)));
    steps.iter().any(|step| keeps_history(step) || takes_clock(step)) || is_named_in(written)
}

fn is_named_in(node: &Node) -> bool {
    match &node.content {
        Content::Scalar(scalar) => is_named(&scalar.text.to_lowercase()),
        Content::List(items) => items.iter().any(is_named_in),
        Content::Map(entries) => {
            entries.iter().any(|(key, value)| key.text() != Some("description") && is_named_in(value))
        }
    }
}

/// `text` is in lower case.
pub(super) fn is_named(text: &str) -> bool {
    let is_in_name = |letter: char| letter.is_alphanumeric() || letter == '_';
    // A bare `now` is a column.
    let is_clock = |word: &str| CLOCK_FUNCTIONS.contains(&word) && (word != "now" || text.contains("now("));
    text.contains(&format!("${{{CLOCK}")) || text.split(|letter| !is_in_name(letter)).any(is_clock)
}

#[cfg(test)]
mod tests {
    use crate::flow::{Context, parse};

    #[test]
    fn only_steps_read_the_clock() {
        for (steps, expected) in [
            ("{ a: { query: SELECT CURRENT_DATE AS day } }", true),
            ("{ a: { query: SELECT now() AS at } }", true),
            ("{ a: { source: { file: '${as_of:YYYY}.csv' } } }", true),
            ("{ a: { target: { from: d.t, table: d.u, mode: history, keys: [id], current_flag: live } } }", true),
            ("{ a: { query: 'SELECT now, as_of, current_dates FROM d.history' } } # current_date", false),
        ] {
            let text = format!("description: History up to now().\nsteps: {steps}");
            let flows = parse(text.as_str(), &Context::default()).unwrap();
            assert_eq!(flows[0].reads_clock, expected, "{steps}");
        }
    }
}
