//! The time that a ring stamps on its messages.

use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use crate::error::{Error, Result, error};

/// Nanoseconds since 1970 UTC. It prints and parses as RFC 3339.
///
/// Earlier times become 1970, and times past the year 2554 become the last that fits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(u64);

impl Time {
    pub(crate) const NEVER: Self = Self(u64::MAX);

    /// The system clock's time.
    pub fn now() -> Self {
        SystemTime::now().into()
    }

    /// The time that many nanoseconds after 1970.
    #[inline]
    pub const fn from_nanos(nanos: u64) -> Self {
        Self(nanos)
    }

    /// Nanoseconds since 1970.
    #[inline]
    pub const fn nanos(self) -> u64 {
        self.0
    }
}

/// Stops at the last time that fits.
impl Add<Duration> for Time {
    type Output = Self;

    fn add(self, span: Duration) -> Self {
        Self(self.0.saturating_add(span.as_nanos().try_into().unwrap_or(u64::MAX)))
    }
}

/// The span since `earlier`; zero if it is not earlier.
impl Sub for Time {
    type Output = Duration;

    fn sub(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0))
    }
}

impl From<SystemTime> for Time {
    fn from(time: SystemTime) -> Self {
        let elapsed = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        Self(elapsed.as_nanos().try_into().unwrap_or(u64::MAX))
    }
}

impl From<Time> for SystemTime {
    fn from(time: Time) -> Self {
        Self::UNIX_EPOCH + Duration::from_nanos(time.0)
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let stamp = jiff::Timestamp::from_nanosecond(self.0.into()).map_err(|_| fmt::Error)?;
        write!(f, "{stamp:.9}")
    }
}

impl FromStr for Time {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.parse::<jiff::Timestamp>() {
            Ok(stamp) => Ok(Self(stamp.as_nanosecond().clamp(0, u64::MAX.into()) as u64)),
            Err(cause) => Err(error!(InvalidInput, "invalid time {text:?}: {cause}")),
        }
    }
}

super::serde_as_text!(Time);
