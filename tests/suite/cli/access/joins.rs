//! Joins and mounts between realms that ask for tokens and TLS.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use nix::sys::signal::Signal;
use ringbus::ErrorKind::{AlreadyExists, Denied, InUse, InvalidInput, NoServer, NotFound};
use ringbus::server::{Config, Right, Rule, Server, Who};
use ringbus::{
    Channel, Credentials, JoinOptions, Realm, Selection, Start, SubscriberOptions, Token,
};

use crate::cli::configured::{LOOPBACK, SECRET, TLS, rule, token};
use crate::harness::{
    PATIENCE, Seen, Site, assert_refused, assert_says, numbered, send_numbered, take, wait_for,
};

/// A realm with TLS and a token for each kind of right, and its address.
fn far_site() -> (Site, String) {
    let mut site = Site::new();
    site.certify("localhost");
    let rules = [
        rule("both", "rights = ['take', 'join']"),
        rule("station", "rights = ['publish']"),
        rule("reader", "rights = ['read']"),
        rule("picks", "rights = ['read', 'join']\ntypes = 'pick'"),
    ];
    site.serve_file(&[], &format!("{LOOPBACK}{TLS}{}", rules.concat()));
    let address = format!("ringbus+tls://localhost:{}", site.port());
    (site, address)
}

fn credentials(far: &Site, name: &str) -> Credentials {
    let mut credentials = Credentials::default();
    credentials.token = Some(Token::new(token(name)));
    credentials.authorities = Some(far.path("ca.pem"));
    credentials
}

fn send(channel: &Channel, types: &[&str]) {
    types.iter().for_each(|name| _ = channel.publisher().unwrap().send(name, b"").unwrap());
}

/// The types of the channel's first messages, once it has that many.
fn first_types(channel: &Channel, count: usize) -> Vec<String> {
    let events = take(&mut channel.reader(Selection::all(), Start::Oldest).unwrap(), count);
    Vec::from_iter(events.into_iter().map(|event| match event {
        Seen::Message(_, type_name, _) => type_name,
        Seen::Gap(gap) => panic!("missed {gap}"),
    }))
}

fn last_error(realm: &Realm) -> String {
    wait_for("a failure", || realm.joins().unwrap().into_iter().find_map(|info| info.last_error))
}

#[test]
fn a_join_needs_the_rights_and_the_trust_that_any_client_would() {
    let ((far, address), near) = (far_site(), Site::configured(LOOPBACK));
    let (realm, end) = (near.realm(), format!("{address}/main"));
    let push =
        |with| realm.add_join("main", &end, &JoinOptions::new().destination_credentials(with));
    assert_refused(push(credentials(&far, "station")), Denied, &["no right to join"]);
    assert_refused(push(credentials(&far, "unknown")), Denied, &["token"]);
    near.certify("localhost");
    assert_refused(push(credentials(&near, "both")), Denied, &["authority"]);
    assert_eq!(realm.joins().unwrap(), []);

    push(credentials(&far, "both")).unwrap();
    let pull = JoinOptions::new().source_credentials(credentials(&far, "picks"));
    realm.add_join(&end, "main", &pull).unwrap();
    send(&near.channel(), &["pushed"]);
    assert_eq!(first_types(&far.channel(), 1), ["pushed"]);
    send(&far.channel(), &["private", "pick"]);
    assert_eq!(first_types(&near.channel(), 2), ["pushed", "pick"]);

    let guest = ringbus::connect(near.address()).unwrap();
    assert_refused(guest.add_join("main", "/eur/main", &JoinOptions::new()), Denied, &["admin"]);
    assert_refused(guest.pause_join("main", &end, true), Denied, &["admin"]);
    assert_refused(guest.remove_join("main", &end), Denied, &["admin"]);
    assert_refused(guest.mount("eur", &address, &Credentials::default()), Denied, &["admin"]);
    assert!(!format!("{:?}{pull:?}", guest.joins().unwrap()).contains(SECRET));
    assert_eq!(far.connect_as("picks").unwrap().joins().unwrap(), []);
    [near, far].iter().for_each(Site::assert_log_has_no_token);
}

#[test]
fn a_type_that_the_token_may_not_publish_holds_the_join_until_it_may() {
    let ((far, address), near) = (far_site(), Site::configured(LOOPBACK));
    let options = JoinOptions::new().destination_credentials(credentials(&far, "picks"));
    near.realm().add_join("main", &format!("{address}/main"), &options).unwrap();
    send(&near.channel(), &["pick", "other", "pick"]);
    assert_says(&last_error(&near.realm()), &["access denied", "other"]);

    let listen = LOOPBACK.to_owned() + TLS;
    far.reload(&(listen + &rule("picks", "rights = ['join']")));
    assert_eq!(first_types(&far.channel(), 3), ["pick", "other", "pick"]);
}

