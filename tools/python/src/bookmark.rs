//! Places in a channel, and the file that keeps one.

use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::PyType;

use crate::errors::OrRaise;
use crate::handle::Handle;

/// How far a reader has looked. `str()` makes it one word, and `Bookmark(word)` reads that back.
#[pyclass(module = "ringbus", frozen, eq, hash)]
#[derive(PartialEq, Hash)]
pub struct Bookmark(pub ringbus::Bookmark);

#[pymethods]
impl Bookmark {
    #[new]
    pub fn new(word: &str) -> PyResult<Self> {
        word.parse().map(Self).or_raise()
    }

    /// The number of the last message looked at; 0 before the first.
    #[getter]
    fn seq(&self) -> u64 {
        self.0.seq().get()
    }

    fn __str__(&self) -> String {
        self.0.to_string()
    }

    fn __repr__(&self) -> String {
        format!("Bookmark('{}')", self.0)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> (Bound<'py, PyType>, (String,)) {
        (py.get_type::<Self>(), (self.__str__(),))
    }
}

/// A file that holds one bookmark. After any crash it holds the old one or the new.
#[pyclass(module = "ringbus", frozen)]
pub struct BookmarkFile(Handle<ringbus::BookmarkFile>);

#[pymethods]
impl BookmarkFile {
    #[new]
    fn new(path: PathBuf) -> Self {
        Self(Handle::new("bookmark file", ringbus::BookmarkFile::new(path)))
    }

    /// The bookmark in the file, or None if there is none yet.
    fn load(&self, py: Python<'_>) -> PyResult<Option<Bookmark>> {
        Ok(self.0.call(py, |file| file.load())?.or_raise()?.map(Bookmark))
    }

    /// Replaces the file's bookmark, and waits for the disk.
    fn save(&self, py: Python<'_>, bookmark: &Bookmark) -> PyResult<()> {
        let bookmark = bookmark.0;
        self.0.call(py, move |file| file.save(bookmark))?.or_raise()
    }
}
