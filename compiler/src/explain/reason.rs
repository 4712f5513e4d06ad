//! Why a step runs in the engine, in words.

use super::Names;
use crate::ir::Reason;

impl Reason {
    pub(super) fn wording(&self, names: &Names) -> String {
        match self {
            Self::PushdownOff => "push-down is off".into(),
            Self::ReadsFile => "it reads a file".into(),
            Self::Unsupported(database, why) => {
                format!("{} cannot run it with the same meaning: {why}", names.of(*database))
            }
            Self::Method(method) => format!("the flow asks for the method {}, which runs in the engine", method.name()),
            Self::Ranks => "unequal join ranks keep a join across databases in the engine".into(),
            Self::Apart => "its inputs are in different places, and auto_transfer lets no database take them in".into(),
            Self::TooLarge(database) => {
                format!(
                    "a statement would grow too large, and auto_transfer allows no work table in {}",
                    names.of(*database)
                )
            }
            Self::Cheaper => "the engine costs less here than moving the inputs into one database".into(),
            Self::RowsAreHere => "its rows are in the engine already".into(),
        }
    }
}
