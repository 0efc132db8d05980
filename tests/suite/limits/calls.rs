//! Limits on the arguments of the library's calls.

use std::time::Duration;

use ringbus::ErrorKind::{InvalidInput, TooLarge};
use ringbus::{
    ChannelOptions, Credentials, ErrorKind, JoinOptions, Metadata, Result, Selection, Seq,
    SubscriberOptions,
};

use super::capped;
use crate::harness::{Site, assert_refused, own_loopback_address};

/// A call, its last value, the first past it, and the refusal.
type Row<'a> = (&'a dyn Fn(usize) -> Result<()>, usize, usize, ErrorKind, &'a str);

#[test]
fn each_call_takes_its_last_value_and_not_the_next() {
    const DAY_MS: usize = 86_400_000;

    let site = capped("64KiB");
    let (realm, channel, options) = (site.realm(), site.channel(), SubscriberOptions::new);
    let (name, millis) = (|bytes| "n".repeat(bytes), |ms| Duration::from_millis(ms as u64));
    channel.add_subscriber("job", &options()).unwrap();
    let mut mounted = Site::new();
    mounted.serve(&["--size=64KiB", &format!("--listen={}", own_loopback_address())]);
    let address = mounted.realm().server().unwrap().listening[0].to_string();

    let create = |name: &str, size| {
        realm.create_channel(name, ChannelOptions::default().with_size(size as u64)).map(drop)
    };
    let join = |hops| realm.add_join("main", "small", &JoinOptions::new().hops(hops as u8));
    let requeue = |count| {
        let seqs = Vec::from_iter((1..=count as u64).map(Seq::new));
        channel.requeue("job", Some(&seqs)).map(drop)
    };
    let scattered_requeue = |count| {
        let seqs = Vec::from_iter((1..=count as u64).map(|n| Seq::new((1 << 40) + 2 * n)));
        channel.requeue("job", Some(&seqs)).map(drop)
    };
    let rows: &[Row<'_>] = &[
        (&|n| create(&name(n), 64 << 10), 64, 65, InvalidInput, "up to 64"),
        (&|n| create("small", n), 64 << 10, (64 << 10) - 1, InvalidInput, "64"),
        (&|n| channel.add_subscriber(&name(n), &options()), 64, 65, InvalidInput, "up to 64"),
        (
            &|n| realm.mount(&name(n), &address, &Credentials::default()),
            64,
            65,
            InvalidInput,
            "up to 64",
        ),
        (
            &|n| channel.change_subscriber("job", &options().ack_wait(millis(n))),
            1,
            0,
            InvalidInput,
            "from 1 ms",
        ),
        (
            &|n| channel.change_subscriber("job", &options().ack_wait(millis(n))),
            DAY_MS,
            DAY_MS + 1,
            InvalidInput,
            "a day",
        ),
        (
            &|n| channel.change_subscriber("job", &options().backoff(millis(n))),
            DAY_MS,
            DAY_MS + 1,
            InvalidInput,
            "a day",
        ),
        (&requeue, 65_536, 65_537, TooLarge, "65536"),
        (&scattered_requeue, 65_536, 65_537, TooLarge, "65536"),
        (&join, 1, 0, InvalidInput, "hops"),
        (&|n| Metadata::new().set(&name(n), 1).map(drop), 255, 256, InvalidInput, "255"),
        (
            &|n| Metadata::new().set("p", &*name(n - 5)).map(drop),
            60 << 10,
            (60 << 10) + 1,
            TooLarge,
            "61440",
        ),
    ];
    for &(call, last, past, kind, cause) in rows {
        assert_refused(call(past), kind, &[cause]);
        call(last).unwrap_or_else(|error| panic!("{last}, {cause}: {error}"));
    }
}

#[test]
fn the_longest_selection_travels_whatever_its_characters() {
    let site = capped("64KiB");
    site.publisher().send("a", b"").unwrap();
    // JSON spells each of these characters with six.
    let filler = |bytes: usize| "\u{1}".repeat(bytes);
    let pattern = |name| format!("(?x){name}#{}", filler((64 << 10) - 6));
    let filter = format!("p IS NULL OR p = '{}'", filler((128 << 10) - 19));
    let selection = Selection::matching(&pattern('a')).unwrap().rejecting(&pattern('b')).unwrap();
    let types = site.channel().types(selection.filtered(&filter).unwrap()).unwrap();
    assert_eq!(types.map(Result::unwrap).count(), 1);
}

#[test]
fn an_end_of_a_join_takes_1024_bytes() {
    let site = capped("64KiB");
    let remove = |bytes| {
        let start = "nats://localhost:1/";
        site.realm().remove_join("main", &(start.to_owned() + &"s".repeat(bytes - start.len())))
    };
    assert_refused(remove(1024), ErrorKind::NotFound, &["join"]);
    assert_refused(remove(1025), InvalidInput, &["1024"]);
}
