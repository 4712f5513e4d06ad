//! Calls of the project's own functions.
//!
//! A portable function is bound anew for each call, with a placeholder column for each argument. Each placeholder then
//! gives way to its value, or to a variable if copies of the value could multiply from call to call.

use std::collections::HashMap;

use itertools::Itertools;
use sqlparser::ast::{self, FunctionArguments, Spanned as _};

use super::call::plain_arguments;
use super::expression::explicit_cast;
use super::functions::require_count;
use super::scope::{Clause, Level, Range, Scope};
use super::{Translator, misfit, translate};
use crate::bind::{Bound, Reported};
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::functions::{Function, PortableFunction};
use crate::ir::{Column, Expr, ExprKind, Field, Let, Variable};
use crate::syntax::source::{self, MAX_DEPTH};
use crate::yaml::Spanned;

/// How many terms one call in a flow may expand to, and how many further calls it may make.
pub const MOST_TERMS: usize = 10_000;
/// A value is not copied to its uses if that would add more terms than this.
const MOST_COPIED: usize = 16;
const WHERE_DEFINED: &str = "this is in the function";

/// What the binder notes of the calls.
#[derive(Default)]
pub struct Calls {
    pub has_variables: bool,
    /// The flow has a native function, or a `sql` step with inputs.
    pub needs_a_database: bool,
    /// How many more the current call in the flow may make. `None` once one has failed, since each of the rest would too.
    left: Option<usize>,
}

/// The function whose text is being bound.
#[derive(Default)]
pub(super) struct Body {
    /// The call in the flow that has led here.
    site: Span,
    /// A literal stands for its placeholder at once, since it may be a format or take its type from where it is used.
    pub literals: HashMap<Column, Expr>,
    /// The arguments, and then the calls in the text. Each value may read the placeholders before it.
    values: Vec<(Column, Expr)>,
    /// Each function that the text has called, with the arguments and the result's placeholder.
    calls: Vec<(usize, Vec<Expr>, Expr)>,
}

impl Translator<'_, '_> {
    /// `position` is the function's among those of the project.
    pub(super) fn defined_call(&mut self, call: &ast::Function, position: usize, function: &Function) -> Bound<Expr> {
        let (name, count) = match function {
            Function::Portable(function) => (&function.name, function.arguments.len()),
            Function::Native(function) => (&function.name, function.arguments.len()),
        };
        let is_plain = matches!(&call.args, FunctionArguments::List(list) if list.duplicate_treatment.is_none() && list.clauses.is_empty());
        if !is_plain || call.over.is_some() || call.filter.is_some() || !call.within_group.is_empty() {
            return self.at(call, Err(misfit(format!("`{name}` is neither an aggregate nor a window function"))));
        }
        let nodes = self.at(call, plain_arguments(call))?;
        self.at(call, require_count(name, nodes.len(), count, Some(count)))?;
        let arguments = self.exprs(nodes)?;
        let span = self.source.locate(call.name.span());
        let site = self.body.as_ref().map_or(span, |body| body.site);
        let function = match function {
            Function::Portable(function) => function,
            Function::Native(function) => {
                self.binder.calls.needs_a_database = true;
                let callee = Spanned { value: function.clone(), span: site };
                return Ok(Expr { kind: ExprKind::Native(callee, arguments), ty: function.returns.clone() });
            }
        };
        let Some(body) = self.body.as_ref() else {
            self.binder.calls.left = Some(MOST_TERMS);
            return self.expand(span, site, (position, function), arguments);
        };
        // Equal calls in a function's text share one result. Inside a subquery, the result may read that query's columns.
        if self.levels.len() > 1 {
            return self.expand(span, site, (position, function), arguments);
        }
        if let Some((.., known)) = body.calls.iter().find(|(own, given, _)| *own == position && *given == arguments) {
            return Ok(known.clone());
        }
        let result = self.expand(span, site, (position, function), arguments.clone())?;
        let known = if result.as_literal().is_some() { result } else { self.placeholder(name, result).expr() };
        self.body.get_or_insert_default().calls.push((position, arguments, known.clone()));
        Ok(known)
    }

    fn placeholder(&mut self, name: &str, value: Expr) -> Column {
        let column = self.column(name, value.ty.clone());
        if self.is_whole_numeric(&value) {
            self.whole_numerics.insert(column.clone());
        }
        let body = self.body.get_or_insert_default();
        body.literals.extend(value.as_literal().map(|_| (column.clone(), value.clone())));
        body.values.push((column.clone(), value));
        column
    }

