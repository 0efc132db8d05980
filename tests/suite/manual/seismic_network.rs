//! Checks the worked example's configurations, beside the files that the page says to make.

use std::fs;

use super::{blocks, read};
use crate::harness::Site;

#[test]
fn both_sites_of_the_seismic_network_have_valid_configurations() {
    let site = Site::new();
    let made = rcgen::generate_simple_self_signed(["standby.example.org".to_owned()]).unwrap();
    fs::write(site.path("standby.pem"), made.cert.pem()).unwrap();
    fs::write(site.path("standby.key"), made.signing_key.serialize_pem()).unwrap();
    fs::write(site.path("hub.token"), "0123456789abcdef".repeat(3)).unwrap();
    fs::write(site.path("mail-password"), "a password").unwrap();

    let page = read("docs/seismic-network.md");
    let files = Vec::from_iter(blocks(&page).into_iter().filter(|[it, _]| *it == "toml"));
    assert_eq!(files.len(), 2);
    for [_, content] in files {
        fs::write(site.path("ringbus.toml"), content).unwrap();
        let mut check = site.command(&["serve", "--check", "--config=ringbus.toml", "--dir=realm"]);
        let output = check.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
}
