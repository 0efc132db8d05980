//! The text of the configuration file, which gives each refusal its line.

use std::ops::Range;
use std::path::{self, Path, PathBuf};

use serde::de::DeserializeOwned;
use toml::Spanned;

use crate::client::text_file::read_text;
use crate::error::{Context, Error, Result, error};

pub type Key<T> = Option<Spanned<T>>;

/// The file, for finding lines and paths.
pub struct Source {
    path: PathBuf,
    text: String,
}

impl Source {
    pub fn read(file: &Path) -> Result<Self> {
        let text = read_text("configuration", file)?;
        Ok(Self { path: path::absolute(file).context("invalid path")?, text })
    }

    pub fn directory(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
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
                        "usize" | "u32" => "a whole number",
                        "u16" => "a whole number up to 65535",
                        other => other,
                    };
                    error!(InvalidInput, "wrong kind of value: expected {kind}")
                }
                _ => error!(InvalidInput, "{}", message.replacen(" field", " key", 1)),
            };
            self.at(cause.span().unwrap_or_default(), error)
        })
    }

    pub fn path(&self, path: PathBuf) -> Result<PathBuf> {
        if path.as_os_str().is_empty() || path.starts_with("~") {
            return Err(error!(
                InvalidInput,
                "invalid path {path:?}: give it in full, or from this file"
            ));
        }
        Ok(self.directory().join(path))
    }

    pub fn one<T, U>(&self, value: Spanned<T>, read: impl FnOnce(T) -> Result<U>) -> Result<U> {
        let span = value.span();
        read(value.into_inner()).map_err(|error| self.at(span, error))
    }

    pub fn optional<T, U>(
        &self,
        key: Key<T>,
        read: impl FnOnce(T) -> Result<U>,
    ) -> Result<Option<U>> {
        key.map(|value| self.one(value, read)).transpose()
    }

    /// `whole` as it is, or as `change` makes it if the key is given.
    pub fn amend<T, U>(
        &self,
        whole: U,
        key: Key<T>,
        change: impl FnOnce(U, T) -> Result<U>,
    ) -> Result<U> {
        match key {
            Some(value) => self.one(value, |value| change(whole, value)),
            None => Ok(whole),
        }
    }

    pub fn each<T, U>(
        &self,
        list: Vec<Spanned<T>>,
        read: impl Fn(T) -> Result<U>,
    ) -> Result<Vec<U>> {
        list.into_iter().map(|value| self.one(value, &read)).collect()
    }

    pub fn at(&self, span: Range<usize>, error: Error) -> Error {
        let line = 1 + self.text.bytes().take(span.start).filter(|byte| *byte == b'\n').count();
        error.about(format_args!("{:?}, line {line}", self.path))
    }
}
