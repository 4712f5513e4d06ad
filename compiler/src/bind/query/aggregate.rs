//! Aggregate calls. Each becomes a column of the query that it belongs to.

use downdraft_dialects::{AggregateFunction as A, Function, MAX_PRECISION, Type};
use sqlparser::ast::{self, FunctionArg, FunctionArgExpr, FunctionArguments, Spanned};

use super::json::Collection;
use super::scope::Clause;
use super::statement::Ordering;
use super::{Translator, Typed, all, arithmetic, call, functions, misfit, operand, unsupported};
use crate::bind::Bound;
use crate::ir::{Column, Expr, ExprKind};

const FUNCTIONS: [(&str, A); 20] = [
    ("count", A::Count),
    ("sum", A::Sum),
    ("avg", A::Avg),
    ("min", A::Min),
    ("max", A::Max),
    ("any_value", A::Min),
    ("bool_and", A::BoolAnd),
    ("every", A::BoolAnd),
    ("bool_or", A::BoolOr),
    ("string_agg", A::StringAgg),
    ("jsonb_agg", A::StringAgg),
    ("json_agg", A::StringAgg),
    ("jsonb_object_agg", A::StringAgg),
    ("json_object_agg", A::StringAgg),
    ("stddev", A::StddevSamp),
    ("stddev_samp", A::StddevSamp),
    ("stddev_pop", A::StddevPop),
    ("variance", A::VarSamp),
    ("var_samp", A::VarSamp),
    ("var_pop", A::VarPop),
];

pub(super) fn names<'n>() -> impl Iterator<Item = &'n str> {
    FUNCTIONS.iter().map(|(name, _)| *name)
}

pub(super) fn function(name: &str) -> Option<A> {
    FUNCTIONS.iter().find(|(known, _)| *known == name).map(|(_, function)| *function)
}

pub(super) struct Aggregate {
    pub column: Column,
    pub function: A,
    pub args: Vec<Expr>,
    pub distinct: bool,
    pub order: Vec<Ordering>,
}

/// Registers an aggregate call (function, arguments, result type) and returns its result column.
pub(super) type Register<'r> = &'r mut dyn FnMut(A, Vec<Expr>, Type) -> Expr;

/// Type-checks an aggregate, whether grouped or windowed.
pub(super) fn typed(function: A, mut args: Vec<Expr>, register: Register) -> Typed {
    let Some(first) = args.first().cloned() else { return Ok(register(function, args, Type::BigInt)) };
    let ty;
    (args[0], ty) = match function {
        A::Count => (first, Type::BigInt),
        A::Sum => match arithmetic::computable(first)? {
            (number, Type::Decimal { scale, .. }) => (number, Type::decimal(MAX_PRECISION, scale)),
            other => other,
        },
        A::Avg if !first.ty.is_float() => return exact_average(first, register),
        A::Min | A::Max => {
            operand::require_order(&first.ty)?;
            let ty = first.ty.clone();
            (first, ty)
        }
        A::BoolAnd | A::BoolOr => (operand::boolean(first)?, Type::Boolean),
        A::StringAgg => {
            operand::constant_text(&args[1], "the separator")?;
            (operand::text(first)?, Type::Text)
        }
        A::Avg | A::StddevSamp | A::StddevPop | A::VarSamp | A::VarPop => (operand::double(first)?, Type::Double),
    };
    Ok(register(function, args, ty))
}

/// The value of a call, from that of the aggregate that computes it.
pub(super) fn finished(name: &str, value: Expr) -> Typed {
    match Collection::named(name) {
        Some(collection) => collection.enclosed(value),
        None => Ok(value),
    }
}

