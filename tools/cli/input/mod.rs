//! Reads standard input or a file, in bounded memory.

mod delivery;
mod lines;

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::Arc;

use bytesize::ByteSize;
use ringbus::text::Unicode;

pub use delivery::DeliveryArgs;
pub use lines::Lines;

use crate::outcome::{Context, Failure, Result};

/// An open input, and what errors call it.
pub struct Input {
    file: Arc<File>,
    /// The file's bytes, or its text.
    content: Box<dyn Read>,
    name: String,
}

impl Input {
    /// Opens the file, or standard input if there is no path or it is `-`.
    pub fn open(path: Option<&Path>) -> Result<Self> {
        let (file, name) = match path.filter(|path| *path != "-") {
            Some(path) => (File::open(path), format!("{path:?}")),
            None => {
                (io::stdin().as_fd().try_clone_to_owned().map(File::from), "standard input".into())
            }
        };
        let file = Arc::new(file.context(format_args!("cannot open {name}"))?);
        Ok(Self { content: Box::new(file.clone()), file, name })
    }

    /// Has it read as UTF-8, however it was saved. That is not for payloads.
    pub fn into_text(self) -> Self {
        Self { content: Box::new(Unicode::new(self.content)), ..self }
    }

    /// All of it, as one payload.
    pub fn read_whole(self, limit_bytes: usize) -> Result<Vec<u8>> {
        let (Self { content, name, .. }, mut bytes) = (self, Vec::new());
        let read = content.take(limit_bytes as u64 + 1).read_to_end(&mut bytes);
        if read.context(format_args!("cannot read {name}"))? > limit_bytes {
            return Err(too_large(&name, limit_bytes));
        }
        Ok(bytes)
    }
}

#[cold]
fn too_large(what: &str, limit_bytes: usize) -> Failure {
    let limit = ByteSize(limit_bytes as u64);
    Failure::failed(format_args!("{what} is too large: the limit is {limit_bytes} bytes ({limit})"))
}
