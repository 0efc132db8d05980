//! The status page, in a real browser. The cases are in `test_page.py`, where they share one.

use std::process::Command;

#[test]
fn the_page_works_in_a_browser() {
    let output = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/target/test-venv/bin/python"))
        .args(["-B", "-m", "unittest", "--verbose", "test_page"])
        .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/suite/page"))
        .env("RINGBUS", env!("CARGO_BIN_EXE_ringbus"))
        .output()
        .expect("tools/test makes the Python environment");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}
