//! The reader and publisher for tokio. Each test has one thread, which nothing may block.

use std::ops::RangeInclusive;
use std::time::Duration;

use futures_util::{FutureExt, StreamExt};
use nix::sys::signal::Signal;
use ringbus::{AsyncReader, ErrorKind, Event, Metadata, OwnedEvent, Selection, Start};
use tokio::time::timeout;

use crate::harness::{
    PATIENCE, Seen, Site, assert_refused, numbered, numbered_payload, send_numbered,
};

/// A site whose clients map the ring, and one whose clients use TCP.
fn sites(size: &str) -> [Site; 2] {
    [Site::new(), Site::over_tcp()].map(|mut site| {
        site.serve(&["--size", size]);
        site
    })
}

async fn reader(site: &Site) -> AsyncReader {
    site.channel().async_reader(Selection::all(), Start::Oldest).await.unwrap()
}

fn seen(event: Option<ringbus::Result<OwnedEvent>>) -> Seen {
    match event.unwrap().unwrap() {
        OwnedEvent::Message(message) => Seen::of(Event::Message(message.as_message())).unwrap(),
        OwnedEvent::Gap(gap) => Seen::Gap(gap),
    }
}

async fn expect(reader: &mut AsyncReader, seqs: RangeInclusive<u64>) {
    let events = reader.take(seqs.clone().count()).map(Some).map(seen).collect::<Vec<_>>();
    assert_eq!(timeout(PATIENCE, events).await.unwrap(), numbered(seqs));
}

#[tokio::test]
async fn a_waiting_task_gets_what_another_publishes() {
    for site in sites("1MiB") {
        let (channel, mut metadata) = (site.channel(), Metadata::new());
        let picks = Selection::matching("^pick").unwrap();
        let mut reader = channel.async_reader(picks, Start::Now).await.unwrap();
        let mut publisher = channel.async_publisher().await.unwrap();
        metadata.set("net", "CI").unwrap();
        assert!(reader.next().now_or_never().is_none());

        let reading = tokio::spawn(async move { reader.next().await });
        let sending = tokio::spawn(async move {
            publisher.send("wave", b"not selected").await?;
            let bookmark = publisher.send_with("pick", b"P", &metadata).await?;
            publisher.sync().await.map(|()| bookmark)
        });
        let event = timeout(PATIENCE, reading).await.unwrap().unwrap().unwrap().unwrap();
        let OwnedEvent::Message(message) = event else { panic!("{event:?}") };
        assert_eq!(message.as_message().bookmark(), sending.await.unwrap().unwrap());
        assert_eq!(message.as_message().properties().get("net"), Some("CI".into()));
        assert_eq!(message.into_payload(), b"P");
    }
}

#[tokio::test]
async fn dropped_reads_lose_nothing_and_the_bookmark_is_what_was_handed_out() {
    for site in sites("1MiB") {
        let (mut reader, mut publisher) = (reader(&site).await, site.publisher());
        let sending = std::thread::spawn(move || send_numbered(&mut publisher, 1..=500));
        let mut got = Vec::new();
        let read = async {
            while got.len() < 500 {
                got.extend(reader.next().now_or_never().map(seen));
                assert_eq!(reader.bookmark().seq().get(), got.len() as u64);
                tokio::task::yield_now().await;
            }
        };
        timeout(PATIENCE, read).await.unwrap();
        assert_eq!((got, reader.bookmark()), (numbered(1..=500), sending.join().unwrap()));
    }
}

#[tokio::test]
async fn a_lapped_reader_gets_the_exact_gap() {
    let site = Site::start("64KiB");
    let mut reader = reader(&site).await;
    assert!(reader.next().now_or_never().is_none());
    send_numbered(&mut site.publisher(), 1..=2000);
    let Seen::Gap(gap) = seen(reader.next().await) else { panic!("no gap") };
    assert_eq!((gap.first.get(), reader.bookmark().seq()), (1, gap.last));
    expect(&mut reader, gap.last.get() + 1..=2000).await;
}

#[tokio::test]
async fn a_reader_goes_on_after_a_restart_and_a_resize_and_ends_with_its_channel() {
    for mut site in sites("1MiB") {
        let manage = |site: &Site, arguments: &[&str]| {
            let mut command = site.command(&["channel"]);
            assert!(command.args(arguments).output().unwrap().status.success());
        };
        let picks = |site: &Site| site.realm().channel("picks").unwrap();
        manage(&site, &["create", "picks", "--size=64KiB"]);
        let mut reader = picks(&site).async_reader(Selection::all(), Start::Now).await.unwrap();

        site.stop(Signal::SIGTERM);
        assert!(timeout(Duration::from_millis(20), reader.next()).await.is_err());
        site.serve(&[]);
        send_numbered(&mut picks(&site).publisher().unwrap(), 1..=3);
        expect(&mut reader, 1..=3).await;

        manage(&site, &["resize", "picks", "--size=128KiB"]);
        send_numbered(&mut picks(&site).publisher().unwrap(), 4..=6);
        expect(&mut reader, 4..=6).await;

        manage(&site, &["delete", "picks"]);
        let last = timeout(PATIENCE, reader.next()).await.unwrap().unwrap();
        assert_refused(last, ErrorKind::NotFound, &[]);
        assert!(reader.next().await.is_none());
    }
}

#[tokio::test]
async fn dropped_sends_wait_out_a_stopped_server_and_are_stored_once_in_order() {
    for mut site in sites("1MiB") {
        let mut publisher = site.channel().async_publisher().await.unwrap();
        publisher.set_timeout(PATIENCE);
        publisher.send("numbered", &numbered_payload(1)).await.unwrap();
        site.stop(Signal::SIGTERM);
        for seq in 2..=65 {
            assert!(publisher.send("numbered", &numbered_payload(seq)).now_or_never().is_none());
        }
        assert_refused(publisher.send("t", b"").await, ErrorKind::LimitReached, &["64"]);
        site.serve(&[]);
        publisher.flush().await.unwrap();
        assert_eq!(site.read(Start::Oldest), numbered(1..=65));
    }
}

#[tokio::test]
async fn the_failure_of_a_dropped_send_is_reported_once() {
    let mut site = Site::start("1MiB");
    let mut publisher = site.channel().async_publisher().await.unwrap();
    site.stop(Signal::SIGTERM);
    publisher.set_timeout(Duration::from_millis(20));
    // On a loaded machine the first poll may see the failure itself.
    while publisher.send("t", b"").now_or_never().is_some() {}
    assert_refused(publisher.flush().await, ErrorKind::TimedOut, &["earlier call"]);
    publisher.flush().await.unwrap();
}
