use std::borrow::Cow;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::ops::Deref;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::{Deserialize, Deserializer, Error, SeqAccess, Visitor};

use super::Origin;
use crate::diagnostic::{FileId, Span};

/// A tuple struct of this name is given a [`Location`], and then the node itself.
pub(super) const LOCATED: &str = "$located";

/// The span's file and two ends, and then the offsets of a scalar's [`Origin`].
pub(super) type Location = Vec<usize>;

/// A value and where it was written. Only the value counts for equality.
#[derive(Clone, Copy, Debug, Default)]
pub struct Spanned<T> {
    pub value: T,
    pub span: Span,
}

impl<T> Spanned<T> {
    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Spanned<U> {
        Spanned { value: change(self.value), span: self.span }
    }
}

impl<T> Deref for Spanned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T: PartialEq> PartialEq for Spanned<T> {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

impl<T: Eq> Eq for Spanned<T> {}

impl<T: Hash> Hash for Spanned<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.value.hash(state);
    }
}

impl<T: fmt::Display> fmt::Display for Spanned<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.value.fmt(f)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Spanned<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(deserializer.deserialize_tuple_struct(LOCATED, 2, Located(PhantomData))?.0)
    }
}

pub(crate) fn located_text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<(Spanned<String>, Origin), D::Error> {
    deserializer.deserialize_tuple_struct(LOCATED, 2, Located(PhantomData))
}

struct Located<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for Located<T> {
    type Value = (Spanned<T>, Origin);

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a value with its location")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut parts: A) -> Result<Self::Value, A::Error> {
        let location: Location = parts.next_element()?.unwrap_or_default();
        let (&[file, start, end, ref offsets @ ..], Some(value)) = (&location[..], parts.next_element()?) else {
            return Err(A::Error::invalid_length(0, &self));
        };
        let origin = Origin(offsets.chunks_exact(2).map(|pair| (pair[0], pair[1])).collect());
        Ok((Spanned { value, span: Span { file: FileId(file), start, end } }, origin))
    }
}

impl<T: JsonSchema> JsonSchema for Spanned<T> {
    fn inline_schema() -> bool {
        T::inline_schema()
    }

    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn schema_id() -> Cow<'static, str> {
        T::schema_id()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        T::json_schema(generator)
    }
}
