//! Removes the table alias from a single-table SELECT.

use std::collections::{HashMap, HashSet};

use super::{Body, Expr, Node, OrderKey, Query, Source};

impl Query {
    /// Drops the table alias if the query reads one table. Subqueries must not refer to that table's columns.
    pub fn unqualified(self) -> Self {
        let mut query = self.clone();
        let Body::Select(select) = &mut query.body else { return self };
        let Some(Source::Table { alias, .. }) = &mut select.from else { return self };
        let Some(alias) = alias.take() else { return self };
        let mut stripper = Stripper { alias, done: HashMap::new(), names: HashSet::new() };
        let order = query.order.iter_mut().map(|key| &mut key.expr);
        order.chain(&mut select.group).chain(&mut select.having).for_each(|expr| *expr = stripper.strip(expr));
        // In these clauses an unqualified name could resolve to a select-list alias.
        let at_risk = stripper.names.clone();
        let items = select.items.iter_mut().map(|item| &mut item.expr);
        items.chain(&mut select.filter).for_each(|expr| *expr = stripper.strip(expr));
        let has_window = |node: &Node| matches!(node, Node::Window(_));
        let windowed: Vec<_> = select.items.iter().filter(|item| item.expr.contains(&has_window)).collect();
        let is_shadowing = select.items.iter().any(|item| match &item.alias {
            Some(name) => {
                let is_at_risk = at_risk.contains(&name.to_lowercase())
                    || windowed.iter().any(|other| names_in_a_window(&other.expr, name));
                is_at_risk && item.expr.as_column() != Some((None, name))
            }
            // The database picks the alias, perhaps the name of a function or column in the item.
            None => !query.order.is_empty() && item.expr.as_column().is_none(),
        });
        if is_shadowing { self } else { query }
    }
}

/// MariaDB resolves unqualified names in OVER to select-list aliases too.
fn names_in_a_window(expr: &Expr, sought: &str) -> bool {
    let is_sought =
        |node: &Node| matches!(node, Node::Column { name, .. } if name.to_lowercase() == sought.to_lowercase());
    expr.contains(&|node| matches!(node, Node::Window(parts) if parts.iter().any(|part| part.contains(&is_sought))))
}

struct Stripper {
    alias: String,
    /// By address, since expressions share their parts.
    done: HashMap<*const Node, Expr>,
    /// The names of the columns seen, in lower case.
    names: HashSet<String>,
}

impl Stripper {
    fn strip(&mut self, expr: &Expr) -> Expr {
        let address = std::ptr::from_ref(expr.node());
        if let Some(done) = self.done.get(&address) {
            return done.clone();
        }
        let mut node = expr.node().clone();
        if let Node::Column { table, name } = &mut node
            && table.take_if(|table| *table == self.alias).is_some()
        {
            self.names.insert(name.to_lowercase());
        }
        for operand in operands_mut(&mut node) {
            *operand = self.strip(operand);
        }
        self.done.entry(address).or_insert(node.into()).clone()
    }
}

fn operands_mut(node: &mut Node) -> Vec<&mut Expr> {
    match node {
        Node::Prefix(_, _, operand) | Node::Postfix(_, _, operand) | Node::Collate(operand, _) => vec![operand],
        Node::Wrapped { plain, full, .. } => vec![plain, full],
        Node::Infix(_, _, operands)
        | Node::Call(_, operands)
        | Node::Aggregate(_, operands)
        | Node::Phrase(operands)
        | Node::Spliced(operands)
        | Node::Window(operands)
        | Node::PartitionBy(operands) => operands.iter_mut().collect(),
        Node::Case { subject, branches, otherwise } => {
            let branches = branches.iter_mut().flat_map(|(when, then)| [when, then]);
            subject.iter_mut().chain(branches).chain(otherwise).collect()
        }
        Node::OrderBy(keys) => keys.iter_mut().map(|OrderKey { expr, .. }| expr).collect(),
        Node::Word(_) | Node::Column { .. } | Node::Slot(..) | Node::Parameter(_) => Vec::new(),
        Node::Subquery(_) | Node::Exists(_) => Vec::new(),
    }
}
