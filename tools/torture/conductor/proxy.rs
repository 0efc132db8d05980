//! Carries TCP connections to a server, whatever port that has just now, and cuts them.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::{IpAddr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread;

use fastrand::Rng;

pub struct Proxy {
    pub address: SocketAddr,
    shared: Arc<Mutex<Shared>>,
}

#[derive(Default)]
struct Shared {
    server: Option<SocketAddr>,
    links: BTreeMap<usize, Arc<Link>>,
}

struct Link {
    /// The client's socket and the server's.
    ends: [TcpStream; 2],
    /// For each end: if not 0, only part of its next bytes get through, in 256ths, and then no more.
    tears: [AtomicU8; 2],
}

impl Proxy {
    pub fn start(host: IpAddr) -> Self {
        let listener = TcpListener::bind((host, 0)).unwrap();
        let proxy = Self { address: listener.local_addr().unwrap(), shared: Arc::default() };
        let shared = proxy.shared.clone();
        thread::spawn(move || {
            for (number, client) in listener.incoming().flatten().enumerate() {
                let server = shared.lock().unwrap().server;
                let Some(Ok(server)) = server.map(TcpStream::connect) else { continue };
                let link = Arc::new(Link { ends: [client, server], tears: Default::default() });
                shared.lock().unwrap().links.insert(number, link.clone());
                for from in 0..2 {
                    let (link, shared) = (link.clone(), shared.clone());
                    thread::spawn(move || {
                        link.carry(from);
                        shared.lock().unwrap().links.remove(&number);
                    });
                }
            }
        });
        proxy
    }

    pub fn lead_to(&self, server: Option<SocketAddr>) {
        self.shared.lock().unwrap().server = server;
    }

    /// Cuts a connection, now or within its next bytes, and says whether there was one.
    pub fn cut(&self, rng: &mut Rng) -> bool {
        let shared = self.shared.lock().unwrap();
        let Some(link) = rng.choice(shared.links.values()) else { return false };
        match link.tears.get(rng.usize(..3)) {
            Some(tear) => return tear.swap(rng.u8(1..), Relaxed) == 0,
            None => link.close(),
        }
        true
    }
}

impl Link {
    fn carry(&self, from: usize) {
        let (mut source, mut sink) = (&self.ends[from], &self.ends[1 - from]);
        let _ = sink.set_nodelay(true);
        let mut buffer = vec![0; 16 << 10];
        while let Ok(length @ 1..) = source.read(&mut buffer) {
            let tear = usize::from(self.tears[from].load(Relaxed));
            let passed = if tear == 0 { length } else { length * tear / 256 };
            if sink.write_all(&buffer[..passed]).is_err() || tear != 0 {
                break;
            }
        }
        self.close();
    }

    fn close(&self) {
        for end in &self.ends {
            let _ = end.shutdown(Shutdown::Both);
        }
    }
}
