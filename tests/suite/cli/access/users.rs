//! Other users of the same machine.
//!
//! Root can be another user. Anyone else runs the server in a user namespace that has no name for
//! its own user, where every client is a stranger in the group `GROUP`.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use ringbus::{JoinOptions, SubscriberOptions};

use crate::cli::configured::{rule, under};
use crate::cli::{Ran, wait_for_output};
use crate::harness::{Process, Site};

const GROUP: &str = "4242";
/// A server that runs under this takes every local client for a stranger.
pub const AMONG_STRANGERS: &[&str] = &["unshare", "--map-group", GROUP];

/// A site, and the way to be a stranger there.
struct Visit {
    site: Site,
    as_stranger: &'static [&'static str],
}

/// Runs a test for each kind of stranger that this user can be.
fn for_each_stranger(test: impl Fn(&Visit)) {
    let mut ways: Vec<(&[&str], &[&str])> = vec![(AMONG_STRANGERS, &[])];
    if rustix::process::geteuid().is_root() {
        ways.push((&[], &["setpriv", "--reuid=4141", "--regid=4141", "--groups", GROUP]));
    }
    for (around_server, as_stranger) in ways {
        let mut site = Site::new();
        fs::set_permissions(site.path(""), Permissions::from_mode(0o755)).unwrap();
        // The program may lie where only we can reach it.
        let copy =
            Command::new("install").arg(env!("CARGO_BIN_EXE_ringbus")).arg(site.path("")).status();
        assert!(copy.unwrap().success());
        site.serve_file(around_server, "size = '1MiB'");
        test(&Visit { site, as_stranger });
    }
}

impl Visit {
    fn admit(&self, group: &str, keys: &str) {
        let ours = rule("ours", "rights = ['admin']");
        self.site.reload(&format!("{ours}[[access]]\ngroup = {group}\n{keys}"));
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new("./ringbus");
        command.args(arguments).env("RINGBUS_DIR", self.site.dir()).current_dir(self.site.path(""));
        under(self.as_stranger, &command)
    }

    fn run(&self, arguments: &[&str]) -> Ran {
        Ran::new(self.command(arguments), b"")
    }

    /// Follows the channel until it has printed this, and gives how the ring is mapped, if it is.
    fn follow(&self, expected: &str) -> (Process, Option<String>) {
        let mut command = self.command(&["tail", "--from=oldest", "--format=raw"]);
        let out = File::create(self.site.path("out")).unwrap();
        let tail = Process::spawn(
            command.stdout(out).stderr(File::create(self.site.path("err")).unwrap()),
        );
        wait_for_output(&self.site, expected);
        let maps = fs::read_to_string(format!("/proc/{}/maps", tail.0.id())).unwrap();
        let ring = maps.lines().find(|line| line.ends_with("main.ring"));
        (tail, ring.map(|line| line.split(' ').nth(1).unwrap().to_owned()))
    }
}

#[test]
fn another_user_is_kept_out_unless_a_rule_names_its_group() {
    for_each_stranger(|visit| {
        visit.run(&["stat"]).ends(1, "denied");
        visit.admit("4343", "rights = ['read']");
        visit.run(&["stat"]).ends(1, "may not use this realm");
        visit.admit(GROUP, "rights = ['map']");
        visit.run(&["stat"]).ends(1, "may not use this realm");
        visit.admit(GROUP, "rights = ['read']");
        visit.run(&["stat"]).ok();
        visit.site.reload("");
        visit.run(&["stat"]).ends(1, "denied");
    });
}

#[test]
fn a_group_is_let_in_as_readers_or_as_publishers() {
    for_each_stranger(|visit| {
        visit.admit(GROUP, "rights = ['publish', 'map']");
        visit.run(&["pub", "t", "unmapped"]).ok();
        visit.run(&["tail", "--no-follow"]).ends(1, "no right to read");
        visit.admit(GROUP, "rights = ['publish', 'read', 'map']");
        visit.run(&["pub", "t", "mapped"]).ok();
        visit.run(&["channel", "create", "new"]).ends(1, "admin token");
        visit.admit(GROUP, "rights = ['read', 'map']");
        visit.run(&["pub", "t", "x"]).ends(1, "no right to publish");
        assert_eq!(visit.follow("unmapped\nmapped\n").1.as_deref(), Some("r--s"));
    });
}

#[test]
fn without_the_right_to_map_a_user_holds_none_of_the_realms_files_and_can_be_cut_off() {
    for_each_stranger(|visit| {
        let others = "[[access]]\ngroup = 4343\nrights = ['map']";
        visit.admit(GROUP, &format!("rights = ['take', 'publish']\n{others}"));
        visit.run(&["pub", "t", "sent"]).ok();
        let (mut tail, mapping) = visit.follow("sent\n");
        let open = fs::read_dir(format!("/proc/{}/fd", tail.0.id())).unwrap();
        let mut open = open.filter_map(|entry| fs::read_link(entry.ok()?.path()).ok());
        let is_the_realms = |path: &PathBuf| path.parent() == Some(&visit.site.dir());
        assert_eq!((mapping, open.find(is_the_realms)), (None, None));
        visit.admit("4343", "rights = ['read']");
        assert_eq!(tail.wait().code(), Some(1));
    });
}

#[test]
fn a_user_who_is_limited_by_type_gets_no_mapping() {
    for_each_stranger(|visit| {
        let map = format!("[[access]]\ngroup = {GROUP}\nrights = ['map']");
        visit.admit(GROUP, &format!("rights = ['read', 'publish']\ntypes = 'public'\n{map}"));
        visit.site.run_as("ours", &["pub", "private", "hidden"]).ok();
        visit.run(&["pub", "private", "x"]).ends(1, "no right to publish type");
        visit.run(&["pub", "public", "shown"]).ok();
        assert_eq!(visit.follow("shown\n").1, None);
    });
}

#[test]
fn opening_the_directory_to_a_group_lays_no_file_open() {
    let site = Site::configured("size = '1MiB'\n[channels.side]\nsize = '64KiB'");
    site.channel().add_subscriber("jobs", &SubscriberOptions::new()).unwrap();
    site.realm().add_join("side", "main", &JoinOptions::new()).unwrap();
    let entries = site.dir().read_dir().unwrap().map(|entry| entry.unwrap().path());
    let is_data = |path: &PathBuf| !path.ends_with("server.pid") && !path.ends_with("ringbus.sock");
    let files = Vec::from_iter(entries.filter(is_data));
    // As a restore from a backup may leave them.
    files.iter().for_each(|it| fs::set_permissions(it, Permissions::from_mode(0o644)).unwrap());
    site.reload(&format!("[[access]]\ngroup = {GROUP}\nrights = ['read']"));
    let mode = |path: &PathBuf| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(mode(&site.dir()), 0o711);
    files.iter().for_each(|file| assert_eq!(mode(file), 0o600, "{file:?}"));
}
