//! The columns and rows of a query in a database's own dialect.

use itertools::Itertools;
use sqlparser::ast::{
    self, JoinConstraint, JoinOperator, SelectItem, SetExpr, SetOperator, SetQuantifier, TableFactor,
};

use super::{Analysed, Tables};
use crate::lineage::graph::{Need, Node};
use crate::name::Name;
use crate::syntax::names::{name, named_in, parts};

#[derive(Clone)]
pub(super) struct Output {
    pub name: String,
    pub value: Node,
}

#[derive(Clone)]
pub(super) struct Relation {
    pub columns: Vec<Output>,
    pub rows: Node,
}

/// The names that one SELECT can use.
#[derive(Default)]
pub(super) struct Scope {
    pub ranges: Vec<Range>,
    /// What `*` stands for.
    pub columns: Vec<Output>,
    /// The select list, as far as it is known. Some databases let any clause name it.
    pub outputs: Vec<Output>,
    pub windows: Vec<ast::NamedWindowDefinition>,
}

pub(super) struct Range {
    pub name: String,
    pub columns: Vec<Output>,
    /// For a table function, whose columns are unknown: one node that stands for all of them.
    pub any_column: Option<Node>,
}

pub(super) struct Analyser<'a, 't> {
    pub tables: &'a mut Tables<'t>,
    /// Outermost first.
    pub scopes: Vec<Scope>,
    common_tables: Vec<(String, Relation)>,
}

pub(super) fn find(columns: &[Output], written: &Name) -> Option<Node> {
    let loosely = Name::bare(&written.text);
    let exact = columns.iter().find(|column| column.name == written.text);
    exact.or_else(|| columns.iter().find(|column| loosely.matches(&column.name))).map(|column| column.value)
}

fn values(columns: &[Output]) -> Vec<Node> {
    columns.iter().map(|column| column.value).collect()
}

fn rename(columns: &mut [Output], alias: &ast::TableAlias) {
    columns.iter_mut().zip(&alias.columns).for_each(|(column, new)| column.name.clone_from(&new.name.value));
}

impl<'a, 't> Analyser<'a, 't> {
    /// The step's `inputs` count as WITH queries.
    pub fn new(tables: &'a mut Tables<'t>, inputs: Vec<(String, Relation)>) -> Self {
        Self { tables, scopes: Vec::new(), common_tables: inputs }
    }

    fn scope(&mut self) -> &mut Scope {
        self.scopes.last_mut().expect("a clause is read inside its query")
    }

    fn depend(&mut self, node: Node, need: Need, others: impl IntoIterator<Item = Node>) {
        self.tables.graph.add(node, need, others);
    }

    pub fn query(&mut self, query: &ast::Query) -> Analysed<Relation> {
        let outer = self.common_tables.len();
        for table in query.with.iter().flat_map(|with| &with.cte_tables) {
            self.define(table)?;
        }
        if !query.pipe_operators.is_empty() {
            return Err("it uses the pipe syntax".into());
        }
        self.scopes.push(Scope::default());
        let (relation, mut is_cut) = match &*query.body {
            SetExpr::Select(select) => {
                (self.select(select)?, select.top.is_some() || matches!(select.distinct, Some(ast::Distinct::On(_))))
            }
            body => (self.body(body)?, false),
        };
        is_cut |= query.limit_clause.is_some() || query.fetch.is_some();
        self.scope().outputs = relation.columns.clone();
        match query.order_by.as_ref().filter(|_| is_cut).map(|order| &order.kind) {
            Some(ast::OrderByKind::Expressions(keys)) => {
                keys.iter().try_for_each(|key| self.key(relation.rows, &key.expr, true))?
            }
            Some(ast::OrderByKind::All(_)) => self.depend(relation.rows, Need::Rows, values(&relation.columns)),
            None => {}
        }
        self.scopes.pop();
        self.common_tables.truncate(outer);
        Ok(relation)
    }

