//! Which server a command is about, and how to reach it.
//!
//! The variables are read here and not by clap, since a flag also beats the other flag's variable.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use ringbus::{Channel, Connector, MAIN_CHANNEL, Realm, Token};

use crate::outcome::{Context, Failure, Result};

/// The realm and the channel that a command is about.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Target {
    /// The server's directory [env: RINGBUS_DIR] [default: $XDG_STATE_HOME/ringbus, or ~/.local/state/ringbus]
    #[arg(long, global = true)]
    dir: Option<PathBuf>,

    /// A server on the network, in place of a directory; ringbus+tls://HOST:PORT for TLS [env: RINGBUS_SERVER]
    #[arg(long, global = true, value_name = "HOST:PORT")]
    server: Option<String>,

    /// The channel to use; /MOUNT/NAME for one in a mounted realm
    #[arg(long, global = true, value_name = "NAME", default_value = MAIN_CHANNEL)]
    channel: String,

    /// A file with the token to show the server; it beats a token in RINGBUS_TOKEN
    #[arg(long, global = true, value_name = "FILE")]
    token_file: Option<PathBuf>,

    /// Use TLS, and trust the certificates in this PEM file in place of the system's
    #[arg(long, global = true, value_name = "FILE")]
    tls_ca: Option<PathBuf>,

    /// Let the token cross the network without TLS
    #[arg(long, global = true)]
    allow_clear_token: bool,

    /// Start a server in the directory if none runs, and leave it running
    #[arg(long, global = true)]
    start_server: bool,
}

impl Target {
    pub fn channel_name(&self) -> &str {
        &self.channel
    }

    /// Reaches the server.
    pub fn realm(&self) -> Result<Realm> {
        let (server, mut connector) = (self.server()?, Connector::new());
        if let Some(token) = self.token()? {
            connector = connector.token(token);
        }
        if let Some(authorities) = &self.tls_ca {
            connector = connector.trust(authorities);
        }
        if self.allow_clear_token {
            connector = connector.allow_clear_token();
        }
        if self.start_server {
            if server.is_some() {
                return Err(Failure::usage(
                    "--start-server needs a directory, not a server's address",
                ));
            }
            connector =
                connector.start_server(env::current_exe().context("cannot find this program")?);
        }
        // Each is spelled so that it cannot be taken for the other.
        Ok(match server {
            Some(url) if url.contains("://") => connector.connect(url),
            Some(address) => connector.connect(format!("ringbus://{address}")),
            None => connector.connect(Path::new(".").join(self.directory(None)?)),
        }?)
    }

    /// Reaches the server, and finds the channel.
    pub fn channel(&self) -> Result<Channel> {
        Ok(self.realm()?.channel(&self.channel)?)
    }

    /// The directory for `serve`. One that its file names ranks between the flag and the variable.
    pub fn directory_to_serve(&self, configured: Option<&Path>) -> Result<PathBuf> {
        if self.server.is_some() {
            return Err(Failure::usage("--server is for clients; a server takes --listen"));
        }
        self.directory(configured)
    }

    fn directory(&self, configured: Option<&Path>) -> Result<PathBuf> {
        let default = || {
            // The XDG specification says to ignore a path that is not absolute.
            let state = variable("XDG_STATE_HOME").map(PathBuf::from);
            let state = state.filter(|path| path.is_absolute());
            Some(state.or_else(|| Some(env::home_dir()?.join(".local/state")))?.join("ringbus"))
        };
        let named = self.dir.as_deref().or(configured).map(PathBuf::from);
        named.or_else(|| variable("RINGBUS_DIR").map(PathBuf::from)).or_else(default).ok_or_else(
            || {
                Failure::usage(
                    "there is no home directory to default to; give --dir or RINGBUS_DIR",
                )
            },
        )
    }

    /// The server's address, unless a directory is meant.
    fn server(&self) -> Result<Option<String>> {
        match (&self.server, &self.dir, variable("RINGBUS_SERVER")) {
            (Some(_), Some(_), _) => Err(Failure::usage("give --dir or --server, not both")),
            (None, None, Some(_)) if variable("RINGBUS_DIR").is_some() => Err(Failure::usage(
                "both RINGBUS_DIR and RINGBUS_SERVER are set; unset one, or give --dir or --server",
            )),
            (None, None, Some(server)) => Ok(Some(server.to_string_lossy().trim().to_owned())),
            (server, ..) => Ok(server.clone()),
        }
    }

    fn token(&self) -> Result<Option<Token>> {
        match (&self.token_file, variable("RINGBUS_TOKEN")) {
            (Some(file), _) => Ok(Some(Token::read(file)?)),
            (None, Some(text)) => Token::parse(&text.to_string_lossy())
                .map(Some)
                .map_err(|error| Failure::usage(format_args!("RINGBUS_TOKEN: {error}"))),
            (None, None) => Ok(None),
        }
    }
}

/// A variable that is empty counts as unset.
fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}
