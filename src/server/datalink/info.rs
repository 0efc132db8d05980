//! The documents that answer `INFO`. Nothing here does I/O.

use super::command::Topic;
use super::connections::{Connection, Meter};
use super::reply::{self, SERVER_NAME, micros};
use super::survey::Survey;
use super::xml::Xml;
use crate::message::{Selection, Time};
use crate::ring::RingSummary;
use crate::server::span::Mark;
use crate::wire::ServerInfo;

/// What a packet of 512 bytes takes in a ring if it is stored alone.
const USUAL_PACKET_BYTES: u64 = 640;

/// All that one client is told.
#[derive(Debug)]
pub struct Report {
    pub server: ServerInfo,
    pub capabilities: String,
    pub max_packet_bytes: usize,
    pub ring: RingSummary,
    pub survey: Survey,
    pub connections: Vec<Connection>,
    /// Whether it may list clients.
    pub is_trusted: bool,
    pub now: Time,
}

impl Report {
    /// `pattern` selects connections. The survey has selected the streams already.
    pub fn put(&self, topic: Topic, pattern: &Selection, out: &mut Vec<u8>) {
        let xml = &mut Xml::default();
        xml.open("DataLink")
            .set("Version", &self.server.version)
            .set("ServerID", SERVER_NAME)
            .set("Capabilities", &self.capabilities);
        self.status(xml);
        match topic {
            Topic::Status if self.is_trusted => self.listeners(xml),
            Topic::Status => {}
            Topic::Streams => self.streams(xml),
            Topic::Connections => self.connections(xml, pattern),
        }
        reply::info(out, topic, xml.close("DataLink").as_bytes());
    }

    fn status(&self, xml: &mut Xml) {
        let sum = |rate: fn(&Connection) -> f64| self.connections.iter().map(rate).sum::<f64>();
        xml.open("Status")
            .set_time("StartTime", self.server.started)
            .set("RingVersion", self.ring.format_version)
            .set("RingSize", self.ring.size)
            .set("PacketSize", self.max_packet_bytes)
            .set("MaximumPacketID", i64::MAX)
            .set("MaximumPackets", self.ring.size / USUAL_PACKET_BYTES)
            .set("MemoryMappedRing", "TRUE")
            .set("VolatileRing", "FALSE")
            .set("TotalConnections", self.connections.len())
            .set("TotalStreams", self.survey.streams)
            .set_decimal("TXPacketRate", sum(|it| it.sent.packet_rate))
            .set_decimal("TXByteRate", sum(|it| it.sent.byte_rate))
            .set_decimal("RXPacketRate", sum(|it| it.received.packet_rate))
            .set_decimal("RXByteRate", sum(|it| it.received.byte_rate));
        mark(xml, "Earliest", self.survey.earliest);
        mark(xml, "Latest", self.survey.latest);
        xml.close("Status");
    }

    fn listeners(&self, xml: &mut Xml) {
        xml.open("ServerThreads").set("TotalServerThreads", self.server.datalink.len());
        for address in &self.server.datalink {
            xml.open("Thread").set("Flags", "ACTIVE").set("Type", "DataLink");
            xml.set("Port", address.port()).close("Thread");
        }
        xml.close("ServerThreads");
    }

    fn streams(&self, xml: &mut Xml) {
        let Survey { streams, listed, .. } = &self.survey;
        xml.open("StreamList").set("TotalStreams", streams).set("SelectedStreams", listed.len());
        for held in listed {
            xml.open("Stream")
                .set("Name", &held.summary.type_name)
                .set("EarliestPacketID", held.summary.oldest_seq)
                .set_micros("EarliestPacketDataStartTime", held.oldest.start)
                .set_micros("EarliestPacketDataEndTime", held.oldest.end)
                .set("LatestPacketID", held.summary.newest_seq)
                .set_micros("LatestPacketDataStartTime", held.newest.start)
                .set_micros("LatestPacketDataEndTime", held.newest.end)
                .set_decimal("DataLatency", self.seconds_since(held.newest.end))
                .close("Stream");
        }
        xml.close("StreamList");
    }

    fn connections(&self, xml: &mut Xml, pattern: &Selection) {
        let is_wanted = |it: &&Connection| {
            pattern.selects_type(&it.id)
                || pattern.selects_type(&it.address.to_string())
                || pattern.selects_type(&it.address.ip().to_string())
        };
        let listed: Vec<_> = self.connections.iter().filter(is_wanted).collect();
        xml.open("ConnectionList")
            .set("TotalConnections", self.connections.len())
            .set("SelectedConnections", listed.len());
        for it in listed {
            let [id, matching, rejecting] = [&it.id, &it.matching, &it.rejecting]
                .map(|text| (!text.is_empty()).then_some(text));
            xml.open("Connection")
                .set("Type", "DataLink")
                .set("Host", it.address.ip())
                .set("IP", it.address.ip())
                .set("Port", it.address.port())
                .set_some("ClientID", id)
                .set_time("ConnectionTime", it.since)
                .set_some("Match", matching)
                .set_some("Reject", rejecting)
                .set("StreamCount", it.streams);
            mark(xml, "", it.last_sent);
            meter(xml, "TX", it.sent);
            meter(xml, "RX", it.received);
            xml.set_decimal("Latency", it.last_sent.map(|last| self.seconds_since(last.span.end)))
                .set_some("PercentLag", self.percent_lag(it))
                .close("Connection");
        }
        xml.close("ConnectionList");
    }

    fn seconds_since(&self, time: i64) -> f64 {
        (micros(self.now) as f64 - time as f64) / 1e6
    }

    fn percent_lag(&self, connection: &Connection) -> Option<u64> {
        let behind = self.ring.newest_seq? - connection.position?;
        (behind.min(self.ring.messages) * 100).checked_div(self.ring.messages)
    }
}

fn mark(xml: &mut Xml, which: &str, mark: Option<Mark>) {
    xml.set(&format!("{which}PacketID"), mark.map_or(0, |it| it.seq.get()))
        .set_time(&format!("{which}PacketCreationTime"), mark.map(|it| it.time))
        .set_micros(&format!("{which}PacketDataStartTime"), mark.map(|it| it.span.start))
        .set_micros(&format!("{which}PacketDataEndTime"), mark.map(|it| it.span.end));
}

fn meter(xml: &mut Xml, way: &str, meter: Meter) {
    xml.set(&format!("{way}PacketCount"), meter.total.packets)
        .set_decimal(&format!("{way}PacketRate"), meter.packet_rate)
        .set(&format!("{way}ByteCount"), meter.total.bytes)
        .set_decimal(&format!("{way}ByteRate"), meter.byte_rate);
}
