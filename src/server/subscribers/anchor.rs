//! Notices when the file of a channel's subscribers loses its name.
//!
//! What is stored after that would be gone at the next start, so nothing more may be confirmed.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crate::error::{Context, Result, error};
use crate::server::lock;
use crate::server::tenure::leads_to;

/// The file that is in use, if one is. It is kept open, so that no other can get its inode.
#[derive(Debug, Default)]
pub struct Anchor(Mutex<Option<(PathBuf, File)>>);

impl Anchor {
    pub fn set(&self, path: &Path) -> Result<()> {
        let file = File::open(path).context("cannot open the file")?;
        *lock(&self.0) = Some((path.to_owned(), file));
        Ok(())
    }

    pub fn clear(&self) {
        lock(&self.0).take();
    }

    pub fn check(&self) -> Result<()> {
        let Some((path, file)) = &*lock(&self.0) else { return Ok(()) };
        if leads_to(path, file).context("cannot examine the file of subscribers")? {
            return Ok(());
        }
        Err(error!(
            Damaged,
            "{path:?} was deleted or replaced while in use, so its subscribers are stopped; \
             move it back, or restart the server to go on with what is there now"
        ))
    }
}
