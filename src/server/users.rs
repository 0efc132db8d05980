//! Who a local client is, from what the kernel says of its socket.

use std::ffi::CString;
use std::fs;
use std::sync::LazyLock;

use nix::unistd::{Gid, Uid, User, getgrouplist};
use tokio::net::unix::UCred;

/// The number under which the kernel shows every user that the server's namespace cannot name.
/// There is none if it can name all.
static UNNAMED: LazyLock<Option<u32>> = LazyLock::new(|| {
    let map = fs::read_to_string("/proc/self/uid_map");
    let names_all = map.map_or(true, |map| map.split_whitespace().eq(["0", "0", "4294967295"]));
    let number = fs::read_to_string("/proc/sys/kernel/overflowuid").ok();
    (!names_all).then(|| number.and_then(|text| text.trim().parse().ok()).unwrap_or(65534))
});

/// Whether this is root or the server's own user, who could open its files anyway.
pub(super) fn is_owner(user: u32) -> bool {
    (user == 0 || user == rustix::process::geteuid().as_raw()) && Some(user) != *UNNAMED
}

/// The groups of the process, and those that the system's database gives its user. It may block.
pub(super) fn groups_of(client: UCred) -> Vec<Gid> {
    let group = Gid::from_raw(client.gid());
    let mut groups = vec![group];
    if Some(client.uid()) != *UNNAMED {
        groups
            .extend(supplementary(client).into_iter().chain(listed(client.uid(), group)).flatten());
    }
    groups
}

/// A service manager or a container gives a process groups that no database lists.
fn supplementary(client: UCred) -> Option<Vec<Gid>> {
    let status = fs::read(format!("/proc/{}/status", client.pid()?)).ok()?;
    let status = String::from_utf8_lossy(&status);
    let numbers = |name| {
        let line = status.lines().find_map(|line| line.strip_prefix(name))?;
        Some(line.split_whitespace().filter_map(|number| number.parse::<u32>().ok()))
    };
    // The process id may have passed to another user since it connected.
    let is_same_user = numbers("Uid:")?.all(|user| user == client.uid());
    is_same_user.then_some(numbers("Groups:")?.map(Gid::from_raw).collect())
}

fn listed(user: u32, group: Gid) -> Option<Vec<Gid>> {
    let name = CString::new(User::from_uid(Uid::from_raw(user)).ok()??.name).ok()?;
    getgrouplist(&name, group).ok()
}