    /// A recursive table has the columns of its first branch, and not every dialect says RECURSIVE.
    fn define(&mut self, table: &ast::Cte) -> Analysed<()> {
        let own = Name::bare(&table.alias.name.value);
        let mut first = &*table.query.body;
        while let SetExpr::SetOperation { left, .. } = first {
            first = left;
        }
        let names_itself =
            || named_in(&*table.query).iter().any(|(name, _)| matches!(&name[..], [name] if own.matches(&name.text)));
        let is_recursive = !std::ptr::eq(first, &*table.query.body)
            && self.tables.find(std::slice::from_ref(&own)).is_none()
            && names_itself();
        let mut relation = if is_recursive { self.body(first)? } else { self.query(&table.query)? };
        rename(&mut relation.columns, &table.alias);
        relation.columns.iter_mut().for_each(|column| column.value = self.tables.graph.of(Need::Value, [column.value]));
        self.common_tables.push((own.text, relation.clone()));
        if is_recursive {
            let whole = self.query(&table.query)?;
            self.fill(&relation, whole);
        }
        Ok(())
    }

    fn fill(&mut self, relation: &Relation, from: Relation) {
        relation
            .columns
            .iter()
            .zip(from.columns)
            .for_each(|(column, from)| self.depend(column.value, Need::Value, [from.value]));
        self.depend(relation.rows, Need::Rows, [from.rows]);
    }

    fn body(&mut self, body: &SetExpr) -> Analysed<Relation> {
        match body {
            SetExpr::Query(query) => self.query(query),
            SetExpr::Select(select) => {
                self.scopes.push(Scope::default());
                let relation = self.select(select);
                self.scopes.pop();
                relation
            }
            SetExpr::Values(rows) => {
                let width = rows.rows.first().map_or(0, |row| row.content.len());
                let columns =
                    (1..=width).map(|place| Output { name: format!("column{place}"), value: self.tables.graph.node() });
                let columns = columns.collect_vec();
                for (column, item) in rows.rows.iter().flat_map(|row| columns.iter().zip(&row.content)) {
                    self.read(column.value, Need::Value, item)?;
                }
                Ok(Relation { columns, rows: self.tables.graph.node() })
            }
            SetExpr::SetOperation { left, op, set_quantifier, right } => {
                let (mut result, right) = (self.body(left)?, self.body(right)?);
                result
                    .columns
                    .iter_mut()
                    .for_each(|column| column.value = self.tables.graph.of(Need::Value, [column.value]));
                let compared = match (op, set_quantifier) {
                    (_, SetQuantifier::ByName | SetQuantifier::AllByName | SetQuantifier::DistinctByName) => {
                        return Err(format!("it uses {op} BY NAME"));
                    }
                    (SetOperator::Union, SetQuantifier::All) => Vec::new(),
                    _ => [values(&result.columns), values(&right.columns)].concat(),
                };
                result.rows = self.tables.graph.of(Need::Rows, [result.rows, right.rows].into_iter().chain(compared));
                if *op == SetOperator::Union {
                    self.fill(&result, right);
                }
                Ok(result)
            }
            _ => Err("it is not a plain SELECT".into()),
        }
    }

    /// Fills the innermost scope.
    fn select(&mut self, select: &ast::Select) -> Analysed<Relation> {
        if !select.lateral_views.is_empty() || select.exclude.is_some() {
            return Err("it uses LATERAL VIEW or EXCLUDE".into());
        }
        let rows = self.tables.graph.node();
        self.scope().windows = select.named_window.clone();
        for item in &select.from {
            self.joins(item, rows)?;
        }
        for item in &select.projection {
            let outputs = self.item(item)?;
            self.scope().outputs.extend(outputs);
        }
        let columns = self.scope().outputs.clone();
        for condition in [&select.prewhere, &select.selection, &select.having, &select.qualify] {
            self.read(rows, Need::Rows, condition)?;
        }
        self.read(rows, Need::Rows, &select.connect_by)?;
        match &select.group_by {
            ast::GroupByExpr::Expressions(keys, _) => keys.iter().try_for_each(|key| self.key(rows, key, false))?,
            ast::GroupByExpr::All(_) => self.depend(rows, Need::Rows, values(&columns)),
        }
        match &select.distinct {
            Some(ast::Distinct::Distinct) => self.depend(rows, Need::Rows, values(&columns)),
            Some(ast::Distinct::On(keys)) => keys.iter().try_for_each(|key| self.key(rows, key, true))?,
            _ => {}
        }
        Ok(Relation { columns, rows })
    }

