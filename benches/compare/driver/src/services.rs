//! What each contestant needs around its two processes: servers and directories, new for every run.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use tempfile::TempDir;
use workloads::{AeronSetup, RingbusSetup, Role, Setup, Storage};

use crate::machine::Cores;
use crate::process::{Process, pinned, wait_until};

/// The size of the ringbus realm that carries echoes and flow control.
const BACK_RING_MIB: usize = 4;

/// Where runs take place.
pub struct Site {
    pub cores: Cores,
    pub ringbus: PathBuf,
    pub memory_dir: PathBuf,
    pub disk_dir: PathBuf,
}

/// Dropping this stops the servers, and then removes their directories.
pub struct Services {
    /// The contestant's binary.
    pub client: &'static str,
    pub addresses: [String; 2],
    _servers: Vec<Process>,
    _dirs: Vec<TempDir>,
}

impl Services {
    pub fn start(site: &Site, setup: Setup) -> Result<Self> {
        match setup {
            Setup::Aeron(setup) => aeron(site, setup),
            Setup::Iceoryx2 => iceoryx2(site),
            Setup::Ringbus(setup) => ringbus(site, setup),
        }
    }
}

fn aeron(site: &Site, setup: AeronSetup) -> Result<Services> {
    // The publisher stalls until the driver moves its limit. The default back-off parks for up to a
    // millisecond, far longer than a small term lasts, so the parks are kept short.
    let (core, idle_strategy, idle_arguments) = match setup.driver_beside {
        Role::Publisher => (site.cores.publisher, "backoff", "10-20-1us-10us"),
        Role::Reader => (site.cores.reader, "sleep-ns", "1us"),
    };
    let dir = TempDir::new_in(&site.memory_dir)?;
    let aeron_dir = dir.path().join("aeron");
    let driver = Process::spawn(
        pinned("aeron-driver", core)?
            .env("AERON_DIR", &aeron_dir)
            .env("AERON_THREADING_MODE", "SHARED")
            .env("AERON_SHARED_IDLE_STRATEGY", idle_strategy)
            .env("AERON_SHARED_IDLE_STRATEGY_INIT_ARGS", idle_arguments)
            .env("AERON_IPC_TERM_BUFFER_LENGTH", format!("{}m", setup.term_mib))
            .env("AERON_IPC_MTU_LENGTH", "8192")
            .env("AERON_TERM_BUFFER_SPARSE_FILE", "false"),
    )?;
    wait_until("Aeron's driver", || Ok(aeron_dir.join("cnc.dat").exists()))?;
    Ok(Services {
        client: "contestant-aeron",
        addresses: [address(&aeron_dir)?, address(&aeron_dir)?],
        _servers: vec![driver],
        _dirs: vec![dir],
    })
}

fn iceoryx2(site: &Site) -> Result<Services> {
    let dir = TempDir::new_in(&site.memory_dir)?;
    Ok(Services {
        client: "contestant-iceoryx2",
        addresses: [address(dir.path())?, address(dir.path())?],
        _servers: Vec::new(),
        _dirs: vec![dir],
    })
}

fn ringbus(site: &Site, setup: RingbusSetup) -> Result<Services> {
    let forward_dir = TempDir::new_in(match setup.storage {
        Storage::Memory => &site.memory_dir,
        Storage::Disk => &site.disk_dir,
    })?;
    let back_dir = TempDir::new_in(&site.memory_dir)?;
    let [forward, back] = [&forward_dir, &back_dir].map(|dir| dir.path().join("realm"));
    Ok(Services {
        client: "contestant-ringbus",
        addresses: [address(&forward)?, address(&back)?],
        _servers: vec![
            serve_ringbus(site, &forward, setup.ring_mib)?,
            serve_ringbus(site, &back, BACK_RING_MIB)?,
        ],
        _dirs: vec![forward_dir, back_dir],
    })
}

fn serve_ringbus(site: &Site, realm: &Path, ring_mib: usize) -> Result<Process> {
    let ringbus = |subcommand| {
        let mut command = Command::new(&site.ringbus);
        command.args([subcommand, "--dir"]).arg(realm);
        command
    };
    let log = realm.with_extension("log");
    let mut server = Process::spawn(
        ringbus("serve").args(["--size", &format!("{ring_mib}MiB")]).stderr(File::create(&log)?),
    )?;
    wait_until("the ringbus server", || {
        if server.has_exited()? {
            bail!("the ringbus server ended: {}", fs::read_to_string(&log)?);
        }
        let mut stat = ringbus("stat");
        stat.stdout(Stdio::null()).stderr(Stdio::null());
        Ok(stat.status()?.success())
    })?;
    Ok(server)
}

fn address(dir: &Path) -> Result<String> {
    let text = dir.to_str().with_context(|| format!("{dir:?} is not UTF-8"))?;
    Ok(text.to_owned())
}
