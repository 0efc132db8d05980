//! Raises the client's errors as the exceptions of `ringbus/_errors.py`.

use pyo3::prelude::*;
use ringbus::ErrorKind;

pub trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T> OrRaise<T> for ringbus::Result<T> {
    #[inline]
    fn or_raise(self) -> PyResult<T> {
        self.map_err(|error| {
            let tickets = error.unconfirmed().map(|range| (*range.start(), range.end() + 1));
            exception(error.kind(), &error.to_string(), tickets.unwrap_or_default())
        })
    }
}

pub fn error(kind: ErrorKind, message: &str) -> PyErr {
    exception(kind, message, (0, 0))
}

#[cold]
fn exception(kind: ErrorKind, message: &str, unconfirmed: (u64, u64)) -> PyErr {
    Python::attach(|py| {
        py.import("ringbus._errors")
            .and_then(|errors| {
                errors.call_method1("of_kind", (format!("{kind:?}"), message, unconfirmed))
            })
            .map_or_else(|failure| failure, PyErr::from_value)
    })
}
