//! Sending messages, one by one or in batches, and waiting until they are stored.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use ringbus::{Metadata, Wait};

use crate::arguments::{bytes, metadata};
use crate::bookmark::Bookmark;
use crate::errors::OrRaise;
use crate::handle::{Handle, timed_out};

type Sent = ringbus::Result<ringbus::Bookmark>;

/// Messages that are to be stored together or not at all.
#[pyclass(module = "ringbus")]
pub struct Batch(ringbus::Batch);

#[pymethods]
impl Batch {
    #[new]
    fn new() -> Self {
        Self(ringbus::Batch::new())
    }

    /// Adds a message, with the options of `Publisher.send`.
    #[pyo3(signature = (r#type, payload, **options))]
    fn add(
        &mut self,
        r#type: &str,
        payload: &Bound<'_, PyAny>,
        options: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<()> {
        self.0.push_with(r#type, bytes(payload)?.as_bytes(), &metadata(options)?).or_raise()
    }

    /// Empties it, for use again.
    fn clear(&mut self) {
        self.0.clear();
    }

    fn __len__(&self) -> usize {
        self.0.len()
    }

    fn __copy__(&self) -> Self {
        Self(self.0.clone())
    }
}

/// Appends messages to a channel. When a send returns, its message is stored.
#[pyclass(module = "ringbus", frozen)]
pub struct Publisher {
    handle: Handle<ringbus::Publisher>,
    timeout: Wait,
    /// A send to a mapped ring can be given up at any time. One that a server has been sent cannot.
    is_mapped: bool,
}

impl Publisher {
    pub fn new(publisher: ringbus::Publisher, timeout: Wait) -> Self {
        let is_mapped = publisher.is_mapped();
        Self { handle: Handle::new("publisher", publisher), timeout, is_mapped }
    }

    #[inline]
    fn store_now(
        &self,
        send: impl FnOnce(&mut ringbus::Publisher) -> Sent,
    ) -> PyResult<Option<Bookmark>> {
        if !self.is_mapped {
            return Ok(None);
        }
        let sent = self.handle.now(|publisher| {
            publisher.set_timeout(Wait::No);
            send(publisher)
        });
        Ok(sent.filter(|sent| !timed_out(sent)).transpose().or_raise()?.map(Bookmark))
    }

    fn store(
        &self,
        py: Python<'_>,
        send: impl Fn(&mut ringbus::Publisher) -> Sent + Send + Sync + 'static,
    ) -> PyResult<Bookmark> {
        let timeout = self.timeout;
        let attempt = move |publisher: &mut ringbus::Publisher, wait: Wait| {
            publisher.set_timeout(wait);
            send(publisher)
        };
        let stored = if self.is_mapped {
            self.handle.retry(py, timeout, attempt)
        } else {
            self.handle.call(py, move |publisher| attempt(publisher, timeout))?.or_raise()
        };
        stored.map(Bookmark)
    }

    #[inline]
    fn send_now(
        &self,
        name: &str,
        payload: &[u8],
        metadata: &Metadata,
    ) -> PyResult<Option<Bookmark>> {
        self.store_now(|publisher| match metadata.bytes() {
            0 => publisher.send(name, payload),
            _ => publisher.send_with(name, payload, metadata),
        })
    }
}

#[pymethods]
impl Publisher {
    /// Stores one message, and returns the place just after it.
    ///
    /// The options are `properties`, `delay`, `not_before`, `ttl` and `to`.
    #[pyo3(signature = (r#type, payload, **options))]
    fn send(
        &self,
        r#type: &str,
        payload: &Bound<'_, PyAny>,
        options: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<Bookmark> {
        let (py, payload, metadata) = (payload.py(), bytes(payload)?, metadata(options)?);
        if let Some(bookmark) = self.send_now(r#type, payload.as_bytes(), &metadata)? {
            return Ok(bookmark);
        }
        let (name, payload) = (r#type.to_owned(), payload.as_bytes().to_vec());
        self.store(py, move |publisher| publisher.send_with(&name, &payload, &metadata))
    }

    /// Stores all of a batch or none of it, and returns the place after its last message.
    fn send_batch(&self, batch: &Bound<'_, Batch>) -> PyResult<Bookmark> {
        let borrowed = batch.try_borrow()?;
        if let Some(bookmark) = self.store_now(|publisher| publisher.send_batch(&borrowed.0))? {
            return Ok(bookmark);
        }
        let copy = borrowed.0.clone();
        drop(borrowed);
        self.store(batch.py(), move |publisher| publisher.send_batch(&copy))
    }

    /// Makes all that has been sent survive a power cut.
    fn sync(&self, py: Python<'_>) -> PyResult<()> {
        let timeout = self.timeout;
        let sync = move |publisher: &mut ringbus::Publisher| {
            publisher.set_timeout(timeout);
            publisher.sync()
        };
        self.handle.call(py, sync)?.or_raise()
    }

    /// Lets go of the channel.
    fn close(&self, py: Python<'_>) -> PyResult<()> {
        self.handle.close(py, drop).map(drop)
    }

    fn __enter__(this: Py<Self>) -> Py<Self> {
        this
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&self, py: Python<'_>, _exception: &Bound<'_, PyTuple>) -> PyResult<()> {
        self.close(py)
    }

    /// Sends, if that needs no wait.
    fn _send_now(
        &self,
        r#type: &str,
        payload: &Bound<'_, PyAny>,
        options: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<Option<Bookmark>> {
        self.send_now(r#type, bytes(payload)?.as_bytes(), &metadata(options)?)
    }
}
