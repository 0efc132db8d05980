//! Comparing, testing and copying a few bytes without a call into the C library.
//!
//! At a few nanoseconds a message, those calls are most of the cost. Two pieces of a fixed size,
//! one from each end, cover any length from that size to twice that size.

use super::Space;

#[inline(always)]
pub fn same(a: &[u8], b: &[u8]) -> bool {
    #[inline(always)]
    fn ends<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        a.first_chunk::<N>() == b.first_chunk() && a.last_chunk::<N>() == b.last_chunk()
    }

    match a.len() {
        length if length != b.len() => false,
        4..8 => ends::<4>(a, b),
        8..=16 => ends::<8>(a, b),
        17..=32 => ends::<16>(a, b),
        _ => a == b,
    }
}

#[inline(always)]
pub fn all(bytes: &[u8], test: impl Fn(u8) -> bool + Copy) -> bool {
    #[inline(always)]
    fn piece(bytes: &[u8], test: impl Fn(u8) -> bool) -> bool {
        bytes.iter().fold(true, |all, &byte| all & test(byte))
    }
    #[inline(always)]
    fn ends<const N: usize>(bytes: &[u8], test: impl Fn(u8) -> bool + Copy) -> bool {
        piece(&bytes[..N], test) & piece(&bytes[bytes.len() - N..][..N], test)
    }

    match bytes.len() {
        4..8 => ends::<4>(bytes, test),
        8..16 => ends::<8>(bytes, test),
        16..=32 => ends::<16>(bytes, test),
        33..=64 => ends::<32>(bytes, test),
        _ => piece(bytes, test),
    }
}

#[inline(always)]
pub fn copy<S: Space + ?Sized>(to: &mut S, at: usize, from: &[u8]) {
    #[inline(always)]
    fn ends<const N: usize, S: Space + ?Sized>(to: &mut S, at: usize, from: &[u8]) {
        let last = from.len() - N;
        to.put(at, &from[..N]);
        to.put(at + last, &from[last..last + N]);
    }

    match from.len() {
        16..=32 => ends::<16, S>(to, at, from),
        33..=64 => ends::<32, S>(to, at, from),
        8..16 => ends::<8, S>(to, at, from),
        4..8 => ends::<4, S>(to, at, from),
        _ => to.put(at, from),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_byte_of_every_length_counts() {
        for length in 0..=70 {
            let original: Vec<u8> = (1..=length).collect();
            let mut copy = vec![0; original.len()];
            super::copy(&mut copy[..], 0, &original);
            assert_eq!(copy, original);
            assert!(super::same(&copy, &original));
            assert!(super::all(&copy, |byte| byte < 0x80));
            for index in 0..copy.len() {
                assert!(!super::same(&copy[..index], &original));
                copy[index] ^= 0x80;
                assert!(!super::same(&copy, &original));
                assert!(!super::all(&copy, |byte| byte < 0x80));
                copy[index] ^= 0x80;
            }
        }
    }
}
