//! Keeps a foreign web page from using the server through a visitor's browser.
//!
//! Such a page would have the rights of the visitor's address. It has two ways in. It can send a
//! request to us, and the browser then names the page in `Origin`. Or it can have its own name
//! resolve to our address, and the browser then sends that name in `Host`. A page can forge neither,
//! and a client that leaves them out is no browser.

use std::fs;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::sync::LazyLock;

use axum::http::uri::{Authority, Uri};

use crate::error::{Result, error};

const MAX_NAME_BYTES: usize = 253;

static MACHINE: LazyLock<String> =
    LazyLock::new(|| fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default());

/// Checks one of [`Config::http_hosts`](super::Config::http_hosts).
pub(super) fn check_name(name: &str) -> Result<()> {
    let is_label = |label: &str| {
        !label.is_empty()
            && label.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_".contains(&it))
    };
    if name.len() <= MAX_NAME_BYTES
        && name.strip_suffix('.').unwrap_or(name).split('.').all(is_label)
    {
        return Ok(());
    }
    Err(error!(
        InvalidInput,
        "invalid HTTP host {name:?}: expected a name such as ring.example.org, \
         in ASCII and with no scheme, port or wildcard"
    ))
}

/// Refuses a `Host` that a stranger could have pointed at us: any but an address, `localhost`, this
/// machine's name and `names`.
pub(super) fn check_host(host: Option<&[u8]>, names: &[String]) -> Result<()> {
    let Some(host) = host else { return Ok(()) };
    let authority = Authority::try_from(host)
        .map_err(|_| error!(InvalidInput, "invalid Host {:?}", shown(host)))?;
    let name = authority.host();
    let is_ours = ["localhost", MACHINE.trim()].iter().any(|ours| is_same_name(name, ours));
    if is_address(name) || is_ours || is_listed(name, names) {
        return Ok(());
    }
    let name = shown(name.as_bytes());
    Err(error!(
        Denied,
        "access denied: this server is not known as {name:?}; \
         if that name is yours, start it with `--http-host {name}` or add the name to `http_hosts`"
    ))
}

/// Refuses a request from any page but those that came from this very `Host`.
pub(super) fn check_origin(origin: Option<&[u8]>, host: Option<&[u8]>) -> Result<()> {
    let Some(origin) = origin else { return Ok(()) };
    let is_ours = || {
        let (page, ours) = (Uri::try_from(origin).ok()?, Authority::try_from(host?).ok()?);
        let usual_port = match page.scheme_str()? {
            "http" => 80,
            "https" => 443,
            _ => return None,
        };
        let ports = [page.port_u16(), ours.port_u16()].map(|port| port.unwrap_or(usual_port));
        Some(is_same_name(page.host()?, ours.host()) && ports[0] == ports[1])
    };
    match is_ours() {
        Some(true) => Ok(()),
        _ => Err(error!(Denied, "access denied: the web page at {:?} is foreign", shown(origin))),
    }
}

/// Both checks, for a WebSocket. Its port serves no pages, so those from `names` may use it too.
pub(super) fn check_websocket(
    host: Option<&[u8]>,
    origin: Option<&[u8]>,
    names: &[String],
) -> Result<()> {
    check_host(host, names)?;
    let page = origin.and_then(|origin| Uri::try_from(origin).ok());
    let page = page.as_ref().filter(|page| page.scheme().is_some()).and_then(Uri::host);
    if page.is_some_and(|name| is_listed(name, names)) {
        return Ok(());
    }
    check_origin(origin, host).map_err(|refusal| {
        error!(Denied, "{refusal}; if it is yours, give its host's name with `--http-host`")
    })
}

fn is_address(name: &str) -> bool {
    match name.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        // A link-local address may be followed by its interface.
        Some(inner) => inner.split_once('%').map_or(inner, |it| it.0).parse::<Ipv6Addr>().is_ok(),
        None => name.parse::<Ipv4Addr>().is_ok(),
    }
}

fn is_listed(name: &str, names: &[String]) -> bool {
    names.iter().any(|listed| is_same_name(name, listed))
}

fn is_same_name(one: &str, other: &str) -> bool {
    one.trim_end_matches('.').eq_ignore_ascii_case(other.trim_end_matches('.'))
}

fn shown(value: &[u8]) -> String {
    String::from_utf8_lossy(&value[..value.len().min(MAX_NAME_BYTES)]).into_owned()
}
