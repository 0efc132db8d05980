//! The C interface: it converts arguments and results, and leaves all else to the Rust client.
//!
//! cbindgen makes `include/ringbus.h` from these files, in the order below, so the comments on
//! public items are written for C. "The contract" is the opening of that header: a pointer is NULL
//! or valid, and a handle is used by one thread at a time. That is what lets handles arrive as
//! `Option<&mut T>` and `Option<Box<T>>`, and results leave through `Option<&mut MaybeUninit<T>>`.

#![allow(non_camel_case_types, reason = "the names are those of the header")]
#![allow(clippy::missing_safety_doc, reason = "one contract covers all functions")]

mod arguments;

mod status;

mod realm;

mod bookmark;

mod message;

mod metadata;

mod publisher;

mod batch;

mod background;

mod selection;

mod reader;

mod subscriber;

mod taken;
