//! `READ` and `POSITION`, which decide where a stream begins.

use super::Client;
use crate::error::{Error, Result, error};
use crate::message::{Bookmark, Selection, Seq};
use crate::server::datalink::command::Target;
use crate::server::datalink::reply::micros;
use crate::server::datalink::seek::{self, Fetched};
use crate::server::datalink::survey;
use crate::server::publishing::end_of;
use crate::server::{blocking, lock};

/// Some clients keep a packet's time in a float.
const TOLERANCE_MICROS: u64 = 1;

impl Client {
    pub(super) async fn read(&mut self, id: Seq, out: &mut Vec<u8>) -> Result<()> {
        let readable = self.login.narrow(&Selection::all())?;
        let (mut packer, connection) = (self.packer()?, self.connection.clone());
        let fetched = seek::fetch(&self.channel, id, move |message| {
            if !readable.selects_type(message.type_name()) {
                return Err(absent(id));
            }
            let mut packet = Vec::new();
            packer.put(message, &mut packet)?;
            packer.report(message.bookmark(), &connection);
            Ok((packet, message.bookmark()))
        });
        let Fetched::Held(read) = fetched.await? else { return Err(absent(id)) };
        let (packet, bookmark) = read?;
        out.extend(packet);
        self.move_to(bookmark);
        Ok(())
    }

    /// Returns the id of the packet after which a stream now begins, or 0 if there is none.
    pub(super) async fn seek(&mut self, target: Target) -> Result<Seq> {
        let readable = self.login.narrow(&Selection::all())?;
        let end = end_of(&self.channel)?;
        let (id, place) = match target {
            Target::Packet(id, time) => return self.resume(id, time).await.map(|()| id),
            Target::Earliest => match seek::first(&self.channel, readable, None, end.seq).await? {
                Some(found) => (Some(found.seq), found),
                None => (None, end),
            },
            Target::Latest => (self.latest(readable, end).await?, end),
            Target::After(time) => {
                let selection = self.login.narrow(&self.patterns)?;
                match seek::first(&self.channel, selection, Some(time), end.seq).await? {
                    Some(found) => (Some(found.seq), found),
                    None => {
                        let empty = || error!(InvalidInput, "the ring holds no packets");
                        (Some(self.latest(readable, end).await?.ok_or_else(empty)?), end)
                    }
                }
            }
        };
        self.move_to(place);
        Ok(id.unwrap_or_default())
    }

    /// The newest packet that it may read. Any that came after `end` are left to be streamed.
    async fn latest(&self, readable: Selection, end: Bookmark) -> Result<Option<Seq>> {
        let channel = self.channel.clone();
        let newest = match self.login.reads_all() {
            true => blocking(move || channel.ring()?.summary()).await?.newest_seq,
            false => survey::take(&self.caller.realm, &channel, readable, None)
                .await?
                .latest
                .map(|mark| mark.seq),
        };
        Ok(newest.filter(|_| end.seq >= Seq::FIRST).map(|newest| newest.min(end.seq)))
    }

    /// Clients go on to stream whatever this answers. So a bookmark whose packet is gone is refused
    /// and still taken, and the stream then counts the gap and begins with what is left. A client
    /// with a bookmark from another ring has had nothing from this one, and so begins with the oldest.
    async fn resume(&mut self, id: Seq, time: Option<u64>) -> Result<()> {
        let cause = match seek::fetch(&self.channel, id, |message| message.bookmark()).await? {
            Fetched::Held(place) => match time {
                Some(time) if time.abs_diff(micros(place.guard)) > TOLERANCE_MICROS => {
                    "has another time here"
                }
                _ => {
                    self.move_to(place);
                    return Ok(());
                }
            },
            Fetched::Gone(place) => {
                self.move_to(place);
                return Err(error!(
                    InvalidInput,
                    "packet {id} is no longer held; STREAM will begin with the oldest after it"
                ));
            }
            Fetched::NeverIssued => "was never issued here",
        };
        let outcome = if self.position.is_none() {
            let start = seek::start(&self.channel).await?;
            self.move_to(start);
            "STREAM will begin with the oldest packet"
        } else {
            "the position stays"
        };
        let refusal = error!(
            InvalidInput,
            "packet {id} {cause}, so the bookmark is another ring's; {outcome}"
        );
        if !std::mem::replace(&mut self.has_strayed, true) {
            let (channel, client) = (&self.channel.name, self.name());
            tracing::warn!(channel, client, "a DataLink reader cannot resume: {refusal}");
        }
        Err(refusal)
    }

    fn move_to(&mut self, place: Bookmark) {
        self.position = Some(place);
        lock(&self.connection).position = Some(place.seq);
        self.losses.iter().for_each(|losses| losses.guest.report_seq(place.seq));
    }
}

/// A packet that the client may not read gets the same answer.
fn absent(id: Seq) -> Error {
    error!(InvalidInput, "packet {id} is not in the ring")
}
