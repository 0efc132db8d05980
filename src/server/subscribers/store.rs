//! The durable state of a channel's subscribers: one redb file, `CHANNEL.subscribers`.
//!
//! A message that waits in the ring, or is done, has no row: a subscriber's cursor says which it is.
//! Rows are for the exceptions. Keys begin with the subscriber's id, unless they are the channel's.
//!
//! | table        | key                 | value                                            |
//! |--------------|---------------------|--------------------------------------------------|
//! | `records`    | id                  | the subscriber as JSON; under id 0, the channel  |
//! | `parked`     | id, number          | due, expires, tries: a message that is set aside |
//! | `schedule`   | id, due, number     | expires; for each parked message not in flight   |
//! | `copies`     | number              | time and record of a parked message              |
//! | `holders`    | number              | how many subscribers have it parked              |
//! | `endings`    | id, last number     | first number, and an [`Ending`]                  |
//! | `unreported` | id, first number    | a gap that is yet to be taken, as JSON           |
//! | `outbox`     | count               | the record of a dead letter yet to be published  |

use std::ops::RangeInclusive;
use std::path::Path;

use redb::{
    Database, ReadableTable, ReadableTableMetadata, Table, TableDefinition, WriteTransaction,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result, error};
use crate::message::{Batch, Bookmark, Gap, Message, Record, RingId, Seq, Taken, Time, Window};
use crate::server::database;

const VERSION: u32 = 1;
/// The id under which the channel's own record is stored.
pub const CHANNEL: u64 = 0;

/// A message that is set aside for a subscriber.
#[derive(Clone, Copy, Debug)]
pub struct Parked {
    pub window: Window,
    pub tries: u32,
}

/// How messages ended, where a cursor that has passed them does not say it all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// Acknowledged while the cursor was still before it.
    Done,
    Failed,
    Expired,
    Lost,
}

impl Ending {
    /// In the order of their stored codes.
    const ALL: [Self; 4] = [Self::Done, Self::Failed, Self::Expired, Self::Lost];

    fn code(self) -> u8 {
        Self::ALL.iter().position(|known| *known == self).unwrap_or_default() as u8
    }

    fn from_code(code: u8) -> Result<Self> {
        Self::ALL
            .get(usize::from(code))
            .copied()
            .ok_or_else(|| damaged(format_args!("{code} is no ending")))
    }
}

/// Makes a file with only the channel's record.
pub fn create(path: &Path, channel: &impl Serialize) -> Result<()> {
    database::create(path, VERSION, |transaction| {
        Tables::open(transaction)?.save_record(CHANNEL, channel)
    })
}

pub fn open(path: &Path) -> Result<Database> {
    database::open(path, VERSION)
}

/// The tables within one transaction.
pub struct Tables<'t> {
    records: Table<'t, u64, &'static [u8]>,
    parked: Table<'t, (u64, u64), (u64, u64, u32)>,
    schedule: Table<'t, (u64, u64, u64), u64>,
    copies: Table<'t, u64, (u64, &'static [u8])>,
    holders: Table<'t, u64, u32>,
    endings: Table<'t, (u64, u64), (u64, u8)>,
    unreported: Table<'t, (u64, u64), &'static [u8]>,
    outbox: Table<'t, u64, &'static [u8]>,
    scratch: Batch,
}

/// The keys of one subscriber's rows for these numbers.
fn rows(id: u64, seqs: RangeInclusive<Seq>) -> RangeInclusive<(u64, u64)> {
    (id, seqs.start().get())..=(id, seqs.end().get())
}

const LAST: Seq = Seq::new(u64::MAX);

impl<'t> Tables<'t> {
    pub fn open(transaction: &'t WriteTransaction) -> Result<Self> {
        Ok(Self {
            records: transaction.open_table(TableDefinition::new("records"))?,
            parked: transaction.open_table(TableDefinition::new("parked"))?,
            schedule: transaction.open_table(TableDefinition::new("schedule"))?,
            copies: transaction.open_table(TableDefinition::new("copies"))?,
            holders: transaction.open_table(TableDefinition::new("holders"))?,
            endings: transaction.open_table(TableDefinition::new("endings"))?,
            unreported: transaction.open_table(TableDefinition::new("unreported"))?,
            outbox: transaction.open_table(TableDefinition::new("outbox"))?,
            scratch: Batch::new(),
        })
    }

