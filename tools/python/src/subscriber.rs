//! Working for a named subscriber.

use std::collections::VecDeque;
use std::io::{Write, stderr};
use std::mem::take;

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyBytes, PyTuple};
use pyo3::{PyTraverseError, PyVisit};
use ringbus::{Gap, Seq, Wait, Work};

use crate::arguments::{Span, wait};
use crate::errors::OrRaise;
use crate::handle::{Deadline, Handle};
use crate::inbox::{Held, OnGap};
use crate::message::Message;

/// One worker of a named subscriber. What it takes comes again until it is acknowledged.
#[pyclass(module = "ringbus", frozen)]
pub struct Subscriber {
    handle: Handle<State>,
    on_gap: OnGap,
}

/// The worker, and what it has taken that Python has not had yet.
struct State {
    worker: ringbus::Subscriber,
    gaps: VecDeque<Gap>,
    messages: VecDeque<Held>,
}

impl State {
    /// Says whether it holds something.
    fn fill(&mut self, most: usize, wait: Wait) -> ringbus::Result<bool> {
        if most > 0 && !(self.gaps.is_empty() && self.messages.is_empty()) {
            return Ok(true);
        }
        let taken = self.worker.take(most, wait)?;
        for work in taken.iter() {
            match work {
                Work::Message { message, tries } => {
                    self.messages.push_back(Held::of(message, tries))
                }
                Work::Gap(gap) => self.gaps.push_back(gap),
            }
        }
        Ok(!taken.is_empty())
    }
}

/// The server counts these gaps as told, so no other worker will get them.
impl Drop for State {
    fn drop(&mut self) {
        self.gaps.iter().for_each(report_untold);
    }
}

fn report_untold(gap: &Gap) {
    let _ = writeln!(stderr(), "ringbus: a worker ended before it was told of a gap: {gap}");
}

/// A message or its number, or an iterable of those.
struct Seqs(Vec<Seq>);

impl FromPyObject<'_, '_> for Seqs {
    type Error = PyErr;

    fn extract(messages: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        // A payload is an iterable of numbers too, and those would settle other messages.
        if messages.is_instance_of::<PyBytes>() || messages.is_instance_of::<PyByteArray>() {
            return Err(PyTypeError::new_err("expected messages or their numbers, not a payload"));
        }
        let seq = |one: &Bound<'_, PyAny>| match one.cast::<Message>() {
            Ok(message) => Ok(Seq::new(message.get().seq())),
            Err(_) => one.extract().map(Seq::new),
        };
        match messages.try_iter() {
            Ok(many) => many.map(|one| seq(&one?)).collect::<PyResult<_>>().map(Self),
            Err(_) => Ok(Self(vec![seq(&messages)?])),
        }
    }
}

impl Subscriber {
    pub fn new(worker: ringbus::Subscriber, on_gap: OnGap) -> Self {
        let state = State { worker, gaps: VecDeque::new(), messages: VecDeque::new() };
        Self { handle: Handle::new("subscriber", state), on_gap }
    }

    fn fill(&self, py: Python<'_>, most: usize, slice: Wait) -> PyResult<bool> {
        self.handle.call(py, move |state| state.fill(most, slice))?.or_raise()
    }
}

#[pymethods]
impl Subscriber {
    /// Leases up to `most` messages, as soon as there is one. It gives none if `timeout` runs out.
    #[pyo3(signature = (most = 1, timeout = None))]
    fn take(&self, py: Python<'_>, most: usize, timeout: Option<Span>) -> PyResult<Vec<Message>> {
        let deadline = Deadline::after(wait(timeout));
        loop {
            if !self.fill(py, most, deadline.slice())? && deadline.has_passed() {
                return Ok(Vec::new());
            }
            py.check_signals()?;
            let messages = self._poll(py, most)?;
            if !messages.is_empty() {
                return Ok(messages);
            }
        }
    }

    /// Finishes these messages for good.
    fn ack(&self, py: Python<'_>, messages: Seqs) -> PyResult<()> {
        self.handle.call(py, move |state| state.worker.ack(messages.0))?.or_raise()
    }

    /// Gives them back as failed. They come again after the backoff, while they have tries left.
    fn retry(&self, py: Python<'_>, messages: Seqs, reason: String) -> PyResult<()> {
        self.handle.call(py, move |state| state.worker.retry(messages.0, &reason))?.or_raise()
    }

    /// Makes them dead letters at once.
    fn reject(&self, py: Python<'_>, messages: Seqs, reason: String) -> PyResult<()> {
        self.handle.call(py, move |state| state.worker.reject(messages.0, &reason))?.or_raise()
    }

    /// Gives them back untried. They can be taken again at once.
    fn release(&self, py: Python<'_>, messages: Seqs) -> PyResult<()> {
        self.handle.call(py, move |state| state.worker.release(messages.0))?.or_raise()
    }

    /// Has their lease end this long from now.
    fn extend(&self, py: Python<'_>, messages: Seqs, lease: Span) -> PyResult<()> {
        self.handle.call(py, move |state| state.worker.extend(messages.0, lease.0))?.or_raise()
    }

    /// Leaves. What is not settled is delivered again. A gap that was taken and not told is told now.
    fn close(&self, py: Python<'_>) -> PyResult<()> {
        let mut told = Ok(());
        for gap in self.handle.close(py, |mut state| take(&mut state.gaps))?.unwrap_or_default() {
            if let Err(error) = self.on_gap.tell(py, gap, || report_untold(&gap)) {
                error.set_cause(py, told.err());
                told = Err(error);
            }
        }
        told
    }

    fn __iter__(this: Py<Self>) -> Py<Self> {
        this
    }

    fn __next__(&self, py: Python<'_>) -> PyResult<Option<Message>> {
        Ok(self.take(py, 1, None)?.pop())
    }

    fn __enter__(this: Py<Self>) -> Py<Self> {
        this
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&self, py: Python<'_>, _exception: &Bound<'_, PyTuple>) -> PyResult<()> {
        self.close(py)
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.on_gap.0)
    }

    /// Tells of the gaps that have been taken, and then gives the messages.
    fn _poll(&self, py: Python<'_>, most: usize) -> PyResult<Vec<Message>> {
        loop {
            let next = self.handle.now(|state| match state.gaps.pop_front() {
                Some(gap) => Err(gap),
                None => Ok(state.messages.drain(..most.min(state.messages.len())).collect()),
            });
            match next.unwrap_or(Ok(Vec::<Held>::new())) {
                Ok(held) => {
                    return Ok(held.into_iter().map(|held| held.into_message(py)).collect());
                }
                Err(gap) => self.on_gap.tell(py, gap, || {
                    _ = self.handle.briefly(py, |state| state.gaps.push_front(gap))
                })?,
            }
        }
    }

    /// Waits for one slice of `timeout`, and says whether `_poll` has something.
    fn _fill(&self, py: Python<'_>, most: usize, timeout: Option<Span>) -> PyResult<bool> {
        self.fill(py, most, Deadline::after(wait(timeout)).slice())
    }
}
