//! Which rights subscribers need.

use ringbus::ErrorKind::Denied;
use ringbus::{Seq, SubscriberOptions};

use crate::cli::configured::{LOOPBACK, rule};
use crate::harness::Site;

#[test]
fn working_needs_the_right_to_read_all_types_and_managing_needs_admin() {
    let cases = [
        ("publisher", "rights = ['publish']", ""),
        ("picks", "rights = ['read']\ntypes = 'pick.*'", ""),
        ("reader", "rights = ['read']", "work list status"),
        ("admin", "rights = ['admin']", "work list status add change requeue remove"),
    ];
    let rules = cases.map(|(name, keys, _)| rule(name, keys)).concat();
    let site = Site::configured(&format!("{LOOPBACK}{rules}"));
    let options = SubscriberOptions::new();
    site.channel().add_subscriber("jobs", &options).unwrap();
    site.publisher().send("pick.A", b"").unwrap();
    for (name, _, expected) in cases {
        let channel = site.connect_as(name).unwrap().channel("main").unwrap();
        let tries = [
            ("work", channel.subscriber("jobs").map(drop)),
            ("list", channel.subscribers().map(drop)),
            ("status", channel.message_status("jobs", Seq::new(1)).map(drop)),
            ("add", channel.add_subscriber("new", &options)),
            ("change", channel.change_subscriber("jobs", &options)),
            ("requeue", channel.requeue("jobs", None).map(drop)),
            ("remove", channel.remove_subscriber("jobs")),
        ];
        assert!(tries.iter().flat_map(|(_, it)| it.as_ref().err()).all(|it| it.kind() == Denied));
        let allowed = tries.iter().filter(|(_, it)| it.is_ok()).map(|(what, _)| *what);
        assert_eq!(Vec::from_iter(allowed).join(" "), expected, "{name}");
    }
}
