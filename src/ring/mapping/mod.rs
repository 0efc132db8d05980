//! Memory-mapped files. This is the crate's only `unsafe` code.
//!
//! Other processes write these bytes at any time, so no `&[u8]` over them is ever formed: there
//! are only atomics and raw copies. Every access is checked against the mapping's bounds.

#![allow(unsafe_code)]

pub(super) mod fork_guard;
pub(super) mod spool;

use std::fs::File;
use std::io;
use std::marker::PhantomData;
use std::os::unix::fs::FileExt;
use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use memmap2::{MmapOptions, MmapRaw};
use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};
use nix::libc;
use nix::sys::statfs::{TMPFS_MAGIC, fstatfs};
use rustix::process::{Resource, getrlimit};

use super::Memory;
use crate::message::{Space, short};

/// Aligns an offset, and shows the compiler that adding a length to it cannot overflow.
const WORD_OFFSET: u64 = (1 << 62) - 8;

/// What a mapping may do to its file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    /// A write would be a fault.
    Read,
    Write,
    /// Writes go to this process's own copy of the page, and never to the file.
    Private,
}

/// The whole of a file, mapped once.
#[derive(Debug)]
pub(crate) struct Mapping {
    map: MmapRaw,
    file: File,
    /// Whether a write to the file can stand in for one to the map, and may be cheaper.
    takes_file_writes: bool,
    syncing: Mutex<()>,
}

impl Mapping {
    /// Locks belong to the open file, so a handle that takes any needs a `file` of its own.
    pub fn new(file: File, access: Access) -> io::Result<Self> {
        let mut options = MmapOptions::new();
        let map = match access {
            Access::Read => options.map_raw_read_only(&file)?,
            Access::Write => options.map_raw(&file)?,
            // SAFETY: the hazard is a slice over bytes that change, and the map becomes raw at once.
            Access::Private => unsafe { options.no_reserve_swap().map_copy(&file) }?.into(),
        };
        // In memory no page is ever cleaned.
        let takes_file_writes = access == Access::Write
            && fstatfs(&file).is_ok_and(|system| system.filesystem_type() != TMPFS_MAGIC);
        Ok(Self { map, file, takes_file_writes, syncing: Mutex::default() })
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    /// Has a fault bring in its own page only. It is a hint, so a refusal does no harm.
    pub fn forgo_read_ahead(&self) {
        let _ = self.map.advise(memmap2::Advice::Random);
    }

    /// The low half of the word at `offset`, for use as a futex and in no other way.
    #[inline]
    pub fn futex(&self, offset: u64) -> &AtomicU32 {
        // SAFETY: as in `words`. Only a writable map has a futex, and no access of another width
        // touches it.
        unsafe { AtomicU32::from_ptr(self.at(offset & WORD_OFFSET, 8).cast()) }
    }

    /// A stretch to write small pieces to, with its bounds checked once.
    #[inline(always)]
    pub fn region(&self, offset: u64, length: usize) -> Region<'_> {
        Region { start: self.at(offset, length), length, mapping: PhantomData }
    }

    /// Whether all of these bytes, up to 1 MiB, can be read without waiting for the disk.
    pub fn is_resident(&self, offset: u64, length: usize) -> bool {
        let page = rustix::param::page_size();
        let lead = offset as usize % page;
        let (start, length) = (offset - lead as u64, lead + length.min(1 << 20));
        let mut states = [0; (1 << 20) / 4096 + 1];
        // SAFETY: `at` checked the bounds. The kernel touches none of those bytes, and writes one
        // byte for each of their pages, which are at least 4 KiB, to `states`.
        let asked =
            unsafe { libc::mincore(self.at(start, length).cast(), length, states.as_mut_ptr()) };
        asked == 0 && states[..length.div_ceil(page)].iter().all(|state| state & 1 == 1)
    }

    /// Whether another living handle has the lock on this byte.
    pub fn is_locked(&self, offset: u64) -> io::Result<bool> {
        let mut lock = byte_lock(libc::F_WRLCK, offset);
        fcntl(&self.file, FcntlArg::F_OFD_GETLK(&mut lock))?;
        Ok(i32::from(lock.l_type) != libc::F_UNLCK)
    }

    #[inline(always)]
    fn words<const N: usize>(&self, offset: u64) -> &[AtomicU64; N] {
        // SAFETY: `at` checked the bounds, the map starts on a page so the words are aligned, and the
        // reference cannot outlive the map. The pages may be read-only, where Rust allows relaxed
        // loads of this width, and `load` makes no other kind.
        unsafe { &*self.at(offset & WORD_OFFSET, 8 * N).cast() }
    }

    #[inline(always)]
    fn at(&self, offset: u64, length: usize) -> *mut u8 {
        let fits = (offset as usize).checked_add(length).is_some_and(|end| end <= self.map.len());
        assert!(fits, "access outside the mapping");
        self.map.as_mut_ptr().wrapping_add(offset as usize)
    }
}

impl Memory for Mapping {
    #[inline]
    fn len(&self) -> u64 {
        self.map.len() as u64
    }

