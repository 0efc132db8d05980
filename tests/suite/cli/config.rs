//! The configuration file, and `serve --check`.

use std::fs;
use std::time::Duration;

use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair};
use ringbus::server::{Config, Right, Rule, Who};
use ringbus::{ErrorKind, Token};

use super::configured::{SECRET, TLS, rule, token};
use super::run;
use crate::harness::{Site, assert_refused, assert_says};

#[test]
fn every_key_is_read_however_the_files_were_saved() {
    let text = format!(
        "directory = 'data'\nsize = '1 mib'\nflush_interval = '250MS'\nworkers = 3\n\
         listen = ['localhost:7400', '[::1]:7401']\n\n{TLS}\n\
         [[access]]\ntoken_file = 'token'\nrights = ['Read']\nchannels = ['picks']\ntypes = 'a\\.b'\n\
         [[access]]\ngroup = 77\nrights = ['publish']\n[channels.picks]\nsize = 65536\n"
    );
    for (mark, line_end) in [("", "\n"), ("\u{feff}", "\r\n")] {
        let site = Site::new();
        site.certify("localhost");
        site.write("token", token("a") + " \n\n");
        site.write("ringbus.toml", &text);
        for name in ["token", "ringbus.toml", "server.pem", "server.key"] {
            let clean = fs::read_to_string(site.path(name)).unwrap();
            site.write(name, format!("{mark}{}", clean.replace('\n', line_end)));
        }
        let config = Config::load(site.path("ringbus.toml")).unwrap();
        config.check().unwrap();
        assert_eq!((config.directory, config.size), (site.path("data"), Some(1 << 20)));
        assert_eq!((config.flush_interval, config.workers), (Duration::from_millis(250), 3));
        assert_eq!(config.listen, ["127.0.0.1:7400", "[::1]:7401"].map(|it| it.parse().unwrap()));
        assert_eq!(config.tls.unwrap().key, site.path("server.key"));
        let mut first = Rule::new(Who::Token(Token::new(token("a"))), [Right::Read]);
        (first.channels, first.types) = (Some(vec!["picks".into()]), Some(r"a\.b".into()));
        assert_eq!(config.access, [first, Rule::new(Who::Group("77".into()), [Right::Publish])]);
        assert_eq!(config.channels["picks"].size, Some(65536));
    }
}

