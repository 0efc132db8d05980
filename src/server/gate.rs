//! What decides whether a connection gets in: the access rules and TLS. A reload replaces it whole.

use std::sync::Arc;

use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::access::{Policy, is_loopback};
use super::config::{Config, TlsFiles};
use crate::error::{Result, error};

#[derive(Debug)]
pub(super) struct Gate {
    pub policy: Policy,
    pub tls: Option<Arc<ServerConfig>>,
}

impl Gate {
    pub fn new(config: &Config) -> Result<Self> {
        if let Some(open) = config
            .listen
            .iter()
            .find(|address| !is_loopback(address.ip()) && config.access.is_empty())
        {
            return Err(error!(
                InvalidInput,
                "will not listen on {open} without access rules, since that reaches beyond this machine; \
                 add rules to the configuration, or listen on 127.0.0.1"
            ));
        }
        Ok(Self {
            policy: Policy::new(&config.access)?,
            tls: config.tls.as_ref().map(load_tls).transpose()?,
        })
    }
}

fn load_tls(TlsFiles { certificate, key }: &TlsFiles) -> Result<Arc<ServerConfig>> {
    let chain = CertificateDer::pem_file_iter(certificate).and_then(Iterator::collect).map_err(
        |cause| error!(InvalidInput, "cannot read the certificate {certificate:?}: {cause}"),
    )?;
    let secret = PrivateKeyDer::from_pem_file(key)
        .map_err(|cause| error!(InvalidInput, "cannot read the key {key:?}: {cause}"))?;
    ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, secret))
        .map(Arc::new)
        .map_err(|cause| {
            error!(
                InvalidInput,
                "cannot use the certificate {certificate:?} with the key {key:?}: {cause}"
            )
        })
}
