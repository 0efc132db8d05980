//! A network between clients and a site's server, which a test can cut, stall or make deaf.

use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread;
use std::time::Duration;

use ringbus::{Channel, Connector};

use super::{Site, own_loopback_address};

/// What becomes of the bytes that go one way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Flow {
    #[default]
    Pass,
    /// They are held, and so is the end of the connection.
    Stall,
    Swallow,
}

pub struct Proxy {
    pub address: SocketAddr,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// To the server, and from it.
    ways: [Way; 2],
    sockets: Vec<Arc<TcpStream>>,
    is_down: bool,
    is_dropped: bool,
}

#[derive(Default)]
struct Way {
    flow: Flow,
    bytes: usize,
}

impl Proxy {
    pub fn to(site: &Site) -> Self {
        let (listener, server) =
            (TcpListener::bind(own_loopback_address()).unwrap(), site.tcp_address());
        let proxy = Self { address: listener.local_addr().unwrap(), shared: Arc::default() };
        let shared = proxy.shared.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let mut state = shared.state.lock().unwrap();
                if state.is_dropped {
                    break;
                }
                if !state.is_down
                    && let Ok(server) = TcpStream::connect(server)
                {
                    let ends = [client, server].map(Arc::new);
                    state.sockets.extend(ends.clone());
                    for way in 0..2 {
                        let (shared, ends) = (shared.clone(), ends.clone());
                        thread::spawn(move || shared.carry(way, &ends[way], &ends[1 - way]));
                    }
                }
            }
        });
        proxy
    }

    pub fn channel(&self) -> Channel {
        self.channel_with(Connector::new())
    }

    /// Its clients soon take silence for the loss of the server.
    pub fn impatient_channel(&self) -> Channel {
        self.channel_with(Connector::new().silence(Duration::from_secs(2)))
    }

    pub fn channel_with(&self, connector: Connector) -> Channel {
        connector.connect(self.address.to_string()).unwrap().channel("main").unwrap()
    }

    /// Sets what happens to the bytes for the server, and to those from it.
    pub fn set(&self, requests: Flow, replies: Flow) {
        let mut state = self.state();
        [state.ways[0].flow, state.ways[1].flow] = [requests, replies];
        self.shared.changed.notify_all();
    }

    /// How many bytes it has taken from clients, and from the server.
    pub fn bytes(&self) -> [usize; 2] {
        self.state().ways.each_ref().map(|way| way.bytes)
    }

    /// Ends all connections. New ones are taken.
    pub fn cut(&self) {
        self.state().sockets.drain(..).for_each(|socket| drop(socket.shutdown(Shutdown::Both)));
    }

    /// Ends all connections, and each new one until it is mended.
    pub fn go_down(&self) {
        self.state().is_down = true;
        self.cut();
    }

    pub fn mend(&self) {
        self.set(Flow::Pass, Flow::Pass);
        self.state().is_down = false;
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.shared.state.lock().unwrap()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.state().is_dropped = true;
        self.cut();
        self.mend();
        // This wakes the thread that accepts.
        let _ = TcpStream::connect(self.address);
    }
}

impl Shared {
    fn carry(&self, way: usize, mut from: &TcpStream, mut to: &TcpStream) {
        let _ = to.set_nodelay(true);
        // An odd size, so that cuts fall within packets.
        let mut buffer = [0; 4099];
        loop {
            let length = from.read(&mut buffer).unwrap_or(0);
            let mut state = self.state.lock().unwrap();
            state.ways[way].bytes += length;
            state = self
                .changed
                .wait_while(state, |state| state.ways[way].flow == Flow::Stall)
                .unwrap();
            let passes = state.ways[way].flow == Flow::Pass;
            drop(state);
            if length == 0 || passes && to.write_all(&buffer[..length]).is_err() {
                break;
            }
        }
        let _ = to.shutdown(Shutdown::Both);
    }
}
