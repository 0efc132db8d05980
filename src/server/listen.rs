//! Accepts connections, and finds out whom each is from.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use rustix::net::sockopt;
use tokio::net::{TcpListener, TcpSocket, TcpStream, UnixListener, UnixStream};
use tokio::sync::Semaphore;
use tokio_rustls::TlsAcceptor;

use super::access::{Peer, is_loopback};
use super::gate::Gate;
use super::link::{Link, Socket};
use super::users::{groups_of, is_owner};
use super::{Realm, blocking, session};
use crate::error::{Context, Result, error};

/// For each listener, so that a flood over TCP cannot lock local clients out.
pub(super) const MAX_CONNECTIONS: usize = 10_000;
const BACKLOG: u32 = 4096;
/// A peer that acknowledges nothing for this long, or takes no byte, is dropped.
const DEAD_AFTER: Duration = Duration::from_secs(30);
/// The first byte of a TLS handshake.
const TLS_HANDSHAKE: u8 = 0x16;

#[derive(Debug)]
pub(super) enum Listener {
    Unix(UnixListener),
    Tcp(TcpListener),
}

/// A connection of which nothing is known yet.
#[derive(Debug)]
pub(super) enum Accepted {
    Unix(UnixStream),
    Tcp(TcpStream, SocketAddr),
}

pub(super) fn bind_all(addresses: &[SocketAddr]) -> Result<Vec<TcpListener>> {
    // `[::]` takes IPv4 too, unless that has a listener of its own on the port.
    let has_v4 = |port| port != 0 && addresses.iter().any(|it| it.is_ipv4() && it.port() == port);
    addresses.iter().map(|address| bind(*address, has_v4(address.port()))).collect()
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
        socket.listen(BACKLOG)
    };
    bind().context(format_args!("cannot listen on {address}"))
}

impl Listener {
    pub async fn serve(self, realm: Arc<Realm>) {
        let places = Arc::new(Semaphore::new(MAX_CONNECTIONS));
        loop {
            match self.accept().await {
                Ok(accepted) => drop(tokio::spawn(session::serve(
                    accepted,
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
        match self {
            Self::Unix(listener) => {
                listener.accept().await.map(|(socket, _)| Accepted::Unix(socket))
            }
            Self::Tcp(listener) => {
                let (socket, from) = listener.accept().await?;
                Ok(Accepted::Tcp(socket, SocketAddr::new(from.ip().to_canonical(), from.port())))
            }
        }
    }
}

impl Accepted {
    /// Identifies the peer, and shakes hands if it speaks TLS. If it ought to and does not, the
    /// link comes with the refusal to give it.
    pub async fn establish(self, gate: &Gate) -> Result<(Link, Result<Peer>)> {
        match self {
            Self::Unix(socket) => {
                let credentials = socket.peer_cred().context("cannot identify the client")?;
                let user = credentials.uid();
                let groups = match gate.policy.admits_other_users() && !is_owner(user) {
                    true => blocking(move || Ok(groups_of(credentials))).await?,
                    false => Vec::new(),
                };
                Ok((Link::new(Socket::Unix(socket)), Ok(Peer::Local { user, groups })))
            }
            Self::Tcp(socket, from) => {
                let mut first = [0];
                socket.peek(&mut first).await.context("cannot read the request")?;
                let peer = match (&gate.tls, first == [TLS_HANDSHAKE]) {
                    (Some(tls), true) => {
                        let secured = TlsAcceptor::from(tls.config.clone())
                            .accept(socket)
                            .await
                            .context("TLS failed")?;
                        return Ok((
                            Link::new(Socket::Other(Box::new(secured))),
                            Ok(Peer::Remote(from)),
                        ));
                    }
                    (Some(_), false) if !is_loopback(from.ip()) => {
                        Err(error!(Denied, "this server needs TLS: use ringbus+tls://"))
                    }
                    _ => Ok(Peer::Remote(from)),
                };
                Ok((Link::new(Socket::Other(Box::new(socket))), peer))
            }
        }
    }
}
