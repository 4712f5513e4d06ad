use chrono::NaiveDate;

/// What a database knows of the values of one column, or of several together. All of it is estimated.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Statistics {
    /// Positions in the table.
    pub columns: Vec<usize>,
    /// The number of values other than NULL.
    pub distinct: Option<u64>,
    /// The number of rows with NULL.
    pub nulls: Option<u64>,
    /// The number of rows with the commonest value.
    pub commonest: Option<u64>,
    /// The number of rows in which a boolean is true.
    pub trues: Option<u64>,
    /// The average length of a text or binary value.
    pub bytes: Option<u64>,
    /// The first and the last day of a date or timestamp.
    pub days: Option<(NaiveDate, NaiveDate)>,
}

impl Statistics {
    /// Rounds to two significant digits, so that each new sample does not change a saved catalog.
    pub fn count(estimate: f64) -> u64 {
        let unit = 10f64.powf((estimate.max(1.0).log10().floor() - 1.0).max(0.0));
        ((estimate / unit).round() * unit) as u64
    }
}
