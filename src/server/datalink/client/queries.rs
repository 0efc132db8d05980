//! `MATCH`, `REJECT` and `INFO`, which bring patterns and ask about streams.

use super::Client;
use crate::error::{Result, error};
use crate::message::{Selection, SelectionPart, Time};
use crate::server::census::Listing;
use crate::server::datalink::command::Topic;
use crate::server::datalink::info::Report;
use crate::server::datalink::survey::{self, Survey};
use crate::server::datalink::writer;
use crate::server::selections::Room;
use crate::server::{blocking, lock};

/// As much of a pattern as the list of connections shows.
const MAX_SHOWN_BYTES: usize = 384;

impl Client {
    /// Returns how many streams pass both patterns. A refused pattern changes nothing.
    pub(super) async fn select(&mut self, part: SelectionPart, text: &[u8]) -> Result<u64> {
        self.login.readable.clone()?;
        let (compiled, room) = self.compile(part, text).await?;
        let patterns = self.patterns.clone().with_part_of(&compiled, part);
        let (realm, channel) = (self.caller.realm.clone(), self.channel.clone());
        let streams = Listing::new(realm, channel, self.login.narrow(&patterns)?).count().await?;
        self.patterns = patterns;
        self.rooms[usize::from(part == SelectionPart::Reject)] = room;
        self.revise_listing()?;
        let shown = String::from_utf8_lossy(&text[..text.len().min(MAX_SHOWN_BYTES)]).into_owned();
        let mut connection = lock(&self.connection);
        connection.streams = streams;
        match part {
            SelectionPart::Reject => connection.rejecting = shown,
            _ => connection.matching = shown,
        }
        Ok(streams)
    }

    pub(super) async fn inform(&self, topic: Topic, text: &[u8], out: &mut Vec<u8>) -> Result<()> {
        let (readable, is_trusted) = (self.login.narrow(&Selection::all()), self.login.reads_all());
        match topic {
            Topic::Status => self.login.require_any()?,
            Topic::Connections if !is_trusted => {
                return Err(error!(
                    Denied,
                    "access denied: listing connections needs the right to read all types"
                ));
            }
            _ => readable.as_ref().map(drop).map_err(Clone::clone)?,
        }
        let (pattern, _room) = match (topic, text) {
            (Topic::Streams, b"") => (self.patterns.clone(), None),
            _ => self.compile(SelectionPart::Match, text).await?,
        };
        let wanted = (topic == Topic::Streams).then(|| pattern.clone());
        let survey = match readable {
            Ok(readable) => {
                survey::take(&self.caller.realm, &self.channel, readable, wanted).await?
            }
            Err(_) => Survey::default(),
        };
        let (channel, server) = (self.channel.clone(), self.caller.realm.info.clone());
        let capabilities = self.capabilities()?;
        let _turn = self.caller.realm.costly_turns.acquire().await;
        let frame = blocking(move || {
            let report = Report {
                server,
                capabilities,
                max_packet_bytes: writer::max_packet_bytes(&channel)?,
                ring: channel.ring()?.summary()?,
                survey,
                connections: channel.datalink.list(),
                is_trusted,
                now: Time::now(),
            };
            let mut frame = Vec::new();
            report.put(topic, &pattern, &mut frame);
            Ok(frame)
        });
        out.extend(frame.await?);
        Ok(())
    }

    /// A selection that has only this part, or none if the text is empty.
    async fn compile(&self, part: SelectionPart, text: &[u8]) -> Result<(Selection, Room)> {
        if text.is_empty() {
            return Ok((Selection::all(), None));
        }
        let pattern = String::from_utf8(text.to_vec())
            .map_err(|_| error!(InvalidInput, "invalid regex: it is not UTF-8"))?;
        let compiled = self.caller.realm.selections.compile_ascii(part, pattern).await;
        // A syntax error quotes the whole pattern before its reason, and a reply must be short.
        compiled.map_err(|error| match error.message().rsplit_once("\nerror: ") {
            Some((_, reason)) => error!(InvalidInput, "invalid regex: {reason}"),
            None => error,
        })
    }
}
