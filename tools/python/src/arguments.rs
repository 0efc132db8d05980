//! Turns Python's arguments into the client's.

use std::time::{Duration, SystemTime};

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{
    PyBool, PyBytes, PyDateTime, PyDelta, PyDict, PyMapping, PyMemoryView, PyString,
};
use ringbus::{ErrorKind, Metadata, Selection, Seq, Start, Time, Value, Wait};

use crate::bookmark::Bookmark;
use crate::errors::{OrRaise, error};

fn wrong_type(expected: &str, found: &Bound<'_, PyAny>) -> PyErr {
    PyTypeError::new_err(format!("expected {expected}, not {}", found.get_type()))
}

/// Seconds, or a `timedelta`.
#[derive(Clone, Copy)]
pub struct Span(pub Duration);

impl Span {
    pub const TEN_SECONDS: Option<Self> = Some(Self(Duration::from_secs(10)));
}

impl FromPyObject<'_, '_> for Span {
    type Error = PyErr;

    fn extract(span: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        if span.is_instance_of::<PyDelta>() {
            return span.extract().map(Self);
        }
        let seconds: f64 = span.extract()?;
        Duration::try_from_secs_f64(seconds).map(Self).map_err(|_| {
            let message =
                format!("invalid span {seconds}: expected a finite number of seconds, from 0");
            error(ErrorKind::InvalidInput, &message)
        })
    }
}

pub fn wait(timeout: Option<Span>) -> Wait {
    timeout.map_or(Wait::Forever, |span| span.0.into())
}

/// The bytes of any object that has a buffer.
#[inline]
pub fn bytes<'py>(payload: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyBytes>> {
    if let Ok(bytes) = payload.cast::<PyBytes>() {
        return Ok(bytes.clone());
    }
    let view =
        PyMemoryView::from(payload).map_err(|_| wrong_type("a bytes-like payload", payload))?;
    Ok(view.call_method0("tobytes")?.cast_into()?)
}

fn time(time: &Bound<'_, PyAny>) -> PyResult<Time> {
    if time.cast::<PyDateTime>()?.call_method0("utcoffset")?.is_none() {
        return Err(error(ErrorKind::InvalidInput, &format!("the time {time} needs a time zone")));
    }
    time.extract::<SystemTime>().map(Time::from)
}

pub struct Place(pub Start);

impl FromPyObject<'_, '_> for Place {
    type Error = PyErr;

    fn extract(start: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        Ok(Self(if let Ok(bookmark) = start.cast::<Bookmark>() {
            Start::After(bookmark.get().0)
        } else if start.is_instance_of::<PyDateTime>() {
            Start::Since(time(&start)?)
        } else if let Ok(word) = start.cast::<PyString>() {
            match word.to_str()? {
                "oldest" => Start::Oldest,
                "now" => Start::Now,
                word => {
                    let message = format!(
                        "invalid start {word:?}: expected \"oldest\", \"now\", a Bookmark, an int or a datetime"
                    );
                    return Err(error(ErrorKind::InvalidInput, &message));
                }
            }
        } else {
            match start.extract::<i64>()? {
                count @ ..0 => Start::Last(count.unsigned_abs()),
                seq => Start::At(Seq::new(seq.unsigned_abs())),
            }
        }))
    }
}

pub fn selection(
    matching: Option<&str>,
    reject: Option<&str>,
    filter: Option<&str>,
) -> PyResult<Selection> {
    let mut selection = matching.map_or(Ok(Selection::all()), Selection::matching).or_raise()?;
    if let Some(pattern) = reject {
        selection = selection.rejecting(pattern).or_raise()?;
    }
    if let Some(expression) = filter {
        selection = selection.filtered(expression).or_raise()?;
    }
    Ok(selection)
}

/// The keyword arguments of a send.
#[inline]
pub fn metadata(options: Option<&Bound<'_, PyDict>>) -> PyResult<Metadata> {
    let mut metadata = Metadata::new();
    for (name, value) in options.into_iter().flatten() {
        set_option(&mut metadata, name.extract()?, &value)?;
    }
    Ok(metadata)
}

fn set_option(metadata: &mut Metadata, name: &str, value: &Bound<'_, PyAny>) -> PyResult<()> {
    match name {
        "properties" | "delay" | "not_before" | "ttl" | "to" if value.is_none() => Ok(()),
        "properties" => value.cast::<PyMapping>()?.items()?.iter().try_for_each(|item| {
            let (name, value): (Bound<'_, PyAny>, Bound<'_, PyAny>) = item.extract()?;
            metadata.set(name.extract()?, property(&value)?).map(drop).or_raise()
        }),
        "delay" => metadata.delay(value.extract::<Span>()?.0).map(drop).or_raise(),
        "not_before" => metadata.not_before(time(value)?).map(drop).or_raise(),
        "ttl" => metadata.time_to_live(value.extract::<Span>()?.0).map(drop).or_raise(),
        "to" if value.is_instance_of::<PyString>() => {
            metadata.add_recipient(value.extract()?).map(drop).or_raise()
        }
        "to" if value.len()? == 0 => Err(error(
            ErrorKind::InvalidInput,
            "`to` names no subscriber; leave it out to send to all",
        )),
        "to" => value
            .try_iter()?
            .try_for_each(|name| metadata.add_recipient(name?.extract()?).map(drop).or_raise()),
        _ => Err(PyTypeError::new_err(format!(
            "unexpected keyword argument {name:?}: expected properties, delay, not_before, ttl or to"
        ))),
    }
}

/// An integer that is too large is refused, since a float would round it.
fn property<'a>(value: &'a Bound<'_, PyAny>) -> PyResult<Value<'a>> {
    if let Ok(text) = value.cast::<PyString>() {
        text.to_str().map(Value::String)
    } else if let Ok(truth) = value.cast::<PyBool>() {
        Ok(Value::Boolean(truth.is_true()))
    } else if value.hasattr("__index__")? {
        value.extract().map(Value::Integer)
    } else {
        let expected = "a str, int, float or bool as a property";
        value.extract().map(Value::Float).map_err(|_| wrong_type(expected, value))
    }
}
