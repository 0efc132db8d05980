//! The configuration file.
//!
//! Each table of the file is a struct here, which turns itself into its part of a [`Config`]. Each
//! value keeps its place, so that a refusal can give the line. None ever quotes that line, since
//! a token may stand in it.

mod joins;
mod reading;
mod routes;
mod source;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use toml::Spanned;

use super::access::{Right, Rule, Who};
use super::config::{
    Config, DataLink, TlsFiles, check_buffer_memory, check_flush_interval, check_workers,
};
use super::identity::Identity;
use super::{access, values};
use crate::error::{Result, error};
use crate::ring::WhenFull;
use crate::wire::{ChannelOptions, MAIN_CHANNEL, Token, check_channel_name};
use source::{Key, Source};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Top {
    directory: Key<PathBuf>,
    size: Key<Size>,
    flush_interval: Key<String>,
    workers: Key<usize>,
    buffer_memory: Key<Size>,
    #[serde(default)]
    listen: Vec<Spanned<String>>,
    #[serde(default)]
    datalink: Vec<DataLinkTable>,
    #[serde(default)]
    http: Vec<Spanned<String>>,
    #[serde(default)]
    http_hosts: Vec<String>,
    tls: Key<Tls>,
    #[serde(default)]
    access: Vec<Spanned<Access>>,
    #[serde(default)]
    channels: BTreeMap<Spanned<String>, Channel>,
    route_workers: Key<usize>,
    #[serde(default)]
    subscribers: BTreeMap<Spanned<String>, routes::Table>,
    #[serde(default)]
    routes: BTreeMap<Spanned<String>, routes::Table>,
    #[serde(default)]
    mounts: BTreeMap<Spanned<String>, joins::Mount>,
    #[serde(default)]
    joins: Vec<Spanned<joins::Join>>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a size such as \"256MiB\"")]
enum Size {
    Bytes(u64),
    Text(String),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table [[datalink]]")]
struct DataLinkTable {
    address: Spanned<String>,
    channel: Key<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table [tls]")]
struct Tls {
    certificate: Spanned<PathBuf>,
    key: Spanned<PathBuf>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table [[access]]")]
struct Access {
    token: Key<String>,
    token_file: Key<PathBuf>,
    address: Key<String>,
    group: Key<Group>,
    rights: Vec<Spanned<String>>,
    channels: Option<Vec<Spanned<String>>>,
    types: Key<String>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a group's name or number")]
enum Group {
    Number(u32),
    Name(String),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table [channels.NAME]")]
struct Channel {
    size: Key<Size>,
    when_full: Key<String>,
}

impl Config {
    /// Reads a configuration file, and the tokens and certificates that it names.
    ///
    /// Relative paths start at the file's directory. If it names no `directory`, that is left
    /// empty, and must be set before a start.
    pub fn load(file: impl AsRef<Path>) -> Result<Self> {
        let source = Source::read(file.as_ref())?;
        source.parse::<Top>()?.read(&source)
    }
}

impl Top {
    fn read(self, source: &Source) -> Result<Config> {
        let mut config =
            Config::new(source.optional(self.directory, |it| source.path(it))?.unwrap_or_default());
        let interval = |text: String| values::duration(&text).and_then(check_flush_interval);
        config.flush_interval =
            source.optional(self.flush_interval, interval)?.unwrap_or(config.flush_interval);
        config.workers = source.optional(self.workers, check_workers)?.unwrap_or(config.workers);
        let buffer_memory =
            source.optional(self.buffer_memory, |it| check_buffer_memory(it.bytes()?))?;
        config.buffer_memory = buffer_memory.unwrap_or(config.buffer_memory);
        config.listen = source.each(self.listen, |text| values::listen_address(&text))?;
        for DataLinkTable { address, channel } in self.datalink {
            config.datalink.push(DataLink::new(
                source.one(address, |text| values::listen_address(&text))?,
                source.optional(channel, channel_name)?.as_deref().unwrap_or(MAIN_CHANNEL),
            ));
        }
        config.http = source.each(self.http, |text| values::listen_address(&text))?;
        config.http_hosts = self.http_hosts;
        config.tls = self.tls.map(|tls| Tls::read(tls, source)).transpose()?;
        for rule in self.access {
            config.access.push(Access::read(rule, source)?);
        }
        for (name, channel) in self.channels {
            config.channels.insert(source.one(name, channel_name)?, channel.read(source)?);
        }
        config.route_workers =
            source.optional(self.route_workers, check_workers)?.unwrap_or(config.route_workers);
        for (name, table) in self.subscribers {
            config
                .subscribers
                .insert(name.get_ref().clone(), table.read_subscriber(&name, source)?);
        }
        for (name, table) in self.routes {
            let route = table.read_route(&name, source)?;
            source.one(name.clone(), |name| config.check_unshared(&name, &route))?;
            config.routes.insert(name.into_inner(), route);
        }
        for (name, table) in self.mounts {
            config.mounts.insert(name.get_ref().clone(), table.read(&name, source)?);
        }
        for table in self.joins {
            config.joins.push(joins::Join::read(table, &config.joins, source)?);
        }
        config.size =
            source.optional(self.size, |size| match config.declared_size(MAIN_CHANNEL) {
                Some(_) => {
                    Err(error!(InvalidInput, "[channels.main] has a size too; keep one of them"))
                }
                None => size.of_ring(),
            })?;
        Ok(config)
    }
}

impl Size {
    fn bytes(self) -> Result<u64> {
        match self {
            Self::Bytes(bytes) => Ok(bytes),
            Self::Text(text) => values::byte_size(&text),
        }
    }

