//! Fuzzes the protocol in both directions.
//!
//! An input is a byte that says how much each read brings, and then a stream of packets. Each body
//! is also tried under a checksum that holds.

use byteorder::{ByteOrder, LE};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Input, Target, messages};
use crate::message::{
    Bookmark, Epochs, Event, Gap, GapReason, Loss, Run, Selection, Shape, Taken, Unpacker,
};
use crate::wire::{
    Answer, Ask, Data, Importing, Opening, PACKET_HEAD_BYTES, Packets, Page, Pass, Publishing,
    Request, Tag, Working, parse_json, parse_taken, put_taken,
};
use crate::{
    ChannelStatus, ClientInfo, Error, JoinInfo, MessageStatus, MountInfo, Resized, RingId, Seq,
    ServerInfo, SubscriberInfo, Time, TypeSummary, server,
};

pub const TARGET: Target = Target { seeds, check };

const MAX_CONTENT_BYTES: usize = 2048;
const RING: RingId = RingId(7);

fn check(input: &[u8]) {
    let mut input = Input(input);
    let read_bytes = 1 + input.number(1) as usize;
    let (packets, refusal) = cut(input.0, read_bytes);
    assert_eq!((packets.clone(), refusal), cut(input.0, usize::MAX));
    for (tag, mut content) in packets {
        check_packet(tag, &content);
        if mend_body(tag, &mut content).is_some() {
            check_packet(tag, &content);
        }
    }
}

fn cut(stream: &[u8], read_bytes: usize) -> (Vec<(Tag, Vec<u8>)>, Option<Error>) {
    let (mut stream, mut packets) = (Input(stream), Packets::new(MAX_CONTENT_BYTES));
    let mut whole = Vec::new();
    loop {
        match packets.take() {
            Ok(Some((tag, content))) => whole.push((tag, content.to_vec())),
            Ok(None) if !stream.0.is_empty() => {
                assert!(packets.pending_bytes() < PACKET_HEAD_BYTES + MAX_CONTENT_BYTES);
                let room = packets.room();
                let bytes = stream.bytes(room.len().min(read_bytes));
                room[..bytes.len()].copy_from_slice(bytes);
                packets.received(bytes.len());
            }
            end => return (whole, end.err()),
        }
    }
}

/// Gives a packet's body its true length and checksum.
fn mend_body(tag: Tag, content: &mut [u8]) -> Option<()> {
    let start = match tag {
        Tag::Append => 8,
        Tag::Frame => 16,
        Tag::Taken => 8 + 24 * usize::from(*content.first()?),
        _ => return None,
    };
    let (sizes, records) = content.get_mut(start..)?.split_at_mut_checked(16)?;
    LE::write_u32(sizes, records.len() as u32);
    LE::write_u64(&mut sizes[8..], crc32fast::hash(records).into());
    Some(())
}

fn check_packet(tag: Tag, content: &[u8]) {
    match tag {
        Tag::Request => {
            check_json::<Opening<Request>>(content);
            check_json::<Pass>(content);
            if let Some(Ask::Settle { seqs, .. }) =
                check_json::<Ask>(content).filter(|ask| ask.check().is_ok())
            {
                assert_eq!(seqs.iter().count() as u64, seqs.len());
            }
        }
        Tag::Reply => REPLIES.iter().for_each(|check| check(content)),
        Tag::Refusal => drop(check_json::<Error>(content)),
        Tag::Taken => check_taken(content),
        _ => check_data(tag, content),
    }
}

const REPLIES: [fn(&[u8]); 15] = [
    |json| drop(check_json::<ServerInfo>(json)),
    |json| _ = check_json::<Publishing>(json),
    |json| _ = check_json::<Bookmark>(json),
    |json| _ = check_json::<Epochs>(json).map(|epochs| epochs.at(Seq::FIRST)),
    |json| _ = check_json::<Importing>(json),
    |json| _ = check_json::<Working>(json),
    |json| {
        check_json::<Answer>(json).into_iter().flat_map(|it| it.gaps).for_each(messages::check_gap)
    },
    |json| drop(check_json::<Page<ChannelStatus>>(json)),
    |json| drop(check_json::<Page<ClientInfo>>(json)),
    |json| drop(check_json::<Page<TypeSummary>>(json)),
    |json| drop(check_json::<Page<Resized>>(json)),
    |json| drop(check_json::<Page<SubscriberInfo>>(json)),
    |json| drop(check_json::<Page<MessageStatus>>(json)),
    |json| drop(check_json::<Page<JoinInfo>>(json)),
    |json| drop(check_json::<Page<MountInfo>>(json)),
];

