//! The torture program: real clients and servers on small rings, under a stream of faults.
//!
//! The [`conductor`] starts the [`parties`] of the [`plan`] as processes, and hurts them. Each party
//! writes what it is told as [`record`]s, from which the [`checker`] verifies the promises.
//!
//! | Variable | Meaning | Default |
//! |---|---|---|
//! | `TORTURE_SECONDS` | how long faults go on | 6 |
//! | `TORTURE_SEED` | seeds the faults and messages; timing is still the machine's | random |
//! | `TORTURE_RINGBUS` | the program that serves | the one built with this |

mod checker;
mod conductor;
mod parties;
mod plan;
mod record;

use std::env;
use std::time::Duration;

/// The name of the test below, by which this program starts itself as a party.
const ENTRY: &str = "the_promises_hold";

#[test]
fn the_promises_hold() {
    parties::play_if_cast();
    let violations = conductor::run(&conductor::Settings {
        length: Duration::from_secs(number("TORTURE_SECONDS").unwrap_or(6)),
        seed: number("TORTURE_SEED").unwrap_or_else(|| fastrand::u32(..).into()),
        program: env::var_os("TORTURE_RINGBUS")
            .map_or(env!("CARGO_BIN_EXE_ringbus").into(), Into::into),
    });
    assert_eq!(violations, 0, "promises were broken");
}

fn number(name: &str) -> Option<u64> {
    let text = env::var(name).ok().filter(|text| !text.is_empty())?;
    Some(text.parse().unwrap_or_else(|_| panic!("{name} is {text:?}, and not a whole number")))
}
