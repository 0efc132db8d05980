//! The manual's commands, configurations and links, taken from its pages.

mod links;
mod seismic_network;
mod tutorial;

use std::fs;
use std::path::Path;

use regex::Regex;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// A page, named from the top of the checkout.
fn read(page: impl AsRef<Path>) -> String {
    fs::read_to_string(Path::new(ROOT).join(page)).unwrap()
}

/// Matches a fenced block, and captures its language and its content.
fn fence() -> Regex {
    Regex::new(r"(?ms)^```(\S*)\n(.*?)^```$").unwrap()
}

/// Each fenced block's language and content.
fn blocks(text: &str) -> Vec<[&str; 2]> {
    fence().captures_iter(text).map(|block| block.extract().1).collect()
}
