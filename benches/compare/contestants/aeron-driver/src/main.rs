//! Aeron's media driver, configured by its own `AERON_*` environment variables. It runs on the main
//! thread until a signal ends it.
//!
//! It is a binary of its own because the driver's and the client's static libraries define the same
//! symbols.

use anyhow::Result;
use rusteron_media_driver::{AeronDriver, AeronDriverContext};

fn main() -> Result<()> {
    let context = AeronDriverContext::new()?;
    let driver = AeronDriver::new(&context)?;
    driver.start(true)?;
    loop {
        driver.main_idle_strategy(driver.main_do_work()?);
    }
}