fn exact_average(number: Expr, register: Register) -> Typed {
    let (mut number, _) = arithmetic::computable(number)?;
    let (whole, _) = arithmetic::shape(&number.ty);
    if number.ty == Type::BigInt {
        // Sum as a decimal: the sum may overflow `bigint` though the mean fits.
        number = arithmetic::decimal(number);
    }
    let sum = arithmetic::decimal(typed(A::Sum, vec![number.clone()], register)?);
    let count = Expr::call(
        Function::NullIf,
        vec![register(A::Count, vec![number], Type::BigInt), Expr::integer(0)],
        Type::BigInt,
    );
    let mean = arithmetic::binary(Function::Divide, sum, count)?;
    let (_, scale) = arithmetic::shape(&mean.ty);
    Ok(Expr { ty: Type::decimal(whole + scale, scale), ..mean })
}

/// Whether PostgreSQL would hold it as a `bigint`, whose sum is `numeric` there.
fn is_declared_bigint(expr: &Expr) -> bool {
    expr.ty == Type::BigInt
        && match &expr.kind {
            ExprKind::Call(Function::Cast | Function::Relabel, _) => true,
            ExprKind::Call(..) | ExprKind::Case { .. } => expr.operands().into_iter().any(is_declared_bigint),
            _ => true,
        }
}

impl Translator<'_, '_> {
    /// Binds the arguments. A FILTER becomes a CASE around the first.
    pub(super) fn aggregate_arguments(&mut self, name: &str, call: &ast::Function) -> Bound<Vec<Expr>> {
        let is_star = matches!(
            &call.args,
            FunctionArguments::List(list) if matches!(list.args[..], [FunctionArg::Unnamed(FunctionArgExpr::Wildcard)])
        );
        let filter = call.filter.as_ref().map(|condition| self.condition(condition)).transpose();
        let mut args = if is_star && name == "count" {
            call.filter.iter().map(|_| Expr::integer(1)).collect()
        } else {
            let nodes = self.at(call, call::plain_arguments(call))?;
            let collection = Collection::named(name);
            let count = if name == "string_agg" || collection == Some(Collection::Object) { 2 } else { 1 };
            self.at(call, functions::require_count(name, nodes.len(), count, Some(count)))?;
            match (self.exprs(nodes)?, collection) {
                (args, Some(collection)) => self.at(call, collection.pieces(args))?,
                (args, None) => args,
            }
        };
        if let Some(condition) = filter? {
            let ty = args[0].ty.clone();
            args[0] = Expr::case([(condition, args[0].clone())], Expr::null(ty.clone()), ty);
        }
        Ok(args)
    }

    pub(super) fn aggregate_call(&mut self, name: &str, call: &ast::Function) -> Bound<Expr> {
        let function = function(name).expect("the caller looked it up");
        let (distinct, order) = modifiers(call);
        if distinct && Collection::named(name).is_some() {
            return self.at(call, Err(unsupported(format!("DISTINCT in `{name}`"))));
        }
        let used = self.columns_used();
        let (args, order) = self.in_clause(Clause::InAggregate, |this| {
            (this.aggregate_arguments(name, call), all(order.iter().map(|key| this.ordering(key))))
        });
        let depth = self.owner(call, &used)?;
        let (args, order) = (args?, order?);
        if distinct && let Some(first) = args.first() {
            self.at(call, operand::require_order(&first.ty))?;
        }
        let order = match function {
            A::StringAgg if distinct && !order.iter().all(|key| is_piece(&key.expr, &args[0], call)) => {
                let mistake = misfit("with DISTINCT, `string_agg` can be ordered only by the text that it joins");
                return self.at(call, Err(mistake.help("drop the repeats in a subquery first")));
            }
            A::StringAgg => self.order_of_pieces(depth, &args[0], distinct, order),
            _ => Vec::new(),
        };
        let distinct = distinct && !matches!(function, A::Min | A::Max | A::BoolAnd | A::BoolOr);
        let outcome = typed(function, args, &mut |function, args, ty| {
            let name = if function == A::Count {
                "count"
            } else if function == A::Sum {
                "sum"
            } else {
                name
            };
            self.register(
                depth,
                Aggregate { column: self.column(name, ty), function, args, distinct, order: order.clone() },
            )
        });
        self.at(call, outcome.and_then(|value| finished(name, value)))
    }

