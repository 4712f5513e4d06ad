//! The trait through which kernels read operands and build results.

use crate::Type;
use crate::values::{Result, out_of_range};

/// The operands of one call, for some rows. The engine has them in Arrow arrays, and constant folding has one row.
///
/// A reader such as `integers(0)` gives a function from a row to an operand's value. A maker such as `make_integers`
/// builds the result from a function of a row, and gives NULL for each row that has a NULL operand.
pub trait Operands: Sized {
    /// The result for all the rows.
    type Column;

    /// The most bytes that `repeat` and padding may make for one row.
    const LONGEST_TEXT: usize;

    fn count(&self) -> usize;
    fn ty(&self, position: usize) -> &Type;
    fn result(&self) -> &Type;

    /// The same operands, but a row that fails gives NULL.
    fn forgiving(&self) -> Self;

    /// The first operand as the result.
    fn unchanged(&self) -> Self::Column;

    fn booleans(&self, position: usize) -> impl Fn(usize) -> bool;
    fn integers(&self, position: usize) -> impl Fn(usize) -> i64;
    /// Reads unscaled integers. The scale is the type's.
    fn decimals(&self, position: usize) -> impl Fn(usize) -> i128;
    fn reals(&self, position: usize) -> impl Fn(usize) -> f32;
    fn doubles(&self, position: usize) -> impl Fn(usize) -> f64;
    /// Gives dates, times and timestamps in microseconds.
    fn instants(&self, position: usize) -> impl Fn(usize) -> i64;
    fn texts<'s>(&'s self, position: usize) -> impl Fn(usize) -> &'s str;
    fn binaries<'s>(&'s self, position: usize) -> impl Fn(usize) -> &'s [u8];

    fn make_booleans(&self, value: impl FnMut(usize) -> Result<bool>) -> Result<Self::Column>;
    fn make_integers(&self, value: impl Fn(usize) -> Result<i64>) -> Result<Self::Column>;
    fn make_decimals(&self, value: impl Fn(usize) -> Result<i128>) -> Result<Self::Column>;
    fn make_reals(&self, value: impl Fn(usize) -> Result<f32>) -> Result<Self::Column>;
    fn make_doubles(&self, value: impl Fn(usize) -> Result<f64>) -> Result<Self::Column>;
    fn make_instants(&self, value: impl Fn(usize) -> Result<i64>) -> Result<Self::Column>;
    fn make_binaries(&self, value: impl Fn(usize) -> Result<Vec<u8>>) -> Result<Self::Column>;
    /// `write` adds a row's text to an empty string, and returns false if the row is NULL instead.
    fn make_texts_or_null(&self, write: impl FnMut(usize, &mut String) -> Result<bool>) -> Result<Self::Column>;

    fn make_texts(&self, mut write: impl FnMut(usize, &mut String) -> Result<()>) -> Result<Self::Column> {
        self.make_texts_or_null(|row, out| write(row, out).map(|()| true))
    }

    /// Makes text from the first operand's text. `change` also gets the row, to read other operands by.
    fn map_texts(&self, change: impl Fn(&str, usize, &mut String)) -> Result<Self::Column> {
        let text = self.texts(0);
        self.make_texts_or_null(|row, out| {
            change(text(row), row, out);
            Ok(true)
        })
    }

    fn map_doubles(&self, change: impl Fn(f64) -> Result<f64>) -> Result<Self::Column> {
        let number = self.doubles(0);
        self.make_doubles(|row| change(number(row)))
    }

    /// Reads a position or a length, which PostgreSQL limits to 32 bits.
    fn counts(&self, position: usize) -> impl Fn(usize) -> Result<i64> {
        let integer = self.integers(position);
        move |row| i32::try_from(integer(row)).map(i64::from).map_err(|_| out_of_range(&Type::Int))
    }
}
