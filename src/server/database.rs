//! The files in which the server keeps what is not messages: redb databases, and small JSON ones.

use std::fs::File;
use std::io::ErrorKind::{InvalidData, NotFound, UnexpectedEof};
use std::io::Write;
use std::path::Path;

use redb::{Database, DatabaseError, StorageError, WriteTransaction};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::state_file::StateFile;
use crate::error::{Context, Error, Result, error};
use crate::ring::{Staged, sync_directory};

const CACHE_BYTES: usize = 16 << 20;

/// Makes a file with what `fill` puts in. It appears by rename, so a crash leaves no half.
pub(super) fn create(
    path: &Path,
    version: u32,
    fill: impl FnOnce(&WriteTransaction) -> Result<()>,
) -> Result<()> {
    let (staged, file) = Staged::allocate(path, 1)?;
    let database = Database::builder().create_with_backend(StateFile::create(file, version)?)?;
    let transaction = database.begin_write()?;
    fill(&transaction)?;
    transaction.commit()?;
    drop(database);
    staged.install()
}

/// Checks all of the file, since redb trusts what it reads later.
pub(super) fn open(path: &Path, version: u32) -> Result<Database> {
    let file = File::options().read(true).write(true).open(path).context("cannot open the file")?;
    let file = StateFile::open(file, version)?;
    // Whoever gave the file its name may not have synced that.
    sync_directory(path.parent().unwrap_or(Path::new(".")))?;
    let opened = Database::builder()
        .set_cache_size(CACHE_BYTES)
        .set_check_integrity_on_open(true)
        .create_with_backend(file);
    opened.map_err(|cause| match cause {
        DatabaseError::Storage(StorageError::Io(cause))
            if matches!(cause.kind(), InvalidData | UnexpectedEof) =>
        {
            error!(Damaged, "the file is damaged: {cause}")
        }
        DatabaseError::Storage(StorageError::Corrupted(cause)) => {
            error!(Damaged, "the file is damaged: {cause}")
        }
        cause => cause.into(),
    })
}

macro_rules! from_redb {
    ($($kind:ident),*) => {$(
        #[doc(hidden)]
        impl From<redb::$kind> for Error {
            fn from(cause: redb::$kind) -> Self {
                error!(Io, "cannot keep the server's state: {cause}")
            }
        }
    )*};
}
from_redb!(DatabaseError, TransactionError, TableError, StorageError, CommitError);

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    state: T,
}

/// JSON that says which version of its format it has.
fn print(state: &impl Serialize, version: u32) -> Vec<u8> {
    serde_json::to_vec_pretty(&Versioned { version, state })
        .expect("the server's state has a JSON form")
}

fn parse<T: DeserializeOwned>(json: &[u8], version: u32) -> Result<T> {
    // The cause could quote a secret, so only its place is given.
    let damaged = |cause: serde_json::Error| {
        error!(Damaged, "the file is damaged, in line {} of its state", cause.line())
    };
    let found =
        serde_json::from_slice::<Versioned<serde::de::IgnoredAny>>(json).map_err(damaged)?;
    check_version(found.version, version)?;
    Ok(serde_json::from_slice::<Versioned<T>>(json).map_err(damaged)?.state)
}

pub(super) fn check_version(found: u32, known: u32) -> Result<()> {
    if found != known {
        return Err(error!(
            Unsupported,
            "it has format version {found}, which this program does not know; upgrade ringbus"
        ));
    }
    Ok(())
}

/// What [`save_json`] wrote; `None` if there is no such file.
pub(super) fn load_json<T: DeserializeOwned>(path: &Path, version: u32) -> Result<Option<T>> {
    let loaded = match std::fs::read(path) {
        Err(cause) if cause.kind() == NotFound => return Ok(None),
        read => read.context("cannot read the file").and_then(|json| parse(&json, version)),
    };
    loaded.map(Some).map_err(|error| error.about(format_args!("{path:?}")))
}

/// Replaces the file atomically. Only its owner may read it.
pub(super) fn save_json(path: &Path, state: &impl Serialize, version: u32) -> Result<()> {
    let json = print(state, version);
    let saved = Staged::allocate(path, json.len() as u64).and_then(|(staged, mut file)| {
        file.write_all(&json).and_then(|()| file.sync_all()).context("cannot write the file")?;
        staged.install()
    });
    saved.map_err(|error| error.about(format_args!("{path:?}")))
}
