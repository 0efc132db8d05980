//! Prints a message's delivery options, if it has any, spelled as `pub` reads them.

use std::fmt;

use ringbus::DeliveryOptions;

use super::{escape, put};

/// As in `{delay=5s to=pager to=mail} `.
#[inline]
pub fn text(out: &mut Vec<u8>, options: DeliveryOptions<'_>) {
    let mut lead = '{';
    let mut key = |out: &mut Vec<u8>, name: &str| {
        put(out, format_args!("{}{name}=", std::mem::replace(&mut lead, ' ')));
    };
    for_each_time(options, |name, value| {
        key(out, name);
        put(out, value);
    });
    for recipient in options.recipients() {
        key(out, "to");
        escape::text(out, recipient.as_bytes());
    }
    if lead != '{' {
        out.extend_from_slice(b"} ");
    }
}

/// As in `"delivery":{"delay":"5s","to":["pager","mail"]},`.
#[inline]
pub fn json(out: &mut Vec<u8>, options: DeliveryOptions<'_>) {
    let (start, mut lead) = (out.len(), r#""delivery":{"#);
    for_each_time(options, |name, value| {
        put(out, format_args!(r#"{}"{name}":"{value}""#, std::mem::replace(&mut lead, ",")));
    });
    let mut recipients = options.recipients();
    if let Some(first) = recipients.next() {
        put(out, format_args!(r#"{lead}"to":["#));
        escape::json(out, first);
        for recipient in recipients {
            out.push(b',');
            escape::json(out, recipient);
        }
        out.push(b']');
    }
    if out.len() > start {
        out.extend_from_slice(b"},");
    }
}

#[inline]
fn for_each_time(options: DeliveryOptions<'_>, mut show: impl FnMut(&str, fmt::Arguments<'_>)) {
    if let Some(delay) = options.delay() {
        show("delay", format_args!("{delay:?}"));
    }
    if let Some(time) = options.not_before() {
        show("not_before", format_args!("{time}"));
    }
    if let Some(span) = options.time_to_live() {
        show("ttl", format_args!("{span:?}"));
    }
}