    pub fn records<T: DeserializeOwned>(&self, ids: RangeInclusive<u64>) -> Result<Vec<(u64, T)>> {
        let rows = self.records.range(ids)?.map(|row| {
            let (id, json) = row?;
            Ok((id.value(), serde_json::from_slice(json.value()).map_err(damaged)?))
        });
        rows.collect()
    }

    pub fn save_record(&mut self, id: u64, record: &impl Serialize) -> Result<()> {
        self.records.insert(id, &*serde_json::to_vec(record).map_err(damaged)?)?;
        Ok(())
    }

    /// Removes all that a subscriber has.
    pub fn remove(&mut self, id: u64) -> Result<()> {
        while let Some(seq) = self.first_parked(id, Seq::default()..=LAST)? {
            self.unpark(id, seq)?;
        }
        self.endings.retain_in(rows(id, Seq::default()..=LAST), |_, _| false)?;
        self.unreported.retain_in(rows(id, Seq::default()..=LAST), |_, _| false)?;
        self.records.remove(id)?;
        Ok(())
    }

    /// How many messages are set aside, for all subscribers together.
    pub fn parked_count(&self) -> Result<u64> {
        Ok(self.parked.len()?)
    }

    pub fn parked(&self, id: u64, seq: Seq) -> Result<Option<Parked>> {
        Ok(self.parked.get((id, seq.get()))?.map(|row| parked(row.value())))
    }

    pub fn first_parked(&self, id: u64, seqs: RangeInclusive<Seq>) -> Result<Option<Seq>> {
        Ok(self.all_parked(id, seqs)?.next().transpose()?.map(|(seq, _)| seq))
    }

    pub fn all_parked(
        &self,
        id: u64,
        seqs: RangeInclusive<Seq>,
    ) -> Result<impl Iterator<Item = Result<(Seq, Parked)>>> {
        let all = self.parked.range(rows(id, seqs))?;
        Ok(all.map(|row| Ok(row.map(|(key, row)| (Seq::new(key.value().1), parked(row.value())))?)))
    }

    /// Sets a message aside, or changes how it is. Says whether it is new.
    pub fn park(
        &mut self,
        id: u64,
        message: Message<'_>,
        Parked { window, tries }: Parked,
    ) -> Result<bool> {
        let seq = message.seq();
        self.unschedule(id, seq)?;
        let (due, expires) = (window.due.nanos(), window.expires.nanos());
        self.schedule.insert((id, due, seq.get()), expires)?;
        let is_new = self.parked.insert((id, seq.get()), (due, expires, tries))?.is_none();
        if is_new {
            let holders = self.holders.get(seq.get())?.map_or(0, |count| count.value());
            self.holders.insert(seq.get(), holders + 1)?;
            if holders == 0 {
                self.scratch.clear();
                self.scratch.push_copy(message)?;
                self.copies.insert(seq.get(), (message.time().nanos(), self.scratch.records()))?;
            }
        }
        Ok(is_new)
    }

    /// Keeps a parked message from being taken, as while it is in flight.
    pub fn unschedule(&mut self, id: u64, seq: Seq) -> Result<Option<Parked>> {
        let found = self.parked(id, seq)?;
        if let Some(parked) = found {
            self.schedule.remove((id, parked.window.due.nanos(), seq.get()))?;
        }
        Ok(found)
    }

    /// Says whether it was parked.
    pub fn unpark(&mut self, id: u64, seq: Seq) -> Result<bool> {
        let was_parked = self.unschedule(id, seq)?.is_some();
        if was_parked {
            self.parked.remove((id, seq.get()))?;
            let holders = self.holders.remove(seq.get())?.map_or(0, |count| count.value());
            if holders > 1 {
                self.holders.insert(seq.get(), holders - 1)?;
            } else {
                self.copies.remove(seq.get())?;
            }
        }
        Ok(was_parked)
    }

    /// The parked messages that are not in flight, by when they are due.
    pub fn schedule(
        &self,
        id: u64,
        due: RangeInclusive<Time>,
    ) -> Result<impl Iterator<Item = Result<(Seq, Window)>>> {
        let all = self
            .schedule
            .range((id, due.start().nanos(), 0)..=(id, due.end().nanos(), u64::MAX))?;
        Ok(all.map(|row| {
            let (key, expires) = row?;
            let ((_, due, seq), expires) = (key.value(), Time::from_nanos(expires.value()));
            Ok((Seq::new(seq), Window { due: Time::from_nanos(due), expires }))
        }))
    }