    /// Something to sort or group by, which may be a place or a name in the select list.
    fn key(&mut self, rows: Node, key: &ast::Expr, prefers_outputs: bool) -> Analysed<()> {
        let outputs = &self.scope().outputs;
        let output = match key {
            ast::Expr::Identifier(ident) if prefers_outputs => find(outputs, &name(ident)),
            ast::Expr::Value(ast::ValueWithSpan { value: ast::Value::Number(digits, _), .. }) => {
                digits.parse::<usize>().ok().and_then(|place| Some(outputs.get(place.checked_sub(1)?)?.value))
            }
            _ => None,
        };
        self.depend(rows, Need::Rows, output);
        if output.is_none() { self.read(rows, Need::Rows, key) } else { Ok(()) }
    }

    fn item(&mut self, item: &SelectItem) -> Analysed<Vec<Output>> {
        let (expr, name) = match item {
            SelectItem::ExprWithAlias { expr, alias } => (expr, alias.value.clone()),
            SelectItem::UnnamedExpr(expr) => (expr, default_name(expr)),
            SelectItem::Wildcard(options) => return self.star(None, options),
            SelectItem::QualifiedWildcard(ast::SelectItemQualifiedWildcardKind::ObjectName(table), options) => {
                return self.star(parts(table).pop(), options);
            }
            _ => return Err(format!("its select list has `{item}`")),
        };
        let value = self.tables.graph.node();
        self.read(value, Need::Value, expr)?;
        Ok(vec![Output { name, value }])
    }

    fn star(&mut self, table: Option<Name>, options: &ast::WildcardAdditionalOptions) -> Analysed<Vec<Output>> {
        let scope = self.scopes.last().expect("a select list has its scope");
        let (mut columns, ranges) = match &table {
            None => (scope.columns.clone(), scope.ranges.iter().collect()),
            Some(table) => {
                let range = self.range_named(table).ok_or_else(|| format!("no table is named `{table}` in it"))?;
                (range.columns.clone(), vec![range])
            }
        };
        let unknown = ranges.iter().filter(|range| range.columns.is_empty());
        columns.extend(unknown.filter_map(|range| Some(Output { name: range.name.clone(), value: range.any_column? })));
        let excluded = match &options.opt_exclude {
            Some(ast::ExcludeSelectItem::Single(column)) => parts(column),
            Some(ast::ExcludeSelectItem::Multiple(columns)) => columns.iter().flat_map(parts).collect(),
            None => Vec::new(),
        };
        if options.opt_ilike.is_some()
            || options.opt_except.is_some()
            || options.opt_replace.is_some()
            || options.opt_rename.is_some()
        {
            return Err(format!("its select list has `*{options}`"));
        }
        columns.retain(|column| !excluded.iter().any(|name| name.matches(&column.name)));
        Ok(columns)
    }

    fn joins(&mut self, item: &ast::TableWithJoins, rows: Node) -> Analysed<()> {
        use JoinOperator as J;
        let start = self.scope().columns.len();
        self.factor(&item.relation, rows)?;
        for join in &item.joins {
            let middle = self.scope().columns.len();
            self.factor(&join.relation, rows)?;
            self.read(rows, Need::Rows, &join.join_operator)?;
            let (constraint, sides) = match &join.join_operator {
                J::Join(on)
                | J::Inner(on)
                | J::Left(on)
                | J::LeftOuter(on)
                | J::StraightJoin(on)
                | J::AsOf { constraint: on, .. } => (on, 0..1),
                J::Right(on) | J::RightOuter(on) => (on, 1..2),
                J::FullOuter(on) => (on, 0..2),
                J::Semi(on) | J::LeftSemi(on) | J::Anti(on) | J::LeftAnti(on) => (on, 0..1),
                _ => continue,
            };
            let right = self.scope().columns.split_off(middle);
            let left = self.scope().columns.split_off(start);
            let shared = match constraint {
                JoinConstraint::Using(names) => names.iter().flat_map(parts).collect(),
                JoinConstraint::Natural => left.iter().map(|column| Name::bare(&column.name)).collect(),
                _ => Vec::new(),
            };
            let pairs = shared
                .into_iter()
                .filter_map(|name| Some(([find(&left, &name)?, find(&right, &name)?], name)))
                .collect_vec();
            for (pair, name) in &pairs {
                self.depend(rows, Need::Rows, *pair);
                let value = self.tables.graph.of(Need::Value, pair[sides.clone()].to_vec());
                self.scope().columns.push(Output { name: name.text.clone(), value });
            }
            let others = left
                .into_iter()
                .chain(right)
                .filter(|column| !pairs.iter().any(|(_, name)| name.matches(&column.name)));
            self.scope().columns.extend(others);
        }
        Ok(())
    }

