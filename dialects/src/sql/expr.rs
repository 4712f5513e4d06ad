use std::sync::Arc;

use super::{OrderKey, Query};
use crate::Type;

/// An expression. Cloning one is cheap.
#[derive(Clone, Debug, PartialEq)]
pub struct Expr {
    node: Arc<Node>,
    size: usize,
}

/// How tightly a form binds, loosest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Precedence {
    Or,
    And,
    Not,
    Comparison,
    /// Databases disagree on the precedence of `||` against arithmetic, so mixing them gets parentheses.
    Concat,
    Sum,
    Product,
    Sign,
    Collate,
    Atom,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Node {
    /// A literal or keyword, ready to print.
    Word(String),
    Column {
        table: Option<String>,
        name: String,
    },
    Slot(usize, Type),
    Parameter(String),
    Prefix(&'static str, Precedence, Expr),
    /// Two or more operands, grouped from the left. BETWEEN has three.
    Infix(&'static str, Precedence, Vec<Expr>),
    Postfix(&'static str, Precedence, Expr),
    Collate(Expr, String),
    /// With no name, a list in parentheses.
    Call(String, Vec<Expr>),
    /// A call that reads the rows of its SELECT, even if its operands are constants.
    Aggregate(String, Vec<Expr>),
    /// Parts with spaces between them, such as `year FROM born`.
    Phrase(Vec<Expr>),
    /// Parts with nothing between them: a user's own text, and the values in it.
    Spliced(Vec<Expr>),
    Case {
        subject: Option<Expr>,
        branches: Vec<(Expr, Expr)>,
        otherwise: Option<Expr>,
    },
    /// What follows OVER.
    Window(Vec<Expr>),
    PartitionBy(Vec<Expr>),
    OrderBy(Vec<OrderKey>),
    Subquery(Query),
    Exists(Query),
    /// Prints as `full`. A caller that does not need what `full` adds may use `plain` instead.
    Wrapped {
        plain: Expr,
        full: Expr,
        wrapper: Wrapper,
    },
}

/// What the full form of a [`Node::Wrapped`] adds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Wrapper {
    /// A cast that only fixes the type.
    Type,
    /// An overflow check, which an outer one makes redundant.
    OverflowCheck,
    /// The conversion from a stored value to the form used in expressions.
    Decoding,
    /// A check that a stored value is regular. It can be skipped when two values are equal.
    Regularity,
    /// A check that a shifted date is within the years 1 to 9999. Without it, one beyond them is NULL or too early.
    CalendarCheck,
    /// The text of a JSON document, which `plain` has as PostgreSQL's `jsonb`.
    Jsonb,
    /// Dropping the padding of a `char(n)`.
    Unpadding,
    /// No SQL. Records an upper bound on the integer's absolute value.
    Bound(u64),
    /// No SQL. `plain` is a second GROUP BY key, which separates values that the database treats as equal.
    SecondKey,
}

impl Expr {
    pub fn column(table: Option<&str>, name: &str) -> Self {
        Node::Column { table: table.map(str::to_owned), name: name.to_owned() }.into()
    }

    /// A value that is known only at run time. The printed statement keeps it as a piece of its own.
    pub fn slot(id: usize, ty: Type) -> Self {
        Node::Slot(id, ty).into()
    }

    /// The value of a query of one column and at most one row.
    pub fn subquery(query: impl Into<Query>) -> Self {
        Node::Subquery(query.into()).into()
    }

    pub fn exists(query: impl Into<Query>) -> Self {
        Node::Exists(query.into()).into()
    }

    /// `(values) IN (query)`, by the database's own equality: pass both sides through [`crate::Dialect::group_key`].
    pub fn in_query(mut values: Vec<Expr>, query: impl Into<Query>) -> Self {
        let left = if values.len() == 1 { values.remove(0) } else { Self::list(values) };
        Self::compare(left, "IN", Self::subquery(query))
    }

    /// Joins conditions with AND. TRUE if there are none.
    pub fn all(conditions: impl IntoIterator<Item = Expr>) -> Self {
        Self::chain("AND", Precedence::And, conditions).unwrap_or_else(|| Self::word("TRUE"))
    }

    /// Joins conditions with OR. FALSE if there are none.
    pub fn any(conditions: impl IntoIterator<Item = Expr>) -> Self {
        Self::chain("OR", Precedence::Or, conditions).unwrap_or_else(|| Self::word("FALSE"))
    }

    pub fn is_null(self) -> Self {
        let stored = self.without(Wrapper::Decoding).without(Wrapper::Unpadding).without_collation();
        Node::Postfix("IS NULL", Precedence::Comparison, stored).into()
    }

    /// NOT, folded into the operator where that has an opposite.
    pub fn negated(self) -> Self {
        const OPPOSITES: &[(&str, &str)] = &[
            ("=", "<>"),
            ("IN", "NOT IN"),
            ("LIKE", "NOT LIKE"),
            ("GLOB", "NOT GLOB"),
            ("BETWEEN", "NOT BETWEEN"),
            ("IS", "IS NOT"),
            ("IS NULL", "IS NOT NULL"),
            ("IS DISTINCT FROM", "IS NOT DISTINCT FROM"),
            ("<", ">="),
            (">", "<="),
        ];
        let opposite = |operator: &str| {
            OPPOSITES.iter().find_map(|&(a, b)| (a == operator).then_some(b).or((b == operator).then_some(a)))
        };
        let folded = match self.node() {
            Node::Prefix("NOT", _, operand) => return operand.clone(),
            Node::Infix(operator, level, operands) => {
                opposite(operator).map(|operator| Node::Infix(operator, *level, operands.clone()))
            }
            Node::Postfix(operator, level, operand) => {
                opposite(operator).map(|operator| Node::Postfix(operator, *level, operand.clone()))
            }
            _ => None,
        };
        folded.unwrap_or(Node::Prefix("NOT", Precedence::Not, self)).into()
    }

    /// `x + 1`, for a count that cannot overflow.
    pub fn successor(self) -> Self {
        Node::Infix("+", Precedence::Sum, vec![self, Self::word(1)]).into()
    }

    /// `+x`, which removes a column's affinity in SQLite.
    pub fn without_affinity(self) -> Self {
        Node::Prefix("+", Precedence::Sign, self).into()
    }

    /// A shifted date without the check that it is within the years 1 to 9999, where the database needs one.
    pub fn without_calendar_check(self) -> Self {
        self.without(Wrapper::CalendarCheck)
    }

    /// The table and name, if it is a plain column.
    pub fn as_column(&self) -> Option<(Option<&str>, &str)> {
        if let Node::Column { table, name } = self.node() { Some((table.as_deref(), name)) } else { None }
    }

    /// Whether it is a CASE that gives one of some literals, such as a row's operation.
    pub fn is_code(&self) -> bool {
        matches!(self.node(), Node::Case { branches, otherwise: Some(otherwise), .. }
            if otherwise.is_word() && branches.iter().all(|(_, result)| result.is_word()))
    }

    /// The number of terms that it prints as, counting a subquery as a few.
    pub fn size(&self) -> usize {
        self.size
    }

    pub(crate) fn node(&self) -> &Node {
        &self.node
    }

    pub(crate) fn word(text: impl ToString) -> Self {
        Node::Word(text.to_string()).into()
    }

    pub(crate) fn call(name: &str, args: impl IntoIterator<Item = Expr>) -> Self {
        Node::Call(name.to_owned(), args.into_iter().collect()).into()
    }

    pub(crate) fn list(items: impl IntoIterator<Item = Expr>) -> Self {
        Self::call("", items)
    }

    pub(crate) fn phrase(parts: impl IntoIterator<Item = Expr>) -> Self {
        Node::Phrase(parts.into_iter().collect()).into()
    }

    pub(crate) fn compare(left: Expr, operator: &'static str, right: Expr) -> Self {
        Node::Infix(operator, Precedence::Comparison, vec![left, right]).into()
    }

    pub(crate) fn case(mut branches: Vec<(Expr, Expr)>, otherwise: Option<Expr>) -> Self {
        if let Some(Node::Case { subject: None, branches: more, otherwise }) = otherwise.as_ref().map(Self::node) {
            branches.extend(more.iter().cloned());
            return Node::Case { subject: None, branches, otherwise: otherwise.clone() }.into();
        }
        Node::Case { subject: None, branches, otherwise }.into()
    }

    /// Adds a CAST, unless the expression already is the same cast.
    pub(crate) fn cast(self, type_name: &str) -> Self {
        let ending = [Self::word("AS"), Self::word(type_name)];
        let is_cast = matches!(self.node(), Node::Call(name, operands) if name == "CAST"
            && matches!(operands[0].node(), Node::Phrase(parts) if parts.ends_with(&ending)));
        if is_cast { self } else { Self::call("CAST", [Self::phrase([self].into_iter().chain(ending))]) }
    }

    pub(crate) fn collate(self, collation: &str) -> Self {
        Node::Collate(self.without_collation(), collation.to_owned()).into()
    }

    pub(crate) fn without_collation(self) -> Self {
        if let Node::Collate(inner, _) = self.node() { inner.clone() } else { self }
    }

    /// Joins operands by an operator that is associative.
    pub(crate) fn chain(
        operator: &'static str,
        level: Precedence,
        operands: impl IntoIterator<Item = Expr>,
    ) -> Option<Self> {
        let mut flat = Vec::new();
        for operand in operands {
            match operand.node() {
                Node::Infix(inner, _, nested) if *inner == operator => flat.extend(nested.iter().cloned()),
                _ => flat.push(operand),
            }
        }
        if flat.len() > 1 { Some(Node::Infix(operator, level, flat).into()) } else { flat.pop() }
    }

    pub(crate) fn wrapped(self, wrapper: Wrapper, full: Expr) -> Self {
        Node::Wrapped { plain: self, full, wrapper }.into()
    }

    /// Adds a cast that callers may drop if the type is already clear.
    pub(crate) fn typed(self, type_name: &str) -> Self {
        self.clone().wrapped(Wrapper::Type, self.cast(type_name))
    }

    pub(crate) fn wears(&self, worn: Wrapper) -> bool {
        matches!(self.node(), Node::Wrapped { wrapper, .. } if *wrapper == worn)
    }

    pub(crate) fn without(self, unwanted: Wrapper) -> Self {
        match self.node() {
            Node::Wrapped { plain, wrapper, .. } if *wrapper == unwanted => plain.clone(),
            _ => self,
        }
    }

    /// Whether `test` holds of any node that it prints, outside subqueries.
    pub(crate) fn contains(&self, test: &impl Fn(&Node) -> bool) -> bool {
        test(self.node()) || self.node.operands().iter().any(|operand| operand.contains(test))
    }

    pub fn has_subquery(&self) -> bool {
        self.contains(&|node| matches!(node, Node::Subquery(_) | Node::Exists(_)))
    }

    pub fn has_aggregate(&self) -> bool {
        self.contains(&|node| matches!(node, Node::Aggregate(..)))
    }

    /// Whether it is a single literal or keyword, ignoring a [`Wrapper::Type`] cast.
    pub(crate) fn is_word(&self) -> bool {
        match self.node() {
            Node::Wrapped { plain, wrapper: Wrapper::Type, .. } => plain.is_word(),
            node => matches!(node, Node::Word(_)),
        }
    }

    pub(crate) fn is_null_literal(&self) -> bool {
        matches!(self.clone().without(Wrapper::Type).node(), Node::Word(word) if word == "NULL")
    }

    /// Whether a planner could work it out without reading a row.
    pub(crate) fn is_constant(&self) -> bool {
        !self.contains(&|node| {
            matches!(node, Node::Column { .. } | Node::Subquery(_) | Node::Exists(_) | Node::Parameter(_))
                || matches!(node, Node::Aggregate(..))
                || matches!(node, Node::Word(word) if matches!(word.as_str(), "OVER" | "SELECT"))
        })
    }

    /// The value of the literal TRUE or FALSE.
    pub(crate) fn truth(&self) -> Option<bool> {
        match self.node() {
            Node::Word(word) if word == "TRUE" || word == "FALSE" => Some(word == "TRUE"),
            _ => None,
        }
    }

    /// Whether it has the form of a condition, as opposed to a boolean value.
    pub(crate) fn is_condition(&self) -> bool {
        match self.node() {
            Node::Exists(_) => true,
            Node::Call(name, _) => name == "REGEXP_LIKE",
            _ => self.precedence() <= Precedence::Comparison,
        }
    }

    /// Whether the predicate's form shows that it is never NULL.
    pub(crate) fn is_never_unknown(&self) -> bool {
        match self.node() {
            Node::Exists(_) | Node::Postfix(..) => true,
            Node::Infix("AND" | "OR", _, operands) => operands.iter().all(Self::is_never_unknown),
            Node::Infix(operator, ..) => operator.starts_with("IS"),
            _ => false,
        }
    }

    pub(crate) fn precedence(&self) -> Precedence {
        match self.node() {
            Node::Word(word) if word.starts_with('-') => Precedence::Sign,
            Node::Prefix(_, level, _) | Node::Infix(_, level, _) | Node::Postfix(_, level, _) => *level,
            Node::Collate(..) => Precedence::Collate,
            Node::Wrapped { full, .. } => full.precedence(),
            _ => Precedence::Atom,
        }
    }
}

impl Node {
    pub(crate) fn operands(&self) -> Vec<&Expr> {
        match self {
            Self::Word(_) | Self::Column { .. } | Self::Slot(..) | Self::Parameter(_) => Vec::new(),
            Self::Subquery(_) | Self::Exists(_) => Vec::new(),
            Self::Prefix(_, _, operand) | Self::Postfix(_, _, operand) | Self::Collate(operand, _) => vec![operand],
            Self::Wrapped { full, .. } => vec![full],
            Self::Infix(_, _, operands)
            | Self::Call(_, operands)
            | Self::Aggregate(_, operands)
            | Self::Phrase(operands)
            | Self::Spliced(operands)
            | Self::Window(operands)
            | Self::PartitionBy(operands) => operands.iter().collect(),
            Self::Case { subject, branches, otherwise } => {
                subject.iter().chain(branches.iter().flat_map(|(when, then)| [when, then])).chain(otherwise).collect()
            }
            Self::OrderBy(keys) => keys.iter().map(|key| &key.expr).collect(),
        }
    }
}

impl From<Node> for Expr {
    fn from(node: Node) -> Self {
        let own: usize = if matches!(node, Node::Subquery(_) | Node::Exists(_)) { 8 } else { 1 };
        let size = node.operands().iter().fold(own, |size, operand| size.saturating_add(operand.size));
        Self { node: Arc::new(node), size }
    }
}