#[test]
fn a_mounted_channel_serves_clients_and_joins_through_a_restart() {
    let ((far, address), mut near) = (far_site(), Site::configured(LOOPBACK));
    let realm = near.realm();
    realm.mount("eur", &address, &credentials(&far, "both")).unwrap();
    far.channel().add_subscriber("jobs", &SubscriberOptions::new()).unwrap();
    let channel = realm.channel("/eur/main").unwrap();
    let mut publisher = channel.publisher().unwrap();
    let mut reader = channel.reader(Selection::all(), Start::Now).unwrap();
    send_numbered(&mut publisher, 1..=2);
    near.crash();
    send_numbered(&mut publisher, 3..=4);
    assert_eq!(take(&mut reader, 4), numbered(1..=4));
    assert_eq!(channel.status().unwrap().ring.unwrap().messages, 4);
    let mut worker = channel.subscriber("jobs").unwrap();
    let taken = worker.take(10, PATIENCE).unwrap();
    worker.ack(taken.seqs()).unwrap();
    assert_eq!(channel.subscribers().unwrap()[0].done, 4);

    realm.add_join("main", "/eur/main", &JoinOptions::new()).unwrap();
    realm.add_join("/eur/main", "main", &JoinOptions::new()).unwrap();
    send(&near.channel(), &["near"]);
    assert_eq!(first_types(&channel, 5)[4], "near");
    send(&channel, &["far"]);
    assert_eq!(first_types(&near.channel(), 2), ["near", "far"]);

    assert_refused(realm.unmount("eur"), InUse, &["main"]);
    realm.remove_join("main", "/eur/main").unwrap();
    realm.remove_join("/eur/main", "main").unwrap();
    realm.unmount("eur").unwrap();
    assert_refused(realm.channel("/eur/main"), NotFound, &["no mount"]);
}

#[test]
fn a_removed_mount_ends_the_connections_of_its_own_clients() {
    let ((far, address), near) = (far_site(), Site::configured(LOOPBACK));
    let realm = near.realm();
    let [mut removed, mut kept] = ["eur", "usa"].map(|name| {
        realm.mount(name, &address, &credentials(&far, "both")).unwrap();
        let channel = realm.channel(&format!("/{name}/main")).unwrap();
        channel.reader(Selection::all(), Start::Now).unwrap()
    });
    realm.unmount("eur").unwrap();
    assert_refused(removed.next(PATIENCE).map(drop), NotFound, &["no mount"]);
    send_numbered(&mut far.publisher(), 1..=2);
    assert_eq!(take(&mut kept, 2), numbered(1..=2));
}

#[test]
fn a_client_of_a_mount_needs_the_right_on_both_sides_and_never_sees_its_token() {
    let (far, address) = far_site();
    let rules = [
        rule("local", "rights = ['read', 'publish']\nchannels = ['main']"),
        rule("looks", "rights = ['read']"),
        rule("typed", "rights = ['read', 'publish']\ntypes = 'pick'"),
    ];
    let near = Site::configured(&(LOOPBACK.to_owned() + &rules.concat()));
    near.realm().mount("eur", &address, &credentials(&far, "both")).unwrap();
    near.realm().mount("view", &address, &credentials(&far, "reader")).unwrap();
    let mounted = |name| near.connect_as(name).unwrap().channel("/eur/main");
    let read = |channel: Channel| channel.reader(Selection::all(), Start::Now);
    assert_refused(mounted("local"), Denied, &["/eur/main"]);
    read(mounted("looks").unwrap()).unwrap();
    assert_refused(mounted("looks").unwrap().publisher(), Denied, &["publish"]);
    assert_refused(read(mounted("typed").unwrap()), Denied, &["limited by type"]);
    assert_refused(near.realm().channel("/view/main").unwrap().publisher(), Denied, &["publish"]);
    assert_refused(near.realm().delete_channel("/eur/side"), Denied, &["admin"]);

    let mounts = near.realm().mounts().unwrap();
    assert_eq!((mounts.len(), &*mounts[0].name, &mounts[0].address), (2, "eur", &address));
    assert!(!format!("{mounts:?}").contains(SECRET));
    let file = fs::metadata(near.dir().join("joins.json")).unwrap();
    assert_eq!(file.permissions().mode() & 0o077, 0);
    [near, far].iter().for_each(Site::assert_log_has_no_token);
}

#[test]
fn a_bad_mount_is_refused_and_an_unreachable_one_says_so() {
    let ((mut far, address), near) = (far_site(), Site::configured(LOOPBACK));
    let (realm, both) = (near.realm(), credentials(&far, "both"));
    assert_refused(realm.mount("a/b", &address, &both), InvalidInput, &["a/b"]);
    assert_refused(realm.mount("eur", "./realm", &both), InvalidInput, &["HOST:PORT"]);
    assert_refused(realm.mount("eur", &address, &credentials(&far, "unknown")), Denied, &["token"]);
    assert_eq!(realm.mounts().unwrap(), []);

    realm.mount("eur", &address, &both).unwrap();
    assert_refused(realm.mount("eur", &address, &both), AlreadyExists, &["eur"]);
    assert_refused(realm.channel("/eur/none"), NotFound, &["none"]);
    far.certify("localhost");
    far.reload(&fs::read_to_string(far.path("ringbus.toml")).unwrap());
    assert_refused(realm.channel("/eur/main"), Denied, &["mount \"eur\"", "authority"]);
    far.stop(Signal::SIGKILL);
    assert_refused(realm.channel("/eur/main"), NoServer, &["mount \"eur\"", "no server answers"]);
}

#[test]
fn a_rule_may_name_one_mounted_channel() {
    let ((far, address), near) = (far_site(), Site::new());
    let mut only = Rule::new(Who::Token(Token::new(token("looks"))), [Right::Read]);
    only.channels = Some(vec!["/eur/main".into()]);
    let mut config = Config::new(near.dir());
    (config.size, config.access) = (Some(64 << 10), vec![only]);
    config.listen = vec!["127.0.0.1:0".parse().unwrap()];
    let _server = Server::start(config).unwrap();
    near.realm().mount("eur", &address, &credentials(&far, "both")).unwrap();
    let guest = near.connect_as("looks").unwrap();
    guest.channel("/eur/main").unwrap().reader(Selection::all(), Start::Now).unwrap();
    assert_refused(guest.channel("/eur/side"), Denied, &["/eur/side"]);
}
