//! The aggregates that DataFusion lacks in the form that we need.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::{DataType, Field, FieldRef, Float64Type};
use datafusion_common::{Result, ScalarValue, internal_err};
use datafusion_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion_expr::{Accumulator, AggregateUDF, AggregateUDFImpl, Signature, Volatility};
use downdraft_dialects::AggregateFunction;
use downdraft_dialects::functions::Wide;

/// `string_agg`, ordered by an optional second operand of sort-key bytes, so that each call can have its own order.
pub fn string_agg(separator: String) -> Arc<AggregateUDF> {
    Own::function(Kind::StringAgg(separator))
}

/// For window frames. It recomputes when a row leaves, since subtracting would keep rounding errors and NaN.
pub fn of_doubles(function: AggregateFunction) -> Arc<AggregateUDF> {
    Own::function(Kind::Doubles(function))
}

/// Of the texts of decimals that may have any number of digits.
pub fn wide_sum() -> Arc<AggregateUDF> {
    Own::function(Kind::WideSum)
}

#[derive(Debug, PartialEq, Eq, Hash)]
enum Kind {
    WideSum,
    StringAgg(String),
    Doubles(AggregateFunction),
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Own {
    kind: Kind,
    signature: Signature,
}

impl Own {
    fn function(kind: Kind) -> Arc<AggregateUDF> {
        Arc::new(AggregateUDF::new_from_impl(Self { kind, signature: Signature::variadic_any(Volatility::Immutable) }))
    }

    fn start(&self, rows_leave: bool) -> Box<dyn Accumulator> {
        match &self.kind {
            Kind::WideSum => Box::new(WideSum::default()),
            Kind::StringAgg(separator) => Box::new(Texts { separator: separator.clone(), ..Texts::default() }),
            Kind::Doubles(function) => Box::new(Doubles {
                function: *function,
                moments: Moments::default(),
                frame: rows_leave.then(VecDeque::new),
            }),
        }
    }
}

impl AggregateUDFImpl for Own {
    fn name(&self) -> &str {
        "downdraft"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, operands: &[DataType]) -> Result<DataType> {
        Ok(operands[0].clone())
    }

    fn state_fields(&self, args: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        Ok(vec![Arc::new(Field::new(args.name, DataType::LargeBinary, true))])
    }

    fn accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        Ok(self.start(false))
    }

    fn create_sliding_accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        Ok(self.start(true))
    }
}

#[derive(Debug, Default)]
struct Texts {
    separator: String,
    /// The sort key and then the text of each row, each after its length.
    entries: Vec<u8>,
}

fn split_part(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, rest) = bytes.split_first_chunk()?;
    rest.split_at_checked(u32::from_le_bytes(*length) as usize)
}

impl Texts {
    fn entries(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        let mut rest = self.entries.as_slice();
        std::iter::from_fn(move || {
            let (key, after_key) = split_part(rest)?;
            let (text, after_text) = split_part(after_key)?;
            rest = after_text;
            Some((key, text))
        })
    }
}

impl Accumulator for Texts {
    fn update_batch(&mut self, operands: &[ArrayRef]) -> Result<()> {
        let keys = operands.get(1).map(|keys| keys.as_binary::<i32>());
        for (row, text) in operands[0].as_string::<i32>().iter().enumerate() {
            let Some(text) = text else { continue };
            for part in [keys.map_or(&[][..], |keys| keys.value(row)), text.as_bytes()] {
                self.entries.extend((part.len() as u32).to_le_bytes());
                self.entries.extend_from_slice(part);
            }
        }
        Ok(())
    }

    fn retract_batch(&mut self, operands: &[ArrayRef]) -> Result<()> {
        let leaving = self.entries().take(operands[0].len() - operands[0].null_count());
        let bytes: usize = leaving.map(|(key, text)| key.len() + text.len() + 2 * size_of::<u32>()).sum();
        self.entries.drain(..bytes);
        Ok(())
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        let mut entries: Vec<_> = self.entries().collect();
        entries.sort_by_key(|(key, _)| *key);
        let texts: Vec<_> = entries.iter().map(|(_, text)| *text).collect();
        let joined = || String::from_utf8(texts.join(self.separator.as_bytes())).expect("every entry came from text");
        Ok(ScalarValue::Utf8((!texts.is_empty()).then(joined)))
    }

