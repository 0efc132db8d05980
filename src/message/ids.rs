//! The names of a message and of a ring.

use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, error};

/// A message's number in its channel. The first is 1, and none is ever given to two messages.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Seq(u64);

impl Seq {
    /// The number of a channel's first message.
    pub const FIRST: Self = Self(1);

    /// A number from a file at or above this is refused, so that sums cannot overflow.
    pub(crate) const LIMIT: Self = Self(1 << 62);

    /// Wraps a plain number.
    #[inline]
    pub const fn new(number: u64) -> Self {
        Self(number)
    }

    /// The plain number.
    #[inline]
    pub const fn get(self) -> u64 {
        self.0
    }

    /// The number before this one; 0 stands for "before the first".
    #[inline]
    pub(crate) const fn previous(self) -> Self {
        Self(self.0.saturating_sub(1))
    }
}

impl Add<u64> for Seq {
    type Output = Self;

    #[inline]
    fn add(self, count: u64) -> Self {
        Self(self.0.saturating_add(count))
    }
}

/// How many numbers lie from `earlier` up to this one; 0 if it is not earlier.
impl Sub for Seq {
    type Output = u64;

    #[inline]
    fn sub(self, earlier: Self) -> u64 {
        self.0.saturating_sub(earlier.0)
    }
}

impl fmt::Display for Seq {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The random name that a ring gets when it is created. It prints as 16 hexadecimal digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RingId(pub(crate) u64);

impl fmt::Display for RingId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl FromStr for RingId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match u64::from_str_radix(text, 16) {
            Ok(id) if text.len() == 16 => Ok(Self(id)),
            _ => Err(error!(
                InvalidInput,
                "invalid ring id {text:?}: expected 16 hexadecimal digits"
            )),
        }
    }
}

super::serde_as_text!(RingId);
