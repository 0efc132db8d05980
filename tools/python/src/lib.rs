//! The module `ringbus._native`: the Rust client, in Python's types.
//!
//! `ringbus/_native.pyi` declares what is here, and `ringbus/__init__.py` says what is public.

mod arguments;
mod background;
mod bookmark;
mod channel;
mod errors;
mod handle;
mod inbox;
mod message;
mod publisher;
mod reader;
mod subscriber;

#[pyo3::pymodule(gil_used = true)]
mod _native {
    #[pymodule_export]
    use crate::{
        background::BackgroundPublisher,
        bookmark::{Bookmark, BookmarkFile},
        channel::{Channel, Realm, connect},
        message::Message,
        publisher::{Batch, Publisher},
        reader::Reader,
        subscriber::Subscriber,
    };
}
