//! The optimizer: a fixed list of passes that takes a bound program to a placed one.

mod choose_comparison;
pub mod decorrelate;
pub mod expand_comparisons;
mod infer_filters;
mod inline;
mod lift_obstacles;
mod merge_unions;
mod narrow_groups;
mod order_joins;
mod order_writes;
pub(crate) mod place;
mod prune_columns;
mod push_filters;
mod ship_keys;
mod simplify;
mod trees;

use self::place::sites::Sites;
use crate::catalog::Catalog;
use crate::explain::{Explanation, Findings};
use crate::ir::{Op, Program, Site, Transfer};
use crate::options::Options;

/// Is shown the program after each pass, with the pass's name.
pub type Watch<'a> = &'a mut dyn FnMut(&str, &Program);

/// Rewrites a program, gives each node a site, and says why it runs there.
pub fn optimize(program: &mut Program, catalog: &Catalog, options: &Options, watch: Watch) -> Explanation {
    let mut passes = Passes { program, watch };
    passes.run("decorrelate", decorrelate::decorrelate);
    passes.run("order_writes", |program| order_writes::order_writes(program, catalog));
    let sites = Sites::new(passes.program, catalog, options);
    passes.tidy();
    passes.run("narrow_groups", |program| narrow_groups::narrow_groups(program, &sites));
    passes.run("infer_filters", |program| infer_filters::infer_filters(program, &sites));
    // Dropped guards and columns leave more relations with one reader.
    passes.tidy();
    passes.run("order_joins", |program| order_joins::order_joins(program, &sites));
    let methods = passes.run("choose_comparison", |program| choose_comparison::choose_comparison(program, &sites));
    let shared = passes.program.shared.len();
    passes.run("expand_comparisons", expand_comparisons::expand_comparisons);
    if passes.program.shared.len() > shared {
        passes.tidy();
        passes.tidy();
    }
    passes.run("merge_unions", merge_unions::merge_unions);
    passes.run("lift_obstacles", |program| lift_obstacles::lift_obstacles(program, &sites));
    let mut findings = Findings { decisions: methods.decisions, notices: methods.notices };
    passes.run("place", |program| {
        let decisions = place::place(program, &sites, false);
        findings.decisions.extend(decisions.into_iter().filter(|decision| decision.subject == place::Subject::Join));
        keep_reasons(program, &methods.reasons);
        prune_columns::trim_moves(program);
    });
    passes.run("stage_transfers", |program| resolve_transfers(program, catalog));
    findings.notices.extend(passes.run("ship_keys", |program| ship_keys::ship_keys(program, &sites)));
    Explanation::new(passes.program, catalog, &sites.routes, findings)
}

struct Passes<'a> {
    program: &'a mut Program,
    watch: Watch<'a>,
}

impl Passes<'_> {
    fn run<T>(&mut self, name: &str, pass: impl FnOnce(&mut Program) -> T) -> T {
        let result = pass(self.program);
        if cfg!(debug_assertions)
            && let Err(fault) = self.program.validate()
        {
            panic!("after {name}: {fault}\n{}", self.program);
        }
        (self.watch)(name, self.program);
        result
    }

    fn tidy(&mut self) {
        self.run("inline", inline::inline);
        self.run("simplify", simplify::simplify);
        self.run("push_filters", push_filters::push_filters);
        self.run("prune_columns", prune_columns::prune_columns);
    }
}

/// A comparison is in the engine for the reason that it had when SQL was still an option.
fn keep_reasons(program: &mut Program, reasons: &[(crate::ir::StepId, crate::ir::Reason)]) {
    for tree in program.trees_mut().filter(|_| !reasons.is_empty()) {
        tree.rewrite(&mut |rel| {
            if matches!(*rel.op, Op::Compare(_))
                && let Some((_, reason)) = reasons.iter().find(|(step, _)| *step == rel.step)
            {
                rel.site = Site::Engine(reason.clone());
            }
        });
    }
}

/// An automatic transfer becomes a temporary table where it was placed in a database, and else a file.
fn resolve_transfers(program: &mut Program, catalog: &Catalog) {
    for shared in program.shared.values_mut().filter(|shared| shared.transfer == Some(Transfer::Automatic)) {
        let datastore =
            catalog.datastores.values().find(|datastore| Some(datastore.database) == shared.site.database());
        shared.transfer =
            Some(datastore.map_or(Transfer::File { directory: None, name: None }, |datastore| Transfer::Table {
                datastore: datastore.name.clone(),
                database: datastore.database,
                schema: None,
                name: None,
                fetch_size: None,
            }));
    }
}
