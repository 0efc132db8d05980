//! A simulated disk under a real directory. It knows what is durable, and can fail syncs.
//!
//! Programs hand it their syncs through `syncs.c`, and wait for the answer. A sync that went
//! another way would count for nothing, so missing one can fail a test but never pass it.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};
use std::thread;

use rustix::io::Errno;

use super::image::{Cut, History, Image};
use crate::harness::Site;

static LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| {
    let library = Path::new(env!("CARGO_TARGET_TMPDIR")).join("syncs.so");
    let built = library.with_extension(std::process::id().to_string());
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/suite/storage/syncs.c");
    let mut compiler = Command::new("cc");
    assert!(
        compiler.args(["-shared", "-fPIC", source, "-o"]).arg(&built).status().unwrap().success()
    );
    fs::rename(built, &library).unwrap();
    library
});

/// Has the site's syncs succeed at once.
pub fn skip_syncs(site: &mut Site) {
    site.variables.push(("LD_PRELOAD", LIBRARY.clone()));
}

pub struct Disk {
    state: Arc<Mutex<State>>,
    socket: PathBuf,
}

pub type Watcher = Box<dyn FnMut(&mut Platter) + Send>;

pub struct State {
    pub platter: Platter,
    /// Called while a sync waits, which is yet to count.
    pub watcher: Option<Watcher>,
    /// Syncs of the file with this name fail.
    pub failing: Option<&'static str>,
    pub failures: usize,
}

pub struct Platter {
    directory: PathBuf,
    /// Whether the directory's own name is durable.
    is_named: bool,
    /// The inode of each name, as of the last sync of the directory.
    names: BTreeMap<OsString, u64>,
    /// Each is kept open, so that no other gets its inode.
    files: HashMap<u64, (File, History)>,
}

impl Disk {
    /// Goes under the site's realm. All that is there already is durable.
    pub fn under(site: &mut Site) -> Self {
        let (socket, directory) = (site.path("disk"), site.dir());
        skip_syncs(site);
        site.variables.push(("RINGBUS_TEST_DISK", socket.clone()));
        let (is_named, names, files) = (directory.exists(), BTreeMap::new(), HashMap::new());
        let mut platter = Platter { directory, is_named, names, files };
        platter.names = platter.list();
        for (file, history) in platter.files.values_mut() {
            *history = vec![Image::of(file)];
        }
        let state =
            Arc::new(Mutex::new(State { platter, watcher: None, failing: None, failures: 0 }));
        let (listener, shared) = (UnixListener::bind(&socket).unwrap(), state.clone());
        thread::spawn(move || {
            for mut program in listener.incoming().map(Result::unwrap) {
                let mut link = String::new();
                // The program may be killed at any point.
                let _ = BufReader::new(&program).read_line(&mut link);
                if link == "\n" {
                    break;
                }
                let answer = shared.lock().unwrap().sync(Path::new(link.trim_end()));
                let _ = program.write_all(&[answer]);
            }
        });
        Self { state, socket }
    }

    pub fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        // An empty line ends its thread.
        let _ = UnixStream::connect(&self.socket).and_then(|mut thread| thread.write_all(b"\n"));
    }
}

impl State {
    /// Returns the error number, or 0.
    fn sync(&mut self, link: &Path) -> u8 {
        let failure = Errno::IO.raw_os_error() as u8;
        let (Ok(path), Ok(file)) = (link.read_link(), File::open(link)) else { return failure };
        if self.failing.is_some_and(|name| path.ends_with(name)) {
            self.failures += 1;
            return failure;
        }
        let platter = &mut self.platter;
        self.watcher.iter_mut().for_each(|watcher| watcher(platter));
        if path == platter.directory {
            platter.names = platter.list();
        } else if path.is_dir() {
            platter.is_named |= platter.directory.parent() == Some(&path);
        } else {
            let (inode, history) = (file.metadata().unwrap().ino(), vec![Image::of(&file)]);
            platter.files.insert(inode, (file, history));
        }
        0
    }
}

impl Platter {
    pub fn cut(&mut self) -> Cut {
        let (mut cut, live) = (Cut::default(), self.list());
        let is_named = |inode: &u64| self.names.values().chain(live.values()).any(|it| it == inode);
        for (_, (file, history)) in self.files.iter_mut().filter(|(inode, _)| is_named(inode)) {
            history.push(Image::of(file));
        }
        for (side, names) in [&self.names, &live].into_iter().enumerate() {
            for (name, inode) in names.iter().filter(|_| self.is_named) {
                cut.0.entry(name.clone()).or_default()[side] = Some(self.files[inode].1.clone());
            }
        }
        cut
    }

    /// The inode of each file that has a name now. One that is new is empty until it is synced.
    fn list(&mut self) -> BTreeMap<OsString, u64> {
        let entries = self.directory.read_dir().into_iter().flatten().map(Result::unwrap);
        BTreeMap::from_iter(entries.filter_map(|entry| {
            let file = File::open(entry.path()).ok()?;
            let inode = file.metadata().unwrap().ino();
            self.files.entry(inode).or_insert((file, vec![Arc::default()]));
            Some((entry.file_name(), inode))
        }))
    }
}
