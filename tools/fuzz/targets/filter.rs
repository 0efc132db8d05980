//! Fuzzes the filter language.

#![no_main]

ringbus_fuzz::run!(ringbus::fuzz::FILTER);