    /// An acquiring load is undefined on a read-only page, so a fence stands in for it.
    #[inline(always)]
    fn load(&self, offset: u64, order: Ordering) -> u64 {
        debug_assert_ne!(order, Ordering::SeqCst);
        let word = self.words::<1>(offset)[0].load(Ordering::Relaxed);
        if order != Ordering::Relaxed {
            self.fence(Ordering::Acquire);
        }
        word
    }

    #[inline(always)]
    fn store(&self, offset: u64, value: u64, order: Ordering) {
        self.words::<1>(offset)[0].store(value, order);
    }

    #[inline(always)]
    fn load_words<const N: usize>(&self, offset: u64) -> [u64; N] {
        self.words(offset).each_ref().map(|word| word.load(Ordering::Relaxed))
    }

    #[inline(always)]
    fn store_words<const N: usize>(&self, offset: u64, values: [u64; N], order: Ordering) {
        self.words::<N>(offset)
            .iter()
            .zip(values)
            .for_each(|(word, value)| word.store(value, order));
    }

    #[inline(always)]
    fn swap_if(&self, offset: u64, expected: u64, new: u64) -> bool {
        self.words::<1>(offset)[0]
            .compare_exchange(expected, new, Ordering::SeqCst, Ordering::Relaxed)
            .is_ok()
    }

    #[inline(always)]
    fn read(&self, offset: u64, into: &mut [u8]) {
        // SAFETY: `at` checked the bounds, and no slice points into the map, so the two are apart.
        // As in any sequence lock, the copy may race with a writer. Every bit pattern is a valid
        // byte, and callers trust none until a later fence and check show that there was no race.
        unsafe {
            ptr::copy_nonoverlapping(self.at(offset, into.len()), into.as_mut_ptr(), into.len())
        }
    }

    #[inline(always)]
    fn write(&self, offset: u64, bytes: &[u8]) {
        short::copy(&mut self.region(offset, bytes.len()), 0, bytes);
    }

    #[inline(never)]
    fn write_cold(&self, offset: u64, bytes: &[u8]) {
        // Past the limit on file sizes, a write raises a signal.
        let is_allowed =
            || getrlimit(Resource::Fsize).current.is_none_or(|most| most >= self.len());
        if !self.takes_file_writes
            || !is_allowed()
            || self.file.write_all_at(bytes, offset).is_err()
        {
            self.write(offset, bytes);
        }
    }

    /// On Linux this covers pages written through any process's mapping.
    fn sync(&self) -> io::Result<()> {
        self.file.sync_data()
    }

    fn syncing_alone<T>(&self, sync: impl FnOnce() -> T) -> T {
        let _alone = self.syncing.lock();
        sync()
    }

    fn try_lock(&self, offset: u64) -> io::Result<bool> {
        match fcntl(&self.file, FcntlArg::F_OFD_SETLK(&byte_lock(libc::F_WRLCK, offset))) {
            Ok(_) => Ok(true),
            Err(Errno::EAGAIN | Errno::EACCES) => Ok(false),
            Err(other) => Err(other.into()),
        }
    }

    fn unlock(&self, offset: u64) {
        // If this fails the byte stays locked until the file is closed, which costs only its slot.
        let _ = fcntl(&self.file, FcntlArg::F_OFD_SETLK(&byte_lock(libc::F_UNLCK, offset)));
    }

    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    fn prefetch(&self, offset: u64) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: a prefetch cannot fault, whatever its address, and every x86-64 has the instruction.
        unsafe {
            _mm_prefetch::<_MM_HINT_T0>(self.map.as_ptr().wrapping_add(offset as usize).cast())
        }
    }

    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    fn prefetch_to_write(&self, offset: u64) {
        let address = self.map.as_ptr().wrapping_add(offset as usize);
        // SAFETY: as in `prefetch`; an x86-64 that lacks this one passes over it. The intrinsic would
        // become a plain prefetch, unless the whole program were built for a newer processor.
        unsafe {
            std::arch::asm!("prefetchw [{}]", in(reg) address, options(nostack, readonly, preserves_flags))
        }
    }
}

/// Part of a writable [`Mapping`].
#[derive(Debug)]
pub(crate) struct Region<'a> {
    start: *mut u8,
    length: usize,
    mapping: PhantomData<&'a Mapping>,
}

impl Space for Region<'_> {
    #[inline(always)]
    fn put(&mut self, at: usize, bytes: &[u8]) {
        assert!(at <= self.length && bytes.len() <= self.length - at, "access outside the region");
        // SAFETY: as in `Mapping::read`. The region lies within the map, which outlives it, and its
        // owner has claimed it, so no other write races with this.
        unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), self.start.add(at), bytes.len()) }
    }
}

fn byte_lock(kind: i32, offset: u64) -> libc::flock {
    libc::flock {
        l_type: kind as i16,
        l_whence: libc::SEEK_SET as i16,
        l_start: offset as i64,
        l_len: 1,
        l_pid: 0,
    }
}
