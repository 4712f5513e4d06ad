//! Binds expressions, dispatching on the kind of syntax.

use downdraft_dialects::{Decimal, Function, Type, Value};
use sqlparser::ast::{self, BinaryOperator, Spanned, UnaryOperator};

use super::coerce::{can_cast, cast};
use super::operand::{self, decimal_literal, text_literal};
use super::pattern::Syntax;
use super::{Translator, Typed, all, arithmetic, functions, interval, json, misfit, predicate, unsupported};
use crate::bind::Bound;
use crate::diagnostic::{Code, Diagnostic};
use crate::ir::{Expr, ExprKind, Subquery};
use crate::name::Name;

impl Translator<'_, '_> {
    pub(super) fn expr(&mut self, node: &ast::Expr) -> Bound<Expr> {
        use ast::Expr as E;
        if interval::is_interval(node) {
            let mistake = misfit("an interval is not a value by itself").help("add it to a date or a timestamp");
            return self.at(node, Err(mistake));
        }
        match node {
            E::Identifier(ident) => self.column_named(std::slice::from_ref(ident)),
            E::CompoundIdentifier(idents) => self.column_named(idents),
            E::Nested(inner) => self.expr(inner),
            E::Value(value) => self.at(node, self.literal(&value.value)),
            E::TypedString(typed) => {
                let literal = self.at(node, self.literal(&typed.value.value))?;
                let converted = data_type(&typed.data_type).and_then(|ty| explicit_cast(literal, &ty));
                self.at(node, converted)
            }
            E::BinaryOp { left, op, right } => self.binary(node, left, op, right),
            E::UnaryOp { op, expr } => self.unary(node, op, expr),
            E::Cast { kind, expr, data_type, format: None } => self.cast(kind, expr, data_type),
            E::Case { operand, conditions, else_result, .. } => {
                self.case(node, operand.as_deref(), conditions, else_result.as_deref())
            }
            E::Function(function) => self.call(function),
            E::Subquery(query) => {
                let (rel, _) = self.subquery(query, 1)?;
                let ty = rel.columns()[0].ty.clone();
                Ok(Expr { kind: ExprKind::Subquery(Box::new(Subquery::Scalar(rel))), ty })
            }
            _ => self.predicate(node).unwrap_or_else(|| self.call_with_keywords(node)),
        }
    }

