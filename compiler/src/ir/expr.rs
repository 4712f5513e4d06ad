use downdraft_dialects::functions::Argument;
use downdraft_dialects::{AggregateFunction, Frame, Function, Type, Value, WindowFunction};

use super::{Column, Let, NativeCallee, Rel, SharedId, SortKey, Store, Variable};

#[derive(Clone, Debug, PartialEq)]
pub struct Expr {
    pub kind: ExprKind,
    pub ty: Type,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ExprKind {
    Column(Column),
    Literal(Value),
    Call(Function, Vec<Expr>),
    /// All results are compatible with the expression's type. A branch that is not taken cannot fail.
    Case {
        branches: Vec<(Expr, Expr)>,
        otherwise: Box<Expr>,
    },
    /// Fails the run with this text, which is never NULL.
    Fail(Box<Expr>),
    Store(Box<Store>),
    Native(NativeCallee, Vec<Expr>),
    /// None is left after binding, and no `Variable` either.
    Let(Box<Let>),
    Variable(Variable),
    /// The value of a shared relation with one column and at most one row, or NULL if it is empty. If it is at another
    /// site, it is fetched first and passed as a literal.
    Scalar(SharedId),
    /// May name columns of the queries around it. None is left after the pass `decorrelate`.
    Subquery(Box<Subquery>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Subquery {
    /// Of one column. More than one row fails the run.
    Scalar(Rel),
    Exists(Rel),
    /// The values, against the relation's columns in order.
    In(Vec<Expr>, Rel),
}

#[derive(Clone, Debug, PartialEq)]
pub struct AggregateCall {
    pub function: AggregateFunction,
    /// A FILTER clause is bound as a CASE around the first.
    pub args: Vec<Expr>,
    pub distinct: bool,
    pub order: Vec<SortKey>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct WindowCall {
    pub function: WindowFunction,
    pub args: Vec<Expr>,
    pub partition: Vec<Column>,
    pub order: Vec<SortKey>,
    pub frame: Frame,
}

impl AggregateCall {
    pub fn new(function: AggregateFunction, args: Vec<Expr>) -> Self {
        Self { function, args, distinct: false, order: Vec::new() }
    }
}

impl Expr {
    pub fn literal(value: Value, ty: Type) -> Self {
        Self { kind: ExprKind::Literal(value), ty }
    }

    pub fn null(ty: Type) -> Self {
        Self::literal(Value::Null, ty)
    }

    pub fn boolean(value: bool) -> Self {
        Self::literal(Value::Boolean(value), Type::Boolean)
    }

    pub fn integer(value: i64) -> Self {
        Self::literal(Value::Integer(value), if i32::try_from(value).is_ok() { Type::Int } else { Type::BigInt })
    }

    pub fn text(value: &str) -> Self {
        Self::literal(Value::Text(value.into()), Type::Text)
    }

    pub fn call(function: Function, args: Vec<Expr>, ty: Type) -> Self {
        Self { kind: ExprKind::Call(function, args), ty }
    }

    pub fn fail(message: Expr, ty: Type) -> Self {
        Self { kind: ExprKind::Fail(Box::new(message)), ty }
    }

    /// A CASE of the type `ty`, without the branches that are known not to be taken.
    pub fn case(branches: impl IntoIterator<Item = (Expr, Expr)>, mut otherwise: Expr, ty: Type) -> Self {
        let mut open = Vec::new();
        for (condition, result) in branches {
            match condition.as_literal() {
                Some(Value::Boolean(true)) => {
                    otherwise = result;
                    break;
                }
                Some(_) => {}
                None => open.push((condition, result)),
            }
        }
        while open.pop_if(|(_, result)| *result == otherwise).is_some() {}
        if open.is_empty() {
            return otherwise;
        }
        Self { kind: ExprKind::Case { branches: open, otherwise: Box::new(otherwise) }, ty }
    }

    /// The AND of the conditions. True if there are none.
    pub fn all(conditions: impl IntoIterator<Item = Expr>) -> Self {
        Self::connect(Function::And, true, conditions)
    }

    /// The OR of the conditions. False if there are none.
    pub fn any(conditions: impl IntoIterator<Item = Expr>) -> Self {
        Self::connect(Function::Or, false, conditions)
    }

    fn connect(function: Function, neutral: bool, conditions: impl IntoIterator<Item = Expr>) -> Self {
        let mut operands = Vec::new();
        for condition in conditions {
            match condition.kind {
                ExprKind::Literal(Value::Boolean(value)) if value == neutral => {}
                ExprKind::Literal(Value::Boolean(_)) => return condition,
                ExprKind::Call(inner, nested) if inner == function => operands.extend(nested),
                _ => operands.push(condition),
            }
        }
        match operands.len() {
            0 => Self::boolean(neutral),
            1 => operands.remove(0),
            _ => Self::call(function, operands, Type::Boolean),
        }
    }

    pub fn compare(self, function: Function, other: Expr) -> Self {
        Self::call(function, vec![self, other], Type::Boolean)
    }

    pub fn is_null(self) -> Self {
        match self.as_literal() {
            Some(value) => Self::boolean(value.is_null()),
            None => Self::call(Function::IsNull, vec![self], Type::Boolean),
        }
    }

    pub fn negated(self) -> Self {
        match self.kind {
            ExprKind::Literal(Value::Boolean(value)) => Self::boolean(!value),
            ExprKind::Call(Function::Not, mut operand) => operand.remove(0),
            _ => Self::call(Function::Not, vec![self], Type::Boolean),
        }
    }

    pub fn as_column(&self) -> Option<&Column> {
        if let ExprKind::Column(column) = &self.kind { Some(column) } else { None }
    }

    pub fn as_literal(&self) -> Option<&Value> {
        if let ExprKind::Literal(value) = &self.kind { Some(value) } else { None }
    }

    pub fn as_argument(&self) -> Argument<'_> {
        Argument { ty: &self.ty, literal: self.as_literal() }
    }

    /// The value of a call on literals. A call that would fail has none, and is left to fail when it is run.
    pub fn evaluated(&self) -> Option<Value> {
        let ExprKind::Call(function, args) = &self.kind else { return None };
        function.evaluate(&args.iter().map(Self::as_argument).collect::<Vec<_>>(), &self.ty).ok()?
    }

    /// Splits the condition at its ANDs.
    pub fn conjuncts(self) -> Vec<Expr> {
        match self.kind {
            ExprKind::Call(Function::And, operands) => operands.into_iter().flat_map(Expr::conjuncts).collect(),
            ExprKind::Literal(Value::Boolean(true)) => Vec::new(),
            _ => vec![self],
        }
    }

    /// The direct operands. The relation of a subquery is not among them.
    pub fn operands(&self) -> Vec<&Expr> {
        match &self.kind {
            ExprKind::Column(_) | ExprKind::Literal(_) | ExprKind::Scalar(_) | ExprKind::Variable(_) => Vec::new(),
            ExprKind::Call(_, args) | ExprKind::Native(_, args) => args.iter().collect(),
            ExprKind::Let(named) => vec![&named.value, &named.body],
            ExprKind::Case { branches, otherwise } => {
                branches.iter().flat_map(|(when, then)| [when, then]).chain([&**otherwise]).collect()
            }
            ExprKind::Fail(message) => vec![message],
            ExprKind::Store(store) => vec![&store.value],
            ExprKind::Subquery(subquery) => match &**subquery {
                Subquery::In(values, _) => values.iter().collect(),
                Subquery::Scalar(_) | Subquery::Exists(_) => Vec::new(),
            },
        }
    }

    pub fn operands_mut(&mut self) -> Vec<&mut Expr> {
        match &mut self.kind {
            ExprKind::Column(_) | ExprKind::Literal(_) | ExprKind::Scalar(_) | ExprKind::Variable(_) => Vec::new(),
            ExprKind::Call(_, args) | ExprKind::Native(_, args) => args.iter_mut().collect(),
            ExprKind::Let(named) => vec![&mut named.value, &mut named.body],
            ExprKind::Case { branches, otherwise } => {
                branches.iter_mut().flat_map(|(when, then)| [when, then]).chain([&mut **otherwise]).collect()
            }
            ExprKind::Fail(message) => vec![message],
            ExprKind::Store(store) => vec![&mut store.value],
            ExprKind::Subquery(subquery) => match &mut **subquery {
                Subquery::In(values, _) => values.iter_mut().collect(),
                Subquery::Scalar(_) | Subquery::Exists(_) => Vec::new(),
            },
        }
    }

    /// Visits this expression and then those inside it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        visit(self);
        self.operands().into_iter().for_each(|operand| operand.walk(visit));
    }

    /// Visits the expressions inside this one and then itself.
    pub fn rewrite(&mut self, visit: &mut impl FnMut(&mut Expr)) {
        self.operands_mut().into_iter().for_each(|operand| operand.rewrite(visit));
        visit(self);
    }

    /// Each use of a column, in order.
    pub fn columns(&self) -> Vec<&Column> {
        let mut columns = Vec::new();
        self.walk(&mut |expr| columns.extend(expr.as_column()));
        columns
    }

    /// Puts an expression in the place of each column that `replacement` has one for.
    pub fn substitute(&mut self, replacement: &impl Fn(&Column) -> Option<Expr>) {
        self.rewrite(&mut |expr| {
            if let Some(new) = expr.as_column().and_then(replacement) {
                *expr = new;
            }
        });
    }
}
