/// Why a run failed. Its text is for users. It may quote a database or a driver, and so a secret.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    /// A guard fired, or an expression failed. The text is the whole message.
    #[error("{0}")]
    Data(String),
    #[error("datastore {datastore}: {message}")]
    Database { datastore: String, message: String },
    #[error("step {step}, in datastore {datastore}: {message}")]
    Step { step: String, datastore: String, message: String },
    /// The tables differ from the plan's catalog. The run changed nothing, and may be planned again.
    #[error("{0}")]
    TablesChanged(String),
    /// The run failed and yet left something changed, as the remark says.
    #[error("{cause}\n{remark}")]
    Unfinished { cause: Box<Error>, remark: String },
    /// The text names the file, the line, the cause and what to do.
    #[error("{0}")]
    File(String),
    /// A row contradicts what was inferred from a sample, so the flow must be planned again from whole files and
    /// tables.
    #[error("{0}")]
    SampleContradicted(String),
    #[error("{0}")]
    Engine(String),
    #[error("the run was interrupted")]
    Interrupted,
}

impl Error {
    /// The message, if a value exceeded a database limit that the engine does not have. The run changed nothing.
    pub fn exceeded_limit(&self) -> Option<&str> {
        match self {
            Self::Data(message) | Self::Database { message, .. } | Self::Step { message, .. } => {
                message.strip_suffix(downdraft_dialects::ENGINE_ADVICE)
            }
            _ => None,
        }
    }

    /// Removes the `--pushdown off` advice, for a run that already used the engine.
    pub fn without_engine_advice(mut self) -> Self {
        if let Some(length) = self.exceeded_limit().map(str::len)
            && let Self::Data(message) | Self::Database { message, .. } | Self::Step { message, .. } = &mut self
        {
            message.truncate(length);
        }
        self
    }

    /// Whether a decimal had more digits than the engine's usual ones hold. Nothing has changed then.
    pub fn is_decimal_overflow(&self) -> bool {
        let (Self::Data(message) | Self::Database { message, .. } | Self::Step { message, .. }) = self else {
            return false;
        };
        let widest = format!("decimal({},", downdraft_dialects::MAX_PRECISION);
        ["out of range for", "is not a valid"].iter().any(|words| message.contains(&format!("{words} {widest}")))
    }
}

pub type Result<T> = std::result::Result<T, Error>;

impl From<arrow::error::ArrowError> for Error {
    fn from(error: arrow::error::ArrowError) -> Self {
        Self::Engine(error.to_string())
    }
}

impl From<downdraft_dialects::values::ValueError> for Error {
    fn from(error: downdraft_dialects::values::ValueError) -> Self {
        Self::Data(error.0)
    }
}
