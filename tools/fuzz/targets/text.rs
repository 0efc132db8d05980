//! Fuzzes bookmarks and the other small texts.

#![no_main]

ringbus_fuzz::run!(ringbus::fuzz::TEXT);
