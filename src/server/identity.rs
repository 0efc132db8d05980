//! The server's certificate and key.

use std::sync::Arc;

use rustls::client::verify_server_cert_signed_by_trust_anchor;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, RootCertStore, ServerConfig};

use super::config::TlsFiles;
use crate::client::text_file::{read_certificates, read_pem};
use crate::error::{Result, error};

#[derive(Debug)]
pub(super) struct Identity {
    pub config: Arc<ServerConfig>,
    chain: Vec<CertificateDer<'static>>,
}

/// The key belongs to the certificate, so it need not be compared.
impl PartialEq for Identity {
    fn eq(&self, other: &Self) -> bool {
        self.chain == other.chain
    }
}

impl Identity {
    pub fn load(TlsFiles { certificate, key }: &TlsFiles) -> Result<Self> {
        let chain = read_certificates(certificate)?;
        // The parser's errors quote the file.
        let secret =
            PrivateKeyDer::from_pem_slice(read_pem("key file", key)?.as_bytes()).map_err(|_| {
                error!(InvalidInput, "{key:?} holds no unencrypted private key in PEM form")
            })?;
        let config = ServerConfig::builder_with_provider(default_provider().into())
            .with_safe_default_protocol_versions()
            .and_then(|builder| {
                builder.with_no_client_auth().with_single_cert(chain.clone(), secret)
            })
            .map_err(|cause| match cause {
                rustls::Error::InconsistentKeys(_) => {
                    error!(
                        InvalidInput,
                        "the key {key:?} does not belong to the certificate {certificate:?}"
                    )
                }
                _ => error!(
                    InvalidInput,
                    "cannot use the certificate {certificate:?} with the key {key:?}: {cause}"
                ),
            })?;
        Ok(Self { config: config.into(), chain })
    }

    /// Fails if clients would refuse the certificate now, whichever authority they trust.
    pub fn check_use(&self) -> Result<()> {
        // Its dates and purpose are checked before its issuer is looked for.
        let verified = ParsedCertificate::try_from(&self.chain[0]).and_then(|ours| {
            let (nobody, now) = (RootCertStore::empty(), UnixTime::now());
            verify_server_cert_signed_by_trust_anchor(&ours, &nobody, &[], now, &[])
        });
        match verified {
            Ok(()) | Err(rustls::Error::InvalidCertificate(CertificateError::UnknownIssuer)) => {
                Ok(())
            }
            // `openssl req -x509` makes such a one by default, and rustls has no variant for it.
            Err(cause) if cause.to_string().contains("CaUsedAsEndEntity") => Err(error!(
                InvalidInput,
                "clients will refuse the server's certificate, since it is an authority's; \
                 make one with basicConstraints=CA:FALSE"
            )),
            Err(cause) => {
                Err(error!(InvalidInput, "clients will refuse the server's certificate: {cause}"))
            }
        }
    }
}
