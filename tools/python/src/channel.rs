//! Reaching a server, and making the publishers, readers and subscribers of its channels.
#![allow(clippy::too_many_arguments, reason = "they are Python's keyword arguments")]

use std::path::PathBuf;

use pyo3::prelude::*;
use ringbus::{Backlog, Connector, Start, SubscriberOptions, Token, Wait};

use crate::arguments::{Place, Span, selection, wait};
use crate::background::BackgroundPublisher;
use crate::errors::OrRaise;
use crate::handle::interruptibly;
use crate::inbox::OnGap;
use crate::publisher::Publisher;
use crate::reader::Reader;
use crate::subscriber::Subscriber;

/// Reaches the server at `target`: its directory, `HOST:PORT`, or `ringbus+tls://HOST:PORT`.
///
/// With `tls_ca` it uses TLS, and trusts the certificates in that PEM file in place of the system's.
#[pyfunction]
#[pyo3(signature = (target, *, token = None, tls_ca = None, allow_clear_token = false))]
pub fn connect(
    py: Python<'_>,
    target: PathBuf,
    token: Option<String>,
    tls_ca: Option<PathBuf>,
    allow_clear_token: bool,
) -> PyResult<Realm> {
    let mut connector = Connector::new();
    connector = token.map(Token::new).into_iter().fold(connector, Connector::token);
    connector = tls_ca.into_iter().fold(connector, Connector::trust);
    if allow_clear_token {
        connector = connector.allow_clear_token();
    }
    interruptibly(py, move || connector.connect(target))?.map(Realm).or_raise()
}

/// One server. It holds no connection, so threads and forked children may share it.
#[pyclass(module = "ringbus", frozen)]
pub struct Realm(ringbus::Realm);

#[pymethods]
impl Realm {
    /// The channel of this name. "main" always exists.
    fn channel(&self, py: Python<'_>, name: String) -> PyResult<Channel> {
        let realm = self.0.clone();
        interruptibly(py, move || realm.channel(&name))?.map(Channel).or_raise()
    }
}

/// A named ring. It holds no connection, so threads and forked children may share it.
#[pyclass(module = "ringbus", frozen)]
pub struct Channel(ringbus::Channel);

impl Channel {
    fn ask<R: Send + 'static>(
        &self,
        py: Python<'_>,
        request: impl FnOnce(&ringbus::Channel) -> ringbus::Result<R> + Send + 'static,
    ) -> PyResult<R> {
        let channel = self.0.clone();
        interruptibly(py, move || request(&channel))?.or_raise()
    }
}

#[pymethods]
impl Channel {
    /// Its name.
    #[getter]
    fn name(&self) -> &str {
        self.0.name()
    }

    /// A new publisher, whose sends wait up to `timeout` for a ring that cannot take them yet.
    #[pyo3(signature = (*, timeout = Span::TEN_SECONDS))]
    fn publisher(&self, py: Python<'_>, timeout: Option<Span>) -> PyResult<Publisher> {
        Ok(Publisher::new(self.ask(py, ringbus::Channel::publisher)?, wait(timeout)))
    }

    /// A new publisher that queues messages, up to these limits, and sends them from a thread.
    ///
    /// `timeout` limits each wait of `send`, `flush` and `close`.
    #[pyo3(signature = (
        *, max_messages = Backlog::default().messages, max_bytes = Backlog::default().bytes, timeout = None
    ))]
    fn background_publisher<'py>(
        &self,
        py: Python<'py>,
        max_messages: u64,
        max_bytes: usize,
        timeout: Option<Span>,
    ) -> PyResult<Bound<'py, BackgroundPublisher>> {
        let backlog = Backlog { messages: max_messages, bytes: max_bytes, timeout: Wait::No };
        let publisher = self.ask(py, move |channel| channel.background_publisher(backlog))?;
        BackgroundPublisher::new(py, publisher, wait(timeout))
    }

    /// A new reader of the selected messages. Iteration ends after `timeout` without one.
    ///
    /// A gap is passed to `on_gap`, or else raised as `GapError`, after which reading can go on.
    #[pyo3(signature = (
        r#match = None, *, reject = None, filter = None, start = Place(Start::Now), timeout = None, on_gap = None
    ))]
    fn reader(
        &self,
        py: Python<'_>,
        r#match: Option<&str>,
        reject: Option<&str>,
        filter: Option<&str>,
        start: Place,
        timeout: Option<Span>,
        on_gap: Option<Bound<'_, PyAny>>,
    ) -> PyResult<Reader> {
        let (selection, on_gap) = (selection(r#match, reject, filter)?, OnGap::new(on_gap)?);
        let reader = self.ask(py, move |channel| channel.reader(selection, start.0))?;
        Ok(Reader::new(reader, on_gap, wait(timeout)))
    }

    /// A new worker of the subscriber of this name. Gaps are told as by a reader.
    #[pyo3(signature = (name, *, on_gap = None))]
    fn subscriber(
        &self,
        py: Python<'_>,
        name: String,
        on_gap: Option<Bound<'_, PyAny>>,
    ) -> PyResult<Subscriber> {
        let on_gap = OnGap::new(on_gap)?;
        Ok(Subscriber::new(self.ask(py, move |channel| channel.subscriber(&name))?, on_gap))
    }

    /// Adds a subscriber, whose place the server keeps.
    #[pyo3(signature = (
        name, r#match = None, *, reject = None, filter = None, start = Place(Start::Now),
        ack_wait = None, backoff = None, max_tries = None
    ))]
    fn add_subscriber(
        &self,
        py: Python<'_>,
        name: String,
        r#match: Option<&str>,
        reject: Option<&str>,
        filter: Option<&str>,
        start: Place,
        ack_wait: Option<Span>,
        backoff: Option<Span>,
        max_tries: Option<u32>,
    ) -> PyResult<()> {
        let mut options =
            SubscriberOptions::new().selection(&selection(r#match, reject, filter)?).start(start.0);
        options = ack_wait.iter().fold(options, |options, lease| options.ack_wait(lease.0));
        options = backoff.iter().fold(options, |options, pause| options.backoff(pause.0));
        options = max_tries.into_iter().fold(options, SubscriberOptions::max_tries);
        self.ask(py, move |channel| channel.add_subscriber(&name, &options))
    }

    /// Removes a subscriber, with its place and the messages that were set aside for it.
    fn remove_subscriber(&self, py: Python<'_>, name: String) -> PyResult<()> {
        self.ask(py, move |channel| channel.remove_subscriber(&name))
    }
}
