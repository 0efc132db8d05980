//! A real mount of a file system whose pages another party keeps.
//!
//! It is FUSE, served by this test, which needs `/dev/fuse`. It is empty, and answers only what it
//! takes to open its root and ask what it is.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::process::{Command, Stdio};
use std::thread;

use nix::errno::Errno;

use super::refused_start;
use crate::harness::{Site, assert_says, parent_channel};

const LOOKUP: u32 = 1;
const GETATTR: u32 = 3;
const STATFS: u32 = 17;
const INIT: u32 = 26;
const OPENDIR: u32 = 27;

fn serve(mut device: File) {
    let mut request = vec![0; 1 << 20];
    while device.read(&mut request).is_ok() {
        let word = |at: usize| u32::from_ne_bytes(request[at..at + 4].try_into().unwrap());
        let mut reply = [0; 26];
        let (words, error) = match word(4) {
            INIT => {
                reply[..2].copy_from_slice(&[7, 31]);
                (16, 0)
            }
            GETATTR => {
                (reply[19], reply[20]) = (0o040_700, 2);
                (26, 0)
            }
            STATFS => (20, 0),
            OPENDIR => (4, 0),
            LOOKUP => (0, -(Errno::ENOENT as i32)),
            _ => (0, -(Errno::ENOSYS as i32)),
        };
        let head = [16 + 4 * words as u32, error as u32, word(8), word(12)];
        let bytes = head.iter().chain(&reply[..words]).flat_map(|word| word.to_ne_bytes());
        // Some requests take no reply, and the kernel refuses one.
        let _ = device.write(&Vec::from_iter(bytes));
    }
}

#[test]
fn a_directory_on_such_a_mount_is_refused_at_start_with_the_reason() {
    if parent_channel().is_none() {
        let parent = Site::start("64KiB");
        return assert!(parent.rerun(&["unshare", "--map-root-user", "--mount"]).wait().success());
    }
    let site = Site::new();
    fs::create_dir(site.dir()).unwrap();
    let device = File::options().read(true).write(true).open("/dev/fuse").expect("/dev/fuse");
    let mut mount = Command::new("mount");
    mount.args(["-i", "-t", "fuse", "-o", "fd=0,rootmode=40000,user_id=0,group_id=0", "none"]);
    mount.arg(site.dir()).stdin(Stdio::from(device.try_clone().unwrap()));
    assert!(mount.status().unwrap().success());
    thread::spawn(|| serve(device));

    assert_says(&refused_start(&site), &["it is on FUSE", "use a local file system"]);
    let checked = site.command(&["serve", "--check", "--dir"]).arg(site.dir().join("new")).output();
    assert_says(&String::from_utf8_lossy(&checked.unwrap().stderr), &["it is on FUSE"]);
    let linked = Site::new();
    fs::create_dir(linked.dir()).unwrap();
    std::os::unix::fs::symlink(site.dir().join("main.ring"), linked.ring_path()).unwrap();
    assert_says(&refused_start(&linked), &["main.ring", "it is on FUSE"]);
    assert!(Command::new("umount").arg("--lazy").arg(site.dir()).status().unwrap().success());
}
