//! Tests that hold for any transport. Each file named here runs once mapped and once over TCP,
//! and must reach its server only through `Site::realm` or `Site::channel`.

#![allow(clippy::duplicate_mod, reason = "each test is written once and run twice")]

mod background;
mod bookmarks;
mod groups;
mod limits;
mod properties;
mod publishing;
mod reading;
mod reports;
mod starts;
mod subscribers;

#[test]
fn clients_use_the_transport_that_the_module_is_named_for() {
    let site = crate::harness::Site::start("64KiB");
    let _attached = (site.publisher(), site.reader(ringbus::Start::Now));
    let clients = site.channel().clients().unwrap();
    let are_remote = Vec::from_iter(clients.iter().map(|client| client.address.is_some()));
    assert_eq!(are_remote, [module_path!().ends_with("over_tcp"); 2]);
}
