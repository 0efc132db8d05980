//! A subscriber's worker, which acknowledges most of what it takes and gives the rest back.

use std::time::Duration;

use ringbus::{ErrorKind, Result, Work};

use super::Party;
use super::author::{sighting, span_and_cause};
use crate::plan::SUBSCRIBER;
use crate::record::Told;

pub(super) fn play(party: &mut Party) -> Result<()> {
    let mut worker = party.attach(|channel| channel.subscriber(SUBSCRIBER))?;
    loop {
        party.pause(150);
        party.journal.write(Told::Taking);
        let taken = worker.take(party.rng.usize(1..200), Duration::from_millis(500))?;
        for work in taken.iter() {
            party.journal.write(match work {
                Work::Message { message, .. } => Told::Took(sighting(message)),
                Work::Gap(gap) => {
                    let (span, cause) = span_and_cause(gap);
                    Told::TookGap(span, cause)
                }
            });
        }
        let (back, done): (Vec<_>, Vec<_>) = taken.seqs().partition(|_| party.one_in(100));
        let numbers = Vec::from_iter(done.iter().map(|seq| seq.get()));
        if !done.is_empty() {
            party.journal.write(Told::Acking(numbers.clone()));
            if took_effect(worker.ack(done))? {
                party.journal.write(Told::Acked(numbers));
            }
        }
        // The third way is to let the lease run out.
        match party.rng.u8(..3) {
            0 if !back.is_empty() => took_effect(worker.retry(back, "not now"))?,
            1 if !back.is_empty() => took_effect(worker.release(back))?,
            _ => false,
        };
    }
}

fn took_effect(verdict: Result<()>) -> Result<bool> {
    match verdict {
        Err(error) if super::is_outage(&error) => Ok(false),
        Err(error) if matches!(error.kind(), ErrorKind::TooLate | ErrorKind::OutcomeUnknown) => {
            Ok(false)
        }
        verdict => verdict.map(|()| true),
    }
}
