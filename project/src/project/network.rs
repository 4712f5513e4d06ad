//! A datastore's `latency` and `bandwidth`, as people write them.

use std::time::Duration;

use bytesize::ByteSize;

pub fn latency(text: &str) -> Result<Duration, &'static str> {
    humantime::parse_duration(text).map_err(|_| "write the time there and back with its unit, such as 20ms")
}

/// In bytes a second.
pub fn bandwidth(text: &str) -> Result<u64, &'static str> {
    let bytes = |amount: &str| amount.parse::<ByteSize>().ok().map(|size| size.as_u64());
    let rate = match text.strip_suffix("bit/s").or_else(|| text.strip_suffix("bps")) {
        Some(amount) => bytes(&format!("{amount}B")).map(|bits| bits / 8),
        // `Mb/s` is meant as bits by some, and as bytes by others.
        None => text.strip_suffix("/s").filter(|amount| amount.ends_with('B')).and_then(bytes),
    };
    rate.filter(|rate| *rate > 0).ok_or("write it as 100Mbit/s, or in bytes as 12MB/s")
}
