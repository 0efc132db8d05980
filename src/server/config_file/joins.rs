//! The tables `[mounts.NAME]` and `[[joins]]`.

use std::path::PathBuf;

use serde::Deserialize;
use toml::Spanned;

use super::reading::{From, selection};
use super::secret_in;
use super::source::{Key, Source};
use crate::error::Result;
use crate::error::error;
use crate::server::{DeclaredJoin, DeclaredMount};
use crate::wire::{Credentials, JoinOptions};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table [mounts.NAME]")]
pub struct Mount {
    address: String,
    credentials: Key<Secrets>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table [[joins]]")]
pub struct Join {
    source: Spanned<String>,
    destination: Spanned<String>,
    #[serde(rename = "match")]
    matching: Key<String>,
    reject: Key<String>,
    filter: Key<String>,
    hops: Key<i64>,
    from: Key<From>,
    source_credentials: Key<Secrets>,
    destination_credentials: Key<Secrets>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table such as { token_file = \"eur.token\" }")]
struct Secrets {
    token_file: Key<PathBuf>,
    user: Option<String>,
    password_file: Key<PathBuf>,
    nats_creds: Key<PathBuf>,
    trust: Key<PathBuf>,
    #[serde(default)]
    allow_clear_token: bool,
}

impl Mount {
    pub fn read(self, name: &Spanned<String>, source: &Source) -> Result<DeclaredMount> {
        let credentials = Secrets::read(self.credentials, source)?;
        let mount = DeclaredMount { address: self.address, credentials };
        source.one(name.clone(), |name| mount.check(&name)).map(|()| mount)
    }
}

impl Join {
    pub fn read(
        table: Spanned<Self>,
        earlier: &[DeclaredJoin],
        source: &Source,
    ) -> Result<DeclaredJoin> {
        let (span, table) = (table.span(), table.into_inner());
        let end = |key| source.one(key, |text: String| text.parse());
        let options = JoinOptions {
            selection: (&selection(table.matching, table.reject, table.filter, source)?).into(),
            start: source.optional(table.from, From::read)?,
            hops: source.optional(table.hops, hops)?,
            source_credentials: Secrets::read(table.source_credentials, source)?,
            destination_credentials: Secrets::read(table.destination_credentials, source)?,
        };
        let join = DeclaredJoin::new(end(table.source)?, end(table.destination)?, options);
        join.check(earlier).map(|()| join).map_err(|error| source.at(span, error))
    }
}

impl Secrets {
    fn read(key: Key<Self>, source: &Source) -> Result<Credentials> {
        let Some(table) = key else { return Ok(Credentials::default()) };
        let (span, table) = (table.span(), table.into_inner());
        let (what, file) = match (&table.user, table.token_file, table.password_file) {
            (None, file, None) => ("token", file),
            (Some(_), None, Some(file)) => ("password", Some(file)),
            _ => {
                let error = error!(InvalidInput, "give token_file, or user with password_file");
                return Err(source.at(span, error));
            }
        };
        Ok(Credentials {
            token: source.optional(file, |file| secret_in(what, &source.path(file)?))?,
            user: table.user,
            nats_credentials: source.optional(table.nats_creds, |file| source.path(file))?,
            authorities: source.optional(table.trust, |file| source.path(file))?,
            allow_clear_token: table.allow_clear_token,
        })
    }
}

fn hops(count: i64) -> Result<u8> {
    let hops = u8::try_from(count).ok().filter(|hops| *hops > 0);
    hops.ok_or_else(|| {
        error!(InvalidInput, "invalid number of hops {count}: it may be from 1 to 255")
    })
}
