//! The records of a faithful run, and ways to seed bugs into them.

mod bugs;

use super::{Breach, Checker, Rules};
use crate::record::{Kinds, Offer, Record, Sighting, Told};

const MAIN: usize = 0;
const COPY: usize = 1;
const EVEN: Kinds = Kinds(0b0101);

const PUBLISHER: usize = 0;
const READER: usize = 1;
const PICKY: usize = 2;
const WORKER: usize = 3;
const FAR_READER: usize = 4;

/// With these, a ring holds about 16 messages.
const BYTES: u32 = 800;
const RULES: Rules =
    Rules { smallest_bytes: 16 << 10, waits: false, subscriber: Some(Kinds::ALL), source: None };

/// In a faithful run, message `n` has the number `n`, and the kind `n % 4`.
fn seen(n: u64) -> Sighting {
    Sighting { seq: n, time: Some(n * 10), id: (7, n), digest: n as u32, origin: None }
}

/// The join carries the even ones.
fn copied(n: u64) -> Sighting {
    Sighting { seq: n / 2, origin: Some((n, n * 10)), ..seen(n) }
}

fn sending(first: u64, last: u64, is_batch: bool) -> Told {
    let offer = |n| Offer { kind: (n % 4) as u8, bytes: BYTES, digest: n as u32 };
    Told::Sending { first: (7, first), offers: (first..=last).map(offer).collect(), is_batch }
}

fn stored(n: u64, count: u64) -> Told {
    Told::Stored { last: (7, n), count, seq: n, micros: 0 }
}

struct Run {
    records: Vec<Record>,
    rules: Rules,
}

impl Run {
    fn empty() -> Self {
        Self { records: Vec::new(), rules: RULES }
    }

    /// All is sent in batches of 4 first, and then everybody gets it.
    fn faithful(count: u64) -> Self {
        let mut run = Self::empty();
        run.add(READER, Told::Opened { after: 0, kinds: Kinds::ALL });
        run.add(PICKY, Told::Opened { after: 0, kinds: EVEN });
        run.add(FAR_READER, Told::Opened { after: 0, kinds: Kinds::ALL });
        run.round(1, count);
        run.add(PUBLISHER, Told::Closed(count));
        run
    }

    fn round(&mut self, first: u64, last: u64) {
        for n in (first..=last).step_by(4) {
            self.add(PUBLISHER, sending(n, n + 3, true));
            self.add(PUBLISHER, stored(n + 3, 4));
        }
        for n in first..=last {
            self.add(READER, Told::Read(seen(n)));
            if n % 2 == 0 {
                self.add(PICKY, Told::Read(seen(n)));
                self.add(FAR_READER, Told::Read(copied(n)));
            }
            for told in
                [Told::Taking, Told::Took(seen(n)), Told::Acking(vec![n]), Told::Acked(vec![n])]
            {
                self.add(WORKER, told);
            }
        }
    }

    fn add(&mut self, party: usize, told: Told) -> &mut Self {
        self.records.push(record(party, told));
        self
    }

    /// Puts these in place of all that a party says of the messages `first` to `last`.
    fn replace(mut self, party: usize, (first, last): (u64, u64), told: &[Told]) -> Self {
        let is_about = |record: &Record| {
            let n = match &record.told {
                Told::Read(seen) | Told::Took(seen) => seen.id.1,
                Told::Acking(seqs) | Told::Acked(seqs) => seqs[0],
                Told::Stored { last, .. } => last.1,
                _ => 0,
            };
            record.party == party && (first..=last).contains(&n)
        };
        let at = self.records.iter().position(is_about).unwrap();
        self.records.retain(|record| !is_about(record));
        self.records.splice(at..at, told.iter().map(|told| record(party, told.clone())));
        self
    }

    fn checker(&self) -> Checker {
        Checker::new([self.rules, Rules { subscriber: None, source: Some((MAIN, EVEN)), ..RULES }])
    }

    /// The breaches, and who is left waiting.
    fn verdict(&self) -> (Vec<Breach>, Vec<String>) {
        let mut checker = self.checker();
        let mut found =
            Vec::from_iter(self.records.iter().flat_map(|it| checker.check(it.clone())));
        found.extend(checker.finish());
        (found.iter().map(|it| it.breach).collect(), checker.outstanding())
    }

    #[track_caller]
    fn passes(&self) {
        assert_eq!(self.verdict(), (vec![], vec![]));
    }

    #[track_caller]
    fn shows(&self, breach: Breach) {
        let (found, _) = self.verdict();
        assert!(found.contains(&breach), "{found:?}");
    }
}

fn record(party: usize, told: Told) -> Record {
    Record { party, channel: if party == FAR_READER { COPY } else { MAIN }, told }
}

/// A faithful run of 60 messages, but for what one party says of some.
fn seeded(party: usize, span: (u64, u64), told: &[Told]) -> Run {
    Run::faithful(60).replace(party, span, told)
}

fn reads<const COUNT: usize>(numbers: [u64; COUNT]) -> [Told; COUNT] {
    numbers.map(|n| Told::Read(seen(n)))
}
