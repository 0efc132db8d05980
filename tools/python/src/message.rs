//! A message that has been read or taken, as a copy that Python owns.

use std::time::SystemTime;

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyString, PyType};
use ringbus::{Time, Value};

use crate::bookmark::Bookmark;

/// A message: a type, a payload and properties, with the number and time that the ring gave it.
#[pyclass(module = "ringbus", frozen)]
pub struct Message {
    head: Head,
    /// Its type.
    #[pyo3(get, name = "type")]
    type_name: Py<PyString>,
    /// Its payload.
    #[pyo3(get)]
    payload: Py<PyBytes>,
}

/// All but the type and the payload. Copying it needs no GIL.
pub struct Head {
    bookmark: ringbus::Bookmark,
    time: Time,
    tries: u32,
    properties: Vec<(String, Property)>,
}

#[derive(Clone, FromPyObject, IntoPyObject)]
enum Property {
    Boolean(bool),
    Integer(i64),
    Float(f64),
    String(String),
}

impl Head {
    #[inline]
    pub fn of(message: ringbus::Message<'_>, tries: u32) -> Self {
        let mut properties = Vec::new();
        for (name, value) in message.properties().iter() {
            let value = match value {
                Value::Boolean(truth) => Property::Boolean(truth),
                Value::Integer(number) => Property::Integer(number),
                Value::Float(number) => Property::Float(number),
                Value::String(text) => Property::String(text.to_owned()),
            };
            properties.push((name.to_owned(), value));
        }
        Self { bookmark: message.bookmark(), time: message.time(), tries, properties }
    }

    #[inline]
    pub fn into_message(self, py: Python<'_>, type_name: &str, payload: &[u8]) -> Message {
        let type_name = PyString::new(py, type_name).unbind();
        Message { head: self, type_name, payload: PyBytes::new(py, payload).unbind() }
    }
}

type Pickled = (String, u64, u32, Vec<(String, Property)>);

#[pymethods]
impl Message {
    /// Its number in the channel.
    #[getter]
    pub fn seq(&self) -> u64 {
        self.head.bookmark.seq().get()
    }

    /// When it was stored, in UTC.
    #[getter]
    fn time(&self) -> SystemTime {
        self.head.time.into()
    }

    /// When it was stored, in nanoseconds since 1970.
    #[getter]
    fn time_ns(&self) -> u64 {
        self.head.time.nanos()
    }

    /// Its properties, in a new dict.
    #[getter]
    fn properties<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        pyo3::types::IntoPyDict::into_py_dict(self.head.properties.clone(), py)
    }

    /// The place just after it.
    #[getter]
    fn bookmark(&self) -> Bookmark {
        Bookmark(self.head.bookmark)
    }

    /// How often its subscriber has been given it, this time included; 0 from a reader.
    #[getter]
    fn tries(&self) -> u32 {
        self.head.tries
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        let (name, bytes) = (self.type_name.bind(py).repr()?, self.payload.as_bytes(py).len());
        Ok(format!("<Message {} {name}, {bytes} bytes>", self.seq()))
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let Head { bookmark, time, tries, properties } = &self.head;
        let head: Pickled = (bookmark.to_string(), time.nanos(), *tries, properties.clone());
        let unpickle = py.get_type::<Self>().getattr("_unpickle")?;
        (unpickle, (head, &self.type_name, &self.payload)).into_bound_py_any(py)
    }

    #[classmethod]
    fn _unpickle(
        _class: &Bound<'_, PyType>,
        head: Pickled,
        type_name: Py<PyString>,
        payload: Py<PyBytes>,
    ) -> PyResult<Self> {
        let (word, nanos, tries, properties) = head;
        let (bookmark, time) = (Bookmark::new(&word)?.0, Time::from_nanos(nanos));
        Ok(Self { head: Head { bookmark, time, tries, properties }, type_name, payload })
    }
}
