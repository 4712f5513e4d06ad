//! Loading by INSERT statements with literals, for databases without a reliable bulk load.

use arrow::array::{Array, RecordBatch};
use downdraft_dialects::sql::{ColumnDef, Expr, Item, Query, Select};
use downdraft_dialects::{Dialect, Value};

use super::cell::{Cell, Cells, Unfit};
use super::{DriverResult, Fault, Shape};
use crate::batch::value_at;

const MOST_ROWS: usize = 500;
const MOST_BYTES: usize = 256 << 10;

/// `table` is quoted already.
pub fn statements(dialect: &Dialect, table: &str, shape: &Shape, batch: &RecordBatch) -> DriverResult<Vec<String>> {
    if shape.names.is_empty() {
        return Ok(vec![format!("INSERT INTO {table} DEFAULT VALUES"); batch.num_rows()]);
    }
    let cells = Cells::of(batch);
    let size = |cell| if let Cell::Text(bytes) | Cell::Binary(bytes) = cell { bytes.len() + 8 } else { 24 };
    let (mut statements, mut start, mut bytes) = (Vec::new(), 0, 0);
    for row in 0..batch.num_rows() {
        bytes += cells.iter().map(|cells| size(cells.get(row))).sum::<usize>();
        if row + 1 == batch.num_rows() || row + 1 - start == MOST_ROWS || bytes > MOST_BYTES {
            statements.push(statement(dialect, table, shape, &batch.slice(start, row + 1 - start))?);
            (start, bytes) = (row + 1, 0);
        }
    }
    Ok(statements)
}

fn statement(dialect: &Dialect, table: &str, shape: &Shape, batch: &RecordBatch) -> DriverResult<String> {
    let definition = |(position, ty)| ColumnDef::new(format!("c{position}"), Clone::clone(ty));
    let columns: Vec<_> = shape.types.iter().enumerate().map(definition).collect();
    let cells = Cells::of(batch);
    let row = |row| batch.columns().iter().zip(&cells).map(|(column, cells)| value(column, cells, row)).collect();
    let rows: Vec<Vec<_>> = (0..batch.num_rows()).map(row).collect();
    let from = dialect.values("given", &columns, &rows).map_err(|reason| {
        let is_unfit =
            |(row, column): &(usize, usize)| dialect.literal(&rows[*row][*column], &shape.types[*column]).is_err();
        match itertools::iproduct!(0..rows.len(), 0..columns.len()).find(is_unfit) {
            Some((row, column)) => shape.unfit(batch, row, column, &Unfit(reason.to_string().into())),
            None => Fault::Refused(reason.to_string()),
        }
    })?;
    let item = |(column, native): (&ColumnDef, &Option<String>)| {
        Item::from(dialect.write_column(Expr::column(None, &column.name), &column.ty, native.as_deref()))
    };
    let items = columns.iter().zip(&shape.native_types).map(item).collect();
    let select = dialect.select(&Query::from(Select { items, from: Some(from), ..Select::default() }));
    Ok(format!("INSERT INTO {table} ({})\n{select}", shape.column_list(dialect)))
}

/// A date outside the years 1 to 9999 has no literal. It is sent as text, which the database may refuse.
fn value(column: &dyn Array, cells: &Cells, row: usize) -> Value {
    if cells.get(row).within_calendar("SQL").is_ok() {
        return value_at(column, row);
    }
    Value::Text(cells.text(row, &mut String::new()).into())
}
