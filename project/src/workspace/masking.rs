//! Plans that are only shown are compiled with masks in place of secret parameters.
//!
//! Masking the output is not enough, since constant folding can transform a value, as in `substr(:token, 1, 8)`.

use std::borrow::Cow;

use downdraft_compiler::bind::bind;
use downdraft_compiler::catalog::Catalog;
use downdraft_compiler::flow::{Flow, Parameter};
use downdraft_compiler::options::Options;
use downdraft_compiler::plan::Plan;
use downdraft_dialects::{DialectKind, Value};

use super::Compiled;
use crate::explain;
use crate::secrets::MASK;
use crate::text::unstyled;

/// Invalid SQL in every dialect, which stops a script that would load wrong rows with masked values.
const STOP: &str = "\
-- Secrets are masked here, so the next line stops this script. `downdraft sql --show-secrets` prints one that runs.
SELECT this script is only for reading;
";

pub(super) fn has_secrets(flow: &Flow) -> bool {
    flow.all_parameters().any(is_masked)
}

fn is_masked(parameter: &Parameter) -> bool {
    parameter.is_secret && !parameter.value.is_null()
}

/// Replaces secrets with `***`, or with dummy values if that does not bind. Failing both, only the output is masked.
pub(super) fn mask<'a>(flow: &'a Flow, catalog: &Catalog, options: &Options) -> Cow<'a, Flow> {
    let as_mask = |parameter: &Parameter| match parameter.ty.is_textual() {
        true => Value::Text(MASK.into()),
        false => parameter.stand_in(),
    };
    let masked = |replacement: fn(&Parameter) -> Value| {
        let mut flow = flow.clone();
        flow.all_parameters_mut().filter(|own| is_masked(own)).for_each(|own| own.value = replacement(own));
        bind(&flow, catalog, options).is_ok().then_some(flow)
    };
    masked(as_mask).or_else(|| masked(Parameter::stand_in)).map_or(Cow::Borrowed(flow), Cow::Owned)
}

impl Compiled<'_, Plan> {
    pub fn script(&self) -> String {
        self.without_secrets(&self.result.script())
    }

    /// Each sub-flow's name and script.
    pub fn subflow_scripts(&self) -> Vec<(String, String)> {
        self.result.subflow_scripts().into_iter().map(|(name, script)| (name, self.without_secrets(&script))).collect()
    }

    /// What `explain` prints, without colours.
    pub fn explanation(&self) -> String {
        self.secrets.hide_in_result(&unstyled(&explain::text(&self.result))).into_owned()
    }

    pub fn explanation_json(&self) -> serde_json::Value {
        self.secrets.hide_in_json(&explain::json(&self.result))
    }

    fn without_secrets(&self, script: &str) -> String {
        let hidden = self.secrets.hide_in_result(script);
        if !self.is_masked && hidden == script {
            return hidden.into_owned();
        }
        // The prelude makes the database's client stop at an error.
        let dialect = self.result.databases.first().map_or(DialectKind::Postgres, |database| database.dialect);
        let prelude = dialect.dialect().script().prelude;
        let (before, after) = hidden.split_once(prelude).unwrap_or(("", &hidden));
        format!("{before}{prelude}{STOP}{after}")
    }
}
