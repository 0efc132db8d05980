//! What bare TCP over loopback allows between two threads, with no message system in the way.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::thread;
use std::time::{Duration, Instant};

use crate::score::median;

const DURATION: Duration = Duration::from_millis(300);

/// The time for 512 bytes to go there and back, with both sides asleep while they wait.
pub fn round_trip_ns() -> io::Result<f64> {
    let echo = |mut far: TcpStream| {
        let mut message = [0; 512];
        while far.read_exact(&mut message).is_ok() && far.write_all(&message).is_ok() {}
    };
    connected(echo, |mut near| {
        let (mut message, mut times_ns, started) = ([0; 512], Vec::new(), Instant::now());
        while started.elapsed() < DURATION {
            let sent = Instant::now();
            near.write_all(&message)?;
            near.read_exact(&mut message)?;
            times_ns.push(sent.elapsed().as_nanos() as f64);
        }
        Ok(median(times_ns))
    })
}

pub fn bytes_per_second() -> io::Result<f64> {
    const BUFFER_BYTES: usize = 256 << 10;

    let drain = |mut far: TcpStream| {
        let mut buffer = vec![0; BUFFER_BYTES];
        while far.read_exact(&mut buffer).is_ok() {}
    };
    connected(drain, |mut near| {
        let (buffer, mut bytes, started) = (vec![1; BUFFER_BYTES], 0, Instant::now());
        while started.elapsed() < DURATION {
            near.write_all(&buffer)?;
            bytes += BUFFER_BYTES;
        }
        Ok(bytes as f64 / started.elapsed().as_secs_f64())
    })
}

/// Gives each closure one end of a connection. The far one must end when the near one does.
fn connected(
    far: impl FnOnce(TcpStream) + Send,
    near: impl FnOnce(TcpStream) -> io::Result<f64>,
) -> io::Result<f64> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let (dialled, (accepted, _)) =
        (TcpStream::connect(listener.local_addr()?)?, listener.accept()?);
    dialled.set_nodelay(true)?;
    accepted.set_nodelay(true)?;
    thread::scope(|scope| {
        scope.spawn(|| far(accepted));
        near(dialled)
    })
}
