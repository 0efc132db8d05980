//! How the server proves itself to another realm or to NATS. No secret is ever an argument.
//!
//! The global `--token-file` and `--tls-ca` are for this program's own connection, so each of
//! these has a prefix that says whom it is for.

use std::path::{self, PathBuf};

use ringbus::{Credentials, Token};

use crate::outcome::{Context, Result};

/// Clap cannot flatten one struct twice, with a prefix for each.
macro_rules! credentials {
    ($name:ident, $prefix:literal, $heading:literal, hide_nats = $hide_nats:literal) => {
        #[derive(Debug, clap::Args)]
        #[command(next_help_heading = $heading)]
        pub struct $name {
            /// A file with the token to show there
            #[arg(id = concat!($prefix, "-token-file"), long = concat!($prefix, "-token-file"))]
            #[arg(value_name = "FILE", conflicts_with = concat!($prefix, "-user"))]
            token_file: Option<PathBuf>,

            /// Use TLS, and trust the certificates in this PEM file on the server's machine
            #[arg(id = concat!($prefix, "-tls-ca"), long = concat!($prefix, "-tls-ca"))]
            #[arg(value_name = "FILE")]
            authorities: Option<PathBuf>,

            /// Let the token or password cross the network without TLS
            #[arg(id = concat!($prefix, "-allow-clear-token"))]
            #[arg(long = concat!($prefix, "-allow-clear-token"))]
            allow_clear_token: bool,

            /// For NATS: a user name
            #[arg(id = concat!($prefix, "-user"), long = concat!($prefix, "-user"))]
            #[arg(value_name = "NAME", hide = $hide_nats)]
            #[arg(requires = concat!($prefix, "-password-file"))]
            user: Option<String>,

            /// For NATS: a file with that user's password
            #[arg(id = concat!($prefix, "-password-file"))]
            #[arg(long = concat!($prefix, "-password-file"))]
            #[arg(value_name = "FILE", hide = $hide_nats, requires = concat!($prefix, "-user"))]
            password_file: Option<PathBuf>,

            /// For NATS: a .creds file on the server's machine
            #[arg(id = concat!($prefix, "-nats-creds"), long = concat!($prefix, "-nats-creds"))]
            #[arg(value_name = "FILE", hide = $hide_nats)]
            nats_credentials: Option<PathBuf>,
        }

        impl $name {
            pub fn read(self) -> Result<Credentials> {
                let mut credentials = Credentials::default();
                credentials.token =
                    self.token_file.or(self.password_file).map(Token::read).transpose()?;
                credentials.user = self.user;
                credentials.authorities = for_the_server(self.authorities)?;
                credentials.nats_credentials = for_the_server(self.nats_credentials)?;
                credentials.allow_clear_token = self.allow_clear_token;
                Ok(credentials)
            }
        }
    };
}

credentials!(ForSource, "source", "For a source given by its address", hide_nats = false);
credentials!(
    ForDestination,
    "destination",
    "For a destination given by its address",
    hide_nats = false
);
credentials!(ForMount, "remote", "For the mounted realm", hide_nats = true);

/// The server reads these files, and has another working directory.
fn for_the_server(file: Option<PathBuf>) -> Result<Option<PathBuf>> {
    file.map(path::absolute).transpose().context("invalid path")
}
