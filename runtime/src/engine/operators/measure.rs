//! Maps aggregates to DataFusion's. Where those would overflow or order differently, the operand is converted first and
//! the result converted back.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::compute::{CastOptions, cast, cast_with_options};
use arrow::datatypes::{DECIMAL256_MAX_PRECISION, DataType, Decimal128Type, Decimal256Type, Int64Type, i256};
use datafusion_expr::AggregateUDF;
use datafusion_functions_aggregate::{average, count, min_max, stddev, sum, variance};
use downdraft_compiler::ir::Expr;
use downdraft_dialects::{AggregateFunction, MAX_PRECISION, Type, Value};

use super::accumulators;
use crate::batch::arrow_type;
use crate::engine::scalar::key;
use crate::error::{Error, Result};

/// Ten billion decimals of up to this many digits cannot overflow 128 bits.
const SAFELY_SUMMED_DIGITS: u8 = 28;

#[derive(Clone)]
pub struct Measure {
    pub function: Arc<AggregateUDF>,
    pub operand: Expr,
    form: Form,
}

#[derive(Clone)]
enum Form {
    Plain,
    /// Cast to another Arrow type.
    Cast(DataType),
    /// As reversible bytes that sort like the values.
    Ordered,
}

impl Measure {
    pub fn new(function: AggregateFunction, args: &[Expr]) -> Self {
        use AggregateFunction::*;
        let operand = args.first().cloned().unwrap_or(Expr::boolean(true));
        let ordered = match &operand.ty {
            Type::Boolean => Form::Cast(DataType::Int8),
            ty if key::key_type(ty).is_some() => Form::Ordered,
            _ => Form::Plain,
        };
        let double = Form::Cast(DataType::Float64);
        let (function, form) = match function {
            Count => (count::count_udaf(), Form::Plain),
            Sum if operand.ty == Type::Numeric => (accumulators::wide_sum(), Form::Plain),
            Sum => (sum::sum_udaf(), operand.ty.digits().map_or(double, |digits| Form::Cast(wide(digits)))),
            Avg => (average::avg_udaf(), double),
            Min | BoolAnd => (min_max::min_udaf(), ordered),
            Max | BoolOr => (min_max::max_udaf(), ordered),
            StringAgg => {
                let separator = args.get(1).and_then(Expr::as_literal).filter(|separator| !separator.is_null());
                (accumulators::string_agg(separator.map(Value::to_string).unwrap_or_default()), Form::Plain)
            }
            StddevSamp => (stddev::stddev_udaf(), double),
            StddevPop => (stddev::stddev_pop_udaf(), double),
            VarSamp => (variance::var_samp_udaf(), double),
            VarPop => (variance::var_pop_udaf(), double),
        };
        Self { function, operand, form }
    }

    /// The same for a window frame, which rows also leave.
    pub fn moving(function: AggregateFunction, args: &[Expr]) -> Self {
        let measure = Self::new(function, args);
        match measure.form {
            Form::Cast(DataType::Float64) => Self { function: accumulators::of_doubles(function), ..measure },
            _ => measure,
        }
    }

    pub fn operand_type(&self) -> DataType {
        match &self.form {
            Form::Plain => arrow_type(&self.operand.ty),
            Form::Cast(ty) => ty.clone(),
            Form::Ordered => DataType::Binary,
        }
    }

    pub fn prepare(&self, operand: ArrayRef) -> Result<ArrayRef> {
        match &self.form {
            Form::Plain => Ok(operand),
            // Arrow's own casts to decimals check each value, though every one fits.
            Form::Cast(ty @ DataType::Decimal128(..)) if self.operand.ty.is_integer() => {
                let units = operand.as_primitive::<Int64Type>().unary::<_, Decimal128Type>(i128::from);
                Ok(Arc::new(units.with_data_type(ty.clone())))
            }
            Form::Cast(ty @ DataType::Decimal256(..)) => {
                let units = operand.as_primitive::<Decimal128Type>().unary::<_, Decimal256Type>(i256::from_i128);
                Ok(Arc::new(units.with_data_type(ty.clone())))
            }
            Form::Cast(ty) => Ok(cast(&operand, ty)?),
            Form::Ordered => key::pack(&operand, &self.operand.ty),
        }
    }

    pub fn finish(&self, result: &ArrayRef, ty: &Type) -> Result<ArrayRef> {
        if let Form::Ordered = self.form {
            return Ok(key::unpack(result, ty));
        }
        let overflow = |_| Error::Data(format!("a sum is out of range for {ty}"));
        let strict = CastOptions { safe: false, ..CastOptions::default() };
        cast_with_options(result, &arrow_type(ty), &strict).map_err(overflow)
    }
}

/// A type in which a sum of such numbers cannot wrap.
fn wide((precision, scale): (u8, u8)) -> DataType {
    if precision <= SAFELY_SUMMED_DIGITS {
        DataType::Decimal128(MAX_PRECISION, scale as i8)
    } else {
        DataType::Decimal256(DECIMAL256_MAX_PRECISION, scale as i8)
    }
}