    pub(super) fn exprs<'n>(&mut self, nodes: impl IntoIterator<Item = &'n ast::Expr>) -> Bound<Vec<Expr>> {
        all(nodes.into_iter().map(|node| self.expr(node)))
    }

    pub(super) fn pair(&mut self, left: &ast::Expr, right: &ast::Expr) -> Bound<(Expr, Expr)> {
        let (left, right) = (self.expr(left), self.expr(right));
        Ok((left?, right?))
    }

    /// Binds an expression that has to be of a certain kind.
    pub(super) fn operand<T>(&mut self, node: &ast::Expr, require: impl FnOnce(Expr) -> Typed<T>) -> Bound<T> {
        let expr = self.expr(node)?;
        self.at(node, require(expr))
    }

    pub(super) fn condition(&mut self, node: &ast::Expr) -> Bound<Expr> {
        self.operand(node, operand::boolean)
    }

    fn literal(&self, value: &ast::Value) -> Typed {
        use ast::Value as V;
        match value {
            V::Null => Ok(Expr::null(Type::Text)),
            V::Boolean(value) => Ok(Expr::boolean(*value)),
            V::Number(digits, _) => number(&digits.replace('_', "")),
            V::SingleQuotedString(text)
            | V::EscapedStringLiteral(text)
            | V::UnicodeStringLiteral(text)
            | V::NationalStringLiteral(text)
            | V::DollarQuotedString(ast::DollarQuotedString { value: text, .. }) => {
                if text.contains('\0') {
                    Err(Diagnostic::unlocated(Code::InvalidValue, "text cannot hold the character NUL"))
                } else {
                    Ok(Expr::text(text))
                }
            }
            V::Placeholder(written) => {
                let parameters = self.parameters;
                let value = |position: usize| {
                    Expr::literal(parameters[position].value.clone(), parameters[position].ty.clone())
                };
                let names = || parameters.keys().map(String::as_str);
                let name = written.strip_prefix(':').ok_or_else(|| misfit("a parameter is written `:name`"))?;
                Name::bare(name).find(names()).map(value).map_err(|_| {
                    Diagnostic::unlocated(Code::UnknownParameter, format!("there is no parameter `{name}`"))
                        .suggest(name, names())
                        .help("declare it under `params`")
                })
            }
            other => Err(unsupported(format!("the literal {other}"))),
        }
    }

    fn unary(&mut self, node: &ast::Expr, op: &UnaryOperator, inner: &ast::Expr) -> Bound<Expr> {
        match (op, inner) {
            (
                UnaryOperator::Minus,
                ast::Expr::Value(ast::ValueWithSpan { value: ast::Value::Number(digits, _), .. }),
            ) => self.at(node, number(&format!("-{}", digits.replace('_', "")))),
            (UnaryOperator::Minus, _) => self.operand(inner, arithmetic::negate),
            (UnaryOperator::Plus, _) => self.operand(inner, operand::number),
            (UnaryOperator::Not, _) => Ok(self.condition(inner)?.negated()),
            _ => self.at(node, Err(unsupported(format!("the operator `{op}`")))),
        }
    }

    fn binary(&mut self, node: &ast::Expr, left: &ast::Expr, op: &BinaryOperator, right: &ast::Expr) -> Bound<Expr> {
        use BinaryOperator as B;
        if let Some(function) = predicate::comparison(op) {
            return self.comparison(node, left, function, right);
        }
        if let Some((syntax, negated)) = Syntax::of_operator(op) {
            return self.pattern_match(syntax, left, right, None).map(|test| predicate::negated_if(negated, test));
        }
        if let Some(bound) = self.json_operator(left, op, right) {
            return bound;
        }
        let function = match op {
            B::And => return all(chain(node, op).into_iter().map(|node| self.condition(node))).map(Expr::all),
            B::Or => return all(chain(node, op).into_iter().map(|node| self.condition(node))).map(Expr::any),
            B::StringConcat => {
                let operands = self.exprs(chain(node, op))?;
                return self
                    .at(node, json::concatenated(&operands).map_or_else(|| functions::concatenate(operands), Ok));
            }
            B::PGExp => return self.scalar_call(node, "power", &[left, right]),
            B::PGStartsWith => return self.scalar_call(node, "starts_with", &[left, right]),
            B::Plus if interval::is_interval(left) => return self.shifted(right, left, Function::Add),
            B::Plus if interval::is_interval(right) => return self.shifted(left, right, Function::Add),
            B::Minus if interval::is_interval(right) => return self.shifted(left, right, Function::Subtract),
            B::Plus => Function::Add,
            B::Minus => Function::Subtract,
            B::Multiply => Function::Multiply,
            B::Divide => Function::Divide,
            B::Modulo => Function::Modulo,
            _ => {
                let span = self.source.find(left.span(), &op.to_string());
                return Err(self.report(span, unsupported(format!("the operator `{op}`"))));
            }
        };
        let (mut left, right) = self.pair(left, right)?;
        if let Some(outcome) = interval::date_arithmetic(function, &left, &right) {
            return self.at(node, outcome);
        }
        if function == Function::Divide
            && left.ty.is_integer()
            && [&left, &right].iter().any(|side| self.is_whole_numeric(side))
        {
            left = arithmetic::decimal(left);
        }
        self.at(node, arithmetic::binary(function, left, right))
    }

    /// Whether an integer comes from `extract` or from a sum of `bigint`, both of which are `numeric` in PostgreSQL.
    pub(super) fn is_whole_numeric(&self, expr: &Expr) -> bool {
        use Function::{Abs, Add, Coalesce, Extract, Greatest, Least, Modulo, Multiply, Negate, NullIf, Subtract};
        expr.ty.is_integer()
            && match &expr.kind {
                ExprKind::Column(column) => self.whole_numerics.contains(column),
                ExprKind::Call(Extract(_), _) => true,
                ExprKind::Call(
                    Add | Subtract | Multiply | Modulo | Negate | Abs | Coalesce | NullIf | Greatest | Least,
                    _,
                )
                | ExprKind::Case { .. } => expr.operands().into_iter().any(|operand| self.is_whole_numeric(operand)),
                ExprKind::Subquery(subquery) => {
                    matches!(&**subquery, Subquery::Scalar(rel) if self.whole_numerics.contains(&rel.columns()[0]))
                }
                _ => false,
            }
    }

    fn cast(&mut self, kind: &ast::CastKind, node: &ast::Expr, written: &ast::DataType) -> Bound<Expr> {
        let expr = self.expr(node);
        let ty = data_type(written).map_err(|mistake| self.report(self.source.type_after(node.span()), mistake))?;
        let mut expr = expr?;
        if self.is_whole_numeric(&expr) && ty.is_integer() && ty == expr.ty {
            // After an explicit cast it is a true integer, so division truncates.
            expr = Expr::call(Function::Relabel, vec![expr], ty.clone());
        }
        let converted = match kind {
            ast::CastKind::Cast | ast::CastKind::DoubleColon => explicit_cast(expr, &ty),
            ast::CastKind::TryCast | ast::CastKind::SafeCast => try_cast(expr, &ty),
        };
        self.at(node, converted)
    }

    fn case(
        &mut self,
        node: &ast::Expr,
        subject: Option<&ast::Expr>,
        branches: &[ast::CaseWhen],
        otherwise: Option<&ast::Expr>,
    ) -> Bound<Expr> {
        let subject = subject.map(|subject| self.expr(subject));
        let conditions = all(branches.iter().map(|ast::CaseWhen { condition, .. }| match &subject {
            None => self.condition(condition),
            Some(subject) => {
                let (value, subject) =
                    (self.expr(condition)?, self.repeated(subject.as_ref().map_err(|reported| *reported)?));
                self.at(condition, predicate::compare(subject, Function::Eq, value))
            }
        }));
        let results = self.exprs(branches.iter().map(|branch| &branch.result).chain(otherwise));
        self.at(node, functions::choose(conditions?, results?))
    }

    /// Copies an expression for a second use, with fresh column ids in its subqueries.
    pub(super) fn repeated(&self, expr: &Expr) -> Expr {
        expr.duplicate(&self.binder.program.ids)
    }
}

