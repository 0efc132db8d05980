//! Every operation of every interface, tried with each single right.
//!
//! The realm has things that are named `private`: a type, a subscriber, a reader's selection, a
//! join's, and a dead letter. No answer may show that word to a client that may not read all types.

mod datalink;
mod http;
mod native;

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use ringbus::{Connector, Reader, Selection, ServerInfo, Start, SubscriberOptions, Token};
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::{CertificateDer, pem::PemObject};
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

use crate::cli::configured::{SECRET, TLS, rule, token};
use crate::harness::{PATIENCE, Site, wait_until};

const PRIVATE: &str = "private";

/// Each token's name, and what its rule says.
const HOLDERS: [(&str, &str); 11] = [
    ("read", "rights = ['read']"),
    ("read-pick", "rights = ['read']\ntypes = 'pick'"),
    ("take", "rights = ['take']"),
    ("publish", "rights = ['publish']"),
    ("publish-pick", "rights = ['publish']\ntypes = 'pick'"),
    ("join", "rights = ['join']"),
    ("join-pick", "rights = ['join']\ntypes = 'pick'"),
    ("admin", "rights = ['admin']"),
    ("admin-main", "rights = ['admin']\nchannels = ['main', '/self/main']"),
    ("admin-side", "rights = ['admin']\nchannels = ['side']"),
    ("letters", "rights = ['publish']\nchannels = ['dead-letters']"),
];
/// One shows no token, and the other a token that no rule names.
const STRANGERS: [&str; 2] = ["nobody", "unknown"];

/// Who may do a thing: the names of holders, between blanks.
type Holders = &'static str;

const ALL: Holders =
    "read read-pick take publish publish-pick join join-pick admin admin-main admin-side letters";
const IN_MAIN: Holders = "read read-pick take publish publish-pick join join-pick admin admin-main";
const IN_EVERY_CHANNEL: Holders = "read read-pick take publish publish-pick join join-pick admin";
const READ_SOME: Holders = "read read-pick take admin admin-main";
const READ_ALL: Holders = "read take admin admin-main";
const TAKE: Holders = "take admin admin-main";
const PUBLISH_SOME: Holders = "publish publish-pick join join-pick admin admin-main";
const PUBLISH_ALL: Holders = "publish join admin admin-main";
const JOIN: Holders = "join join-pick admin admin-main";
const ADMIN: Holders = "admin admin-main";
const READ_LETTERS: Holders = "read read-pick take admin";
const WRITE_LETTERS: Holders = "admin letters";

fn is_among(holder: &str, holders: Holders) -> bool {
    holders.split(' ').any(|name| name == holder)
}

fn everyone() -> impl Iterator<Item = &'static str> {
    HOLDERS.iter().map(|(name, _)| *name).chain(STRANGERS)
}

fn token_of(holder: &str) -> Option<String> {
    (holder != "nobody").then(|| token(holder))
}

/// Whether an answer has something private in it for those who may see that.
#[derive(Clone, Copy, PartialEq)]
enum Shows {
    Private,
    Nothing,
}

#[track_caller]
fn check_answer(what: &str, holder: &str, is_allowed: bool, shows: Shows, answer: &str) {
    assert!(!answer.contains(SECRET), "{what}, as {holder}: {answer}");
    if !is_among(holder, READ_ALL) {
        assert!(!answer.contains(PRIVATE), "{what} leaks to {holder}: {answer}");
    } else if is_allowed && shows == Shows::Private {
        assert!(answer.contains(PRIVATE), "{what} hides from {holder}: {answer}");
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    Unix,
    Tcp,
    Tls,
}

trait Stream: Read + Write {}
impl<T: Read + Write> Stream for T {}

/// A realm with all listeners, to which this process is another user. It mounts itself as `self`.
struct Guarded {
    site: Site,
    server: ServerInfo,
    tls: Arc<ClientConfig>,
    _reader: Reader,
}

impl Guarded {
    fn start() -> Self {
        let mut site = Site::new();
        site.certify("localhost");
        let settings = "size = '1MiB'\nlisten = ['127.0.0.1:0']\nhttp = ['127.0.0.1:0']\n\
            [[datalink]]\naddress = '127.0.0.1:0'\n\
            [channels.side]\nsize = '64KiB'\n[channels.dead-letters]\nsize = '1MiB'\n";
        let rules = HOLDERS.map(|(name, keys)| rule(name, keys)).concat();
        site.serve_file(super::users::AMONG_STRANGERS, &format!("{settings}{TLS}{rules}"));
        let admin = Token::new(token("admin"));
        let realm = Connector::new().token(admin.clone()).connect(site.dir()).unwrap();
        let (server, channel) = (realm.server().unwrap(), realm.channel("main").unwrap());

        let mut credentials = ringbus::Credentials::default();
        credentials.token = Some(admin);
        realm.mount("self", &server.listening[0].to_string(), &credentials).unwrap();
        for name in ["jobs", "private-jobs", "fails"] {
            channel.add_subscriber(name, &SubscriberOptions::new()).unwrap();
        }
        let none = SubscriberOptions::new().selection(&Selection::matching("^none$").unwrap());
        channel.add_subscriber("idle", &none).unwrap();
        let mut publisher = channel.publisher().unwrap();
        for type_name in [PRIVATE, "pick", PRIVATE, "pick"] {
            publisher.send(type_name, type_name.as_bytes()).unwrap();
        }
        let mut worker = channel.subscriber("fails").unwrap();
        for _ in 0..2 {
            let taken = worker.take(1, PATIENCE).unwrap();
            worker.reject(taken.seqs(), "no").unwrap();
        }
        let letters = realm.channel("dead-letters").unwrap();
        wait_until("the letters", || letters.status().unwrap().ring.unwrap().messages == 2);
        let _reader = channel.reader(Selection::matching(PRIVATE).unwrap(), Start::Now).unwrap();

        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_file(site.path("ca.pem")).unwrap()).unwrap();
        let tls = ClientConfig::builder_with_provider(default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(roots)
            .with_no_client_auth();
        let guarded = Self { site, server, tls: tls.into(), _reader };
        native::report_private_join(&guarded);
        guarded
    }

    fn connect(&self, way: Way, address: SocketAddr) -> Box<dyn Stream> {
        if way == Way::Unix {
            let socket = UnixStream::connect(self.site.dir().join("ringbus.sock")).unwrap();
            socket.set_read_timeout(Some(PATIENCE)).unwrap();
            return Box::new(socket);
        }
        let socket = TcpStream::connect(address).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).and(socket.set_nodelay(true)).unwrap();
        if way == Way::Tcp {
            return Box::new(socket);
        }
        let tls = ClientConnection::new(self.tls.clone(), "localhost".try_into().unwrap());
        Box::new(StreamOwned::new(tls.unwrap(), socket))
    }
}
