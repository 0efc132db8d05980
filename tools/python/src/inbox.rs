//! What has arrived during a wait, and how a gap reaches Python.
//!
//! A wait only ever puts things aside, and a step that does not wait hands them over. So a wait
//! that is interrupted or cancelled loses nothing.

use pyo3::exceptions::{PyKeyboardInterrupt, PyTypeError};
use pyo3::prelude::*;

use crate::message::{Head, Message};

/// A message that was copied without the GIL.
pub struct Held(Head, String, Vec<u8>);

impl Held {
    pub fn of(message: ringbus::Message<'_>, tries: u32) -> Self {
        Self(Head::of(message, tries), message.type_name().to_owned(), message.payload().to_vec())
    }

    pub fn into_message(self, py: Python<'_>) -> Message {
        self.0.into_message(py, &self.1, &self.2)
    }
}

/// The caller's function for gaps, if there is one.
pub struct OnGap(pub Option<Py<PyAny>>);

impl OnGap {
    pub fn new(function: Option<Bound<'_, PyAny>>) -> PyResult<Self> {
        if let Some(function) = &function {
            let inspect = function.py().import("inspect")?;
            if !function.is_callable()
                || inspect.call_method1("iscoroutinefunction", (function,))?.is_truthy()?
            {
                return Err(PyTypeError::new_err(
                    "on_gap must be a function, and not an async one",
                ));
            }
        }
        Ok(Self(function.map(Bound::unbind)))
    }

    /// Passes the gap to the function, or else raises it. If a signal's handler cuts that short,
    /// it calls `keep`, so that the gap can be told again.
    #[cold]
    pub fn tell(&self, py: Python<'_>, gap: ringbus::Gap, keep: impl FnOnce()) -> PyResult<()> {
        let fields =
            (gap.first.get(), gap.last.get(), gap.count(), gap.reason.to_string(), gap.to_string());
        let made = py.import("ringbus._errors").and_then(|errors| {
            let gap = errors.call_method1("Gap", fields)?;
            if self.0.is_some() { Ok(gap) } else { errors.call_method1("GapError", (gap,)) }
        });
        let interruption = match (made, &self.0) {
            (Err(interruption), _) => interruption,
            (Ok(error), None) => return Err(PyErr::from_value(error)),
            (Ok(gap), Some(function)) => match function.call1(py, (gap,)) {
                Err(raised) if raised.is_instance_of::<PyKeyboardInterrupt>(py) => raised,
                told => return told.map(drop),
            },
        };
        keep();
        Err(interruption)
    }
}
