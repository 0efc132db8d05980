//! The file that keeps a bookmark between runs.

use std::fs::{self, Permissions};
use std::os::unix::fs::{FileTypeExt, PermissionsExt, symlink};
use std::thread;

use nix::sys::stat::Mode;
use ringbus::{Bookmark, BookmarkFile, ErrorKind};

use crate::harness::{Site, assert_refused};

fn bookmark(seq: u64) -> Bookmark {
    format!("5f0c9a31d2e47b68-{seq}-1798904055000000000").parse().unwrap()
}

#[test]
fn a_missing_or_blank_file_holds_no_bookmark() {
    let site = Site::new();
    let file = BookmarkFile::new(site.path("mark"));
    assert_eq!(file.load(), Ok(None));
    for blank in ["", "\r\n\n", "\u{feff}"] {
        fs::write(site.path("mark"), blank).unwrap();
        assert_eq!(file.load(), Ok(None));
    }
}

#[test]
fn a_file_loads_however_an_editor_saved_it() {
    let site = Site::new();
    let word = bookmark(42).to_string();
    for text in [
        word.clone(),
        word.to_uppercase(),
        format!("\u{feff}{word}\r\n"),
        format!("\n\r\n  {word}\t\r\r\n\n"),
    ] {
        fs::write(site.path("mark"), &text).unwrap();
        assert_eq!(BookmarkFile::new(site.path("mark")).load(), Ok(Some(bookmark(42))), "{text:?}");
    }
}

#[test]
fn a_file_of_anything_else_is_refused_by_name() {
    let site = Site::new();
    let word = bookmark(42).to_string();
    for (content, cause) in [
        (b"yesterday".to_vec(), "yesterday"),
        (format!("{word}\n{word}\n").into(), "invalid bookmark"),
        ("€".repeat(5000).into(), "too long"),
    ] {
        fs::write(site.path("mark"), content).unwrap();
        let loaded = BookmarkFile::new(site.path("mark")).load();
        assert_refused(loaded, ErrorKind::InvalidInput, &["/mark", cause]);
    }
}

#[test]
fn a_file_that_is_being_saved_is_never_seen_in_part() {
    let site = Site::new();
    let (mut file, loader) =
        (BookmarkFile::new(site.path("mark")), BookmarkFile::new(site.path("mark")));
    file.save(bookmark(0)).unwrap();
    thread::scope(|scope| {
        let saver = scope.spawn(|| (1..=20).for_each(|seq| file.save(bookmark(seq)).unwrap()));
        while !saver.is_finished() {
            assert!(loader.load().unwrap().is_some());
        }
    });
    assert_eq!(loader.load(), Ok(Some(bookmark(20))));
    assert_eq!(fs::read_dir(site.path("")).unwrap().count(), 1, "nothing else is left");
}

#[test]
fn saving_keeps_a_link_and_the_permissions() {
    let site = Site::new();
    fs::write(site.path("target"), "").unwrap();
    fs::set_permissions(site.path("target"), Permissions::from_mode(0o664)).unwrap();
    symlink("target", site.path("link")).unwrap();
    BookmarkFile::new(site.path("link")).save(bookmark(1)).unwrap();
    assert_eq!(BookmarkFile::new(site.path("target")).load(), Ok(Some(bookmark(1))));
    assert_eq!(site.path("target").metadata().unwrap().permissions().mode() & 0o777, 0o664);
}

#[test]
fn what_is_no_regular_file_is_neither_read_nor_replaced() {
    let site = Site::new();
    nix::unistd::mkfifo(&site.path("pipe"), Mode::S_IRWXU).unwrap();
    let mut file = BookmarkFile::new(site.path("pipe"));
    assert_refused(file.save(bookmark(1)), ErrorKind::InvalidInput, &["pipe", "no regular file"]);
    assert_refused(file.load(), ErrorKind::InvalidInput, &["pipe", "no regular file"]);
    assert!(site.path("pipe").metadata().unwrap().file_type().is_fifo());
}

#[test]
fn a_failed_save_names_the_file_and_can_be_tried_again() {
    let site = Site::new();
    let mut file = BookmarkFile::new(site.path("state/mark"));
    assert_refused(file.save(bookmark(1)), ErrorKind::NotFound, &["state/mark"]);
    fs::create_dir(site.path("state")).unwrap();
    file.save(bookmark(1)).unwrap();
    assert_eq!(file.load(), Ok(Some(bookmark(1))));
}
