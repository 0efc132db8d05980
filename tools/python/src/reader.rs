//! Receiving messages.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use pyo3::{PyTraverseError, PyVisit};
use ringbus::{Event, Gap, Wait};

use crate::arguments::{Place, Span, wait};
use crate::bookmark::Bookmark;
use crate::errors::OrRaise;
use crate::handle::{Deadline, Handle};
use crate::inbox::{Held, OnGap};
use crate::message::{Head, Message};

/// Iterates over the selected messages, each once and in order, and tells of any that it missed.
#[pyclass(module = "ringbus", frozen)]
pub struct Reader {
    handle: Handle<State>,
    mark: Mark,
    on_gap: OnGap,
    /// How long iteration waits for a message before it ends.
    patience: Wait,
}

/// The place after all that Python has had. It has its own lock, so that asking waits for no read.
type Mark = Arc<Mutex<ringbus::Bookmark>>;

struct State {
    reader: ringbus::Reader,
    /// What a wait has brought.
    held: Option<Result<Held, Gap>>,
    /// A gap whose telling was interrupted. It comes before what is held.
    untold: Option<Gap>,
    /// The marks on either side of the last gap.
    before_gap: ringbus::Bookmark,
    after_gap: ringbus::Bookmark,
    mark: Mark,
}

impl State {
    #[inline]
    fn poll(&mut self, py: Python<'_>) -> ringbus::Result<Option<Result<Message, Gap>>> {
        if let Some(gap) = self.untold.take() {
            self.set_mark(self.after_gap);
            return Ok(Some(Err(gap)));
        }
        let next = match self.held.take() {
            Some(held) => Some(held.map(|held| held.into_message(py))),
            // Unlike `Wait::No`, this never asks a server.
            None => match self.reader.next(Duration::ZERO)? {
                Event::Message(message) => {
                    let head = Head::of(message, 0);
                    Some(Ok(head.into_message(py, message.type_name(), message.payload())))
                }
                Event::Gap(gap) => Some(Err(gap)),
                Event::Idle => None,
            },
        };
        let before = self.catch_up_mark();
        if let Some(Err(_)) = next {
            (self.before_gap, self.after_gap) = (before, self.reader.bookmark());
        }
        Ok(next)
    }

    fn keep(&mut self, gap: Gap) {
        self.untold = Some(gap);
        self.set_mark(self.before_gap);
    }

    /// Says whether it holds something.
    fn fill(&mut self, wait: Wait) -> ringbus::Result<bool> {
        if self.untold.is_some() {
            return Ok(true);
        }
        if self.held.is_none() {
            match self.reader.next(wait)? {
                Event::Message(message) => self.held = Some(Ok(Held::of(message, 0))),
                Event::Gap(gap) => self.held = Some(Err(gap)),
                Event::Idle => _ = self.catch_up_mark(),
            }
        }
        Ok(self.held.is_some())
    }

    fn seek(&mut self, start: Place) -> ringbus::Result<()> {
        self.reader.seek(start.0)?;
        (self.held, self.untold) = (None, None);
        self.catch_up_mark();
        Ok(())
    }

    #[inline]
    fn catch_up_mark(&self) -> ringbus::Bookmark {
        self.set_mark(self.reader.bookmark())
    }

    /// Returns the mark that it replaces.
    #[inline]
    fn set_mark(&self, mark: ringbus::Bookmark) -> ringbus::Bookmark {
        std::mem::replace(&mut self.mark.lock().unwrap_or_else(PoisonError::into_inner), mark)
    }
}

impl Reader {
    pub fn new(reader: ringbus::Reader, on_gap: OnGap, patience: Wait) -> Self {
        let start = reader.bookmark();
        let mark = Arc::new(Mutex::new(start));
        let state = State {
            reader,
            held: None,
            untold: None,
            before_gap: start,
            after_gap: start,
            mark: mark.clone(),
        };
        let handle = Handle::new("reader", state);
        Self { handle, mark, on_gap, patience }
    }

    #[inline]
    fn next(&self, py: Python<'_>, timeout: Wait) -> PyResult<Option<Message>> {
        let mut deadline = None;
        loop {
            if let Some(message) = self._poll(py)? {
                return Ok(Some(message));
            }
            let deadline = *deadline.get_or_insert_with(|| Deadline::after(timeout));
            if !self.fill(py, deadline.slice())? && deadline.has_passed() {
                return Ok(None);
            }
            py.check_signals()?;
        }
    }

    /// A reader that will not wait asks its server whether it has caught up, which can take long.
    fn fill(&self, py: Python<'_>, slice: Wait) -> PyResult<bool> {
        match slice {
            Wait::No => self.handle.call(py, |state| state.fill(Wait::No))?.or_raise(),
            _ => self.handle.briefly(py, |state| state.fill(slice))?.or_raise(),
        }
    }
}

#[pymethods]
impl Reader {
    /// The next message, or None if `timeout` runs out first.
    #[pyo3(signature = (timeout = None))]
    fn read(&self, py: Python<'_>, timeout: Option<Span>) -> PyResult<Option<Message>> {
        self.next(py, wait(timeout))
    }

    /// How far it has looked. A reader that starts there gets exactly what this one has yet to give.
    #[getter]
    fn bookmark(&self) -> Bookmark {
        Bookmark(*self.mark.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Moves the reader. If that is refused, it stays where it was.
    fn seek(&self, py: Python<'_>, start: Place) -> PyResult<()> {
        self.handle.call(py, move |state| state.seek(start))?.or_raise()
    }

    /// Lets go of the channel.
    fn close(&self, py: Python<'_>) -> PyResult<()> {
        self.handle.close(py, drop).map(drop)
    }

    fn __iter__(this: Py<Self>) -> Py<Self> {
        this
    }

    fn __next__(&self, py: Python<'_>) -> PyResult<Option<Message>> {
        match self.next(py, self.patience)? {
            None => self._check_connected(py).map(|()| None),
            message => Ok(message),
        }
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

    #[getter]
    fn _patience(&self) -> Option<f64> {
        match self.patience {
            Wait::For(span) => Some(span.as_secs_f64()),
            _ => None,
        }
    }

    /// The next message, if that needs no wait.
    #[inline]
    fn _poll(&self, py: Python<'_>) -> PyResult<Option<Message>> {
        loop {
            match self.handle.now(|state| state.poll(py)).transpose().or_raise()?.flatten() {
                Some(Ok(message)) => return Ok(Some(message)),
                Some(Err(gap)) => self
                    .on_gap
                    .tell(py, gap, || _ = self.handle.briefly(py, |state| state.keep(gap)))?,
                None => return Ok(None),
            }
        }
    }

    /// Waits for one slice of `timeout`, and says whether `_poll` has something.
    fn _fill(&self, py: Python<'_>, timeout: Option<Span>) -> PyResult<bool> {
        self.fill(py, Deadline::after(wait(timeout)).slice())
    }

    /// An empty read during an outage does not show that there is nothing more.
    fn _check_connected(&self, py: Python<'_>) -> PyResult<()> {
        let outage = self.handle.briefly(py, |state| state.reader.outage().cloned())?;
        outage.map_or(Ok(()), Err).or_raise()
    }
}
