//! Where a server is.

use std::fmt;
use std::path::{self, Path, PathBuf};

use crate::error::{Context, Result, error};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Address {
    Local(PathBuf),
    Remote { host: String, port: u16, tls: bool },
}

impl Address {
    /// `HOST:PORT`, with or without `ringbus://` or `ringbus+tls://`; or else a directory.
    pub fn parse(target: &Path) -> Result<Self> {
        let text = target.to_string_lossy();
        let (tls, endpoint) = match text.split_once("://") {
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("ringbus") => {
                (false, rest.trim_end_matches('/'))
            }
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("ringbus+tls") => {
                (true, rest.trim_end_matches('/'))
            }
            Some(_) => (false, ""),
            None if text.contains(':') && !text.contains('/') => (false, &*text),
            None => return path::absolute(target).map(Self::Local).context("invalid directory"),
        };
        if text.contains('@') {
            // What stands before it may be a secret, so it is not repeated.
            return Err(error!(InvalidInput, "invalid address: it may hold no user or token"));
        }
        let parts = endpoint.rsplit_once(':').and_then(|(host, port)| {
            let bracketed = host.strip_prefix('[').and_then(|host| host.strip_suffix(']'));
            let host = bracketed
                .or((!host.contains(':')).then_some(host))
                .filter(|host| !host.is_empty())?;
            Some(Self::Remote { host: host.to_owned(), port: port.parse().ok()?, tls })
        });
        parts.ok_or_else(|| {
            error!(
                InvalidInput,
                "invalid address {text:?}: expected HOST:PORT, ringbus://HOST:PORT or ringbus+tls://HOST:PORT"
            )
        })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local(directory) => write!(f, "{directory:?}"),
            Self::Remote { host, port, .. } if host.contains(':') => write!(f, "[{host}]:{port}"),
            Self::Remote { host, port, .. } => write!(f, "{host}:{port}"),
        }
    }
}
