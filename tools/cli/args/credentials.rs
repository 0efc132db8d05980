//! How the server proves itself to another realm or to NATS. No secret is ever an argument.
//!
//! The global `--token-file` and `--tls-ca` are for this program's own connection, so each of
//! these has a prefix that says whom it is for.

use std::path::{self, PathBuf};

use ringbus::{Credentials, Token};

use crate::outcome::{Context, Failure, Result};

/// Clap cannot flatten one struct twice, with a prefix for each. Only a join's end can be NATS.
macro_rules! credentials {
    ($name:ident, $prefix:literal, $heading:literal $(, nats = $nats:literal)?) => {
        #[derive(Debug, clap::Args)]
        #[command(next_help_heading = $heading)]
        pub struct $name {
            /// A file with the token to show there
            #[arg(id = concat!($prefix, "-token-file"), long = concat!($prefix, "-token-file"))]
            #[arg(value_name = "FILE")]
            token_file: Option<PathBuf>,

            /// Use TLS, and trust the certificates in this PEM file on the server's machine
            #[arg(id = concat!($prefix, "-tls-ca"), long = concat!($prefix, "-tls-ca"))]
            #[arg(value_name = "FILE")]
            authorities: Option<PathBuf>,

            /// Let the token or password cross the network without TLS
            #[arg(id = concat!($prefix, "-allow-clear-token"))]
            #[arg(long = concat!($prefix, "-allow-clear-token"))]
            allow_clear_token: bool,

            $(
                /// For NATS: a user name
                #[arg(id = concat!($nats, "-user"), long = concat!($nats, "-user"))]
                #[arg(value_name = "NAME", conflicts_with = concat!($nats, "-token-file"))]
                #[arg(requires = concat!($nats, "-password-file"))]
                user: Option<String>,

                /// For NATS: a file with that user's password
                #[arg(id = concat!($nats, "-password-file"))]
                #[arg(long = concat!($nats, "-password-file"))]
                #[arg(value_name = "FILE", requires = concat!($nats, "-user"))]
                password_file: Option<PathBuf>,

                /// For NATS: a .creds file on the server's machine
                #[arg(id = concat!($nats, "-nats-creds"), long = concat!($nats, "-nats-creds"))]
                #[arg(value_name = "FILE")]
                nats_credentials: Option<PathBuf>,
            )?
        }

        impl $name {
            pub fn read(self) -> Result<Credentials> {
                let mut credentials = Credentials::default();
                credentials.token = self.token_file.map(Token::read).transpose()?;
                credentials.authorities = for_the_server(self.authorities)?;
                credentials.allow_clear_token = self.allow_clear_token;
                $(
                    if let Some(file) = self.password_file {
                        let password = Token::read(file)
                            .map_err(|error| naming(concat!("--", $nats, "-password-file"), error))?;
                        credentials.token = Some(password);
                    }
                    credentials.user = self.user;
                    credentials.nats_credentials = for_the_server(self.nats_credentials)?;
                )?
                Ok(credentials)
            }
        }
    };
}

credentials!(ForSource, "source", "For a source given by its address", nats = "source");
credentials!(
    ForDestination,
    "destination",
    "For a destination given by its address",
    nats = "destination"
);
credentials!(ForMount, "remote", "For the mounted realm");

/// The library speaks of a token, which is not what the user gave.
fn naming(flag: &str, error: ringbus::Error) -> Failure {
    match Failure::from(error) {
        Failure::Usage(cause) => Failure::usage(format_args!("{flag}: {cause}")),
        cause => Failure::failed(format_args!("{flag}: {cause}")),
    }
}

/// The server reads these files, and has another working directory.
fn for_the_server(file: Option<PathBuf>) -> Result<Option<PathBuf>> {
    file.map(path::absolute).transpose().context("invalid path")
}
