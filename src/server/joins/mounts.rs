//! Mounted realms. A request about `/MOUNT/NAME` is checked here, and then passed on with the mount's
//! own credentials, which the client never sees.

use std::sync::OnceLock;
use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio_rustls::TlsConnector;

use super::book::MountDefinition;
use super::ends::connector;
use crate::client::{Address, Realm, Tls};
use crate::error::{ErrorKind, Result, error};
use crate::server::access::{Right, is_loopback};
use crate::server::blocking;
use crate::server::link::{Io, Link};
use crate::server::session::Session;
use crate::wire::{End, Opening, PREFACE, Request, SubscriberRequest, Tag, put_json};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(4);

#[derive(Debug)]
pub struct Mount {
    pub definition: MountDefinition,
    /// Kept once it could be made, since that reads certificates.
    realm: OnceLock<Realm>,
    /// Dropped with a mount that is removed or replaced, which ends its clients' connections.
    presence: watch::Sender<()>,
}

impl Mount {
    pub fn new(definition: MountDefinition) -> Self {
        Self { definition, realm: OnceLock::new(), presence: watch::Sender::new(()) }
    }

    /// Fails if the realm refuses these credentials. It need not answer.
    pub fn check(&self) -> Result<()> {
        match self.realm()?.server() {
            Err(error) if error.kind() != ErrorKind::NoServer => Err(error),
            _ => Ok(()),
        }
    }

    fn realm(&self) -> Result<Realm> {
        if let Some(realm) = self.realm.get() {
            return Ok(realm.clone());
        }
        let realm =
            connector(&self.definition.credentials)?.prepare(self.definition.address.as_ref())?;
        Ok(self.realm.get_or_init(|| realm).clone())
    }
}

/// Passes on a request whose channel is `/MOUNT/NAME`, and then all bytes both ways.
pub async fn forward(mut session: Session, link: &mut Link, mut request: Request) -> Result<()> {
    let right = match &request {
        Request::Find { .. }
        | Request::Status { .. }
        | Request::Epochs { .. }
        | Request::Attach { .. } => None,
        Request::Publish { .. } => Some(Right::Publish),
        Request::Import { .. } => Some(Right::Join),
        Request::Read { .. } | Request::Types { .. } | Request::Clients { .. } => Some(Right::Read),
        // What it asks later is passed on unseen, so even one that only browses needs this.
        Request::Work { .. } => Some(Right::Take),
        Request::Subscribers {
            about: SubscriberRequest::List | SubscriberRequest::Status { .. },
            ..
        } => Some(Right::Read),
        _ => Some(Right::Admin),
    };
    let is_attach = matches!(request, Request::Attach { .. });
    let Some(name) = request.channel_mut() else { return Ok(()) };
    session.rights.require_any(name)?;
    if !right.map_or(Ok(true), |right| session.rights.require(right, name))? {
        return Err(error!(
            Denied,
            "access denied: a right that is limited by type does not reach through a mount"
        ));
    }
    let End::Mounted { mount: mount_name, channel } = name.parse()? else { return Ok(()) };
    *name = channel;
    let mount = session.realm.joins.find_mount(&mount_name)?;
    if is_attach {
        return link.reply(&false).await;
    }
    let mut presence = mount.presence.subscribe();
    let realm = blocking(move || mount.realm()).await?;
    let late = |_| Err(error!(NoServer, "no answer within {CONNECT_TIMEOUT:?}"));
    let reached = tokio::time::timeout(CONNECT_TIMEOUT, reach(&realm, session.opening(request)))
        .await
        .unwrap_or_else(late);
    let mut far = reached.map_err(|error| error.about(format_args!("mount {mount_name:?}")))?;
    // However it ends, the client only sees its connection close, since a packet may be half sent.
    tokio::select! {
        _ = session.until_reload() => {}
        _ = presence.changed() => {}
        _ = link.splice(&mut *far) => {}
    }
    Ok(())
}

async fn reach(realm: &Realm, opening: Opening<Request>) -> Result<Box<dyn Io>> {
    let dialer = realm.dialer();
    let Address::Remote { host, port, .. } = &dialer.address else {
        return Err(error!(InvalidInput, "it has no address"));
    };
    let lost = |cause| error!(NoServer, "no server answers at {}: {cause}", dialer.address);
    let socket = TcpStream::connect((host.as_str(), *port)).await.map_err(lost)?;
    socket.set_nodelay(true).map_err(lost)?;
    let mut far: Box<dyn Io> =
        match dialer.tls_for(is_loopback(socket.peer_addr().map_err(lost)?.ip()))? {
            Some(tls) => {
                let name = host
                    .clone()
                    .try_into()
                    .map_err(|_| error!(InvalidInput, "invalid host name {host:?}"))?;
                Box::new(
                    TlsConnector::from(tls.config())
                        .connect(name, socket)
                        .await
                        .map_err(|cause| Tls::failure(host, &cause))?,
                )
            }
            None => Box::new(socket),
        };
    let mut bytes = PREFACE.to_vec();
    put_json(&mut bytes, Tag::Request, &Opening { token: dialer.token(), ..opening });
    far.write_all(&bytes).await.and(far.flush().await).map_err(lost)?;
    Ok(far)
}
