//! One end of a join, as people write it.

use std::fmt;
use std::str::FromStr;

use super::check_channel_name;
use crate::error::{Error, Result, error};
use crate::message::check_plain_name;

const MAX_END_BYTES: usize = 1024;

/// One end of a join. It parses from, and prints as, the form given with each variant.
///
/// ```
/// let end: ringbus::End = "/eur/rates".parse()?;
/// assert_eq!(end, ringbus::End::Mounted { mount: "eur".into(), channel: "rates".into() });
/// assert!("nats://hub:4222/_INBOX".parse::<ringbus::End>().is_err());
/// # Ok::<(), ringbus::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum End {
    /// `NAME`: a channel of the realm that runs the join.
    Local(String),
    /// `/MOUNT/NAME`: a channel of a mounted realm.
    Mounted {
        /// The name under which the realm is mounted.
        mount: String,
        /// The channel there.
        channel: String,
    },
    /// `ringbus://HOST:PORT/NAME`, or `ringbus+tls://` for TLS: a channel of another realm.
    Remote {
        /// All before the channel, such as `ringbus://hub:7400`.
        address: String,
        /// The channel there.
        channel: String,
    },
    /// `nats://HOST:PORT[,HOST:PORT...]/SUBJECT`, or `nats+tls://` for TLS: a JetStream subject.
    Nats {
        /// Each seed's `HOST:PORT`.
        servers: Vec<String>,
        /// Whether TLS is required.
        tls: bool,
        /// The subject, without wildcards.
        subject: String,
    },
}

impl FromStr for End {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text.len() > MAX_END_BYTES {
            return Err(error!(
                InvalidInput,
                "invalid end of a join: it is longer than {MAX_END_BYTES} bytes"
            ));
        }
        if text.contains('@') {
            // What stands before it may be a secret, so it is not repeated.
            return Err(error!(
                InvalidInput,
                "invalid end of a join: it may hold no user or token; give credentials apart"
            ));
        }
        let malformed = || {
            error!(
                InvalidInput,
                "invalid end of a join {text:?}: expected NAME, /MOUNT/NAME, ringbus://HOST:PORT/NAME or nats://HOST:PORT/SUBJECT"
            )
        };
        let channel = |name: &str| check_channel_name(name).map(|()| name.to_owned());
        let Some((scheme, rest)) = text.split_once("://") else {
            let Some(path) = text.strip_prefix('/') else {
                // An address without its scheme is a likelier slip than a colon in a name.
                let is_address = text.contains(':') && text.contains('/');
                return if is_address { Err(malformed()) } else { channel(text).map(Self::Local) };
            };
            let (mount, name) = path.split_once('/').ok_or_else(malformed)?;
            check_plain_name("mount", mount)?;
            return Ok(Self::Mounted { mount: mount.to_owned(), channel: channel(name)? });
        };
        let (hosts, name) = rest
            .split_once('/')
            .filter(|(hosts, _)| hosts.split(',').all(is_host_and_port))
            .ok_or_else(malformed)?;
        match scheme.to_ascii_lowercase().as_str() {
            scheme @ ("ringbus" | "ringbus+tls") if !hosts.contains(',') => {
                Ok(Self::Remote { address: format!("{scheme}://{hosts}"), channel: channel(name)? })
            }
            scheme @ ("nats" | "nats+tls") => {
                let is_token = |token: &str| {
                    !token.is_empty()
                        && token
                            .bytes()
                            .all(|byte| byte.is_ascii_graphic() && !b"*>".contains(&byte))
                };
                if !name.split('.').all(is_token) {
                    return Err(error!(
                        InvalidInput,
                        "invalid subject {name:?}: expected words joined by dots, without blanks or wildcards"
                    ));
                }
                // A stream over these would take in every client's replies, or the system's traffic.
                if name.starts_with('$') || name.split('.').next() == Some("_INBOX") {
                    return Err(error!(
                        InvalidInput,
                        "invalid subject {name:?}: NATS keeps it for its own use"
                    ));
                }
                Ok(Self::Nats {
                    servers: hosts.split(',').map(str::to_owned).collect(),
                    tls: scheme != "nats",
                    subject: name.to_owned(),
                })
            }
            _ => Err(malformed()),
        }
    }
}

fn is_host_and_port(text: &str) -> bool {
    let is_name = |host: &str| {
        !host.is_empty()
            && host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
    };
    text.parse::<std::net::SocketAddr>().is_ok()
        || text
            .rsplit_once(':')
            .is_some_and(|(host, port)| is_name(host) && port.parse::<u16>().is_ok())
}

impl fmt::Display for End {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local(channel) => f.write_str(channel),
            Self::Mounted { mount, channel } => write!(f, "/{mount}/{channel}"),
            Self::Remote { address, channel } => write!(f, "{address}/{channel}"),
            Self::Nats { servers, tls, subject } => write!(
                f,
                "nats{}://{}/{subject}",
                if *tls { "+tls" } else { "" },
                servers.join(",")
            ),
        }
    }
}

crate::message::serde_as_text!(End);
