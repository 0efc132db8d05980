//! How rules add up, what holds without any, and what a pattern of types covers.

use ringbus::ErrorKind::Denied;
use ringbus::{Batch, ChannelOptions, Excess, Realm, Selection, Seq, Start};

use crate::cli::configured::{LOOPBACK, rule};
use crate::harness::{Seen, Site, assert_refused, drain, numbered, send_numbered};

/// The things that this client may do in the channel.
fn abilities(realm: &Realm, name: &str) -> String {
    let channel = || realm.channel(name);
    let tries = [
        ("status", channel().and_then(|it| it.status()).map(drop)),
        ("publish", channel().and_then(|it| it.publisher()?.send("pick.A", b"")).map(drop)),
        ("read", channel().and_then(|it| it.reader(Selection::all(), Start::Now)).map(drop)),
        (
            "types",
            channel().and_then(|it| it.types(Selection::all())?.try_for_each(|it| it.map(drop))),
        ),
        ("clients", channel().and_then(|it| it.clients()).map(drop)),
        ("resize", realm.resize_channel(name, 4 << 20, Excess::Refuse).map(drop)),
    ];
    let allowed = tries.into_iter().filter_map(|(what, outcome)| {
        outcome.inspect_err(|error| assert_eq!(error.kind(), Denied, "{error}")).ok().map(|()| what)
    });
    allowed.collect::<Vec<_>>().join(" ")
}

#[test]
fn the_rights_of_an_address_and_a_token_add_up() {
    let by_address =
        |address, right| format!("[[access]]\naddress = '{address}'\nrights = ['{right}']\n");
    let rules = [
        by_address("127.0.0.0/8", "read"),
        by_address("127.0.0.2", "publish"),
        rule("a", "rights = ['publish']"),
    ];
    let site = Site::configured(&format!("{LOOPBACK}{}", rules.concat()));
    assert_eq!(
        abilities(&ringbus::connect(site.address()).unwrap(), "main"),
        "status read types clients"
    );
    assert_eq!(
        abilities(&site.connect_as("a").unwrap(), "main"),
        "status publish read types clients"
    );
    assert_refused(site.connect_as("mistyped"), Denied, &["does not know this token"]);
}

#[test]
fn administration_needs_the_socket_or_an_admin_token() {
    let site = Site::configured(LOOPBACK);
    let (small, local) =
        (ChannelOptions::default().with_size(64 << 10), ringbus::connect(site.dir()).unwrap());
    local.create_channel("side", small.clone()).unwrap();
    let remote = site.connect_as("admin").unwrap();
    assert_eq!(abilities(&remote, "main"), "status publish read types clients");
    assert_refused(remote.create_channel("new", small.clone()), Denied, &["admin token"]);
    assert_refused(remote.delete_channel("side"), Denied, &["admin token"]);

    site.reload(&format!("{LOOPBACK}{}", rule("admin", "rights = ['admin']")));
    remote.create_channel("new", small).unwrap();
    remote.delete_channel("side").unwrap();
    assert!(local.channels().unwrap().iter().map(|status| &status.channel).eq(["main", "new"]));
}

#[test]
fn a_type_pattern_must_match_the_whole_type() {
    let site = Site::configured(&format!(
        "{LOOPBACK}{}",
        rule("a", "rights = ['read', 'publish']\ntypes = 'pick|numbered'")
    ));
    let channel = site.connect_as("a").unwrap().channel("main").unwrap();
    let allowed = send_numbered(&mut channel.publisher().unwrap(), 1..=1);
    for other in ["pick.A", "picknumbered", "unnumbered", "PICK"] {
        let mut batch = Batch::new();
        batch.push("pick", b"").and_then(|()| batch.push(other, b"")).unwrap();
        assert_refused(channel.publisher().unwrap().send_batch(&batch), Denied, &[other]);
        site.publisher().send(other, b"hidden").unwrap();
    }
    assert_eq!(site.summary().messages, 5);

    let read = |selection, start| drain(&mut channel.reader(selection, start).unwrap());
    assert_eq!(read(Selection::all(), Start::Oldest), numbered(1..=1));
    assert_eq!(read(Selection::all(), Start::Last(1)), numbered(1..=1));
    assert_eq!(read(Selection::matching("pick").unwrap(), Start::Oldest), [] as [Seen; 0]);
    let types = channel.types(Selection::all()).unwrap();
    assert!(types.map(|summary| summary.unwrap().type_name).eq(["numbered"]));
    let mut reader = channel.reader(Selection::all(), Start::Now).unwrap();
    assert_eq!(reader.fetch(allowed.seq()).unwrap().unwrap().type_name(), "numbered");
    // Neither the hidden message comes, nor the next that may be seen.
    send_numbered(&mut site.publisher(), 6..=6);
    assert_refused(reader.fetch(Seq::new(5)), Denied, &["5"]);
}
