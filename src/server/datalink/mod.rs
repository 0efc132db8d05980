//! Speaks DataLink 1.0 and 1.1 for one channel. `docs/datalink.md` is the reference.
//!
//! Commands take effect in the order of their arrival. Whatever ends a connection, the packets that
//! came before it are stored and acknowledged first, and none after it is stored.
//!
//! [`command`] decodes, [`client`] obeys, and [`reply`] and [`xml`] encode.

mod client;
mod command;
mod connections;
mod feed;
#[cfg(any(fuzzing, test))]
pub(super) mod fuzz;
mod info;
mod login;
mod losses;
mod reply;
mod seek;
mod stream_id;
mod survey;
mod websocket;
mod wire;
mod writer;
mod xml;

use std::sync::Arc;
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::time::{Instant, sleep_until, timeout_at};

pub(super) use connections::Connections;

use super::caller::Caller;
use super::link::{Link, Socket};
use crate::error::{Context, Result, error};
use client::Client;
use command::Command;

/// The next command waits until the socket has taken replies of this length.
const MAX_UNSENT_BYTES: usize = 64 << 10;
/// After this long without a command, a connection gives back its buffers.
const QUIET: Duration = Duration::from_secs(5);

pub(super) async fn serve(socket: Socket, caller: Caller, channel: Arc<str>) {
    let mut link = match timeout_at(caller.deadline, Box::pin(open(socket, &caller))).await {
        Ok(Ok(link)) => link,
        Ok(Err(error)) => return tracing::debug!("dropped a DataLink connection: {error}"),
        Err(_) => return tracing::debug!("dropped a silent DataLink connection"),
    };
    let served = async {
        let mut client = Client::new(caller, &channel).await?;
        let ended = converse(&mut client, &mut link).await;
        let ended = client.store(&mut link.out).await.and(ended);
        // A client that asks for no acknowledgements may never read the refusal.
        ended.inspect_err(|error| client.log_end(error, link.packets.pending()))
    };
    if let Err(error) = served.await {
        reply::error(&mut link.out, &error);
    }
    link.finish().await;
}

/// Tells a WebSocket from plain DataLink by the first byte.
async fn open(socket: Socket, caller: &Caller) -> Result<Link> {
    let mut socket = socket.into_io();
    let first = socket.read_u8().await.context("cannot read the request")?;
    if first == websocket::FIRST_BYTE {
        let socket = websocket::accept(socket, &caller.realm.config.http_hosts).await?;
        return Ok(Link::new(Socket::Other(Box::new(socket)), caller.share.clone()));
    }
    let mut link = Link::new(Socket::Other(socket), caller.share.clone());
    link.packets.room()[0] = first;
    link.packets.received(1);
    Ok(link)
}

async fn converse(client: &mut Client, link: &mut Link) -> Result<()> {
    let mut shrink_at = Some(Instant::now() + QUIET);
    loop {
        while let Some((command, bytes)) = command::parse(link.packets.pending())? {
            match command {
                Command::Bye => return Ok(()),
                Command::Write(write) => client.write(write, &mut link.out).await?,
                // Rare, and their state must not stay in every connection's task.
                other => Box::pin(client.obey(other, &mut link.out)).await?,
            }
            link.packets.consume(bytes);
            if link.out.len() > MAX_UNSENT_BYTES {
                link.flush().await?;
            }
        }
        client.store(&mut link.out).await?;
        let is_caught_up = client.pump(&mut link.out).await?;
        link.flush().await?;
        if is_caught_up && client.rest() {
            link.out.shrink_to_fit();
        }

        let due = client.due().into_iter().chain(shrink_at).min();
        tokio::select! {
            biased;
            _ = client.caller.until_reload() => Box::pin(client.check_again()).await?,
            () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => {
                client.attend()?;
                if shrink_at.take_if(|at| *at <= Instant::now()).is_some() {
                    client.shrink();
                    link.shrink();
                }
            }
            is_open = link.receive() => match (is_open?, link.packets.pending_bytes()) {
                (true, _) => shrink_at = Some(Instant::now() + QUIET),
                (false, 0) => return Ok(()),
                (false, _) => return Err(error!(Protocol, "the last frame is cut short")),
            },
            () = tokio::task::yield_now(), if !is_caught_up => {}
            () = feed::until_news(&mut client.feed), if is_caught_up => {}
        }
    }
}
