//! Fuzzes ring files.

#![no_main]

ringbus_fuzz::run!(ringbus::fuzz::RING);
