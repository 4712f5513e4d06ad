use std::time::Duration;

/// The way between Downdraft and a database. The default is one that adds nothing to the cost of a move.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Network {
    /// There and back.
    pub latency: Duration,
    pub bytes_per_second: Option<u64>,
}

impl Network {
    /// The worse of each of their properties.
    pub fn and(self, other: Self) -> Self {
        Self {
            latency: self.latency.max(other.latency),
            bytes_per_second: self.bytes_per_second.into_iter().chain(other.bytes_per_second).min(),
        }
    }
}
