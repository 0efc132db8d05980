//! What happens to a subscriber's messages as time passes, whether or not it has a worker.

use std::time::{Duration, Instant};

use super::letters::Cause;
use super::round::Books;
use super::store::Parked;
use super::subscriber::Subscriber;
use crate::error::Result;
use crate::message::{Seq, Taken, Time, Window};

/// A search for expired messages reads the whole backlog. So the next comes at least this much
/// later, and so much later that searching takes at most a twentieth of the time.
const SWEEP_PAUSE: Duration = Duration::from_millis(100);
const SWEEP_SHARE: u32 = 20;
/// After this many dead letters a search ends, so that its transaction stays small.
const MAX_EXPIRED_IN_ROUND: usize = 20_000;

impl Subscriber {
    pub fn keep_time(&mut self, books: &mut Books<'_, '_>) -> Result<()> {
        self.end_leases(books)?;
        if self.record.next_expiry.is_some_and(|expiry| expiry <= books.now) {
            self.sweep(books)?;
        }
        self.announce_due(books)
    }

    /// Wakes the workers if a parked message has become due.
    pub fn announce_due(&mut self, books: &Books<'_, '_>) -> Result<()> {
        if self.next_due.is_some_and(|due| due <= books.now) {
            let later = books.now + Duration::from_nanos(1);
            let next = books.tables.schedule(self.id, later..=Time::NEVER)?.next().transpose()?;
            (self.next_due, self.has_news) = (next.map(|(_, window)| window.due), true);
        }
        Ok(())
    }

    /// After the clock has gone back: no retry waits longer than its backoff from now.
    pub fn bring_retries_forward(&mut self, books: &mut Books<'_, '_>) -> Result<()> {
        let ahead = books.tables.schedule(self.id, books.now..=Time::NEVER)?;
        for seq in ahead.map(|row| Ok(row?.0)).collect::<Result<Vec<_>>>()? {
            let Some(Parked { window, tries }) = books.tables.parked(self.id, seq)? else {
                continue;
            };
            let mut copy = Taken::new(books.ring);
            books.tables.copy_into(&mut copy, seq, tries)?;
            for (message, _) in copy.messages() {
                let due = match tries {
                    0 if message.delivery().window(message.time()).due > message.time() => continue,
                    0 => books.now,
                    _ => window.due.min(books.now + self.record.backoff(tries)),
                };
                self.park(books, message, Parked { window: Window { due, ..window }, tries })?;
            }
        }
        Ok(())
    }

    /// How long until [`Self::keep_time`] has something to do.
    pub fn rest(&self, now: Time) -> Option<Duration> {
        let by_clock =
            self.next_due.into_iter().chain(self.record.next_expiry).map(|time| time - now);
        by_clock
            .chain(self.next_lease_end.map(|end| end.saturating_duration_since(Instant::now())))
            .min()
    }

    /// Makes dead letters of the messages that have expired, parked or in the ring.
    fn sweep(&mut self, books: &mut Books<'_, '_>) -> Result<()> {
        let (started, now) = (Instant::now(), books.now);
        let (mut next, mut expired) = (Time::NEVER, Vec::new());
        for row in books.tables.schedule(self.id, Time::default()..=Time::NEVER)? {
            match row? {
                (seq, window) if window.expires <= now && expired.len() < MAX_EXPIRED_IN_ROUND => {
                    expired.push(seq)
                }
                (_, window) => next = next.min(window.expires),
            }
        }
        let mut count = expired.len();
        expired.into_iter().try_for_each(|seq| self.expire_parked(books, seq))?;
        if let Some(start) = self.waiting_after(books.scouted, Seq::default()) {
            self.look_ahead(books, start, |this, books, message| {
                let window = message.delivery().window(message.time());
                if window.expires > now || count == MAX_EXPIRED_IN_ROUND {
                    next = next.min(window.expires);
                } else if !this.knows(books, message.seq())? {
                    this.bury(books, message, 0, Cause::Expired, "")?;
                    count += 1;
                }
                Ok(count < MAX_EXPIRED_IN_ROUND)
            })?;
        }
        self.record.next_expiry = match count {
            MAX_EXPIRED_IN_ROUND => Some(now),
            _ => Some(next.max(Time::now() + SWEEP_PAUSE.max(SWEEP_SHARE * started.elapsed())))
                .filter(|next| *next < Time::NEVER),
        };
        self.is_changed = true;
        // The cursor must not rest on a message that has just ended.
        self.catch_up(books)
    }
}