    fn size(&self) -> usize {
        size_of::<Self>() + self.entries.capacity()
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        Ok(vec![ScalarValue::LargeBinary(Some(std::mem::take(&mut self.entries)))])
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        states[0].as_binary::<i64>().iter().flatten().for_each(|entries| self.entries.extend_from_slice(entries));
        Ok(())
    }
}

#[derive(Debug, Default)]
struct WideSum {
    sum: Wide,
    count: isize,
}

impl WideSum {
    fn take_in<'a>(&mut self, texts: impl Iterator<Item = &'a str>, is_leaving: bool) -> Result<()> {
        for text in texts {
            let Ok(number) = Wide::parse(text) else { return internal_err!("{text} is no decimal") };
            self.sum = if is_leaving { self.sum.minus(&number) } else { self.sum.plus(&number) };
            self.count += if is_leaving { -1 } else { 1 };
        }
        Ok(())
    }

    fn text(&self) -> Option<String> {
        (self.count > 0).then(|| self.sum.to_string())
    }
}

impl Accumulator for WideSum {
    fn update_batch(&mut self, operands: &[ArrayRef]) -> Result<()> {
        self.take_in(operands[0].as_string::<i32>().iter().flatten(), false)
    }

    fn retract_batch(&mut self, operands: &[ArrayRef]) -> Result<()> {
        self.take_in(operands[0].as_string::<i32>().iter().flatten(), true)
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        Ok(ScalarValue::Utf8(self.text()))
    }

    fn size(&self) -> usize {
        2 * size_of::<Self>()
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        Ok(vec![ScalarValue::LargeBinary(self.text().map(String::into_bytes))])
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        let sums = states[0].as_binary::<i64>().iter().flatten();
        self.take_in(sums.map(|bytes| str::from_utf8(bytes).unwrap_or_default()), false)
    }
}

/// The count, the sum and the squared deviations, by the method of Youngs and Cramer, as PostgreSQL keeps them.
#[derive(Clone, Copy, Debug, Default)]
struct Moments {
    count: f64,
    sum: f64,
    squares: f64,
}

impl Moments {
    fn with(self, value: &f64) -> Self {
        let (count, sum) = (self.count + 1.0, self.sum + value);
        let deviation = value * count - sum;
        let added = if self.count > 0.0 { deviation * deviation / (count * self.count) } else { 0.0 };
        Self { count, sum, squares: if value.is_finite() { self.squares + added } else { f64::NAN } }
    }
}

#[derive(Debug)]
struct Doubles {
    function: AggregateFunction,
    moments: Moments,
    frame: Option<VecDeque<f64>>,
}

impl Accumulator for Doubles {
    fn update_batch(&mut self, operands: &[ArrayRef]) -> Result<()> {
        for value in operands[0].as_primitive::<Float64Type>().iter().flatten() {
            self.moments = self.moments.with(&value);
            self.frame.iter_mut().for_each(|frame| frame.push_back(value));
        }
        Ok(())
    }

    fn retract_batch(&mut self, operands: &[ArrayRef]) -> Result<()> {
        if let Some(frame) = &mut self.frame {
            frame.drain(..operands[0].len() - operands[0].null_count());
            self.moments = frame.iter().fold(Moments::default(), Moments::with);
        }
        Ok(())
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        let Moments { count, sum, squares } = self.moments;
        let per = |total: f64, count: f64| (count > 0.0).then(|| total / count);
        Ok(ScalarValue::Float64(match self.function {
            AggregateFunction::Avg => per(sum, count),
            AggregateFunction::VarPop => per(squares, count),
            AggregateFunction::VarSamp => per(squares, count - 1.0),
            AggregateFunction::StddevPop => per(squares, count).map(f64::sqrt),
            AggregateFunction::StddevSamp => per(squares, count - 1.0).map(f64::sqrt),
            _ => (count > 0.0).then_some(sum),
        }))
    }

    fn size(&self) -> usize {
        size_of::<Self>() + self.frame.as_ref().map_or(0, VecDeque::capacity) * size_of::<f64>()
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        internal_err!("a window frame is never spilled")
    }

    fn merge_batch(&mut self, _: &[ArrayRef]) -> Result<()> {
        internal_err!("a window frame is never merged")
    }
}
