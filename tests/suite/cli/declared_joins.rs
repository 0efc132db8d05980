//! The mounts and joins that a configuration declares.

use nix::sys::signal::Signal;

use super::joins::{TOKEN, far_realm, listed, wait_for_payloads};
use super::run;
use crate::harness::{Site, assert_says, wait_until};

fn site_with_token() -> Site {
    let site = Site::new();
    site.write("token", TOKEN);
    site
}

#[test]
fn declared_joins_are_added_and_changed_but_never_removed() {
    let (mut near, (far, address)) = (site_with_token(), far_realm());
    let declare = |pattern| {
        format!(
            "size = '1MiB'\n[mounts.eur]\naddress = '{address}'\ncredentials.token_file = 'token'\n\
             [[joins]]\nsource = 'main'\ndestination = '/eur/main'\nmatch = '{pattern}'\nhops = 1"
        )
    };
    let publish = |site: &Site, text| ["b", "a"].map(|it| run(site, &["pub", it, text]).ok());
    near.serve_file(&[], &declare("a"));
    publish(&near, "first");
    wait_for_payloads(&far, "first\n");

    near.reload(&declare("b"));
    wait_until("the new pattern", || listed(&near)[0]["selection"] == "b");
    near.reload("");
    near.stop(Signal::SIGTERM);
    near.serve_file(&[], "");
    publish(&near, "second");
    wait_for_payloads(&far, "first\nsecond\n");
    assert_eq!(listed(&near)[0]["hops"], 1);
    assert_eq!(run(&far, &["tail", "b", "--no-follow", "--format=raw"]).ok().text(), "second\n");
}

#[test]
fn a_source_that_is_down_holds_up_nothing_and_is_tried_again() {
    let (mut near, (mut far, address)) = (site_with_token(), far_realm());
    run(&far, &["pub", "t", "from afar"]).ok();
    far.stop(Signal::SIGTERM);
    let text = format!(
        "size = '1MiB'\nchannels.own.size = '1MiB'\n\
         [[joins]]\nsource = 'ringbus://{address}/main'\ndestination = 'main'\nfrom = 'oldest'\n\
         source_credentials.token_file = 'token'\n\
         [[joins]]\nsource = 'own'\ndestination = 'main'"
    );
    near.serve_file(&[], &text);
    run(&near, &["pub", "t", "from here", "--channel=own"]).ok();
    wait_for_payloads(&near, "from here\n");
    wait_until("the reason", || near.log().contains("is not as declared, and is tried again"));

    far.serve(&["--config=far.toml", "--listen", &address]);
    wait_for_payloads(&near, "from here\nfrom afar\n");
    assert!(!near.log().contains(TOKEN));
}

#[test]
fn a_join_that_waits_for_its_destination_misses_nothing_even_across_a_reload() {
    let text = "size = '1MiB'\n[[joins]]\nsource = 'early'\ndestination = 'late'";
    let site = Site::configured("size = '1MiB'\nchannels.early.size = '1MiB'");
    let publish = |text| run(&site, &["pub", "t", text, "--channel=early"]).ok();
    publish("before");
    site.reload(text);
    publish("meanwhile");
    site.reload(&format!("{text}\n[channels.late]\nsize = '1MiB'"));
    wait_until("the message", || super::payloads(&site, &["--channel=late"]) == "meanwhile\n");
}

#[test]
fn a_check_reaches_nothing_and_gives_each_mistake_its_line() {
    let site = site_with_token();
    let check = |text: &str| {
        site.write("ringbus.toml", text.replace('$', TOKEN));
        run(&site, &["serve", "--config=ringbus.toml", "--check"])
    };
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = port.local_addr().unwrap();
    let join = format!("\n[[joins]]\nsource = 'ringbus://{address}/main'\ndestination = 'main'\n");
    check(&format!("{join}[mounts.eur]\naddress = '{address}'")).ends(0, "valid");
    port.set_nonblocking(true).unwrap();
    assert_eq!(port.accept().unwrap_err().kind(), std::io::ErrorKind::WouldBlock);

    for (more, line, cause) in [
        ("hops = 0", 5, "from 1 to 255"),
        ("filter = 'n ='", 5, "filter"),
        ("from = 'then'", 5, "invalid start"),
        ("source_credentials = '$'", 5, "wrong kind of value"),
        ("source_credentials.token = '$'", 5, "unknown key `token`"),
        ("source_credentials.token_file = '$'", 5, "cannot find the token file"),
        ("source_credentials = { user = 'me' }", 5, "password_file"),
        ("source_credentials.trust = 'token'", 2, "no certificate"),
        ("destination_credentials.token_file = 'token'", 2, "takes no credentials"),
        (&join, 6, "declared twice"),
        ("[[joins]]\nsource = 'a'\ndestination = 'a'", 5, "itself"),
        ("[[joins]]\nsource = 'a'\ndestination = 'nats://$@localhost:1/a'", 7, "no user or token"),
        ("[mounts.eur]\naddress = 'nats://$@localhost:1'", 5, "no user or token"),
        ("[mounts.eur]\naddress = 'nowhere'", 5, "HOST:PORT"),
    ] {
        let ran = check(&format!("{join}{more}")).ends(2, cause);
        assert_says(&ran.stderr, &[&format!("line {line}: ")]);
        assert!(!ran.stderr.contains(TOKEN), "{}", ran.stderr);
    }
}
