//! A reader that saves bookmarks, resumes from them, and sometimes dawdles until it is lapped.

use std::time::Duration;

use ringbus::{Bookmark, ErrorKind, Event, Reader, Result, Start};

use super::Party;
use super::author::{selection, sighting, span_and_cause};
use crate::record::{Forgery, Kinds, Told};

const WAIT: Duration = Duration::from_millis(200);

pub(super) fn play(party: &mut Party, kinds: Kinds) -> Result<()> {
    let selection = selection(kinds);
    loop {
        let saved = party.saved().map(|text| text.parse::<Bookmark>()).transpose()?;
        let start = saved.map_or(Start::At(ringbus::Seq::FIRST), Start::After);
        let mut reader = party.attach(|channel| channel.reader(selection.clone(), start))?;
        let after = saved.map_or(0, |bookmark| bookmark.seq().get());
        party.journal.write(Told::Opened { after, kinds });
        if party.one_in(3) {
            forge(party, &mut reader)?;
        }
        while !party.one_in(1000) {
            step(party, &mut reader)?;
        }
    }
}

fn step(party: &mut Party, reader: &mut Reader) -> Result<()> {
    let saves = match reader.next(WAIT)? {
        Event::Message(message) => {
            party.journal.write(Told::Read(sighting(message)));
            party.one_in(30)
        }
        Event::Gap(gap) => {
            let (span, cause) = span_and_cause(gap);
            party.journal.write(Told::Missed(span, cause));
            party.one_in(2)
        }
        Event::Idle => party.one_in(2),
    };
    if saves {
        party.journal.write(Told::Marked(reader.bookmark().seq().get()));
        party.save(reader.bookmark());
    }
    if party.one_in(500) {
        party.pause(400);
    }
    Ok(())
}

/// Seeks to a bookmark that must be refused, after which the reader must be where it was.
fn forge(party: &mut Party, reader: &mut Reader) -> Result<()> {
    let (ring, seq) = (reader.bookmark().ring(), reader.bookmark().seq());
    let (forgery, text) = match party.rng.bool() {
        true => (Forgery::OtherRing, format!("{:016x}-{seq}-0", party.rng.u64(..))),
        false => (Forgery::Ahead, format!("{ring}-{}-0", seq + 1_000_000_000)),
    };
    let refused_as = match reader.seek(Start::After(text.parse()?)) {
        Ok(()) => None,
        Err(error) if error.kind() == ErrorKind::ForeignBookmark => Some(Forgery::OtherRing),
        Err(error) if error.kind() == ErrorKind::AheadOfRing => Some(Forgery::Ahead),
        Err(error) if super::is_outage(&error) => return Ok(()),
        Err(error) => return Err(error),
    };
    party.journal.write(Told::Forged { forgery, refused_as });
    Ok(())
}