    /// Adds the copy of a parked message to `taken`.
    pub fn copy_into(&self, taken: &mut Taken, seq: Seq, tries: u32) -> Result<()> {
        let row = self
            .copies
            .get(seq.get())?
            .ok_or_else(|| damaged(format_args!("message {seq} has no copy")))?;
        let (time, bytes) = row.value();
        taken.push(message(taken.ring, seq, Time::from_nanos(time), bytes)?, tries)
    }

    /// The first ending that reaches `from` or lies after it.
    pub fn ending_from(&self, id: u64, from: Seq) -> Result<Option<(RangeInclusive<Seq>, Ending)>> {
        let Some(row) = self.endings.range(rows(id, from..=LAST))?.next() else { return Ok(None) };
        let (last, (first, code)) = row.map(|(key, row)| (key.value().1, row.value()))?;
        Ok(Some((Seq::new(first)..=Seq::new(last), Ending::from_code(code)?)))
    }

    pub fn ending(&self, id: u64, seq: Seq) -> Result<Option<Ending>> {
        Ok(self
            .ending_from(id, seq)?
            .filter(|(seqs, _)| seqs.contains(&seq))
            .map(|(_, ending)| ending))
    }

    pub fn end(&mut self, id: u64, seqs: RangeInclusive<Seq>, ending: Ending) -> Result<()> {
        self.endings.insert((id, seqs.end().get()), (seqs.start().get(), ending.code()))?;
        Ok(())
    }

    pub fn remove_ending(&mut self, id: u64, last: Seq) -> Result<()> {
        self.endings.remove((id, last.get()))?;
        Ok(())
    }

    /// The gaps that no worker has taken, in order, from the first that starts at `from`.
    pub fn unreported(&self, id: u64, from: Seq) -> Result<impl Iterator<Item = Result<Gap>>> {
        let all = self.unreported.range(rows(id, from..=LAST))?;
        Ok(all.map(|row| serde_json::from_slice(row?.1.value()).map_err(damaged)))
    }

    pub fn add_unreported(&mut self, id: u64, gap: Gap) -> Result<()> {
        self.unreported
            .insert((id, gap.first.get()), &*serde_json::to_vec(&gap).map_err(damaged)?)?;
        Ok(())
    }

    pub fn remove_unreported(&mut self, id: u64, gap: Gap) -> Result<()> {
        self.unreported.remove((id, gap.first.get()))?;
        Ok(())
    }

    pub fn post(&mut self, count: u64, letter: &Batch) -> Result<()> {
        self.outbox.insert(count, letter.records())?;
        Ok(())
    }

    /// Passes each dead letter in the outbox to `send`, until that says to stop.
    pub fn read_outbox(&self, mut send: impl FnMut(u64, &[u8]) -> bool) -> Result<()> {
        for row in self.outbox.range(..)? {
            let (count, letter) = row?;
            if !send(count.value(), letter.value()) {
                break;
            }
        }
        Ok(())
    }

    pub fn clear_outbox(&mut self, until: u64) -> Result<()> {
        Ok(self.outbox.retain_in(..=until, |_, _| false)?)
    }
}

fn parked((due, expires, tries): (u64, u64, u32)) -> Parked {
    Parked {
        window: Window { due: Time::from_nanos(due), expires: Time::from_nanos(expires) },
        tries,
    }
}

fn message(ring: RingId, seq: Seq, time: Time, bytes: &[u8]) -> Result<Message<'_>> {
    let (type_name, record) = Record::all(bytes)
        .next()
        .ok_or_else(|| damaged(format_args!("the copy of message {seq} is malformed")))?;
    Ok(Message {
        bookmark: Bookmark { ring, seq, guard: time },
        type_name,
        metadata: record.metadata,
        payload: record.payload,
    })
}

pub fn damaged(cause: impl std::fmt::Display) -> Error {
    error!(
        Damaged,
        "the subscribers' state is damaged ({cause}); put a copy back, or remove this file and \
         add them again"
    )
}