/// Flattens a chain such as `a AND b AND c` into its operands.
fn chain<'n>(node: &'n ast::Expr, operator: &BinaryOperator) -> Vec<&'n ast::Expr> {
    let (mut operands, mut pending) = (Vec::new(), vec![node]);
    while let Some(node) = pending.pop() {
        match node {
            ast::Expr::BinaryOp { left, op, right } if op == operator => pending.extend([&**right, &**left]),
            _ => operands.push(node),
        }
    }
    operands
}

pub(super) fn unparenthesized(mut node: &ast::Expr) -> &ast::Expr {
    while let ast::Expr::Nested(inner) = node {
        node = inner;
    }
    node
}

fn number(digits: &str) -> Typed {
    let exact = digits.parse().ok().map(Expr::integer).or_else(|| Decimal::parse(digits).map(decimal_literal));
    let float = || digits.parse().ok().filter(|number: &f64| number.is_finite() && digits.contains(['e', 'E']));
    exact.or_else(|| float().map(|number| Expr::literal(Value::Float(number), Type::Double))).ok_or_else(|| {
        Diagnostic::unlocated(Code::LimitExceeded, format!("the number {digits} has more than 38 digits"))
    })
}

fn data_type(written: &ast::DataType) -> Typed<Type> {
    written.to_string().to_lowercase().parse().map_err(misfit)
}

fn require_castable(from: &Type, to: &Type) -> Typed<()> {
    if can_cast(from, to) {
        Ok(())
    } else {
        let mistake = Diagnostic::unlocated(Code::TypeMismatch, format!("{from} cannot be cast to {to}"));
        Err(match (from, to) {
            (Type::Json, _) => mistake.help("`->>` gives a field as text, which can be cast"),
            (_, Type::Json) => mistake.help("`to_jsonb` makes a document of a value"),
            _ => mistake,
        })
    }
}

pub(super) fn explicit_cast(expr: Expr, ty: &Type) -> Typed {
    require_castable(&expr.ty, ty)?;
    if let Some(text) = text_literal(&expr) {
        if let Some(number) = Decimal::parse(text.trim_ascii()).filter(|_| *ty == Type::Numeric) {
            return Ok(decimal_literal(number));
        }
        Function::Cast.evaluate(&[expr.as_argument()], ty).map_err(|_| operand::unreadable(text, ty))?;
    }
    Ok(if *ty == Type::Numeric && expr.ty.digits().is_some() { arithmetic::decimal(expr) } else { cast(expr, ty) })
}

fn try_cast(expr: Expr, ty: &Type) -> Typed {
    require_castable(&expr.ty, ty)?;
    if expr.ty == *ty || ty.is_text() {
        return Ok(cast(expr, ty));
    }
    Ok(Expr::call(Function::TryCast, vec![expr], ty.clone()))
}
