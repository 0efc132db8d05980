//! Finds out whom a connection is from, and hands it to its protocol.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::{TcpStream, UnixStream};
use tokio::sync::{OwnedSemaphorePermit, watch};
use tokio::time::{Instant, timeout_at};
use tokio_rustls::TlsAcceptor;

use super::access::{Peer, is_loopback};
use super::budget::Share;
use super::gate::Gate;
use super::link::Socket;
use super::listen::{MAX_CONNECTIONS, Protocol};
use super::users::{groups_of, is_owner};
use super::{Realm, blocking, datalink, http, session};
use crate::error::{Context, Error, Result, error};

/// How long a client has to send its whole first request.
pub(super) const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
/// The first byte of a TLS handshake.
const TLS_HANDSHAKE: u8 = 0x16;

/// A connection of which nothing is known yet.
#[derive(Debug)]
pub(super) enum Accepted {
    Unix(UnixStream),
    Tcp(TcpStream, SocketAddr),
}

/// A connection's far end, whose rights are not checked yet.
#[derive(Clone, Debug)]
pub(super) struct Caller {
    pub realm: Arc<Realm>,
    pub share: Arc<Share>,
    /// Who it is, or the refusal to give it whatever it asks.
    pub peer: Result<Peer>,
    /// When its first request must have come.
    pub deadline: Instant,
    /// Marked as seen when the connection was accepted.
    pub gate: watch::Receiver<Arc<Gate>>,
}

/// `place` is `None` if the listener is full.
pub(super) async fn serve(
    accepted: Accepted,
    protocol: Protocol,
    place: Option<OwnedSemaphorePermit>,
    realm: Arc<Realm>,
) {
    let deadline = Instant::now() + REQUEST_TIMEOUT;
    let mut gate = realm.gate.subscribe();
    let current = gate.borrow_and_update().clone();
    // The handshake's state is large, and must not stay in every connection's task.
    let established = Box::pin(accepted.establish(&current, &protocol));
    let (socket, peer) = match timeout_at(deadline, established).await {
        Ok(Ok(established)) => established,
        Ok(Err(error)) => return tracing::debug!("dropped a connection: {error}"),
        Err(_) => return tracing::debug!("dropped a silent connection"),
    };
    let peer = match place {
        Some(_) => peer,
        None => Err(error!(
            LimitReached,
            "the server has {MAX_CONNECTIONS} connections, which is the limit"
        )),
    };
    let caller = Caller { share: realm.budget.share(), realm, peer, deadline, gate };
    match protocol {
        Protocol::Native => session::serve(socket, caller).await,
        Protocol::DataLink(channel) => Box::pin(datalink::serve(socket, caller, channel)).await,
        Protocol::Http => Box::pin(http::serve(socket, caller)).await,
    }
}

impl Caller {
    /// Ends when the rules are replaced. The client then reconnects, and is checked against them.
    pub async fn until_reload(&mut self) -> Error {
        // The realm, and so the sender, outlives us.
        let _ = self.gate.changed().await;
        error!(NoServer, "the server has reloaded its configuration")
    }
}

impl Accepted {
    /// Identifies the peer, and shakes hands if it speaks TLS. If it ought to and does not, the
    /// socket comes with the refusal to give it.
    async fn establish(self, gate: &Gate, protocol: &Protocol) -> Result<(Socket, Result<Peer>)> {
        match self {
            Self::Unix(socket) => {
                let credentials = socket.peer_cred().context("cannot identify the client")?;
                let user = credentials.uid();
                let groups = match gate.policy.admits_other_users() && !is_owner(user) {
                    true => blocking(move || Ok(groups_of(credentials))).await?,
                    false => Vec::new(),
                };
                let peer = Peer::Local { user, groups };
                // Only the first kind carries descriptors.
                let socket = match gate.policy.lets_map(&peer) {
                    true => Socket::Unix(socket),
                    false => Socket::Other(Box::new(socket)),
                };
                Ok((socket, Ok(peer)))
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
                        return Ok((Socket::Other(Box::new(secured)), Ok(Peer::Remote(from))));
                    }
                    (Some(_), false) if !is_loopback(from.ip()) => {
                        let advice = match protocol {
                            Protocol::Native => "use ringbus+tls://",
                            Protocol::DataLink(_) => "turn it on in the client",
                            Protocol::Http => "use https://",
                        };
                        Err(error!(Denied, "this server needs TLS: {advice}"))
                    }
                    _ => Ok(Peer::Remote(from)),
                };
                Ok((Socket::Other(Box::new(socket)), peer))
            }
        }
    }
}
