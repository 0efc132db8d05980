//! The directory that a server owns.
//!
//! Ownership is a lock on the directory itself, which the kernel releases when the server dies.
//! So whatever a dead server left behind is simply replaced.

use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{self, Path, PathBuf};

use tokio::net::UnixListener;

use crate::error::{Context, Result, error};
use crate::ring::sync_directory;
use crate::wire;

const PID_FILE: &str = "server.pid";
/// The extensions of the files that hold messages, or credentials.
const PRIVATE_KINDS: [&str; 7] =
    ["ring", "roster", "subscribers", "imports", "journal", "json", "log"];

/// File systems on which other machines, or a daemon, may hold their own copy of a page.
const REMOTE_FILE_SYSTEMS: [(u32, &str); 12] = [
    (0x0000_6969, "NFS"),
    (0x0000_517b, "SMB"),
    (0xff53_4d42, "CIFS"),
    (0xfe53_4d42, "SMB2"),
    (0x0102_1997, "9P"),
    (0x00c3_6400, "Ceph"),
    (0x5346_414f, "AFS"),
    (0x6b41_4653, "AFS"),
    (0x0116_1970, "GFS2"),
    (0x7461_636f, "OCFS2"),
    (0x0bd0_0bd0, "Lustre"),
    (0x6573_5546, "FUSE"),
];

#[derive(Debug)]
pub(super) struct Directory {
    path: PathBuf,
    locked: File,
}

impl Directory {
    /// Checks that a server could use this directory, or the one that it would be created in.
    pub fn check(path: &Path) -> Result<()> {
        let path = path::absolute(path).context("invalid directory")?;
        let nearest = path.ancestors().find(|path| path.exists()).unwrap_or(&path);
        // With the dot, a file is no directory.
        let file_system = rustix::fs::statfs(nearest.join("."))
            .context(format_args!("cannot use {nearest:?}"))?;
        check_file_system(file_system.f_type as u32)
            .map_err(|error| error.about(format_args!("{path:?}")))
    }

    pub fn take(path: &Path) -> Result<Self> {
        let path = path::absolute(path).context("invalid directory")?;
        let missing = path.ancestors().take_while(|path| !path.exists()).count();
        let locked = DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&path)
            .and_then(|()| File::open(&path))
            .context(format_args!("cannot create or open the directory {path:?}"))?;
        // Or a power cut could take a new directory, with all that has been synced in it.
        for parent in path.ancestors().skip(1).take(missing) {
            sync_directory(parent).map_err(|error| error.about(format_args!("{parent:?}")))?;
        }
        let file_system = rustix::fs::fstatfs(&locked).context("cannot examine the file system")?;
        check_file_system(file_system.f_type as u32)
            .map_err(|error| error.about(format_args!("{path:?}")))?;
        match locked.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => {
                let pid = fs::read_to_string(path.join(PID_FILE))
                    .ok()
                    .and_then(|text| text.trim().parse::<u32>().ok());
                let who =
                    pid.map_or("which is just starting".to_owned(), |pid| format!("process {pid}"));
                return Err(error!(InUse, "{path:?} already has a server, {who}"));
            }
            Err(TryLockError::Error(cause)) => {
                return Err(cause).context(format_args!("cannot lock {path:?}"));
            }
        }
        // It only names this server to a second one, so a full disk must not keep us from starting.
        let _ = fs::write(path.join(PID_FILE), format!("{}\n", std::process::id()));
        Ok(Self { path, locked })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn listen(&self) -> Result<UnixListener> {
        let socket = wire::socket_path(&self.locked);
        let cleared = match fs::remove_file(&socket) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed,
        };
        cleared
            .and_then(|()| UnixListener::bind(&socket))
            .and_then(|listener| {
                fs::set_permissions(&socket, Permissions::from_mode(0o600)).map(|()| listener)
            })
            .context(format_args!("cannot create the socket in {:?}", self.path))
    }

    /// Lets other users reach the socket, where they are checked, or keeps them from it. They can
    /// neither list the directory nor open its files.
    pub fn admit_other_users(&self, admit: bool) -> Result<()> {
        let change = || {
            if admit {
                self.close_files()?;
                let mode = self.locked.metadata()?.permissions().mode();
                self.locked.set_permissions(Permissions::from_mode(mode | 0o011))?;
            }
            fs::set_permissions(
                wire::socket_path(&self.locked),
                Permissions::from_mode(if admit { 0o666 } else { 0o600 }),
            )
        };
        change().context(format_args!("cannot set the permissions in {:?}", self.path))
    }

    /// A file that was copied in may be readable by all, and hidden only by the directory.
    fn close_files(&self) -> io::Result<()> {
        for entry in fs::read_dir(&self.path)? {
            let path = entry?.path();
            let is_ours =
                path.extension().is_some_and(|it| PRIVATE_KINDS.iter().any(|kind| it == *kind));
            let mode = path.metadata().map_or(0, |file| file.permissions().mode());
            if is_ours && mode & 0o077 != 0 {
                fs::set_permissions(&path, Permissions::from_mode(mode & !0o077))?;
                tracing::warn!(
                    "{path:?} is now closed to other users, who go through the access rules"
                );
            }
        }
        Ok(())
    }

    pub fn stop_listening(&self) {
        // A socket that stays behind refuses connections, which clients take for no server too.
        let _ = fs::remove_file(wire::socket_path(&self.locked));
    }
}

impl Drop for Directory {
    fn drop(&mut self) {
        let _ = fs::remove_file(self.path.join(PID_FILE));
    }
}

fn check_file_system(magic: u32) -> Result<()> {
    match REMOTE_FILE_SYSTEMS.iter().find(|(remote, _)| *remote == magic) {
        Some((_, name)) => Err(error!(
            Unsupported,
            "it is on {name}, where shared mappings and locks cannot be relied on; use a local file system"
        )),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use nix::sys::statfs::{
        EXT4_SUPER_MAGIC, FUSE_SUPER_MAGIC, NFS_SUPER_MAGIC, SMB_SUPER_MAGIC, TMPFS_MAGIC,
    };

    use super::*;

    #[test]
    fn network_file_systems_are_refused_by_name() {
        for (magic, name) in
            [(NFS_SUPER_MAGIC, "NFS"), (SMB_SUPER_MAGIC, "SMB"), (FUSE_SUPER_MAGIC, "FUSE")]
        {
            assert!(check_file_system(magic.0 as u32).unwrap_err().to_string().contains(name));
        }
        for magic in [EXT4_SUPER_MAGIC, TMPFS_MAGIC] {
            assert_eq!(check_file_system(magic.0 as u32), Ok(()));
        }
    }
}
