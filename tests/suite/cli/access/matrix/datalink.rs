//! DataLink, in clear and over TLS.

use super::Shows::{Nothing, Private};
use super::*;
use crate::datalink::by_hand::{Frame, frame};

/// The commands that are sent, with the answer to each awaited, until one is refused.
const ROWS: [(&[&str], Holders, Shows); 14] = [
    (&["READ 1"], READ_ALL, Private),
    (&["READ 2"], READ_SOME, Nothing),
    (&["POSITION SET EARLIEST"], READ_SOME, Nothing),
    (&["POSITION SET LATEST"], READ_SOME, Nothing),
    (&["POSITION SET 2"], READ_SOME, Nothing),
    (&["POSITION SET 2", "STREAM"], READ_SOME, Private),
    (&["STREAM", "ID"], READ_SOME, Nothing),
    (&["MATCH"], READ_SOME, Nothing),
    (&["REJECT"], READ_SOME, Nothing),
    (&["INFO STATUS"], IN_MAIN, Nothing),
    (&["INFO STREAMS"], READ_SOME, Private),
    (&["INFO CONNECTIONS"], READ_ALL, Private),
    (&["WRITE pick 1 2 A 0"], PUBLISH_SOME, Nothing),
    (&["WRITE other 1 2 A 0"], PUBLISH_ALL, Nothing),
];

fn ask(stream: &mut Box<dyn Stream>, bytes: &[u8]) -> Frame {
    stream.write_all(bytes).unwrap();
    Frame::read(stream)
}

fn log_in(realm: &Guarded, way: Way, holder: &str) -> Box<dyn Stream> {
    let mut stream = realm.connect(way, realm.server.datalink[0]);
    if let Some(token) = token_of(holder) {
        let answer =
            ask(&mut stream, &frame(&format!("AUTH JWT {}", token.len()), token.as_bytes()));
        assert_eq!(answer.field(0) == "OK", is_among(holder, IN_MAIN), "{holder}");
    }
    stream
}

#[test]
fn each_command_needs_its_right() {
    let realm = Guarded::start();
    let mut listed = log_in(&realm, Way::Tcp, "read");
    ask(&mut listed, &frame("MATCH 7", PRIVATE.as_bytes())).ok();
    for way in [Way::Tcp, Way::Tls] {
        for (commands, allowed, shows) in ROWS {
            for holder in everyone() {
                let mut stream = log_in(&realm, way, holder);
                // A stream has no answer of its own, so what follows it goes along with it.
                let sends = commands.chunk_by(|command, _| *command == "STREAM");
                let mut said = String::new();
                let is_done = sends.into_iter().all(|commands| {
                    let bytes = Vec::from_iter(commands.iter().flat_map(|it| frame(it, b"")));
                    let answer = ask(&mut stream, &bytes);
                    said += &format!("{}\n{}\n", answer.header, answer.text());
                    answer.field(0) != "ERROR"
                });
                assert_eq!(is_done, is_among(holder, allowed), "{commands:?}, as {holder}: {said}");
                // A packet that may not be read is refused as if there were none.
                let is_denied = said.contains("access denied") || said.contains("not in the ring");
                assert!(is_done || is_denied, "{commands:?}, as {holder}: {said}");
                check_answer(&commands.join(", "), holder, is_done, shows, &said);
            }
        }
    }
    realm.site.assert_log_has_no_token();
}
