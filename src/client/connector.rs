//! How to reach a server: its address, a token, and TLS.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::Realm;
use super::address::Address;
use super::launch::{ensure_server, finds_no_server};
use super::socket::Socket;
use super::stream::{Stream, Tls};
use crate::error::{Context, Result, error};
use crate::wire::Token;

/// Reaches a server, with the default [`Connector`].
///
/// `target` is the directory that the server owns, `HOST:PORT`, or `ringbus+tls://HOST:PORT`.
/// Fails with [`NoServer`](crate::ErrorKind::NoServer) if none answers.
pub fn connect(target: impl AsRef<Path>) -> Result<Realm> {
    Connector::new().connect(target)
}

/// Options for reaching a server.
///
/// ```no_run
/// let realm = ringbus::Connector::new()
///     .token(ringbus::Token::new(std::env::var("RINGBUS_TOKEN")?))
///     .trust("/etc/ringbus/ca.pem")
///     .connect("hub.example.org:7400")?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Connector {
    token: Option<Token>,
    authorities: Option<PathBuf>,
    allows_clear_token: bool,
    silence: Duration,
    server_program: Option<PathBuf>,
    name: Option<&'static str>,
}

impl Default for Connector {
    fn default() -> Self {
        Self::new()
    }
}

impl Connector {
    /// No token, and TLS only if the address asks for it.
    pub fn new() -> Self {
        Self {
            token: None,
            authorities: None,
            allows_clear_token: false,
            silence: Duration::from_secs(10),
            server_program: None,
            name: None,
        }
    }

    /// Shows this token to the server. Beyond loopback that needs TLS.
    pub fn token(self, token: Token) -> Self {
        Self { token: Some(token), ..self }
    }

    /// Uses TLS, and trusts the certificates in this PEM file in place of the system's.
    pub fn trust(self, authorities: impl Into<PathBuf>) -> Self {
        Self { authorities: Some(authorities.into()), ..self }
    }

    /// Lets the token cross the network without TLS, where anyone on the way can read it.
    pub fn allow_clear_token(self) -> Self {
        Self { allows_clear_token: true, ..self }
    }

    /// How long a server may be silent before its connection counts as lost: from 200 ms to an
    /// hour, and 10 seconds by default.
    pub fn silence(self, limit: Duration) -> Self {
        Self { silence: limit.clamp(Duration::from_millis(200), Duration::from_secs(3600)), ..self }
    }

    /// If no server runs in the directory, [`connect`](Self::connect) starts one with the default
    /// settings, and waits up to a minute for it. `program` is the `ringbus` program: a path, or a
    /// name to find in `PATH`.
    ///
    /// The server outlives the caller, and logs to `server.log` in the directory. A server that
    /// stops later is not started again, and nor is one at a network address.
    pub fn start_server(self, program: impl Into<PathBuf>) -> Self {
        Self { server_program: Some(program.into()), ..self }
    }

    /// How its clients are listed, in place of the program's name.
    pub(crate) fn name(self, name: &'static str) -> Self {
        Self { name: Some(name), ..self }
    }

    /// Reaches the server at `target`, as [`connect`] does.
    pub fn connect(&self, target: impl AsRef<Path>) -> Result<Realm> {
        let realm = self.prepare(target.as_ref())?;
        realm.server().map(|_| realm)
    }

    /// The realm at `target`, whether or not it answers.
    pub(crate) fn prepare(&self, target: &Path) -> Result<Realm> {
        let address = Address::parse(target)?;
        if let (Address::Local(directory), Some(program)) = (&address, &self.server_program) {
            ensure_server(program, directory)?;
        }
        let wants_tls =
            matches!(address, Address::Remote { tls, .. } if tls || self.authorities.is_some());
        let tls = wants_tls.then(|| Tls::new(self.authorities.as_deref())).transpose()?;
        Ok(Realm(Arc::new(Dialer { address, tls, options: self.clone() })))
    }
}

/// All that is needed to make another connection.
#[derive(Debug)]
pub(crate) struct Dialer {
    pub address: Address,
    tls: Option<Tls>,
    options: Connector,
}

impl Dialer {
    pub fn silence(&self) -> Duration {
        self.options.silence
    }

    pub fn program(&self) -> String {
        self.options.name.map_or_else(program_name, str::to_owned)
    }

    pub fn token(&self) -> Option<Token> {
        self.options.token.clone()
    }

    /// The TLS to use, if any. Without it, a token may only go where it stays on this machine.
    pub fn tls_for(&self, is_private: bool) -> Result<Option<&Tls>> {
        let is_safe = is_private || self.options.token.is_none() || self.options.allows_clear_token;
        if self.tls.is_none() && !is_safe {
            let address = &self.address;
            return Err(error!(
                Denied,
                "the token would go to {address} in clear; use ringbus+tls://{address}, or allow a clear token"
            ));
        }
        Ok(self.tls.as_ref())
    }

    pub(super) fn dial(&self) -> Result<Box<dyn Stream>> {
        let (address, silence) = (&self.address, self.silence());
        match address {
            Address::Local(directory) => match Socket::unix(directory, silence) {
                Ok(socket) => Ok(Box::new(socket)),
                Err(cause) if finds_no_server(&cause) => Err(error!(
                    NoServer,
                    "no server is running in {address}; start one with: ringbus serve --dir {address}"
                )),
                Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => {
                    Err(error!(NoServer, "the server did not answer within {silence:?}"))
                }
                Err(cause) => {
                    Err(cause).context(format_args!("cannot reach the server in {address}"))
                }
            },
            Address::Remote { host, port, .. } => {
                let socket = Socket::tcp(host, *port, silence).map_err(|cause| {
                    error!(NoServer, "no server answers at {address}: {cause}; one is started with: ringbus serve --listen ADDRESS")
                })?;
                match self.tls_for(socket.is_private)? {
                    Some(tls) => tls.secure(host, socket),
                    None => Ok(Box::new(socket)),
                }
            }
        }
    }
}

fn program_name() -> String {
    let path = PathBuf::from(std::env::args_os().next().unwrap_or_default());
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
