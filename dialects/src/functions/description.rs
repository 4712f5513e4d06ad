//! What the compiler needs to know about a scalar function.

use crate::{Type, Value};

/// What is known of an operand before the run.
#[derive(Clone, Copy)]
pub struct Argument<'a> {
    pub ty: &'a Type,
    pub literal: Option<&'a Value>,
}

pub struct Description {
    /// For messages, and for the dialects that call it by name.
    pub name: &'static str,
    /// `None` for operators, and for functions whose operands the compiler's `bind` has to convert or rewrite.
    pub signature: Option<Signature>,
    pub nulls: Nulls,
    /// Whether a call with these operands and this result type can never fail.
    pub is_safe: fn(&[Argument], &Type) -> bool,
    /// Whether every database has it under this name, unless its dialect says otherwise.
    pub(crate) is_standard: bool,
}

/// How users call a function.
#[derive(Clone, Copy)]
pub struct Signature {
    pub names: &'static [&'static str],
    pub parameters: &'static [Parameter],
    pub last: Last,
    pub result: fn(&[Argument]) -> Type,
}

/// What an argument must be. Quoted literals and narrower types are converted to it.
#[derive(Clone, Copy)]
pub enum Parameter {
    Boolean,
    Integer,
    /// A position or a length in text, which must fit an `int`.
    Offset,
    Double,
    Text,
    DateOrTimestamp,
}

/// Whether the last argument may be left out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Last {
    Required,
    Optional,
    DefaultsTo(&'static str),
}

/// When the result is NULL.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Nulls {
    /// Exactly when an operand is.
    Strict,
    /// When an operand is, and for some other values too.
    Added,
    /// Only when an operand is, but not always then, as for `NULL OR true`.
    Logical,
    /// Only when every operand is.
    Skipped,
    Never,
    /// Nothing is promised.
    Unknown,
}

/// A description with the defaults: strict, and able to fail.
pub(super) fn operation(name: &'static str) -> Description {
    Description { name, signature: None, nulls: Nulls::Strict, is_safe: |_, _| false, is_standard: false }
}

/// A function that users call by any of `names`, and that PostgreSQL has under the first.
pub(super) fn function(
    names: &'static [&'static str],
    parameters: &'static [Parameter],
    result: fn(&[Argument]) -> Type,
) -> Description {
    Description {
        signature: Some(Signature { names, parameters, last: Last::Required, result }),
        ..operation(names[0])
    }
}

impl Description {
    pub(super) fn last(self, last: Last) -> Self {
        Self { signature: self.signature.map(|signature| Signature { last, ..signature }), ..self }
    }

    pub(super) fn nulls(self, nulls: Nulls) -> Self {
        Self { nulls, ..self }
    }

    pub(super) fn safe_if(self, is_safe: fn(&[Argument], &Type) -> bool) -> Self {
        Self { is_safe, ..self }
    }

    pub(super) fn never_fails(self) -> Self {
        self.safe_if(|_, _| true)
    }

    pub(super) fn standard(self) -> Self {
        Self { is_standard: true, ..self }
    }

    /// Whether a NULL operand always makes the result NULL.
    pub fn is_strict(&self) -> bool {
        matches!(self.nulls, Nulls::Strict | Nulls::Added)
    }
}

/// Makes the enum `Function` from entries of the form `Variant = description, |operands| kernel;`.
macro_rules! functions {
    ($(
        $(#[$doc:meta])*
        $variant:ident $(($field:ident: $ty:ty))? = $description:expr $(, |$operands:ident| $kernel:expr)?;
    )*) => {
        /// A scalar operation. Operands that are compared or combined have [like types](crate::Type::is_like).
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Function {
            $($(#[$doc])* $variant $(($ty))?,)*
        }

        impl Function {
            pub fn all() -> Vec<Self> {
                [$(functions!(@each $variant $($ty)?)),*].concat()
            }

            #[allow(unused_variables)]
            pub fn description(self) -> Description {
                match self {
                    $(Self::$variant $(($field))? => $description,)*
                }
            }

            /// Runs the function's kernel. `None` if it has none here.
            pub fn compute<O: Operands>(self, operands: &O) -> Option<Result<O::Column>> {
                match self {
                    $(Self::$variant $(($field))? => { $(let $operands = operands; return Some($kernel);)? })*
                }
                None
            }
        }
    };
    (@each $variant:ident) => { &[Self::$variant][..] };
    (@each $variant:ident $ty:ty) => { &<$ty>::ALL.map(Self::$variant)[..] };
}

pub(super) use functions;
