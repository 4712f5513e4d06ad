//! YAML as users write it: a tree that knows where each character stood, and serde on top of that.

mod decode;
mod origin;
mod spanned;
mod tree;

pub(crate) use decode::{decode, from_text, or_first_key};
pub(crate) use origin::Origin;
pub use spanned::Spanned;
pub(crate) use spanned::located_text;
pub(crate) use tree::{Content, Node, Scalar, parse};

use crate::diagnostic::Diagnostic;

/// Reads a whole file as one value.
pub fn from_str<T: serde::de::DeserializeOwned>(text: &str) -> Result<T, Vec<Diagnostic>> {
    decode(&parse(text).map_err(|mistake| vec![mistake])?)
}