#[test]
fn a_mistake_gives_its_line_and_never_a_token() {
    let site = Site::new();
    for (text, line, cause) in [
        ("workers = 2\nwokrers = 2", 2, "unknown key `wokrers`"),
        ("\nbuffer_memory = '1MiB'", 2, "16"),
        ("\nworkers = 0", 2, "from 1 to 256"),
        ("\nworkers = -1", 2, "a whole number"),
        ("\nsize = '1KiB'", 2, "from 64 KiB"),
        ("\nsize = true", 2, "such as \"256MiB\""),
        ("size = '1MiB'\n[channels.main]\nsize = '2MiB'", 1, "keep one"),
        ("\nflush_interval = '2h'", 2, "from 1 ms"),
        ("\ndirectory = '~/ringbus'", 2, "in full"),
        ("listen = [\n'127.0.0.1:1',\n'7400']", 3, "localhost:7400"),
        ("\nlisten = '127.0.0.1:1'", 2, "a list"),
        ("\n[channels.'../up']", 2, "invalid channel name"),
        ("[channels.a]\nsise = 1", 2, "unknown key `sise`"),
        ("\n[tls]\ncertificate = 'absent'\nkey = 'k'", 2, "absent"),
        ("\naccess = ['$']", 2, "[[access]]"),
        ("[[access]]\ntoken = $", 2, "quoted"),
        ("[[access]]\ntoken = '$\nrights = []", 2, "string"),
        ("[[access]]\ntoken = \"$\\q\"", 2, "escape"),
        ("[[access]]\ntoken = 1230123456789", 2, "a string"),
        ("[[access]]\ntoken = 1230123456789000000000000000", 2, "a string"),
        ("[[access]]\ntoken = '$'\ntoken = '$'", 3, "duplicate key"),
        ("[[access]]\ntokn = '$'", 2, "unknown key `tokn`"),
        ("\naccess = [{ token = '$', rights = ['write'] }]", 2, "one of read, take, publish"),
        ("\naccess = [{ token = '$', rights = ['take'], types = 'a' }]", 2, "limited by type"),
        ("\naccess = [{ token = '$', rights = ['map'] }]", 2, "map needs a group"),
        ("\naccess = [{ group = 1, rights = ['map'], channels = ['a'] }]", 2, "rule of its own"),
        ("\n[[access]]\ntoken = '$'", 2, "missing key `rights`"),
        ("[[access]]\nrights = ['read']\ntoken = 's3cr3t'", 3, "too short"),
        ("[[access]]\nrights = ['read']\ntoken_file = '$'", 3, "cannot find the token file"),
        ("[[access]]\nrights = ['read']\naddress = '10.1.*'", 3, "10.1.0.0/16"),
        ("[[access]]\nrights = ['read']\ngroup = 'no such group'", 3, "there is no group"),
        ("[[access]]\nrights = ['read']\ngroup = 1\ntypes = 'a)|(b'", 4, "invalid regex"),
        ("\n[[access]]\nrights = ['read']\ngroup = 1\nchannels = []", 2, "grants nothing"),
        ("\n[[access]]\nrights = ['read']\ngroup = 1\ntoken = '$'", 2, "exactly one"),
        ("\n[[access]]\nrights = ['admin']\naddress = '127.0.0.1'", 2, "admin needs a token"),
    ] {
        site.write("bad.toml", text.replace('$', SECRET));
        let ran = run(&site, &["serve", "--config", "bad.toml"]).ends(2, cause);
        assert_says(&ran.stderr, &[&format!("bad.toml\", line {line}: ")]);
        assert!(
            !ran.stderr.contains("s3cr3t") && !ran.stderr.contains("0123456789"),
            "{}",
            ran.stderr
        );
    }
    site.write("bad.toml", format!("listen = {}", "[".repeat(100_000)));
    assert_refused(Config::load(site.path("bad.toml")), ErrorKind::InvalidInput, &["line 1"]);
    site.write("bad.toml", "#".repeat(5 << 20));
    assert_refused(Config::load(site.path("bad.toml")), ErrorKind::InvalidInput, &["4 MiB"]);
    assert!(!site.dir().exists());
}

#[test]
fn flags_beat_the_file_which_beats_the_environment() {
    let mut site = Site::new();
    let text = "directory = 'other'\nflush_interval = '9s'\nlisten = ['0.0.0.0:0']\n[channels.main]\nsize = '2MiB'";
    site.write("ringbus.toml", text);
    let flags = [
        "--dir=realm",
        "--size=1MiB",
        "--flush-interval=2s",
        "--listen=localhost:0",
        "--workers=1",
    ];
    site.serve(&[&["--config=ringbus.toml"][..], &flags].concat());
    let status = site.channel().status().unwrap();
    assert_eq!((status.flush_interval_ms, status.ring.unwrap().size), (2000, 1 << 20));
    assert!(matches!(status.server.listening[..], [only] if only.ip().is_loopback()));

    let site = Site::configured("directory = 'other'\nsize = '1MiB'");
    assert!(site.path("other/main.ring").exists() && !site.dir().exists());
}

#[test]
fn check_covers_rules_certificates_and_the_directory_and_touches_nothing() {
    let site = Site::new();
    let check = || run(&site, &["serve", "--check", "--config", "ringbus.toml"]);
    // The port is taken, so binding it would fail.
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let listen = format!("listen = ['{}', '0.0.0.0:0']\n{TLS}", taken.local_addr().unwrap());
    site.certify("localhost");
    site.write("ringbus.toml", &listen);
    check().ends(2, "without access rules");
    site.write("ringbus.toml", listen + &rule("a", "rights = ['read']"));
    check().ends(0, "is valid");
    assert!(!site.dir().exists());

    site.write("realm", "a file");
    check().ends(1, "Not a directory");
    let old_key = fs::read(site.path("server.key")).unwrap();
    site.certify_until("localhost", 2001);
    check().ends(2, "expired");
    let (mut authority, key) = (CertificateParams::default(), KeyPair::generate().unwrap());
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    site.write("server.pem", authority.self_signed(&key).unwrap().pem());
    site.write("server.key", key.serialize_pem());
    check().ends(2, "CA:FALSE");
    site.write("server.key", old_key);
    check().ends(2, "does not belong to the certificate");
    site.write("server.key", "");
    check().ends(2, "no unencrypted private key");
    site.write("server.pem", "");
    check().ends(2, "no certificate");
}
