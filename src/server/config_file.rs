//! The configuration file.
//!
//! Each table of the file is a struct here, which turns itself into its part of a [`Config`]. Each
//! value keeps its place, so that a refusal can give the line. None ever quotes that line, since
//! a token may stand in it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{self, Path, PathBuf};

use serde::Deserialize;
use toml::Spanned;

use super::access::{Right, Rule, Who};
use super::config::{Config, TlsFiles, check_flush_interval, check_workers};
use super::identity::Identity;
use super::{access, values};
use crate::client::text_file::read_text;
use crate::error::{Context, Error, Result, error};
use crate::wire::{ChannelOptions, MAIN_CHANNEL, Token, check_channel_name};

type Key<T> = Option<Spanned<T>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Top {
    directory: Key<PathBuf>,
    size: Key<Size>,
    flush_interval: Key<String>,
    workers: Key<usize>,
    #[serde(default)]
    listen: Vec<Spanned<String>>,
    tls: Key<Tls>,
    #[serde(default)]
    access: Vec<Spanned<Access>>,
    #[serde(default)]
    channels: BTreeMap<Spanned<String>, Channel>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a size such as \"256MiB\"")]
enum Size {
    Bytes(u64),
    Text(String),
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
}

impl Config {
    /// Reads a configuration file, and the tokens and certificates that it names.
    ///
    /// Relative paths start at the file's directory. If it names no `directory`, that is left
    /// empty, and must be set before a start.
    pub fn load(file: impl AsRef<Path>) -> Result<Self> {
        let text = read_text("configuration", file.as_ref())?;
        let source = Source { path: path::absolute(file).context("invalid path")?, text };
        source.parse()?.read(&source)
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
        config.listen = source.each(self.listen, |text| values::listen_address(&text))?;
        config.tls = self.tls.map(|tls| Tls::read(tls, source)).transpose()?;
        for rule in self.access {
            config.access.push(Access::read(rule, source)?);
        }
        for (name, channel) in self.channels {
            config.channels.insert(source.one(name, channel_name)?, channel.read(source)?);
        }
        config.size =
            source.optional(self.size, |size| match config.declared_size(MAIN_CHANNEL) {
                Some(_) => {
                    Err(error!(InvalidInput, "[channels.main] has a size too; keep one of them"))
                }
                None => size.read(),
            })?;
        Ok(config)
    }
}

impl Size {
    fn read(self) -> Result<u64> {
        match self {
            Self::Bytes(bytes) => crate::ring::check_size(bytes),
            Self::Text(text) => values::ring_size(&text),
        }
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
                checked(Who::Token(token_in(&source.path(file)?)?))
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
            rights: source.each(table.rights, right)?,
            channels: table.channels.map(|names| source.each(names, channel_name)).transpose()?,
            types: source
                .optional(table.types, |pattern| access::anchor(&pattern).map(|_| pattern))?,
        };
        access::check_rights(&rule).map(|()| rule).map_err(|error| source.at(span, error))
    }
}

impl Channel {
    fn read(self, source: &Source) -> Result<ChannelOptions> {
        Ok(ChannelOptions {
            size: source.optional(self.size, Size::read)?,
            ..ChannelOptions::default()
        })
    }
}

fn token_in(file: &Path) -> Result<Token> {
    match file.metadata() {
        // What was given may be the token itself, under the wrong key.
        Err(cause) => Err(error!(InvalidInput, "cannot find the token file: {cause}")),
        Ok(_) => Token::read(file),
    }
}

fn channel_name(name: String) -> Result<String> {
    check_channel_name(&name).map(|()| name)
}

fn right(name: String) -> Result<Right> {
    match name.to_ascii_lowercase().as_str() {
        "read" => Ok(Right::Read),
        "publish" => Ok(Right::Publish),
        "admin" => Ok(Right::Admin),
        _ => Err(error!(InvalidInput, "unknown right {name:?}: expected read, publish or admin")),
    }
}

/// The file, for finding lines and paths.
struct Source {
    path: PathBuf,
    text: String,
}

impl Source {
    fn parse(&self) -> Result<Top> {
        toml::from_str(&self.text).map_err(|cause: toml::de::Error| {
            let message = cause.message();
            let error = match message.rsplit_once(", expected ") {
                // serde repeats a value of the wrong kind.
                Some((_, kind))
                    if message.starts_with("invalid type")
                        || message.starts_with("invalid value") =>
                {
                    let kind = match kind {
                        "a sequence" => "a list in [brackets], or a table in [[two]]",
                        "a string" | "path string" => "a string in \"quotes\"",
                        "usize" => "a whole number",
                        other => other,
                    };
                    error!(InvalidInput, "wrong kind of value: expected {kind}")
                }
                _ => error!(InvalidInput, "{}", message.replacen(" field", " key", 1)),
            };
            self.at(cause.span().unwrap_or_default(), error)
        })
    }

    fn path(&self, path: PathBuf) -> Result<PathBuf> {
        if path.as_os_str().is_empty() || path.starts_with("~") {
            return Err(error!(
                InvalidInput,
                "invalid path {path:?}: give it in full, or from this file"
            ));
        }
        Ok(self.path.parent().unwrap_or(&self.path).join(path))
    }

    fn one<T, U>(&self, value: Spanned<T>, read: impl FnOnce(T) -> Result<U>) -> Result<U> {
        let span = value.span();
        read(value.into_inner()).map_err(|error| self.at(span, error))
    }

    fn optional<T, U>(&self, key: Key<T>, read: impl FnOnce(T) -> Result<U>) -> Result<Option<U>> {
        key.map(|value| self.one(value, read)).transpose()
    }

    fn each<T, U>(&self, list: Vec<Spanned<T>>, read: impl Fn(T) -> Result<U>) -> Result<Vec<U>> {
        list.into_iter().map(|value| self.one(value, &read)).collect()
    }

    fn at(&self, span: Range<usize>, error: Error) -> Error {
        let line = 1 + self.text.bytes().take(span.start).filter(|byte| *byte == b'\n').count();
        error.about(format_args!("{:?}, line {line}", self.path))
    }
}
