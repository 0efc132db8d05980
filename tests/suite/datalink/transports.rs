//! TLS and WebSocket.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Arc;

use rustls::pki_types::{CertificateDer, pem::PemObject};
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::handshake::client::Response;
use tokio_tungstenite::tungstenite::{self, Error, HandshakeError, WebSocket};

use super::by_hand::{Frame, frame, write_frame};
use super::{address, config, start};
use crate::cli::configured::TLS;
use crate::harness::{PATIENCE, Site};

fn connect(site: &Site) -> TcpStream {
    let socket = TcpStream::connect(address(site)).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    socket
}

fn secure(site: &Site) -> impl Read + Write {
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_file(site.path("ca.pem")).unwrap()).unwrap();
    let config =
        ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(roots)
            .with_no_client_auth();
    let session = ClientConnection::new(Arc::new(config), "localhost".try_into().unwrap());
    StreamOwned::new(session.unwrap(), connect(site))
}

/// The error is the status of the refusal.
pub fn upgrade(
    site: &Site,
    path: &str,
    headers: &[(&'static str, &str)],
) -> Result<(WebSocket<TcpStream>, Response), u16> {
    let mut request = format!("ws://{}{path}", address(site)).into_client_request().unwrap();
    for (name, value) in headers {
        request.headers_mut().insert(*name, value.parse().unwrap());
    }
    tungstenite::client(request, connect(site)).map_err(|error| match error {
        HandshakeError::Failure(Error::Http(refusal)) => refusal.status().as_u16(),
        other => panic!("{other}"),
    })
}

/// Writes 50 packets and streams them back, and checks that each message is one frame.
fn converse(mut socket: WebSocket<impl Read + Write>) {
    let mut ask = |frames: Vec<Vec<u8>>, replies| {
        frames.into_iter().for_each(|frame| socket.send(frame.into()).unwrap());
        Vec::from_iter((0..replies).map(|_| {
            let mut message = &socket.read().unwrap().into_data()[..];
            let frame = Frame::read(&mut message);
            assert!(message.is_empty());
            frame
        }))
    };
    let latest =
        ask(vec![frame("ID ends in 7", b""), frame("POSITION SET LATEST", b"")], 2)[1].ok();
    assert_eq!(ask(vec![write_frame("s", "A", &[9; 16384]); 50], 50)[49].ok(), latest + 50);
    for (packet, id) in ask(vec![frame("STREAM", b"")], 50).iter().zip(latest + 1..) {
        assert!((packet.id(), &*packet.payload) == (id, &[9; 16384]));
    }
    assert_eq!(ask(vec![frame("ENDSTREAM", b"")], 1)[0].header, "ENDSTREAM");
    ask(vec![write_frame("s", "IA", b"")], 1)[0].refused("flag I");
    assert!(socket.read().unwrap().is_close());
}

#[test]
fn one_port_takes_tls_and_websockets_with_and_without_it() {
    let mut site = Site::new();
    site.certify("localhost");
    site.serve_file(&[], &(config("4MiB", "main") + TLS));
    let mut socket = secure(&site);
    socket.write_all(&[write_frame("s", "A", b"data"), frame("READ 1", b"")].concat()).unwrap();
    assert_eq!(Frame::read(&mut socket).ok(), 1);
    assert_eq!(Frame::read(&mut socket).payload, b"data");

    converse(upgrade(&site, "/datalink", &[]).unwrap().0);
    let Ok((socket, _)) = tungstenite::client("wss://localhost/datalink", secure(&site)) else {
        panic!("no WebSocket over TLS")
    };
    converse(socket);
}

#[test]
fn the_newest_subprotocol_on_offer_is_chosen() {
    let (site, _) = start("1MiB");
    for (offer, choice) in
        [("DataLink1.0, DataLink1.1", "DataLink1.1"), ("chat, DataLink1.0", "DataLink1.0")]
    {
        let (_, response) =
            upgrade(&site, "/datalink", &[("Sec-WebSocket-Protocol", offer)]).unwrap();
        assert_eq!(response.headers()["Sec-WebSocket-Protocol"], choice);
    }
    assert_eq!(upgrade(&site, "/seedlink", &[]).err(), Some(404));
}

#[test]
fn a_foreign_web_page_gets_no_websocket() {
    let site =
        Site::configured(&format!("http_hosts = ['ours.example']\n{}", config("1MiB", "main")));
    let refusal = |headers: &[_]| upgrade(&site, "/datalink", headers).err();
    assert_eq!(refusal(&[("Origin", "https://foreign.example")]), Some(403));
    assert_eq!(refusal(&[("Origin", "null")]), Some(403));
    assert_eq!(
        refusal(&[("Host", "foreign.example"), ("Origin", "http://foreign.example")]),
        Some(403)
    );
    assert_eq!(refusal(&[("Origin", "https://ours.example")]), None);
}
