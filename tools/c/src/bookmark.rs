//! Bookmarks as plain values, as text, and in a file.

use std::ffi::c_char;
use std::mem::{MaybeUninit, transmute};
use std::ptr;

use ringbus::{Bookmark, BookmarkFile};

use crate::arguments::{create, optional_path, required, text};
use crate::selection::ringbus_start;
use crate::status::{guard, invalid, release, ringbus_status};

/// Enough bytes for the text of any bookmark, with its NUL.
#[allow(dead_code, reason = "it is for the header")]
pub const RINGBUS_BOOKMARK_TEXT_SIZE: usize = 64;

/// A place just after one message of one ring. Copy it freely, but store or send only its text.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct ringbus_bookmark {
    opaque: [u64; 3],
}

impl From<Bookmark> for ringbus_bookmark {
    #[inline]
    fn from(bookmark: Bookmark) -> Self {
        // SAFETY: a bookmark is three `u64`s, and the compiler checks that the sizes agree.
        Self { opaque: unsafe { transmute::<Bookmark, [u64; 3]>(bookmark) } }
    }
}

impl From<ringbus_bookmark> for Bookmark {
    fn from(bookmark: ringbus_bookmark) -> Self {
        // SAFETY: any three numbers make a bookmark, if only one that every ring refuses.
        unsafe { transmute::<[u64; 3], Self>(bookmark.opaque) }
    }
}

/// A file that holds one bookmark, as `ringbus tail --bookmark-file` keeps it.
pub struct ringbus_bookmark_file(BookmarkFile);

/// The number of the message just before the bookmark; 0 before the first.
#[unsafe(no_mangle)]
pub extern "C" fn ringbus_bookmark_seq(bookmark: ringbus_bookmark) -> u64 {
    Bookmark::from(bookmark).seq().get()
}

/// Writes a bookmark as one shell-safe word and a NUL, into `size` bytes at `text`.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringbus_bookmark_format(
    bookmark: ringbus_bookmark,
    text: *mut c_char,
    size: usize,
) -> ringbus_status {
    guard(|| {
        let place = required(ptr::NonNull::new(text), "text")?;
        let word = format!("{}\0", Bookmark::from(bookmark));
        if size < word.len() {
            return Err(invalid("size", "is too small; RINGBUS_BOOKMARK_TEXT_SIZE is enough"));
        }
        // SAFETY: by the contract it has `size` bytes, and those are enough.
        unsafe { ptr::copy_nonoverlapping(word.as_ptr(), place.as_ptr().cast(), word.len()) };
        Ok(())
    })
}

/// Reads a bookmark from its text.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringbus_bookmark_parse(
    word: *const c_char,
    bookmark: Option<&mut MaybeUninit<ringbus_bookmark>>,
) -> ringbus_status {
    guard(|| {
        // SAFETY: by the contract, it is NULL or a C string.
        let parsed: Bookmark = unsafe { text(word, "word") }?.parse()?;
        required(bookmark, "bookmark")?.write(parsed.into());
        Ok(())
    })
}

/// Names a bookmark file, which need not exist yet.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringbus_bookmark_file_open(
    path: *const c_char,
    file: Option<&mut MaybeUninit<*mut ringbus_bookmark_file>>,
) -> ringbus_status {
    guard(|| {
        create(file, "file", || {
            // SAFETY: by the contract, it is NULL or a C string.
            let path = required(unsafe { optional_path(path) }, "path")?;
            Ok(ringbus_bookmark_file(BookmarkFile::new(path)))
        })
    })
}

/// Makes `start` resume after the file's bookmark. If the file is missing or blank, `start` stays
/// as it is: so set it first, to where a first run should begin.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn ringbus_bookmark_file_load(
    file: Option<&ringbus_bookmark_file>,
    start: Option<&mut MaybeUninit<ringbus_start>>,
) -> ringbus_status {
    guard(|| {
        let start = required(start, "start")?;
        if let Some(bookmark) = required(file, "file")?.0.load()? {
            start.write(ringbus_start::after(bookmark));
        }
        Ok(())
    })
}

/// Replaces the file's bookmark, so that after any crash or power cut it holds the old or the new.
/// Saving the same one again costs nothing.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn ringbus_bookmark_file_save(
    file: Option<&mut ringbus_bookmark_file>,
    bookmark: ringbus_bookmark,
) -> ringbus_status {
    guard(|| Ok(required(file, "file")?.0.save(bookmark.into())?))
}

/// Releases the handle. It saves nothing.
#[unsafe(no_mangle)]
pub extern "C" fn ringbus_bookmark_file_close(file: Option<Box<ringbus_bookmark_file>>) {
    release(file);
}