    /// The number of column references so far in each nested query.
    pub(super) fn columns_used(&self) -> Vec<usize> {
        self.levels.iter().map(|level| level.uses.len()).collect()
    }

    /// The depth of the query that an aggregate belongs to: the innermost whose columns it has read since `used`.
    pub(super) fn owner(&mut self, call: &ast::Function, used: &[usize]) -> Bound<usize> {
        let reads = |depth: &usize| self.levels[*depth].uses.len() > used[*depth];
        let depth = (0..used.len()).rfind(reads).unwrap_or(used.len() - 1);
        self.levels[depth].uses.truncate(used[depth]);
        self.at(call, self.levels[depth].clause.require_aggregates()).map(|()| depth)
    }

    /// The order for `string_agg`. Ties are broken by input order and then by the text, so that all sites agree.
    fn order_of_pieces(&self, depth: usize, piece: &Expr, distinct: bool, written: Vec<Ordering>) -> Vec<Ordering> {
        let inherited = &self.levels[depth].input_order;
        let of_piece = |descending| Ordering { expr: self.repeated(piece), descending, nulls_first: descending };
        if distinct {
            return vec![of_piece(written.first().is_some_and(|key| key.descending))];
        }
        let mut order: Vec<Ordering> = Vec::new();
        for key in written.into_iter().chain(inherited.iter().map(Ordering::of_key)).chain([of_piece(false)]) {
            if order.iter().all(|earlier| earlier.expr != key.expr) {
                order.push(key);
            }
        }
        order
    }

    pub(super) fn gives_whole_numeric(&self, function: A, args: &[Expr]) -> bool {
        match function {
            A::Sum => is_declared_bigint(&args[0]) || self.is_whole_numeric(&args[0]),
            A::Min | A::Max => self.is_whole_numeric(&args[0]),
            _ => false,
        }
    }

    pub(super) fn register(&mut self, depth: usize, mut new: Aggregate) -> Expr {
        new.args = new.args.iter().map(|arg| self.repeated(arg)).collect();
        let is_whole_numeric = self.gives_whole_numeric(new.function, &new.args);
        let aggregates = &mut self.levels[depth].aggregates;
        let same = |old: &&Aggregate| {
            (old.function, old.distinct, &old.args, &old.order) == (new.function, new.distinct, &new.args, &new.order)
        };
        if let Some(old) = aggregates.iter().find(same) {
            return old.column.expr();
        }
        if is_whole_numeric {
            self.whole_numerics.insert(new.column.clone());
        }
        let result = new.column.expr();
        aggregates.push(new);
        result
    }

    pub(super) fn grouping_call(&mut self, call: &ast::Function, arguments: &[&ast::Expr]) -> Bound<Expr> {
        let clause = self.level().clause;
        self.at(call, clause.require_aggregates())?;
        self.at(call, functions::require_count("grouping", arguments.len(), 1, Some(31)))?;
        let arguments = self.exprs(arguments.iter().copied())?;
        let column = self.column("grouping", Type::Int);
        self.level().groupings.push((column.clone(), arguments, call.span()));
        Ok(column.expr())
    }
}

/// Whether a sort key is the call's first argument, which may have a FILTER around it.
fn is_piece(key: &Expr, piece: &Expr, call: &ast::Function) -> bool {
    let filtered = call.filter.as_ref().and_then(|_| piece.operands().get(1).copied());
    // Copies of a subquery have different column ids, and a FILTER that is never true folds to NULL.
    key == piece || Some(key) == filtered || !key.subqueries().is_empty() || piece.as_literal().is_some()
}

/// Whether the call says DISTINCT, and its ORDER BY.
pub(super) fn modifiers(call: &ast::Function) -> (bool, &[ast::OrderByExpr]) {
    let FunctionArguments::List(list) = &call.args else { return (false, &[]) };
    let order = list.clauses.iter().find_map(|clause| match clause {
        ast::FunctionArgumentClause::OrderBy(keys) => Some(&keys[..]),
        _ => None,
    });
    (list.duplicate_treatment == Some(ast::DuplicateTreatment::Distinct), order.unwrap_or_default())
}