    fn factor(&mut self, factor: &TableFactor, rows: Node) -> Analysed<()> {
        let (relation, own_name, alias) = match factor {
            TableFactor::Table { name, alias, args: None, .. } => {
                let mut name = parts(name);
                (Some(self.table(&name)?), name.pop().map(|last| last.text), alias)
            }
            TableFactor::Derived { lateral, subquery, alias, .. } => {
                // Without LATERAL, search outer scopes first. Still search this one, since APPLY is implicitly lateral.
                let at = if *lateral { self.scopes.len() - 1 } else { 0 };
                self.scopes[at..].rotate_right(1);
                let relation = self.query(subquery)?;
                self.scopes[at..].rotate_left(1);
                (Some(relation), None, alias)
            }
            TableFactor::NestedJoin { table_with_joins, alias } => {
                let start = self.scope().columns.len();
                self.joins(table_with_joins, rows)?;
                if alias.is_none() {
                    return Ok(());
                }
                (Some(Relation { columns: self.scope().columns.split_off(start), rows }), None, alias)
            }
            TableFactor::Table { name, alias, .. } | TableFactor::Function { name, alias, .. } => {
                (None, parts(name).pop().map(|last| last.text), alias)
            }
            TableFactor::TableFunction { alias, .. }
            | TableFactor::UNNEST { alias, .. }
            | TableFactor::JsonTable { alias, .. }
            | TableFactor::OpenJsonTable { alias, .. }
            | TableFactor::XmlTable { alias, .. } => (None, None, alias),
            _ => return Err("it uses PIVOT, UNPIVOT or MATCH_RECOGNIZE".into()),
        };
        let name = alias.as_ref().map(|alias| alias.name.value.clone()).or(own_name).unwrap_or_default();
        let mut range = Range { name, columns: Vec::new(), any_column: None };
        if let Some(relation) = relation {
            self.depend(rows, Need::Rows, [relation.rows]);
            range.columns = relation.columns;
        } else {
            let value = self.tables.graph.node();
            self.read(value, Need::Value, factor)?;
            self.depend(rows, Need::Rows, [value]);
            range.any_column = Some(value);
            range.columns =
                alias.iter().flat_map(|alias| &alias.columns).map(|_| Output { name: String::new(), value }).collect();
        }
        alias.iter().for_each(|alias| rename(&mut range.columns, alias));
        self.scope().columns.extend(range.columns.clone());
        self.scope().ranges.push(range);
        Ok(())
    }

    fn table(&mut self, name: &[Name]) -> Analysed<Relation> {
        let is = |own: &str| matches!(name, [single] if Name::bare(&single.text).matches(own));
        if let Some((_, relation)) = self.common_tables.iter().rfind(|(own, _)| is(own)) {
            return Ok(relation.clone());
        }
        let one_row = |this: &mut Self| (is("dual") || is("dummy")).then(|| (Vec::new(), this.tables.graph.node()));
        let found = self.tables.read(name).or_else(|| one_row(self));
        let (columns, rows) =
            found.ok_or_else(|| format!("the columns of `{}` are not known", name.iter().join(".")))?;
        Ok(Relation { columns, rows })
    }
}

fn default_name(expr: &ast::Expr) -> String {
    match expr {
        ast::Expr::Identifier(ident) => ident.value.clone(),
        ast::Expr::CompoundIdentifier(idents) => idents.last().map(|last| last.value.clone()).unwrap_or_default(),
        ast::Expr::Nested(inner) | ast::Expr::Cast { expr: inner, .. } => default_name(inner),
        ast::Expr::Function(function) => parts(&function.name).pop().map(|last| last.text).unwrap_or_default(),
        _ => String::new(),
    }
}
