//! Atomic file writes.

use std::io::Write;
use std::path::Path;

use downdraft_runtime::working_file::{Readers, create_part};

use crate::failure::{Failure, Result};

/// Replaces a file in one step, and makes its folder if need be.
pub fn write_file(path: &Path, text: &str) -> Result<()> {
    write_file_by_way_of(path.parent().unwrap_or(Path::new("")), path, text, Readers::AsOfAnyNewFile)
}

/// Like `write_file`, with the temporary file in `folder`. Prefer a small folder: it is scanned for leftovers.
pub(crate) fn write_file_by_way_of(folder: &Path, path: &Path, text: &str, readers: Readers) -> Result<()> {
    let write = || {
        let mut pending = create_part(folder, readers)?;
        pending.write_all(text.as_bytes())?;
        pending.persist(path).map(drop).map_err(|refused| refused.error)
    };
    write().map_err(|error| Failure::cannot_write(path, &error))
}