    fn of_ring(self) -> Result<u64> {
        crate::ring::check_size(self.bytes()?)
    }
}

impl Tls {
    fn read(table: Spanned<Self>, source: &Source) -> Result<TlsFiles> {
        let (span, Self { certificate, key }) = (table.span(), table.into_inner());
        let file = |key| source.one(key, |path| source.path(path));
        let files = TlsFiles { certificate: file(certificate)?, key: file(key)? };
        Identity::load(&files).map(|_| files).map_err(|error| source.at(span, error))
    }
}

impl Access {
    fn read(table: Spanned<Self>, source: &Source) -> Result<Rule> {
        let (span, table) = (table.span(), table.into_inner());
        let checked = |who: Who| access::check_who(&who).map(|()| who);
        let subjects = [
            source.optional(table.token, |text| checked(Who::Token(Token::parse(&text)?)))?,
            source.optional(table.token_file, |file| {
                checked(Who::Token(secret_in("token", &source.path(file)?)?))
            })?,
            source.optional(table.address, |text| checked(Who::Address(text)))?,
            source.optional(table.group, |group| match group {
                Group::Number(number) => checked(Who::Group(number.to_string())),
                Group::Name(name) => checked(Who::Group(name)),
            })?,
        ];
        let Ok([who]) = <[_; 1]>::try_from(Vec::from_iter(subjects.into_iter().flatten())) else {
            let error = error!(
                InvalidInput,
                "a rule needs exactly one of token, token_file, address and group"
            );
            return Err(source.at(span, error));
        };
        let rule = Rule {
            who,
            rights: source.each(table.rights, |name| name.parse::<Right>())?,
            channels: table
                .channels
                .map(|names| {
                    source.each(names, |name| access::check_granted_channel(&name).map(|()| name))
                })
                .transpose()?,
            types: source
                .optional(table.types, |pattern| access::anchor(&pattern).map(|_| pattern))?,
        };
        access::check_rights(&rule).map(|()| rule).map_err(|error| source.at(span, error))
    }
}

impl Channel {
    fn read(self, source: &Source) -> Result<ChannelOptions> {
        Ok(ChannelOptions {
            size: source.optional(self.size, Size::of_ring)?,
            when_full: source.optional(self.when_full, when_full)?.unwrap_or_default(),
        })
    }
}

fn secret_in(what: &str, file: &Path) -> Result<Token> {
    match file.metadata() {
        // What was given may be the secret itself, under the wrong key.
        Err(cause) => Err(error!(InvalidInput, "cannot find the {what} file: {cause}")),
        Ok(_) => Token::read(file),
    }
}

fn channel_name(name: String) -> Result<String> {
    check_channel_name(&name).map(|()| name)
}

fn when_full(name: String) -> Result<WhenFull> {
    match name.to_ascii_lowercase().as_str() {
        "overwrite" => Ok(WhenFull::Overwrite),
        "wait" => Ok(WhenFull::Wait),
        _ => Err(error!(InvalidInput, "unknown when_full {name:?}: expected overwrite or wait")),
    }
}
