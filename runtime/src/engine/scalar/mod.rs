//! Expressions over a batch, with PostgreSQL's meaning. An operand of CASE, `coalesce`, AND or OR is computed only for
//! the rows that reach it, so it cannot fail on the others.

mod compare;
pub mod growth;
pub mod key;
mod operands;
mod patterns;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch, UInt32Array, new_empty_array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{and_kleene, interleave, not, or_kleene, take};
use downdraft_compiler::ir::{Column, Expr, ExprKind};
use downdraft_dialects::{Function, Type};

use self::operands::{Arrays, Operand};
use super::internal;
use super::rows::position;
use crate::batch::{array_of, arrow_type, value_at};
use crate::error::{Error, Result};

/// The rows that an expression is computed for.
#[derive(Clone)]
pub struct Scope<'a> {
    columns: &'a [Column],
    batch: &'a RecordBatch,
    /// `None` is every row of the batch.
    chosen: Option<UInt32Array>,
}

impl<'a> Scope<'a> {
    pub fn new(columns: &'a [Column], batch: &'a RecordBatch) -> Self {
        Self { columns, batch, chosen: None }
    }

    pub fn evaluate(&self, expr: &Expr) -> Result<ArrayRef> {
        self.operand(expr)?.spread(self.rows())
    }

    /// The values in a form that Arrow compares as SQL does.
    pub fn key(&self, expr: &Expr) -> Result<ArrayRef> {
        Ok(key::of(&self.evaluate(expr)?, &expr.ty))
    }

    /// The rows for which a condition is true. A row that one conjunct makes false or NULL skips the later ones.
    pub fn passing(&self, condition: &Expr) -> Result<BooleanBuffer> {
        let ExprKind::Call(Function::And, conjuncts) = &condition.kind else {
            return Ok(where_is(true, self.evaluate(condition)?.as_boolean()));
        };
        let mut passing = BooleanBuffer::new_set(self.rows());
        for conjunct in conjuncts {
            passing = match is_cheap(conjunct) {
                true => &passing & &self.passing(conjunct)?,
                false => scatter(&self.narrowed(&passing).passing(conjunct)?, &passing),
            };
        }
        Ok(passing)
    }

    fn rows(&self) -> usize {
        self.chosen.as_ref().map_or(self.batch.num_rows(), Array::len)
    }

    fn narrowed(&self, kept: &BooleanBuffer) -> Self {
        if kept.count_set_bits() == kept.len() {
            return self.clone();
        }
        let chosen = match &self.chosen {
            Some(chosen) => UInt32Array::from_iter_values(kept.set_indices().map(|row| chosen.value(row))),
            None => UInt32Array::from_iter_values(kept.set_indices_u32()),
        };
        Self { chosen: Some(chosen), ..*self }
    }

    fn operand(&self, expr: &Expr) -> Result<Operand> {
        if self.rows() == 0 {
            return Ok(Operand::varying(new_empty_array(&arrow_type(&expr.ty))));
        }
        match &expr.kind {
            ExprKind::Column(column) => self.column(column),
            ExprKind::Literal(value) => Ok(Operand::constant(array_of([value], &expr.ty))),
            ExprKind::Call(Function::And, operands) => self.connect(false, operands),
            ExprKind::Call(Function::Or, operands) => self.connect(true, operands),
            ExprKind::Call(Function::Coalesce, operands) => self.coalesce(operands),
            ExprKind::Call(function, operands) => self.call(*function, operands, &expr.ty),
            ExprKind::Case { branches, otherwise } => self.case(branches, otherwise),
            ExprKind::Fail(message) => Err(self.failure(message)),
            ExprKind::Store(_) => Err(internal("a stored form is wanted outside a projection")),
            ExprKind::Scalar(_) | ExprKind::Subquery(_) => Err(internal("a subquery is left in an expression")),
            ExprKind::Native(..) | ExprKind::Let(_) | ExprKind::Variable(_) => {
                Err(internal("a project's function is left in an expression"))
            }
        }
    }

    /// The error whose text is `message`, computed for the first row.
    pub fn failure(&self, message: &Expr) -> Error {
        let first = self.narrowed(&BooleanBuffer::collect_bool(self.rows(), |row| row == 0));
        first.evaluate(message).map_or_else(|error| error, |text| Error::Data(value_at(&text, 0).to_string()))
    }

    fn column(&self, column: &Column) -> Result<Operand> {
        let whole = self.batch.column(position(self.columns, column)?);
        Ok(Operand::varying(self.chosen.as_ref().map_or(Ok(whole.clone()), |chosen| take(whole, chosen, None))?))
    }

    fn call(&self, function: Function, operands: &[Expr], ty: &Type) -> Result<Operand> {
        let mut values = Vec::with_capacity(operands.len());
        for operand in operands {
            values.push(self.operand(operand)?);
        }
        Arrays::new(values, operands, ty, self.rows()).apply(|operands| kernel(function, operands))
    }