/// What parses can be sent on, and means the same there.
fn check_json<T: Serialize + DeserializeOwned>(content: &[u8]) -> Option<T> {
    let value: T = parse_json(content).ok()?;
    let json = serde_json::to_string(&value).unwrap();
    let again: T = parse_json(json.as_bytes()).unwrap();
    assert_eq!(serde_json::to_string(&again).unwrap(), json);
    Some(value)
}

fn check_data(tag: Tag, content: &[u8]) {
    let Ok(data) = Data::parse(tag, content) else { return };
    let mut again = Vec::new();
    data.put(&mut again);
    // A later version may add words at the end.
    assert!(content.starts_with(&again[PACKET_HEAD_BYTES..]));
    let (first, time, body) = match data {
        Data::Append { body, .. } => (Seq::FIRST, Time::default(), body),
        Data::Frame { first, time, body } => (first, time, body),
        Data::Gap(gap) => return messages::check_gap(gap),
        _ => return,
    };
    assert_eq!(body.shape, Shape::new(body.bytes.len() as u32, body.shape.count(), 0));
    let mut unpacker = Unpacker::new(Selection::all(), Bookmark::unguarded(RING, Seq::default()));
    unpacker.load(first, time, body);
    let is_admitted = server::fuzz::admits(body);
    messages::unpack(&mut unpacker, |event| {
        assert!(!is_admitted || matches!(event, Event::Message(_)), "it would be stored as damage");
        messages::check_event(event);
    });
}

fn check_taken(content: &[u8]) {
    let mut taken = Taken::new(RING);
    if parse_taken(content, &mut taken).is_ok() {
        let shown = taken.messages().inspect(|(message, _)| messages::check_message(*message));
        let shown = shown.map(|(message, _)| message.seq());
        assert!(shown.eq(taken.seqs()), "a worker would acknowledge what it has not seen");
        let mut again = Vec::new();
        put_taken(&mut again, Some(&taken));
        assert_eq!(&again[PACKET_HEAD_BYTES..], content);
    }
}

fn seeds() -> Vec<Vec<u8>> {
    let (batch, first, time) = (messages::sample(), Seq::new(5), Time::from_nanos(9));
    let (body, end) = (batch.body(), Bookmark { ring: RING, seq: first, guard: time }.into());
    let upstream = GapReason::Upstream(Loss::from_words([3, 1, 2, 2, 4]));
    let data = [
        Data::Append { number: 1, body },
        Data::Confirm { number: 1, end },
        Data::Sync { poll: 1, ring: RING, seq: first },
        Data::Poll { poll: 2 },
        Data::Progress { poll: 2, end },
        Data::Frame { first, time, body },
        Data::Gap(Gap { first, last: first, reason: GapReason::PowerCut }),
        Data::Gap(Gap { first, last: first, reason: upstream }),
    ];
    let seed = |put: &dyn Fn(&mut Vec<u8>)| {
        let mut seed = vec![6];
        put(&mut seed);
        seed
    };
    let mut seeds: Vec<_> = data.iter().map(|data| seed(&|out| data.put(out))).collect();
    let runs = vec![Run { first, time, count: batch.len() as u32, tries: 1 }];
    let taken = Taken { batch: batch.clone(), runs, ..Taken::new(RING) };
    seeds.push(seed(&|out| put_taken(out, Some(&taken))));
    for line in include_str!("packets.txt").lines().filter(|line| !line.starts_with('#')) {
        let (tag, json) = line.split_once(' ').unwrap();
        let length = (json.len() as u32).to_le_bytes();
        seeds.push(seed(&|out| {
            out.extend([&length[..], &[tag.parse().unwrap()], json.as_bytes()].concat())
        }));
    }
    seeds
}
