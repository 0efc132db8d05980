//! Channels come and go by name.

use std::{fs, thread};

use nix::sys::signal::Signal::{SIGKILL, SIGTERM};
use ringbus::ErrorKind::{AlreadyExists, Denied, ForeignBookmark, InvalidInput, NotFound};
use ringbus::server::{Right, Who};
use ringbus::{Connector, Excess, Token};

use super::*;
use crate::harness::{PATIENCE, assert_refused, assert_says, numbered, send_numbered, wait_until};

#[test]
fn channels_keep_their_own_messages_through_restarts() {
    let mut site = Site::start("64KiB");
    let realm = realm(&site);
    let channels = ["picks", "main.ring", "B-2_x"].map(|name| create(&realm, name));
    for (channel, count) in channels.iter().zip(1..) {
        send_numbered(&mut channel.publisher().unwrap(), 1..=count);
    }
    for signal in [SIGKILL, SIGTERM] {
        site.stop(signal);
        site.serve(&[]);
        assert_eq!(names(&realm), ["B-2_x", "main", "main.ring", "picks"]);
        for (channel, count) in channels.iter().zip(1..) {
            assert_eq!(read(channel, Start::Oldest), numbered(1..=count));
        }
        assert_eq!(site.read(Start::Oldest), []);
    }
}

#[test]
fn a_name_cannot_leave_the_directory() {
    let site = Site::start("64KiB");
    let (realm, long) = (realm(&site), "x".repeat(65));
    for name in ["", ".", "..", "../up", "a/b", "/abs", "-x", "a b", "a\0b", "é", &long] {
        let rule = ["invalid channel name", "up to 64"];
        assert_refused(realm.create_channel(name, ChannelOptions::default()), InvalidInput, &rule);
        assert_refused(realm.resize_channel(name, 64 * KIB, Excess::Refuse), InvalidInput, &rule);
        assert_refused(realm.delete_channel(name), InvalidInput, &rule);
    }
    assert_refused(realm.delete_channel("main"), InvalidInput, &["cannot be deleted"]);
    assert_eq!(files(&site), ["main.ring", "main.roster"]);
    create(&realm, &long[1..]);
}

#[test]
fn of_racing_creators_one_wins_and_all_find_the_channel() {
    let site = Site::start("64KiB");
    let (realm, options) = (realm(&site), ChannelOptions::default().with_size(64 * KIB));
    let race = || {
        let refusal = realm.create_channel("picks", options.clone()).err();
        realm.channel("picks").unwrap();
        refusal.map(|error| error.kind())
    };
    let mut outcomes =
        thread::scope(|scope| [(); 8].map(|()| scope.spawn(race)).map(|it| it.join().unwrap()));
    outcomes.sort_by_key(Option::is_some);
    assert_eq!((outcomes[0], &outcomes[1..]), (None, &[Some(AlreadyExists); 7][..]));
}

#[test]
fn a_ring_that_cannot_be_opened_is_listed_with_its_cause_and_left_alone() {
    let mut site = Site::start("64KiB");
    let realm = realm(&site);
    let good = create(&realm, "good");
    let options = ChannelOptions::default();
    fs::write(site.dir().join("bad.ring"), "precious").unwrap();
    assert_refused(realm.create_channel("bad", options), AlreadyExists, &["bad.ring"]);
    fs::write(site.dir().join("half.ring.new"), "").unwrap();
    site.stop(SIGTERM);
    site.serve(&[]);

    let listed = realm.channels().unwrap();
    assert_eq!(listed.iter().map(|it| it.healthy).collect::<Vec<_>>(), [false, true, true]);
    assert_says(listed[0].problem.as_ref().unwrap(), &["bad.ring", "not a ring file"]);
    assert_eq!(run(&site, &["pub", "--channel", "bad", "t", "x"]).0, 1);
    assert_eq!(fs::read_to_string(site.dir().join("bad.ring")).unwrap(), "precious");
    send_numbered(&mut good.publisher().unwrap(), 1..=1);
    realm.delete_channel("bad").unwrap();
    assert_eq!(files(&site), ["good.ring", "good.roster", "main.ring", "main.roster"]);
}

