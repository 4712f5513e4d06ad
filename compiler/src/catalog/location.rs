use std::fmt;
use std::path::{Path, PathBuf};

/// Hadoop's tools write the second.
const S3_SCHEMES: [&str; 2] = ["s3", "s3a"];

/// Where a flow's `file` points. It may be a glob.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Location {
    Local(PathBuf),
    S3 { bucket: String, key: String },
}

impl Location {
    /// `folder` is the flow's.
    pub fn of(folder: &Path, path: &str) -> Self {
        match path.split_once("://") {
            Some((scheme, rest)) if S3_SCHEMES.iter().any(|known| known.eq_ignore_ascii_case(scheme)) => {
                let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
                Self::S3 { bucket: bucket.to_owned(), key: key.trim_start_matches('/').to_owned() }
            }
            _ => Self::Local(folder.join(path)),
        }
    }

    pub fn is_local(&self) -> bool {
        matches!(self, Self::Local(_))
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local(path) => path.display().fmt(f),
            Self::S3 { bucket, key } => write!(f, "s3://{bucket}/{key}"),
        }
    }
}
