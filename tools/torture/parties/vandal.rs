//! A publisher that now and then spoils a byte of what it has sent, in the ring's file.

use std::collections::VecDeque;
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::FileExt;

use ringbus::{Result, Wait};

use super::Party;
use super::author::{Draft, ID_BYTES};
use super::publisher::Sender;
use crate::plan::CHANNELS;
use crate::record::{Span, Told};

pub(super) fn play(party: &mut Party) -> Result<()> {
    let mut sender = Sender::attach(party, Wait::Forever)?;
    let mut recent = VecDeque::new();
    while party.pause(30).is_none() {
        let count = party.rng.usize(1..=5);
        let mut drafts = sender.author.draft_any(&mut party.journal, count, true);
        if let Some(last) = sender.send(&mut party.journal, &drafts)? {
            recent.push_front(((last + 1 - count as u64, last), drafts.remove(0)));
            recent.truncate(6);
        }
        if party.one_in(15) && !recent.is_empty() {
            let (span, draft) = &recent[party.rng.usize(..recent.len())];
            spoil(party, *span, draft);
        }
    }
    Ok(())
}

fn spoil(party: &mut Party, frame: Span, draft: &Draft) {
    let path = party.cast.directory.join(CHANNELS[party.journal.channel].name);
    let mut file =
        File::options().read(true).write(true).open(path.with_extension("ring")).unwrap();
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).unwrap();
    if let Some(start) = memchr::memmem::find(&bytes, &draft.payload) {
        let at = start + party.rng.usize(ID_BYTES..draft.payload.len());
        party.journal.write(Told::Damaging(frame));
        file.write_all_at(&[!bytes[at]], at as u64).unwrap();
    }
}
