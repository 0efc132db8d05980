//! Reaching a server, and naming one of its channels.

use std::ffi::c_char;
use std::mem::MaybeUninit;
use std::time::Duration;

use ringbus::{Channel, Connector, Realm, Token};

use crate::arguments::{check_reserved, create, optional_path, optional_text, required, text};
use crate::status::{Outcome, guard, release, ringbus_status};

/// One server. It holds no connection, so it outlives the server's restarts, and threads and a
/// forked child may share it.
pub struct ringbus_realm(Realm);

/// A named ring. It may be shared as a realm may.
pub struct ringbus_channel(pub(crate) Channel);

/// How to reach a server. Zero is the default of each field.
#[repr(C)]
pub struct ringbus_connect_options {
    /// The token to show the server. Beyond loopback it needs TLS.
    pub token: *const c_char,
    /// The path of a PEM file. TLS is used, and its certificates are trusted in place of the system's.
    pub tls_ca: *const c_char,
    /// How long the server may be silent before a connection counts as lost; 10 seconds by default.
    pub silence_ms: u64,
    /// Lets the token cross the network without TLS, where anyone on the way can read it.
    pub allow_clear_token: bool,
    /// For later versions. It must be zero.
    pub reserved: [u64; 4],
}

impl ringbus_connect_options {
    unsafe fn connector(&self) -> Outcome<Connector> {
        check_reserved(&self.reserved)?;
        // SAFETY: by the contract, each is NULL or a C string.
        let (token, tls_ca) =
            unsafe { (optional_text(self.token, "token")?, optional_path(self.tls_ca)) };
        let mut connector = Connector::new();
        if let Some(token) = token {
            connector = connector.token(Token::new(token));
        }
        if let Some(path) = tls_ca {
            connector = connector.trust(path);
        }
        if self.silence_ms != 0 {
            connector = connector.silence(Duration::from_millis(self.silence_ms));
        }
        Ok(if self.allow_clear_token { connector.allow_clear_token() } else { connector })
    }
}

/// Reaches a server. `target` is its directory, "HOST:PORT" or "ringbus+tls://HOST:PORT".
/// `options` may be NULL.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringbus_connect(
    target: *const c_char,
    options: Option<&ringbus_connect_options>,
    realm: Option<&mut MaybeUninit<*mut ringbus_realm>>,
) -> ringbus_status {
    guard(|| {
        create(realm, "realm", || {
            // SAFETY: by the contract, the strings are NULL or C strings.
            let (target, connector) =
                unsafe { (optional_path(target), options.map(|options| options.connector())) };
            let connector = connector.transpose()?.unwrap_or_default();
            Ok(ringbus_realm(connector.connect(required(target, "target")?)?))
        })
    })
}

/// Releases a realm.
#[unsafe(no_mangle)]
pub extern "C" fn ringbus_realm_close(realm: Option<Box<ringbus_realm>>) {
    release(realm);
}

/// Finds a channel. "main" always exists.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringbus_channel_open(
    realm: Option<&ringbus_realm>,
    name: *const c_char,
    channel: Option<&mut MaybeUninit<*mut ringbus_channel>>,
) -> ringbus_status {
    guard(|| {
        create(channel, "channel", || {
            // SAFETY: by the contract, it is NULL or a C string.
            let name = unsafe { text(name, "name") }?;
            Ok(ringbus_channel(required(realm, "realm")?.0.channel(name)?))
        })
    })
}

/// Releases a channel.
#[unsafe(no_mangle)]
pub extern "C" fn ringbus_channel_close(channel: Option<Box<ringbus_channel>>) {
    release(channel);
}
