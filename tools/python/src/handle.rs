//! Shares a client's object among Python's threads, and waits on it in a way that Ctrl-C can end.
//!
//! Nothing blocks while it holds the GIL, and nothing waits for the GIL while it holds the lock.
//! A wait that the client can cut short is made in slices. Any other runs on a thread of its own,
//! which an interrupted caller leaves to finish.

use std::panic::resume_unwind;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError, TryLockError, mpsc};
use std::time::{Duration, Instant};
use std::{process, thread};

use pyo3::prelude::*;
use ringbus::{ErrorKind, Wait};

use crate::errors::{OrRaise, error};

/// The longest that a signal, or another thread's call, goes unnoticed.
const SLICE: Duration = Duration::from_millis(100);

/// When a wait ends, if ever.
#[derive(Clone, Copy)]
pub struct Deadline(Option<Instant>);

impl Deadline {
    pub fn after(wait: Wait) -> Self {
        Self(match wait {
            Wait::No => Some(Instant::now()),
            Wait::For(span) => Instant::now().checked_add(span),
            Wait::Forever => None,
        })
    }

    pub fn has_passed(self) -> bool {
        self.slice() == Wait::No
    }

    /// How long the next try may wait.
    pub fn slice(self) -> Wait {
        match self.0.map_or(SLICE, |end| end.saturating_duration_since(Instant::now())) {
            Duration::ZERO => Wait::No,
            left => Wait::For(left.min(SLICE)),
        }
    }
}

/// Runs `work` without the GIL. If a signal's handler raises, the work goes on unobserved.
pub fn interruptibly<R: Send + 'static>(
    py: Python<'_>,
    work: impl FnOnce() -> R + Send + 'static,
) -> PyResult<R> {
    if rustix::thread::gettid() != rustix::process::getpid() {
        // Only the main thread handles signals.
        return Ok(py.detach(work));
    }
    let (running, mut ended) = mpsc::channel::<()>();
    let worker = thread::Builder::new().name("ringbus-call".to_owned()).spawn(move || {
        let _running = running;
        work()
    })?;
    loop {
        let ended = &mut ended;
        if py.detach(move || ended.recv_timeout(SLICE)) != Err(mpsc::RecvTimeoutError::Timeout) {
            return Ok(worker.join().unwrap_or_else(|panic| resume_unwind(panic)));
        }
        py.check_signals()?;
    }
}

pub struct Handle<T>(Arc<Shared<T>>);

struct Shared<T> {
    /// None once it is closed.
    object: Mutex<Option<T>>,
    /// Set as soon as closing begins, which ends the waits of other threads.
    is_closing: AtomicBool,
    pid: u32,
    noun: &'static str,
}

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: Send + 'static> Handle<T> {
    pub fn new(noun: &'static str, object: T) -> Self {
        let object = Mutex::new(Some(object));
        Self(Arc::new(Shared { object, is_closing: false.into(), pid: process::id(), noun }))
    }

    /// Runs what does not block, unless the object is closed or in use.
    #[inline]
    pub fn now<R>(&self, work: impl FnOnce(&mut T) -> R) -> Option<R> {
        self.0.object.try_lock().ok()?.as_mut().map(work)
    }

    /// Runs what blocks for a slice at most.
    pub fn briefly<R: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut T) -> R + Send,
    ) -> PyResult<R> {
        self.check_usable()?;
        py.detach(|| self.locked(|object| object.as_mut().map(work))).ok_or_else(|| self.closed())
    }

    /// Runs what may block for long. See [`interruptibly`].
    pub fn call<R: Send + 'static>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut T) -> R + Send + 'static,
    ) -> PyResult<R> {
        self.check_usable()?;
        let this = self.clone();
        interruptibly(py, move || this.locked(|object| object.as_mut().map(work)))?
            .ok_or_else(|| self.closed())
    }

    /// Gives `attempt` one slice after another, for as long as it times out and `timeout` allows.
    pub fn retry<R: Send>(
        &self,
        py: Python<'_>,
        timeout: Wait,
        attempt: impl Fn(&mut T, Wait) -> ringbus::Result<R> + Sync,
    ) -> PyResult<R> {
        let deadline = Deadline::after(timeout);
        loop {
            let slice = deadline.slice();
            match self.briefly(py, |object| attempt(object, slice))? {
                outcome if timed_out(&outcome) && slice != Wait::No => py.check_signals()?,
                outcome => return outcome.or_raise(),
            }
        }
    }

    /// Passes the object to `finish`, unless it is closed already.
    pub fn close<R: Send + 'static>(
        &self,
        py: Python<'_>,
        finish: impl FnOnce(T) -> R + Send + 'static,
    ) -> PyResult<Option<R>> {
        self.0.is_closing.store(true, Relaxed);
        if self.is_stranded() {
            return Ok(None);
        }
        let this = self.clone();
        interruptibly(py, move || this.locked(Option::take).map(finish))
    }

    fn locked<R>(&self, work: impl FnOnce(&mut Option<T>) -> R) -> R {
        work(&mut self.0.object.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Whether the lock may be held by a thread that was left behind in the parent process.
    fn is_stranded(&self) -> bool {
        matches!(self.0.object.try_lock(), Err(TryLockError::WouldBlock))
            && self.0.pid != process::id()
    }

    fn check_usable(&self) -> PyResult<()> {
        if self.0.is_closing.load(Relaxed) {
            return Err(self.closed());
        }
        if self.is_stranded() {
            let noun = self.0.noun;
            let message =
                format!("this {noun} belongs to the parent process; make a new one after fork");
            return Err(error(ErrorKind::Forked, &message));
        }
        Ok(())
    }

    fn closed(&self) -> PyErr {
        error(ErrorKind::InvalidInput, &format!("the {} is closed", self.0.noun))
    }
}

#[inline]
pub fn timed_out<R>(outcome: &ringbus::Result<R>) -> bool {
    outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::TimedOut)
}
