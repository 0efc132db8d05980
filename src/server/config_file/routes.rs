//! The tables `[subscribers.NAME]` and `[routes.NAME]`.

use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;
use toml::Spanned;

use super::reading::{From, selection};
use super::source::{Key, Source};
use super::{channel_name, secret_in};
use crate::error::{Result, error};
use crate::message::check_subscriber_name;
use crate::server::config::check_workers;
use crate::server::routes::{self, Command, Destination, Route, Security, Subject, Trust};
use crate::server::{DeclaredSubscriber, declared, values};
use crate::wire::SubscriberOptions;

/// Both kinds of table, since serde loses the lines of a struct that is flattened into another.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table [routes.NAME] or [subscribers.NAME]")]
pub struct Table {
    channel: Key<String>,
    #[serde(rename = "match")]
    matching: Key<String>,
    reject: Key<String>,
    filter: Key<String>,
    from: Key<From>,
    ack_wait: Key<String>,
    backoff: Key<String>,
    max_tries: Key<u32>,

    command: Key<Words>,
    webhook: Key<Webhook>,
    email: Key<Email>,
    timeout: Key<String>,
    workers: Key<usize>,
    batch: Key<usize>,
    batch_wait: Key<String>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a string, or a list of strings")]
enum Words {
    One(String),
    List(Vec<String>),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table such as { url = \"https://example.org/hook\" }")]
struct Webhook {
    url: String,
    token_file: Key<PathBuf>,
    content_type: Key<String>,
    trust: Key<PathBuf>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table [routes.NAME.email]")]
struct Email {
    host: String,
    port: Option<u16>,
    security: Key<String>,
    user: Option<String>,
    password_file: Key<PathBuf>,
    trust: Key<PathBuf>,
    from: Spanned<String>,
    to: Spanned<Words>,
    subject: Key<String>,
}

impl Table {
    pub fn read_subscriber(
        mut self,
        name: &Spanned<String>,
        source: &Source,
    ) -> Result<DeclaredSubscriber> {
        let of_routes = [
            self.command.as_ref().map(Spanned::span),
            self.webhook.as_ref().map(Spanned::span),
            self.email.as_ref().map(Spanned::span),
            self.timeout.as_ref().map(Spanned::span),
            self.workers.as_ref().map(Spanned::span),
            self.batch.as_ref().map(Spanned::span),
            self.batch_wait.as_ref().map(Spanned::span),
        ];
        if let Some(span) = of_routes.into_iter().flatten().next() {
            return Err(source.at(span, error!(InvalidInput, "only [routes.NAME] has this key")));
        }
        self.take_subscriber(name, source)
    }

    pub fn read_route(mut self, name: &Spanned<String>, source: &Source) -> Result<Route> {
        let subscriber = self.take_subscriber(name, source)?;
        let destinations = [
            self.command.map(|it| (it.span(), Ok(it.into_inner().command(source)))),
            self.webhook.map(|it| (it.span(), it.into_inner().read(source))),
            self.email.map(|it| (it.span(), Email::read(it, source))),
        ];
        let Ok([(span, destination)]) =
            <[_; 1]>::try_from(Vec::from_iter(destinations.into_iter().flatten()))
        else {
            let error =
                error!(InvalidInput, "a route needs exactly one of command, webhook and email");
            return Err(source.at(name.span(), error));
        };
        let duration = |key, check: fn(Duration) -> Result<Duration>| {
            source.optional(key, |text: String| values::duration(&text).and_then(check))
        };
        let mut route = Route { subscriber, ..Route::new(destination?) };
        route.timeout = duration(self.timeout, routes::check_timeout)?.unwrap_or(route.timeout);
        route.workers = source.optional(self.workers, check_workers)?;
        route.batch = source.optional(self.batch, routes::check_batch)?.unwrap_or(route.batch);
        route.batch_wait = duration(self.batch_wait, routes::check_batch_wait)?.unwrap_or_default();
        route.check().map(|()| route).map_err(|error| source.at(span, error))
    }

    fn take_subscriber(
        &mut self,
        name: &Spanned<String>,
        source: &Source,
    ) -> Result<DeclaredSubscriber> {
        source.one(name.clone(), |name| check_subscriber_name(&name))?;
        let selection =
            selection(self.matching.take(), self.reject.take(), self.filter.take(), source)?;
        let checked = |options| declared::complete(&options).map(|_| options);
        let mut options = SubscriberOptions::new().selection(&selection);
        options = source.amend(options, self.from.take(), |all, it| Ok(all.start(it.read()?)))?;
        options = source.amend(options, self.ack_wait.take(), |all, text| {
            checked(all.ack_wait(values::duration(&text)?))
        })?;
        options = source.amend(options, self.backoff.take(), |all, text| {
            checked(all.backoff(values::duration(&text)?))
        })?;
        options =
            source.amend(options, self.max_tries.take(), |all, it| checked(all.max_tries(it)))?;

        let declared = DeclaredSubscriber { options, ..DeclaredSubscriber::default() };
        source.amend(declared, self.channel.take(), |declared, name| {
            Ok(DeclaredSubscriber { channel: channel_name(name)?, ..declared })
        })
    }
}

impl Words {
    fn command(self, source: &Source) -> Destination {
        let mut command = match self {
            Self::One(script) => Command::shell(script),
            Self::List(arguments) => Command::new(arguments),
        };
        command.directory = Some(source.directory().to_owned());
        Destination::Command(command)
    }
}

impl Webhook {
    fn read(self, source: &Source) -> Result<Destination> {
        let mut webhook = routes::Webhook::new(&self.url);
        webhook.token =
            source.optional(self.token_file, |file| secret_in("token", &source.path(file)?))?;
        webhook.trust = trust(self.trust, source)?;
        webhook.content_type =
            source.amend(webhook.content_type, self.content_type, |_, text| {
                routes::header_value("content type", &text).map(|_| text)
            })?;
        Ok(Destination::Webhook(webhook))
    }
}

impl Email {
    fn read(table: Spanned<Self>, source: &Source) -> Result<Destination> {
        let (span, table) = (table.span(), table.into_inner());
        let address = |text: String| routes::mailbox(&text).map(|_| text);
        let to: Vec<_> = source.one(table.to, |to| match to {
            Words::One(one) => Ok(vec![address(one)?]),
            Words::List(list) => list.into_iter().map(address).collect(),
        })?;
        let mut email =
            routes::Email::new(table.host.trim(), &source.one(table.from, address)?, to);
        email.port = table.port;
        email.security = source.optional(table.security, security)?.unwrap_or_default();
        email.trust = trust(table.trust, source)?;
        email.subject = source
            .amend(email.subject, table.subject, |_, text| Subject::parse(&text).map(|_| text))?;
        let password = source
            .optional(table.password_file, |file| secret_in("password", &source.path(file)?))?;
        if table.user.is_some() != password.is_some() {
            let error = error!(InvalidInput, "a login needs both user and password_file");
            return Err(source.at(span, error));
        }
        email.login = table.user.zip(password);
        Ok(Destination::Email(email))
    }
}

fn trust(key: Key<PathBuf>, source: &Source) -> Result<Trust> {
    source.amend(Trust::default(), key, |_, file| Trust::read(source.path(file)?))
}

fn security(name: String) -> Result<Security> {
    match name.to_ascii_lowercase().as_str() {
        "starttls" => Ok(Security::StartTls),
        "tls" => Ok(Security::Tls),
        "plain" => Ok(Security::Plain),
        _ => {
            Err(error!(InvalidInput, "unknown security {name:?}: expected starttls, tls or plain"))
        }
    }
}
