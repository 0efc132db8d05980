//! A short run of each target on seeded changes to its seeds, which keeps the targets true.

use fastrand::Rng;

use super::{DATALINK, FILTER, RING, TEXT, Target, WIRE};

fn run(target: Target, rounds: usize) {
    let (seeds, mut rng) = ((target.seeds)(), Rng::with_seed(1));
    for (round, seed) in seeds.iter().cycle().take(rounds).enumerate() {
        let mut input = seed.clone();
        for _ in 0..if round < seeds.len() { 0 } else { rng.usize(1..4) } {
            let (at, other) = (rng.usize(..input.len()), rng.choice(&seeds).unwrap());
            match rng.u8(..4) {
                0 => input[at] = rng.u8(..),
                1 => input[at] ^= 1 << rng.u8(..8),
                2 => input.truncate(at + 1),
                _ => drop(input.splice(at..at, other[rng.usize(..other.len())..].to_vec())),
            }
        }
        let outcome = std::panic::catch_unwind(|| (target.check)(&input));
        assert!(outcome.is_ok(), "it fails on b\"{}\"", input.escape_ascii());
    }
}

#[test]
fn ring_files_with_any_damage_are_read_or_refused() {
    run(RING, 100);
}

#[test]
fn packets_parse_the_same_however_they_are_cut_and_sent_on() {
    run(WIRE, 2000);
}

#[test]
fn datalink_commands_end_where_their_headers_say() {
    run(DATALINK, 2000);
}

#[test]
fn a_filter_is_true_false_or_unknown_or_else_refused() {
    run(FILTER, 2000);
}

#[test]
fn text_that_parses_prints_as_text_that_means_the_same() {
    run(TEXT, 2000);
}
