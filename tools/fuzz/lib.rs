//! What the targets share: a limit on memory, and writing out their seeds. `src/fuzz` has their checks.

use std::alloc::System;
use std::path::Path;
use std::{env, fs, panic};

use cap::Cap;
use ringbus::fuzz::Target;

/// libFuzzer's own limit on allocation needs a sanitizer. This one also counts pages that are never touched.
#[global_allocator]
static ALLOCATOR: Cap<System> = Cap::new(System, 32 << 20);

/// Puts the target's seeds in the directory that `RINGBUS_FUZZ_CORPUS` names, if any.
pub fn prepare(target: Target) {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |failure| {
        // A backtrace needs more than the limit.
        let _ = ALLOCATOR.set_limit(usize::MAX);
        report(failure)
    }));
    let Some(corpus) = env::var_os("RINGBUS_FUZZ_CORPUS") else { return };
    for (index, seed) in (target.seeds)().iter().enumerate() {
        fs::write(Path::new(&corpus).join(format!("seed-{index}")), seed)
            .expect("cannot write a seed");
    }
}

/// Makes the program a fuzzer of this target.
#[macro_export]
macro_rules! run {
    ($target:expr) => {
        libfuzzer_sys::fuzz_target!(
            init: $crate::prepare($target),
            |input: &[u8]| ($target.check)(input)
        );
    };
}
