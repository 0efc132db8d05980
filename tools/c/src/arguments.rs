//! Turning C's arguments into Rust's, and refusing those that can be seen to be wrong.

use std::ffi::{CStr, OsStr, c_char};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;
use std::{ptr, slice, str};

use ringbus::Wait;

use crate::status::{Outcome, invalid};

/// As a timeout: wait as long as it takes.
pub const RINGBUS_FOREVER: i64 = -1;

/// UTF-8 text with its length in bytes. It need not end in NUL, and what the library gives out
/// does not: print it with "%.*s". ringbus_cstr() makes one from a C string.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ringbus_str {
    pub data: *const c_char,
    pub length: usize,
}

impl From<&str> for ringbus_str {
    #[inline]
    fn from(text: &str) -> Self {
        Self { data: text.as_ptr().cast(), length: text.len() }
    }
}

impl ringbus_str {
    #[inline(always)]
    pub(crate) unsafe fn get<'a>(self, name: &str) -> Outcome<&'a str> {
        let data = required((!self.data.is_null()).then_some(self.data), name)?;
        // SAFETY: by the contract, it has `length` bytes.
        utf8(unsafe { array(data.cast(), self.length, name) }?, name)
    }
}

#[inline(always)]
pub(crate) fn required<T>(argument: Option<T>, name: &str) -> Outcome<T> {
    argument.ok_or_else(|| invalid(name, "is NULL"))
}

/// Stores a result that the caller need not ask for.
#[inline(always)]
pub(crate) fn offer<T>(place: Option<&mut MaybeUninit<T>>, value: T) {
    if let Some(place) = place {
        place.write(value);
    }
}

/// Hands a new handle to the caller, or NULL if `make` fails.
pub(crate) fn create<T>(
    place: Option<&mut MaybeUninit<*mut T>>,
    name: &str,
    make: impl FnOnce() -> Outcome<T>,
) -> Outcome {
    let place = required(place, name)?.write(ptr::null_mut());
    *place = Box::into_raw(Box::new(make()?));
    Ok(())
}

pub(crate) fn check_reserved(reserved: &[u64]) -> Outcome {
    match reserved.iter().all(|&word| word == 0) {
        true => Ok(()),
        false => Err(invalid("reserved", "is not zero")),
    }
}

#[inline(always)]
pub(crate) fn wait(timeout_ms: i64) -> Outcome<Wait> {
    match timeout_ms {
        0 => Ok(Wait::No),
        RINGBUS_FOREVER => Ok(Wait::Forever),
        1.. => Ok(Wait::For(Duration::from_millis(timeout_ms.unsigned_abs()))),
        _ => Err(invalid("timeout_ms", "is negative, and not RINGBUS_FOREVER")),
    }
}

/// `first` must be NULL, or point to `count` items that stay as they are for `'a`.
#[inline(always)]
pub(crate) unsafe fn array<'a, T>(first: *const T, count: usize, name: &str) -> Outcome<&'a [T]> {
    if first.is_null() {
        return if count == 0 { Ok(&[]) } else { Err(invalid(name, "is NULL")) };
    }
    if count > isize::MAX as usize / size_of::<T>() {
        return Err(invalid(name, "has an impossible size"));
    }
    // SAFETY: it is not NULL, its size is one that an object can have, and the caller vouches for it.
    Ok(unsafe { slice::from_raw_parts(first, count) })
}

/// As for the next two, `string` must be NULL, or end in NUL and stay as it is for `'a`.
pub(crate) unsafe fn optional_path<'a>(string: *const c_char) -> Option<&'a Path> {
    // SAFETY: it is not NULL, and the caller vouches for the rest.
    let string = (!string.is_null()).then(|| unsafe { CStr::from_ptr(string) })?;
    Some(OsStr::from_bytes(string.to_bytes()).as_ref())
}

pub(crate) unsafe fn optional_text<'a>(
    string: *const c_char,
    name: &str,
) -> Outcome<Option<&'a str>> {
    // SAFETY: the caller vouches for it.
    unsafe { optional_path(string) }.map(|path| utf8(path.as_os_str().as_bytes(), name)).transpose()
}

pub(crate) unsafe fn text<'a>(string: *const c_char, name: &str) -> Outcome<&'a str> {
    // SAFETY: the caller vouches for it.
    required(unsafe { optional_text(string, name) }?, name)
}

#[inline(always)]
fn utf8<'a>(bytes: &'a [u8], name: &str) -> Outcome<&'a str> {
    if is_short_ascii(bytes) {
        // SAFETY: ASCII is UTF-8.
        return Ok(unsafe { str::from_utf8_unchecked(bytes) });
    }
    str::from_utf8(bytes).map_err(|_| invalid(name, "is not UTF-8"))
}

/// The full check would cost more than adding the message to a batch. Two pieces of a fixed size,
/// one from each end, cover any length from that size to twice that size.
#[inline(always)]
fn is_short_ascii(bytes: &[u8]) -> bool {
    #[inline(always)]
    fn ends<const N: usize>(bytes: &[u8]) -> bool {
        let word = |piece: &[u8]| {
            let mut word = [0; 16];
            word[..N].copy_from_slice(piece);
            u128::from_ne_bytes(word)
        };
        (word(&bytes[..N]) | word(&bytes[bytes.len() - N..])) & u128::from_ne_bytes([0x80; 16]) == 0
    }

    match bytes.len() {
        8..=16 => ends::<8>(bytes),
        17..=32 => ends::<16>(bytes),
        4..8 => ends::<4>(bytes),
        _ => false,
    }
}