#[test]
fn deleting_tells_all_clients_and_a_new_channel_refuses_the_old_bookmarks() {
    let site = Site::new();
    let (_server, address) = listening(&site, 64 * KIB, vec![]);
    let local = realm(&site);
    for client in [&local, &ringbus::connect(address).unwrap()] {
        create(&local, "picks");
        let channel = client.channel("picks").unwrap();
        let mut publisher = channel.publisher().unwrap();
        let bookmark = send_numbered(&mut publisher, 1..=3);
        let mut reader = channel.reader(Selection::all(), Start::Now).unwrap();

        local.delete_channel("picks").unwrap();
        assert_eq!(files(&site), ["main.ring", "main.roster"]);
        assert_refused(client.channel("picks"), NotFound, &["ringbus channel create picks"]);
        send_numbered(&mut create(&local, "picks").publisher().unwrap(), 1..=5);
        assert_refused(publisher.send("t", b"x"), NotFound, &["deleted"]);
        assert_refused(reader.next(PATIENCE), NotFound, &["deleted"]);
        let resumed = channel.reader(Selection::all(), Start::After(bookmark));
        assert_refused(resumed, ForeignBookmark, &["another ring"]);

        drop((publisher, reader));
        wait_until("the files to be freed", || !holds_unnamed_file(&site, std::process::id()));
        local.delete_channel("picks").unwrap();
    }
}

#[test]
fn changes_need_the_admin_right_and_the_list_shows_only_what_a_client_may_see() {
    let site = Site::new();
    let token = |right| Token::new(format!("the token to {right:?} with"));
    let rules = [Right::Admin, Right::Read].map(|right| {
        let mut rule = Rule::new(Who::Token(token(right)), [right]);
        rule.channels = Some(vec!["picks".to_owned()]);
        rule
    });
    let (_server, address) = listening(&site, 64 * KIB, rules.into());
    let [admin, reader] = [Right::Admin, Right::Read]
        .map(|right| Connector::new().token(token(right)).connect(&address).unwrap());
    create(&admin, "picks");
    for (realm, name) in [(&reader, "picks"), (&admin, "main"), (&admin, "other")] {
        assert_refused(realm.create_channel(name, ChannelOptions::default()), Denied, &[name]);
        assert_refused(realm.resize_channel(name, 128 * KIB, Excess::Refuse), Denied, &[name]);
        assert_refused(realm.delete_channel(name), Denied, &[name]);
    }
    assert_eq!(names(&reader), ["picks"]);
    admin.delete_channel("picks").unwrap();
}

#[test]
fn each_of_many_channels_is_flushed() {
    let mut site = Site::new();
    site.serve(&["--size", "64KiB", "--flush-interval", "10ms"]);
    let realm = realm(&site);
    let channels: Vec<_> = (0..20).map(|number| create(&realm, &format!("c{number}"))).collect();
    for channel in &channels {
        wait_until("the first flush", || channel.status().unwrap().syncs == 1);
        send_numbered(&mut channel.publisher().unwrap(), 1..=1);
        wait_until("the next flush", || channel.status().unwrap().syncs == 2);
    }
}

#[test]
fn the_command_line_creates_lists_resizes_and_deletes() {
    let site = Site::start("64KiB");
    let says = |line: &str, code, words: &[&str]| {
        let (exit, printed) = run(&site, &line.split(' ').collect::<Vec<_>>());
        assert_eq!(exit, code, "{printed}");
        assert_says(&printed, words);
    };
    says("channel create picks --size 128KiB", 0, &[]);
    says("channel create picks", 1, &["exists already"]);
    says("channel create ../picks", 2, &["invalid channel name"]);
    send_numbered(&mut realm(&site).channel("picks").unwrap().publisher().unwrap(), 1..=600);
    says("channel list", 0, &["picks    128.0 KiB  75.0 KiB       600"]);
    says("channel resize picks --size 64KiB", 1, &["oldest 88 of its 600", "--drop-oldest"]);
    says("channel resize picks --size 64KiB --drop-oldest", 0, &["dropped the oldest 88"]);
    says("channel list --json", 0, &[r#""channel":"picks""#, r#""messages":512"#]);
    says("channel delete picks", 0, &[]);
    says("channel delete picks", 1, &["no channel \"picks\""]);
}
