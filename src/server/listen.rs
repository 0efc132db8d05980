//! Opens the listeners, and accepts their connections.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use rustix::net::sockopt;
use socket2::SockRef;
use tokio::net::{TcpListener, TcpSocket, UnixListener};
use tokio::sync::Semaphore;

use super::caller::{self, Accepted};
use super::{Config, Realm};
use crate::error::{Context, Result};

/// For each listener, so that a flood over TCP cannot lock local clients out.
pub(super) const MAX_CONNECTIONS: usize = 10_000;
const BACKLOG: u32 = 4096;
/// A peer that acknowledges nothing for this long, or takes no byte, is dropped.
const DEAD_AFTER: Duration = Duration::from_secs(30);
/// How much the kernel queues for a peer beyond what is in flight. Left to itself it takes
/// megabytes for each that does not read, until all of the machine's TCP runs short of memory.
const MAX_UNSENT_BYTES: u32 = 128 << 10;

/// What is spoken on a listener's connections.
#[derive(Clone, Debug)]
pub(super) enum Protocol {
    Native,
    /// For the channel of this name.
    DataLink(Arc<str>),
    Http,
}

#[derive(Debug)]
pub(super) struct Listener {
    pub protocol: Protocol,
    door: Door,
}

#[derive(Debug)]
enum Door {
    Unix(UnixListener),
    Tcp(TcpListener),
}

pub(super) fn bind_all(config: &Config) -> Result<Vec<Listener>> {
    // `[::]` takes IPv4 too, unless that has a listener of its own on the port.
    let has_v4 =
        |port| port != 0 && config.ports().any(|(it, _)| it.is_ipv4() && it.port() == port);
    let listen = |(address, protocol): (SocketAddr, Protocol)| {
        Ok(Listener { protocol, door: Door::Tcp(bind(address, has_v4(address.port()))?) })
    };
    config.ports().map(listen).collect()
}

fn bind(address: SocketAddr, leaves_v4: bool) -> Result<TcpListener> {
    let bind = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        if address.is_ipv6() {
            sockopt::set_ipv6_v6only(&socket, leaves_v4)?;
        }
        socket.bind(address)?;
        // Accepted sockets inherit these.
        sockopt::set_tcp_nodelay(&socket, true)?;
        sockopt::set_socket_keepalive(&socket, true)?;
        sockopt::set_tcp_keepidle(&socket, DEAD_AFTER / 2)?;
        sockopt::set_tcp_keepintvl(&socket, DEAD_AFTER / 6)?;
        sockopt::set_tcp_user_timeout(&socket, DEAD_AFTER.as_millis() as u32)?;
        SockRef::from(&socket).set_tcp_notsent_lowat(MAX_UNSENT_BYTES)?;
        socket.listen(BACKLOG)
    };
    bind().context(format_args!("cannot listen on {address}"))
}

impl Listener {
    pub fn local(socket: UnixListener) -> Self {
        Self { protocol: Protocol::Native, door: Door::Unix(socket) }
    }

    pub fn address(&self) -> Option<SocketAddr> {
        match &self.door {
            Door::Unix(_) => None,
            Door::Tcp(socket) => socket.local_addr().ok(),
        }
    }

    pub async fn serve(self, realm: Arc<Realm>) {
        let places = Arc::new(Semaphore::new(MAX_CONNECTIONS));
        loop {
            match self.accept().await {
                Ok(accepted) => drop(tokio::spawn(caller::serve(
                    accepted,
                    self.protocol.clone(),
                    places.clone().try_acquire_owned().ok(),
                    realm.clone(),
                ))),
                Err(cause) => {
                    // Out of descriptors, most likely. Those who wait are served when some are free.
                    tracing::warn!("cannot accept a connection: {cause}");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            }
        }
    }

    async fn accept(&self) -> io::Result<Accepted> {
        match &self.door {
            Door::Unix(listener) => {
                listener.accept().await.map(|(socket, _)| Accepted::Unix(socket))
            }
            Door::Tcp(listener) => {
                let (socket, from) = listener.accept().await?;
                Ok(Accepted::Tcp(socket, SocketAddr::new(from.ip().to_canonical(), from.port())))
            }
        }
    }
}
