//! Sending without waiting.

use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyCFunction, PyDict, PyTuple};
use ringbus::{Metadata, Wait};

use crate::arguments::{bytes, metadata};
use crate::bookmark::Bookmark;
use crate::errors::OrRaise;
use crate::handle::{Handle, timed_out};

/// A publisher whose `send` queues the message and returns. End with `close`, or use `with`.
#[pyclass(module = "ringbus", frozen, weakref)]
pub struct BackgroundPublisher {
    /// Its own sends never wait, so that this side can.
    handle: Handle<ringbus::BackgroundPublisher>,
    timeout: Wait,
}

impl BackgroundPublisher {
    /// One that is left open is dropped when Python lets go of it, or else at exit. `atexit` would
    /// miss the children of `multiprocessing`.
    pub fn new(
        py: Python<'_>,
        publisher: ringbus::BackgroundPublisher,
        timeout: Wait,
    ) -> PyResult<Bound<'_, Self>> {
        let handle = Handle::new("publisher", publisher);
        let this = Bound::new(py, Self { handle: handle.clone(), timeout })?;
        let finish = PyCFunction::new_closure(py, None, None, move |arguments, _| {
            handle.close(arguments.py(), drop).map(drop)
        })?;
        let at_exit = [("exitpriority", 0)].into_py_dict(py)?;
        py.import("multiprocessing.util")?.call_method(
            "Finalize",
            (&this, finish),
            Some(&at_exit),
        )?;
        Ok(this)
    }

    #[inline]
    fn send_now(&self, name: &str, payload: &[u8], metadata: &Metadata) -> PyResult<Option<u64>> {
        let queued = self.handle.now(|publisher| match metadata.bytes() {
            0 => publisher.send(name, payload),
            _ => publisher.send_with(name, payload, metadata),
        });
        queued.filter(|queued| !timed_out(queued)).transpose().or_raise()
    }
}

#[pymethods]
impl BackgroundPublisher {
    /// Queues a message, and returns its ticket: 1 for the first, and so on.
    ///
    /// It waits while the backlog is full. The options are those of `Publisher.send`.
    #[pyo3(signature = (r#type, payload, **options))]
    fn send(
        &self,
        r#type: &str,
        payload: &Bound<'_, PyAny>,
        options: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<u64> {
        let (py, payload, metadata) = (payload.py(), bytes(payload)?, metadata(options)?);
        if let Some(ticket) = self.send_now(r#type, payload.as_bytes(), &metadata)? {
            return Ok(ticket);
        }
        let payload = payload.as_bytes();
        self.handle.retry(py, self.timeout, |publisher, slice| {
            // This is only the wait for room. The send reports any failure.
            let _ = publisher.flush(slice);
            publisher.send_with(r#type, payload, &metadata)
        })
    }

    /// Waits until all is stored, and returns the place after the last message, if there was one.
    fn flush(&self, py: Python<'_>) -> PyResult<Option<Bookmark>> {
        Ok(self
            .handle
            .retry(py, self.timeout, |publisher, slice| publisher.flush(slice))?
            .map(Bookmark))
    }

    /// Flushes, and then stops.
    fn close(&self, py: Python<'_>) -> PyResult<()> {
        if let Err(raised) = self.flush(py)
            && !raised.is_instance(py, &py.import("ringbus._errors")?.getattr("Error")?)
        {
            // A signal's handler has raised. The messages are still on their way.
            return Err(raised);
        }
        // This reports the same failure as the flush, unless the publisher was closed already.
        let closed = self.handle.close(py, |publisher| publisher.close(Wait::No))?;
        closed.transpose().map(drop).or_raise()
    }

    fn __enter__(this: Py<Self>) -> Py<Self> {
        this
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&self, py: Python<'_>, _exception: &Bound<'_, PyTuple>) -> PyResult<()> {
        self.close(py)
    }

    /// Queues a message, if that needs no wait.
    fn _send_now(
        &self,
        r#type: &str,
        payload: &Bound<'_, PyAny>,
        options: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<Option<u64>> {
        self.send_now(r#type, bytes(payload)?.as_bytes(), &metadata(options)?)
    }
}