    /// Binds the function's text. A mistake in it is reported at the call, which is at `span`.
    fn expand(
        &mut self,
        span: Span,
        site: Span,
        (position, function): (usize, &PortableFunction),
        arguments: Vec<Expr>,
    ) -> Bound<Expr> {
        self.binder.calls.left = self.binder.calls.left.ok_or(Reported(()))?.checked_sub(1);
        if self.binder.calls.left.is_none() {
            return Err(self.binder.report(Diagnostic { span, ..too_large() }));
        }
        let (earlier, whole_numerics) = (self.binder.mistakes.len(), &mut self.whole_numerics);
        let result = translate(self.binder, &function.sql, None, source::expression, |inner, node| {
            std::mem::swap(&mut inner.whole_numerics, whole_numerics);
            inner.body = Some(Body { site, ..Body::default() });
            let result = inner.function_text(node, position, function, arguments);
            std::mem::swap(&mut inner.whole_numerics, whole_numerics);
            result
        });
        if result.is_err() {
            self.binder.calls.left = None;
        }
        for mut mistake in self.binder.mistakes.split_off(earlier) {
            if !mistake.help.iter().any(|help| help.starts_with(WHERE_DEFINED)) {
                let line = self.binder.flow.functions.line(mistake.span);
                mistake.help.insert(0, format!("{WHERE_DEFINED} `{}`, at downdraft.yaml:{line}", function.name));
            }
            self.binder.report(Diagnostic { span, ..mistake });
        }
        result
    }

    fn function_text(
        &mut self,
        node: &ast::Expr,
        position: usize,
        function: &PortableFunction,
        arguments: Vec<Expr>,
    ) -> Bound<Expr> {
        let field =
            |(name, value): (&String, Expr)| Field { name: name.clone(), column: self.placeholder(name, value) };
        let fields = function.arguments.iter().zip(arguments).map(field).collect();
        let scope = Scope::of_range(Range { path: vec![function.name.clone()], fields, key: Vec::new() });
        let (result, _) = self.inside(Level::new(scope, Clause::Option), |this| this.expr(node));
        let mut result = match &function.returns {
            Some(ty) => self.at(node, explicit_cast(result?, ty))?,
            None => result?,
        };
        let values = self.body.take().map(|body| body.values).unwrap_or_default();
        for (place, (column, value)) in values.into_iter().enumerate().rev() {
            result = self.put_in(result, &column, value, Variable { function: position, position: place });
            if terms(&result) > MOST_TERMS || depth(&result) > MAX_DEPTH {
                return Err(self.binder.report(Diagnostic { span: function.sql.span, ..too_large() }));
            }
        }
        Ok(result)
    }

    /// Puts a value, or a variable for it, in the places of its placeholder.
    fn put_in(&mut self, mut body: Expr, placeholder: &Column, value: Expr, variable: Variable) -> Expr {
        let uses = body.columns().into_iter().filter(|column| *column == placeholder).count();
        let is_in_subquery = body.subqueries().iter().any(|own| own.rel().outer_columns().contains(placeholder));
        // A variable would hide that a division of it must not truncate.
        let must_show = is_in_subquery || self.is_whole_numeric(&value) || self.is_whole_numeric(&body);
        if uses.saturating_sub(1) * (terms(&value) - 1) > MOST_COPIED && !must_show {
            let ty = body.ty.clone();
            let named = Expr { kind: ExprKind::Variable(variable), ty: value.ty.clone() };
            body.substitute(&|column| (column == placeholder).then(|| named.clone()));
            self.binder.calls.has_variables = true;
            return Expr { kind: ExprKind::Let(Box::new(Let { variable, value, body })), ty };
        }
        // Copying stops once the result is surely too large.
        let (size, copied) = (terms(&value), std::cell::Cell::new(0));
        body.substitute_outer(&|column| {
            let is_copied = column == placeholder && copied.get() <= MOST_TERMS;
            is_copied.then(|| {
                copied.set(copied.get() + size);
                self.repeated(&value)
            })
        });
        body
    }
}

pub fn too_large() -> Diagnostic {
    let message = format!("the call of a function may expand to at most {MOST_TERMS} terms, nested {MAX_DEPTH} deep");
    Diagnostic::unlocated(Code::LimitExceeded, message).help("compute a part of it in an earlier step")
}

/// Its size, with that of its subqueries.
pub fn terms(expr: &Expr) -> usize {
    let mut count = expr.size();
    for subquery in expr.subqueries() {
        subquery.rel().walk(&mut |rel| count += 1 + rel.expressions().into_iter().map(terms).sum::<usize>());
    }
    count
}

fn depth(expr: &Expr) -> usize {
    let mut inside = expr.operands().into_iter().map(depth).collect_vec();
    if let ExprKind::Subquery(subquery) = &expr.kind {
        subquery.rel().walk(&mut |rel| inside.extend(rel.expressions().into_iter().map(depth)));
    }
    1 + inside.into_iter().max().unwrap_or(0)
}
