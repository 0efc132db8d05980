//! What each contestant needs around its two processes: servers and directories, new for every run.

use std::fs::{self, File};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use tempfile::TempDir;
use workloads::{AeronSetup, JoinTo, Link, RingbusSetup, Role, Setup, Storage};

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

impl Site {
    fn new_dir(&self, storage: Storage) -> Result<TempDir> {
        Ok(TempDir::new_in(match storage {
            Storage::Memory => &self.memory_dir,
            Storage::Disk => &self.disk_dir,
        })?)
    }
}

/// Dropping this stops the servers, and then removes their directories.
pub struct Services {
    /// The contestant's binary.
    pub client: &'static str,
    addresses: [String; 2],
    /// Where the forward lane comes out, if a join takes it to another realm.
    far_end: Option<String>,
    /// The forward lane's comes first.
    pub servers: Vec<Process>,
    dirs: Vec<TempDir>,
}

impl Services {
    pub fn addresses(&self, role: Role) -> [String; 2] {
        let [forward, back] = self.addresses.clone();
        [self.far_end.clone().filter(|_| role == Role::Reader).unwrap_or(forward), back]
    }

    pub fn forward_directory(&self) -> PathBuf {
        self.dirs[0].path().to_owned()
    }

    pub fn start(site: &Site, setup: Setup, link: Link) -> Result<Self> {
        match setup {
            Setup::Aeron(setup) => aeron(site, setup),
            Setup::AsyncNats { .. } => {
                Ok(Self { client: "contestant-async-nats", ..jetstream(site, Storage::Disk)? })
            }
            Setup::Iceoryx2 => iceoryx2(site),
            Setup::JetStream(setup) => jetstream(site, setup.storage),
            Setup::Redis(setup) => redis(site, setup.storage),
            Setup::Ringbus(setup) => ringbus(site, setup, link),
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
    let dir = site.new_dir(Storage::Memory)?;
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
        far_end: None,
        servers: vec![driver],
        dirs: vec![dir],
    })
}

fn iceoryx2(site: &Site) -> Result<Services> {
    let dir = site.new_dir(Storage::Memory)?;
    Ok(Services {
        client: "contestant-iceoryx2",
        addresses: [address(dir.path())?, address(dir.path())?],
        far_end: None,
        servers: Vec::new(),
        dirs: vec![dir],
    })
}

fn jetstream(site: &Site, storage: Storage) -> Result<Services> {
    let (dir, socket) = (site.new_dir(storage)?, free_socket()?);
    let mut server = Command::new("nats-server");
    server.args(["--addr", &socket.ip().to_string(), "--port", &socket.port().to_string()]);
    server.args(["--jetstream", "--store_dir"]).arg(dir.path());
    broker("contestant-jetstream", &mut server, socket, dir)
}

fn redis(site: &Site, storage: Storage) -> Result<Services> {
    let (dir, socket) = (site.new_dir(storage)?, free_socket()?);
    let mut server = Command::new("redis-server");
    server.args(["--bind", &socket.ip().to_string(), "--port", &socket.port().to_string()]);
    // Snapshots and rewrites would only slow it down.
    server.args(["--save", "", "--auto-aof-rewrite-percentage", "0"]);
    server.args(["--appendonly", if storage == Storage::Disk { "yes" } else { "no" }]);
    server.args(["--logfile", "/dev/stderr", "--dir"]).arg(dir.path());
    broker("contestant-redis", &mut server, socket, dir)
}

fn broker(
    client: &'static str,
    server: &mut Command,
    socket: SocketAddr,
    dir: TempDir,
) -> Result<Services> {
    let server = serve(server, &dir, || Ok(TcpStream::connect(socket).is_ok()))?;
    Ok(Services {
        client,
        addresses: [socket.to_string(), socket.to_string()],
        far_end: None,
        servers: vec![server],
        dirs: vec![dir],
    })
}

fn ringbus(site: &Site, setup: RingbusSetup, link: Link) -> Result<Services> {
    let (forward_dir, back_dir) = (site.new_dir(setup.storage)?, site.new_dir(Storage::Memory)?);
    let native = (link == Link::Tcp).then_some("--listen");
    let port = if setup.is_datalink { Some("--datalink") } else { native };
    let (forward_server, forward) = serve_ringbus(site, &forward_dir, setup.ring_mib, port)?;
    let (back_server, back) = serve_ringbus(site, &back_dir, BACK_RING_MIB, native)?;
    let mut services = Services {
        client: "contestant-ringbus",
        addresses: [forward, back],
        far_end: None,
        servers: vec![forward_server, back_server],
        dirs: vec![forward_dir, back_dir],
    };
    if let Some(to) = setup.join {
        join(site, setup, to, &mut services)?;
    }
    Ok(services)
}

/// Starts the destination's server, and joins the forward lane to it.
fn join(site: &Site, setup: RingbusSetup, to: JoinTo, services: &mut Services) -> Result<()> {
    let destination = match to {
        JoinTo::Realm => {
            let dir = site.new_dir(setup.storage)?;
            let (server, address) = serve_ringbus(site, &dir, setup.ring_mib, Some("--listen"))?;
            services.servers.push(server);
            services.dirs.push(dir);
            format!("ringbus://{}/main", services.far_end.insert(address))
        }
        JoinTo::JetStream => {
            let nats = jetstream(site, Storage::Disk)?;
            services.servers.extend(nats.servers);
            services.dirs.extend(nats.dirs);
            format!("nats://{}/forward", nats.addresses[0])
        }
    };
    let mut add = Command::new(&site.ringbus);
    add.args(["join", "add", "main", &destination, "--dir"]).arg(services.forward_directory());
    ensure!(add.status()?.success(), "cannot add the join to {destination}");
    Ok(())
}

/// Returns the server and its address: the port that this flag opens, or else its directory.
fn serve_ringbus(
    site: &Site,
    dir: &TempDir,
    ring_mib: usize,
    port_flag: Option<&str>,
) -> Result<(Process, String)> {
    let realm = dir.path();
    let ringbus = |subcommand| {
        let mut command = Command::new(&site.ringbus);
        command.args([subcommand, "--dir"]).arg(realm);
        command
    };
    let mut server = ringbus("serve");
    server.args(["--size", &format!("{ring_mib}MiB")]);
    let address = match port_flag {
        None => address(realm)?,
        Some(flag) => {
            let socket = free_socket()?.to_string();
            server.args([flag, &socket]);
            socket
        }
    };
    let answers =
        || Ok(ringbus("stat").stdout(Stdio::null()).stderr(Stdio::null()).status()?.success());
    Ok((serve(&mut server, dir, answers)?, address))
}

/// Starts a server that logs to standard error, and waits until it answers.
fn serve(
    command: &mut Command,
    dir: &TempDir,
    answers: impl Fn() -> Result<bool>,
) -> Result<Process> {
    let log = dir.path().join("stderr.log");
    let mut server = Process::spawn(command.stderr(File::create(&log)?))?;
    let name = command.get_program().display().to_string();
    wait_until(&name, || {
        if server.has_exited()? {
            bail!("{name} ended: {}", fs::read_to_string(&log)?);
        }
        answers()
    })?;
    Ok(server)
}

fn free_socket() -> Result<SocketAddr> {
    Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?)
}

fn address(dir: &Path) -> Result<String> {
    let text = dir.to_str().with_context(|| format!("{dir:?} is not UTF-8"))?;
    Ok(text.to_owned())
}
