//! Keeping a bookmark from one run of a program to the next.

use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::path::{self, Path, PathBuf};

use super::text_file::read_text;
use crate::error::{Context, Result, error};
use crate::message::Bookmark;

/// A file of more than this is not read, since it is no bookmark file.
const MAX_FILE_BYTES: u64 = 4096;

/// A file that holds one bookmark as a line of text.
///
/// It is replaced atomically, so after any crash or power cut it holds the old bookmark or the new.
/// It keeps its permissions, and a symbolic link to it stays one.
///
/// ```
/// use ringbus::{BookmarkFile, Selection, Start};
///
/// # let directory = tempfile::tempdir()?;
/// # let _server = ringbus::server::Server::start(ringbus::server::Config::new(directory.path()))?;
/// # let channel = ringbus::connect(&directory)?.channel("main")?;
/// let mut file = BookmarkFile::new(directory.path().join("picker.bookmark"));
/// let start = file.load()?.map_or(Start::Oldest, Start::After);
/// let reader = channel.reader(Selection::all(), start)?;
/// // Read, finish the work that the messages call for, and only then:
/// file.save(reader.bookmark())?;
/// assert_eq!(file.load()?, Some(reader.bookmark()));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct BookmarkFile {
    path: PathBuf,
    saved: Option<Bookmark>,
}

impl BookmarkFile {
    /// Names the file, which need not exist yet.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), saved: None }
    }

    /// The bookmark in the file; `None` if there is no file, or it is blank.
    ///
    /// It may be in UTF-8 or UTF-16. A byte-order mark and white space around the bookmark are ignored.
    pub fn load(&self) -> Result<Option<Bookmark>> {
        let path = &self.path;
        let Some(metadata) = self.examine()? else { return Ok(None) };
        if metadata.len() > MAX_FILE_BYTES {
            return Err(error!(InvalidInput, "{path:?} is too long to be a bookmark file"));
        }
        let text = read_text("bookmark file", path)?;
        let word = text.trim();
        let bookmark = (!word.is_empty()).then(|| word.parse::<Bookmark>()).transpose();
        bookmark.map_err(|error| error.about(format_args!("{path:?}")))
    }

    /// Replaces the file's bookmark. Saving the same one again costs nothing.
    pub fn save(&mut self, bookmark: Bookmark) -> Result<()> {
        if self.saved != Some(bookmark) {
            let path = &self.path;
            replace(path, self.examine()?, bookmark)
                .context(format_args!("cannot save the bookmark file {path:?}"))?;
            self.saved = Some(bookmark);
        }
        Ok(())
    }

    /// Refuses a device or a pipe, which loading would wait on and saving would destroy.
    fn examine(&self) -> Result<Option<Metadata>> {
        let path = &self.path;
        match fs::metadata(path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
            Ok(metadata) if !metadata.is_file() => {
                Err(error!(InvalidInput, "the bookmark file {path:?} is no regular file"))
            }
            other => {
                other.map(Some).context(format_args!("cannot read the bookmark file {path:?}"))
            }
        }
    }
}

fn replace(path: &Path, old: Option<Metadata>, bookmark: Bookmark) -> io::Result<()> {
    let path = if old.is_some() { fs::canonicalize(path) } else { path::absolute(path) }?;
    let directory = path.parent().ok_or(io::ErrorKind::IsADirectory)?;
    let mut file = tempfile::Builder::new().prefix(".bookmark-").tempfile_in(directory)?;
    if let Some(old) = old {
        file.as_file().set_permissions(old.permissions())?;
    }
    file.write_all(format!("{bookmark}\n").as_bytes())?;
    file.as_file().sync_data()?;
    file.persist(&path)?;
    File::open(directory)?.sync_all()
}
