//! Reads standard input or a file, in bounded memory.

mod delivery;
mod lines;

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::path::Path;

use bytesize::ByteSize;

pub use delivery::DeliveryArgs;
pub use lines::Lines;

use crate::outcome::{Context, Failure, Result};

/// An open input, and what errors call it.
#[derive(Debug)]
pub struct Input {
    file: File,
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
        Ok(Self { file: file.context(format_args!("cannot open {name}"))?, name })
    }

    /// All of it, as one payload.
    pub fn read_whole(self, limit_bytes: usize) -> Result<Vec<u8>> {
        let (Self { file, name }, mut bytes) = (self, Vec::new());
        let read = file.take(limit_bytes as u64 + 1).read_to_end(&mut bytes);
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
