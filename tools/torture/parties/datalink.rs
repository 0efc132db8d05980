//! A writer and a reader that speak DataLink by hand, and connect again whenever that fails.

use std::io::{self, BufReader, Read, Write};
use std::net::TcpStream;
use std::thread;

use super::author::{Author, bare_sighting};
use super::{Party, RETRY_PAUSE};
use crate::record::{Cause, Kinds, Told};

struct Link(BufReader<TcpStream>);

struct Frame {
    fields: Vec<String>,
    payload: Vec<u8>,
}

impl Link {
    fn connect(party: &Party) -> io::Result<Self> {
        let socket = TcpStream::connect(&party.cast.target)?;
        socket.set_nodelay(true)?;
        Ok(Self(BufReader::new(socket)))
    }

    fn send(&mut self, header: &str, payload: &[u8]) -> io::Result<()> {
        let frame = [b"DL", &[header.len() as u8][..], header.as_bytes(), payload].concat();
        self.0.get_mut().write_all(&frame)
    }

    fn receive(&mut self) -> io::Result<Frame> {
        let mut take = |length: usize| {
            let mut bytes = vec![0; length];
            self.0.read_exact(&mut bytes).map(|()| bytes)
        };
        let head = take(3)?;
        assert_eq!(&head[..2], b"DL");
        let header = String::from_utf8(take(head[2].into())?).unwrap();
        let fields = Vec::from_iter(header.split(' ').map(str::to_owned));
        Ok(Frame { payload: take(fields[fields.len() - 1].parse().unwrap())?, fields })
    }
}

pub(super) fn write(party: &mut Party) -> ringbus::Result<()> {
    let mut author = party.author();
    while write_until_cut(party, &mut author).is_err() {
        author.start_over();
        thread::sleep(RETRY_PAUSE);
    }
    Ok(())
}

fn write_until_cut(party: &mut Party, author: &mut Author) -> io::Result<()> {
    let mut link = Link::connect(party)?;
    while party.pause(60).is_none() {
        let count = party.rng.usize(1..=4);
        let drafts = author.draft_any(&mut party.journal, count, false);
        for draft in &drafts {
            let header = format!("WRITE {} 10 20 A {}", draft.type_name, draft.payload.len());
            link.send(&header, &draft.payload)?;
        }
        for (draft, left) in drafts.iter().zip((1..=count as u64).rev()) {
            let answer = link.receive()?;
            if answer.fields[0] != "OK" {
                party.journal.write(Told::Refused { last: drafts[count - 1].id, count: left });
                return Err(io::Error::other("a write failed"));
            }
            let seq = answer.fields[1].parse().unwrap();
            party.journal.write(Told::Stored { last: draft.id, count: 1, seq, micros: 0 });
        }
    }
    Ok(())
}

pub(super) fn read(party: &mut Party) -> ringbus::Result<()> {
    loop {
        let _ = read_until_cut(party);
        thread::sleep(RETRY_PAUSE);
    }
}

fn read_until_cut(party: &mut Party) -> io::Result<()> {
    let mut link = Link::connect(party)?;
    let place = party.saved().unwrap_or("1".into());
    link.send(&format!("POSITION SET {place}"), b"")?;
    // A packet that is gone is refused, and the stream then begins with the oldest after it.
    let answer = link.receive()?;
    if place == "1" && answer.payload.starts_with(b"packet 1 was never issued") {
        return Err(io::Error::other("the ring is still empty"));
    }
    let mut after: u64 = place.split(' ').next().unwrap().parse().unwrap();
    party.journal.write(Told::Opened { after, kinds: Kinds::ALL });
    link.send("STREAM", b"")?;
    loop {
        let Frame { fields, payload } = link.receive()?;
        if fields[0] != "PACKET" {
            return Err(io::Error::other("the stream ended"));
        }
        let seq: u64 = fields[2].parse().unwrap();
        // DataLink has no frame for a gap, so a step in the numbers must be a true one.
        if seq > after + 1 {
            party.journal.write(Told::Missed((after + 1, seq - 1), Cause::Overwritten));
        }
        party.journal.write(Told::Read(bare_sighting(seq, &fields[1], &payload)));
        after = seq;
        if party.one_in(30) {
            party.save(format!("{seq} {}", fields[3]));
        }
    }
}
