//! A socket, with TLS around it or without.

use std::io::{Read, Write};

use super::socket::Socket;

pub(super) trait Stream: Read + Write + Send + Sync + std::fmt::Debug {
    fn socket(&mut self) -> &mut Socket;
}

impl Stream for Socket {
    fn socket(&mut self) -> &mut Socket {
        self
    }
}

#[cfg(feature = "tls")]
pub(crate) use with_tls::Tls;

#[cfg(feature = "tls")]
mod with_tls {
    use std::io;
    use std::path::Path;
    use std::sync::Arc;

    use rustls::pki_types::ServerName;
    use rustls::{CertificateError, ClientConfig, ClientConnection, RootCertStore, StreamOwned};

    use super::{Socket, Stream};
    use crate::client::text_file::read_certificates;
    use crate::error::{Error, Result, error};

    impl Stream for StreamOwned<ClientConnection, Socket> {
        fn socket(&mut self) -> &mut Socket {
            &mut self.sock
        }
    }

    /// Whom a client trusts.
    #[derive(Clone, Debug)]
    pub struct Tls(Arc<ClientConfig>);

    impl Tls {
        /// Trusts the certificates in this PEM file, or else the system's.
        pub fn new(authorities: Option<&Path>) -> Result<Self> {
            let certificates = match authorities {
                Some(path) => read_certificates(path)?,
                None => rustls_native_certs::load_native_certs().certs,
            };
            let mut roots = RootCertStore::empty();
            if roots.add_parsable_certificates(certificates).0 == 0 {
                let place = authorities.map_or("the system".to_owned(), |path| format!("{path:?}"));
                return Err(error!(InvalidInput, "{place} has no certificate to trust"));
            }
            let builder = ClientConfig::builder_with_provider(
                rustls::crypto::aws_lc_rs::default_provider().into(),
            )
            .with_safe_default_protocol_versions()
            .map_err(|cause| error!(Unsupported, "cannot set up TLS: {cause}"))?;
            Ok(Self(builder.with_root_certificates(roots).with_no_client_auth().into()))
        }

        pub fn config(&self) -> Arc<ClientConfig> {
            self.0.clone()
        }

        /// Shakes hands. A server that fails the check is refused for good; a lost one is not.
        pub(in crate::client) fn secure(
            &self,
            host: &str,
            mut socket: Socket,
        ) -> Result<Box<dyn Stream>> {
            let name = ServerName::try_from(host.to_owned())
                .map_err(|_| error!(InvalidInput, "invalid host name {host:?}"))?;
            let mut session = ClientConnection::new(self.0.clone(), name)
                .map_err(|cause| error!(Io, "cannot start TLS: {cause}"))?;
            while session.is_handshaking() {
                session.complete_io(&mut socket).map_err(|cause| Self::failure(host, &cause))?;
            }
            Ok(Box::new(StreamOwned::new(session, socket)))
        }

        /// What a failed handshake means.
        pub fn failure(host: &str, cause: &io::Error) -> Error {
            explain(cause).about(format_args!("TLS with {host} failed"))
        }
    }

    fn explain(cause: &io::Error) -> Error {
        match cause.get_ref().and_then(|cause| cause.downcast_ref()) {
            Some(rustls::Error::InvalidMessage(_)) => {
                error!(Denied, "the server does not offer TLS")
            }
            Some(rustls::Error::InvalidCertificate(
                CertificateError::UnknownIssuer | CertificateError::BadSignature,
            )) => {
                error!(Denied, "its certificate is not from an authority that this client trusts")
            }
            Some(cause) => error!(Denied, "{cause}"),
            None if cause.kind() == io::ErrorKind::WouldBlock => {
                error!(NoServer, "the server did not answer")
            }
            None => error!(NoServer, "{cause}"),
        }
    }
}

/// Without the feature there is no value of this type.
#[cfg(not(feature = "tls"))]
#[derive(Clone, Debug)]
pub(crate) enum Tls {}

#[cfg(not(feature = "tls"))]
impl Tls {
    pub fn new(_authorities: Option<&std::path::Path>) -> crate::Result<Self> {
        Err(crate::error::error!(
            Unsupported,
            "this program was built without ringbus's feature `tls`"
        ))
    }

    pub(super) fn secure(&self, _host: &str, _socket: Socket) -> crate::Result<Box<dyn Stream>> {
        match *self {}
    }
}
