//! Fuzzes the protocol.

#![no_main]

ringbus_fuzz::run!(ringbus::fuzz::WIRE);
