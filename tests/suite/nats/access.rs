//! Credentials and TLS.

use std::fs;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use nkeys::KeyPair;
use ringbus::{Credentials, ErrorKind, JoinOptions, Start, Token};
use serde_json::{Value, json};

use super::{Nats, arrivals, send};
use crate::harness::{Process, Site, assert_refused, wait_until};

const SECRET: &str = "s3cr3t-0123456789";

fn credentials(set: impl FnOnce(&mut Credentials)) -> Credentials {
    let mut credentials = Credentials::default();
    set(&mut credentials);
    credentials
}

fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

fn add(site: &Site, end: &str, credentials: &Credentials) -> ringbus::Result<()> {
    let options = JoinOptions::new().destination_credentials(credentials.clone());
    site.realm().add_join("main", end, &options)
}

/// Checks that the wrong ones are refused, that the right ones carry, and that no log has a secret.
fn assert_admits_only(end: &str, right: &Credentials, wrong: &Credentials, secret: &str) {
    let (mut near, far) = (Site::new(), Site::start("1MiB"));
    let log = fs::File::create(near.path("server.log")).unwrap();
    let mut serve = near.command(&["serve", "--size", "1MiB"]);
    near.server = Some(Process::spawn(serve.env("RINGBUS_LOG", "trace").stderr(log)));
    wait_until("the server", || ringbus::connect(near.dir()).and_then(|it| it.server()).is_ok());
    let refused = add(&near, end, wrong);
    assert!(!format!("{refused:?}").contains(secret));
    assert_refused(refused, ErrorKind::Denied, &["NATS"]);

    add(&near, end, right).unwrap();
    let options = JoinOptions::new().start(Start::Oldest).source_credentials(right.clone());
    far.realm().add_join(end, "main", &options).unwrap();
    send(&near, "n", 0..1);
    assert_eq!(arrivals(&far, 1), ["0"]);
    assert!(!near.log().contains(secret));
}

#[test]
fn a_token_or_a_password_admits() {
    for (user, settings) in [(None, "token"), (Some("ann"), "user: ann, password")] {
        let nats = Nats::start(&format!("authorization {{ {settings}: '{SECRET}' }}"));
        let [right, wrong] = [SECRET, &format!("{SECRET}!")].map(|secret| {
            credentials(|it| (it.user, it.token) = (user.map(Into::into), Some(Token::new(secret))))
        });
        assert_admits_only(&nats.end("quakes"), &right, &wrong, SECRET);
    }
}

fn jwt(issuer: &KeyPair, subject: &KeyPair, mut claims: Value) -> String {
    claims["version"] = 2.into();
    let body = json!({ "iss": issuer.public_key(), "sub": subject.public_key(), "nats": claims });
    let parts = [json!({ "typ": "JWT", "alg": "ed25519-nkey" }), body];
    let signed = parts.map(|part| BASE64.encode(part.to_string())).join(".");
    format!("{signed}.{}", BASE64.encode(issuer.sign(signed.as_bytes()).unwrap()))
}

#[test]
fn a_credentials_file_admits_however_it_was_saved() {
    let (operator, user) = (KeyPair::new_operator(), KeyPair::new_user());
    let [system, account] = [(); 2].map(|()| KeyPair::new_account());
    let limits = json!({
        "subs": -1, "data": -1, "payload": -1, "conn": -1, "disk_storage": -1, "mem_storage": -1,
        "streams": -1, "consumer": -1,
    });
    let nats = Nats::start(&format!(
        "operator: '{}'\nsystem_account: {1}\nresolver: MEMORY\nresolver_preload {{ {1}: '{2}', {3}: '{4}' }}",
        jwt(&operator, &operator, json!({ "type": "operator" })),
        system.public_key(),
        jwt(&operator, &system, json!({ "type": "account" })),
        account.public_key(),
        jwt(&operator, &account, json!({ "type": "account", "limits": limits })),
    ));
    let claims =
        jwt(&account, &user, json!({ "type": "user", "subs": -1, "data": -1, "payload": -1 }));
    let scratch = Site::new();
    let [right, wrong] = [&user, &KeyPair::new_user()].map(|key| {
        let text = format!(
            "\u{feff}-----BEGIN NATS USER JWT-----\r\n{claims}\r\n------END NATS USER JWT------\r\n\r\n\
             -----BEGIN USER NKEY SEED-----\r\n{}\r\n------END USER NKEY SEED------",
            key.seed().unwrap()
        );
        fs::write(scratch.path(key.public_key()), utf16(&text)).unwrap();
        credentials(|it| it.nats_credentials = Some(scratch.path(key.public_key())))
    });
    assert_admits_only(&nats.end("quakes"), &right, &wrong, &claims);
}

#[test]
fn tls_needs_a_trusted_certificate_and_never_falls_back() {
    let [ours, theirs] = [(); 2].map(|()| Site::start("1MiB"));
    let nats = Nats::start_with(|address| {
        for site in [&ours, &theirs] {
            let made = rcgen::generate_simple_self_signed([address.ip().to_string()]).unwrap();
            fs::write(site.path("server.pem"), made.cert.pem()).unwrap();
            fs::write(site.path("ca.pem"), utf16(&format!("\u{feff}{}", made.cert.pem()))).unwrap();
            fs::write(site.path("server.key"), made.signing_key.serialize_pem()).unwrap();
        }
        let (certificate, key) = (ours.path("server.pem"), ours.path("server.key"));
        format!(
            "tls {{ cert_file: {certificate:?}, key_file: {key:?}, timeout: 30 }}\nauthorization {{ token: '{SECRET}' }}"
        )
    });
    let [right, wrong] = [&ours, &theirs].map(|site| {
        credentials(|it| {
            (it.token, it.authorities) = (Some(Token::new(SECRET)), Some(site.path("ca.pem")))
        })
    });
    assert_admits_only(&format!("nats+tls://{}/quakes", nats.address), &right, &wrong, SECRET);

    let clear = Nats::start("");
    let end = format!("nats+tls://{}/quakes", clear.address);
    assert_refused(add(&ours, &end, &right), ErrorKind::Denied, &["secure connection"]);
}

#[test]
fn a_secret_goes_in_clear_only_to_loopback_unless_that_is_allowed() {
    let (nats, site) = (Nats::start(""), Site::start("1MiB"));
    // The resolver reads one number as this server's address, but it is not spelled as loopback.
    let std::net::SocketAddr::V4(address) = nats.address else { unreachable!() };
    let end = format!("nats://{}:{}/quakes", address.ip().to_bits(), address.port());
    let mut token = credentials(|it| it.token = Some(Token::new(SECRET)));
    assert_refused(add(&site, &end, &token), ErrorKind::Denied, &["in clear", "nats+tls://"]);
    token.allow_clear_token = true;
    add(&site, &end, &token).unwrap();
    send(&site, "n", 0..1);
    assert_eq!(nats.client().get(1).payload, b"0");
}