    /// AND or OR. One operand with the `deciding` value gives the result.
    fn connect(&self, deciding: bool, operands: &[Expr]) -> Result<Operand> {
        let mut result = BooleanArray::from(vec![!deciding; self.rows()]);
        for operand in operands {
            let values = if is_cheap(operand) {
                self.evaluate(operand)?.as_boolean().clone()
            } else {
                let open = !&where_is(deciding, &result);
                let values = self.narrowed(&open).evaluate(operand)?;
                let known = values.nulls().map(|known| scatter(known.inner(), &open).into());
                BooleanArray::new(scatter(values.as_boolean().values(), &open), known)
            };
            result = if deciding { or_kleene(&result, &values) } else { and_kleene(&result, &values) }?;
        }
        Ok(Operand::varying(std::sync::Arc::new(result)))
    }

    fn case(&self, branches: &[(Expr, Expr)], otherwise: &Expr) -> Result<Operand> {
        let mut choice = Choice::new(self);
        for (condition, result) in branches {
            let taken = choice.open.passing(condition)?;
            let values = choice.open.narrowed(&taken).operand(result)?;
            choice.decide(&taken, values, Placed::InTurn);
        }
        choice.finish(otherwise)
    }

    fn coalesce(&self, operands: &[Expr]) -> Result<Operand> {
        let (last, earlier) = operands.split_last().ok_or_else(|| internal("coalesce has no operand"))?;
        let mut choice = Choice::new(self);
        for operand in earlier {
            let values = choice.open.operand(operand)?;
            choice.decide(&values.known(choice.open.rows()), values, Placed::AtTheirRows);
        }
        choice.finish(last)
    }
}

/// The results of a CASE so far.
struct Choice<'a> {
    /// The rows that no branch has taken.
    open: Scope<'a>,
    parts: Vec<Operand>,
    /// For each row, a part and a place in it. Empty until the rows go different ways.
    sources: Vec<(usize, usize)>,
    /// Which of all the rows the open ones are.
    open_rows: Vec<usize>,
}

/// Whether a branch has values only for the rows that take it, or for all open rows.
#[derive(Clone, Copy, PartialEq)]
enum Placed {
    InTurn,
    AtTheirRows,
}

impl<'a> Choice<'a> {
    fn new(scope: &Scope<'a>) -> Self {
        Self { open: scope.clone(), parts: Vec::new(), sources: Vec::new(), open_rows: Vec::new() }
    }

    fn decide(&mut self, taken: &BooleanBuffer, values: Operand, placed: Placed) {
        let count = taken.count_set_bits();
        if count == 0 {
            return;
        }
        if self.parts.is_empty() && count < taken.len() {
            (self.sources, self.open_rows) = (vec![(0, 0); taken.len()], (0..taken.len()).collect());
        }
        let left = !taken;
        if !self.sources.is_empty() {
            for (turn, row) in taken.set_indices().enumerate() {
                let place = values.place(if placed == Placed::InTurn { turn } else { row });
                self.sources[self.open_rows[row]] = (self.parts.len(), place);
            }
            self.open_rows = left.set_indices().map(|row| self.open_rows[row]).collect();
        }
        self.parts.push(values);
        self.open = self.open.narrowed(&left);
    }

    fn finish(mut self, otherwise: &Expr) -> Result<Operand> {
        let values = self.open.operand(otherwise)?;
        self.decide(&BooleanBuffer::new_set(self.open.rows()), values, Placed::InTurn);
        if self.sources.is_empty() {
            return Ok(self.parts.swap_remove(0));
        }
        let parts: Vec<_> = self.parts.iter().map(|part| part.array.as_ref()).collect();
        Ok(Operand::varying(interleave(&parts, &self.sources)?))
    }
}

/// Comparisons and patterns use the kernels of Arrow and of the regex crates. All others are in `dialects`.
fn kernel(function: Function, operands: &Arrays) -> Result<ArrayRef> {
    use Function::*;
    match function {
        Not => Ok(std::sync::Arc::new(not(operands.values[0].array.as_boolean())?)),
        Eq | NotEq | Lt | LtEq | Gt | GtEq | NotDistinct | IsNull | InList | NullIf | Greatest | Least => {
            compare::call(function, operands)
        }
        Like | ILike | RegexMatch | RegexReplace | RegexSubstr => patterns::call(function, operands),
        _ => Ok(function.compute(operands).ok_or_else(|| internal(format!("{function:?} has no kernel")))??),
    }
}

/// Whether an expression cannot fail, and is cheaper to compute for all rows than to filter them first.
fn is_cheap(expr: &Expr) -> bool {
    use Function::*;
    match &expr.kind {
        ExprKind::Column(_) | ExprKind::Literal(_) => true,
        ExprKind::Call(And | Or | Not | Eq | NotEq | Lt | LtEq | Gt | GtEq | NotDistinct | IsNull | Relabel, args) => {
            args.iter().all(is_cheap)
        }
        _ => false,
    }
}

fn where_is(wanted: bool, values: &BooleanArray) -> BooleanBuffer {
    let matching = if wanted { values.values().clone() } else { !values.values() };
    values.nulls().map_or(matching.clone(), |known| &matching & known.inner())
}

/// Spreads `bits` over the positions that are set in `places`, in order. The other positions are false.
fn scatter(bits: &BooleanBuffer, places: &BooleanBuffer) -> BooleanBuffer {
    if bits.len() == places.len() {
        return bits.clone();
    }
    let mut bits = bits.iter();
    BooleanBuffer::collect_bool(places.len(), |row| places.value(row) && bits.next() == Some(true))
}
