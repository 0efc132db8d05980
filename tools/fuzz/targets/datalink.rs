//! Fuzzes DataLink commands and their framing.

#![no_main]

ringbus_fuzz::run!(ringbus::fuzz::DATALINK);
