//! A member of a consumer group. Each batch's `XACK` goes out with the request for the next batch.

use std::io::Write;
use std::ops::ControlFlow;

use anyhow::{Result, ensure};
use text_socket::Socket;
use workloads::Receiver;

use crate::{entries, entry, length};

pub struct Member {
    socket: Socket,
    key: String,
    batch: usize,
}

impl Member {
    pub fn join(mut socket: Socket, key: String, batch: usize) -> Result<Self> {
        socket.put_line(format!("XGROUP CREATE {key} g 0").as_bytes());
        socket.flush()?;
        let answer = socket.line()?;
        ensure!(answer == b"+OK", "Redis said: {}", answer.escape_ascii());
        Ok(Self { socket, key, batch })
    }
}

impl Receiver for Member {
    fn receive(&mut self, mut visit: impl FnMut(&[u8]) -> ControlFlow<()>) -> Result<()> {
        let Self { socket, key, batch } = self;
        let (mut goes_on, mut unconfirmed, mut id) = (true, 0, Vec::new());
        loop {
            if goes_on {
                write!(
                    socket.output,
                    "XREADGROUP GROUP g c COUNT {batch} BLOCK 0 STREAMS {key} >\r\n"
                )?;
            }
            socket.flush()?;
            if unconfirmed > 0 {
                let acked = length(socket, b':')?;
                ensure!(acked == unconfirmed, "Redis acknowledged {acked} of {unconfirmed}");
            }
            if !goes_on {
                return Ok(());
            }
            unconfirmed = entries(socket)?;
            let words = 3 + unconfirmed;
            write!(
                socket.output,
                "*{words}\r\n$4\r\nXACK\r\n${}\r\n{key}\r\n$1\r\ng\r\n",
                key.len()
            )?;
            for _ in 0..unconfirmed {
                goes_on &= visit(entry(socket, &mut id)?).is_continue();
                write!(socket.output, "${}\r\n", id.len())?;
                socket.put_line(&id);
            }
        }
    }
}
