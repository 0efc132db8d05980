//! Runs the tutorial's `sh` blocks in one shell. A `text` block is what the one before it prints,
//! with `…` for what differs from run to run.

use std::fs;
use std::path::Path;
use std::process::Command;

use regex::Regex;

use super::{blocks, read};
use crate::harness::PATIENCE;

const PREAMBLE: &str = "set -e -o pipefail\ntrap 'kill -9 $(jobs -p) 2>/dev/null || true' EXIT\n";

#[test]
fn the_tutorials_commands_succeed_and_print_what_it_shows() {
    let page = read("docs/tutorial.md");
    let (mut script, mut steps, mut shown) = (PREAMBLE.to_owned(), 0, Vec::new());
    for [language, content] in blocks(&page) {
        match language {
            "sh" => {
                steps += 1;
                script += &format!("{{\n{content}}} >\"$HOME/{steps}.out\" 2>&1\n");
            }
            "text" => shown.push((steps, content)),
            other => panic!("a block of {other:?} would go unchecked"),
        }
    }
    assert!(!shown.is_empty());

    let home = tempfile::tempdir().unwrap();
    let programs = Path::new(env!("CARGO_BIN_EXE_ringbus")).parent().unwrap();
    let status = Command::new("timeout")
        .args([&PATIENCE.as_secs().to_string(), "bash", "-c", &script])
        .env_clear()
        .env("PATH", format!("{}:/usr/bin:/bin", programs.display()))
        .envs([("HOME", home.path()), ("TMPDIR", home.path())])
        .current_dir(&home)
        .status()
        .unwrap();
    let printed = |step: usize| fs::read_to_string(home.path().join(format!("{step}.out")));
    assert!(
        status.success(),
        "{status} after {:#?}",
        Vec::from_iter((1..=steps).flat_map(printed))
    );
    for (step, text) in shown {
        let pattern = Regex::new(&format!("^{}$", regex::escape(text).replace('…', ".*"))).unwrap();
        let printed = printed(step).unwrap();
        assert!(pattern.is_match(&printed), "step {step} printed\n{printed}and not\n{text}");
    }
}
