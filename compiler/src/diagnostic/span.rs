//! Places in the files that users write.

/// Tells files apart. Whoever reads a file numbers it, from 1; the default stands for no file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FileId(pub usize);

/// A file to parse.
#[derive(Clone, Copy, Debug)]
pub struct FileText<'a> {
    pub file: FileId,
    pub text: &'a str,
}

/// A range of bytes in a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Span {
    pub file: FileId,
    pub start: usize,
    pub end: usize,
}

/// Text that is in no file.
impl<'a, T: AsRef<str> + ?Sized> From<&'a T> for FileText<'a> {
    fn from(text: &'a T) -> Self {
        Self { file: FileId::default(), text: text.as_ref() }
    }
}
