//! What a channel tells of itself: its status, its clients and its types.

use ringbus::{Batch, Role, Selection, Seq, Start, TypeSummary};

use crate::harness::{Site, drain, send_numbered, wait_until};

fn types(site: &Site, selection: Selection) -> Vec<TypeSummary> {
    site.channel().types(selection).unwrap().map(Result::unwrap).collect()
}

#[test]
fn status_tells_what_is_held_and_who_is_attached() {
    let site = Site::start("1MiB");
    let (mut publisher, _readers) = (site.publisher(), [(); 2].map(|()| site.reader(Start::Now)));
    let first = send_numbered(&mut publisher, 1..=1);
    let last = send_numbered(&mut publisher, 2..=5);
    let status = site.channel().status().unwrap();
    assert_eq!((&*status.channel, status.healthy, status.problem), ("main", true, None));
    assert_eq!((status.publishers, status.readers), (1, 2));
    assert_eq!(status.server.pid, site.server.as_ref().unwrap().0.id());
    let ring = status.ring.unwrap();
    assert_eq!((ring.ring_id, ring.size, ring.messages), (last.ring(), 1 << 20, 5));
    assert_eq!((ring.oldest_seq, ring.oldest_time), (Some(first.seq()), first.time()));
    assert_eq!((ring.newest_seq, ring.newest_time), (Some(last.seq()), last.time()));
    assert_eq!(ring.next_seq.get(), 6);
}

#[test]
fn clients_are_listed_with_their_selections_until_they_leave() {
    let site = Site::start("1MiB");
    let selection = Selection::matching("^num").unwrap().rejecting("test").unwrap();
    let mut reader = site.channel().reader(selection, Start::Now).unwrap();
    let mut publisher = site.publisher();
    send_numbered(&mut publisher, 1..=3);
    drain(&mut reader);
    let clients = site.channel().clients().unwrap();
    assert_eq!(
        Vec::from_iter(clients.iter().map(|client| (client.role, &*client.selection))),
        [(Role::Publisher, ""), (Role::Reader, "^num --reject test")]
    );
    for client in clients {
        assert_eq!((client.pid, client.seq.get()), (std::process::id(), 3));
        assert!(client.program.starts_with("suite"), "{client:?}");
    }
    drop((reader, publisher));
    wait_until("the clients to leave", || site.channel().clients().unwrap().is_empty());
}

#[test]
fn types_sums_up_each_selected_type_in_order() {
    let site = Site::start("1MiB");
    let mut publisher = site.publisher();
    let sent = [("b", "12"), ("a", ""), ("c", "1"), ("b", "345")]
        .map(|(type_name, payload)| publisher.send(type_name, payload.as_bytes()).unwrap());
    let listed = types(&site, Selection::all().rejecting("c").unwrap());
    assert_eq!(
        Vec::from_iter(listed.iter().map(|sum| (&*sum.type_name, sum.count, sum.bytes))),
        [("a", 1, 0), ("b", 2, 5)]
    );
    let b = &listed[1];
    assert_eq!((b.oldest_seq, Some(b.oldest_time)), (sent[0].seq(), sent[0].time()));
    assert_eq!((b.newest_seq, Some(b.newest_time)), (sent[3].seq(), sent[3].time()));
}

#[test]
fn types_counts_only_what_is_still_held() {
    let site = Site::start("64KiB");
    site.publisher().send("gone", b"").unwrap();
    send_numbered(&mut site.publisher(), 2..=1000);
    let [held] = &types(&site, Selection::all())[..] else { panic!("one type is held") };
    let ring = site.summary();
    assert_eq!((held.count, Some(held.oldest_seq)), (ring.messages, ring.oldest_seq));
}

#[test]
fn types_lists_each_once_when_there_are_too_many_for_one_pass() {
    // The server counts some 175,000 names of this length in one pass, and keeps a summary of fewer.
    const TYPES: u64 = 200_000;
    let padding = ".".repeat(249);
    let name = |n: u64| format!("{n:06}{padding}");
    let scattered = |index: u64| index * 7919 % TYPES;
    let site = Site::start("64MiB");
    let (mut publisher, mut batch) = (site.publisher(), Batch::new());
    for start in (0..TYPES).step_by(10_000) {
        batch.clear();
        (start..start + 10_000).for_each(|index| batch.push(&name(scattered(index)), b"").unwrap());
        publisher.send_batch(&batch).unwrap();
    }
    let mut listed = 0;
    for summary in site.channel().types(Selection::all()).unwrap().map(Result::unwrap) {
        let number = scattered(summary.oldest_seq - Seq::FIRST);
        assert_eq!((summary.type_name, summary.count, number), (name(listed), 1, listed));
        listed += 1;
    }
    assert_eq!(listed, TYPES);
}
