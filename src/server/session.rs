//! Answers one connection's request.

use std::sync::Arc;

use tokio::net::UnixStream;

use super::census::Census;
use super::link::Link;
use super::{Realm, blocking};
use crate::error::{Context, Result, error};
use crate::wire::{Request, Tag};

pub(super) async fn serve(socket: UnixStream, realm: Arc<Realm>) {
    let admitted = admit(&socket);
    let mut link = Link::new(socket);
    let answered = async {
        let request = link.request().await?;
        admitted?;
        answer(&mut link, realm, request).await
    };
    if let Err(error) = answered.await {
        tracing::debug!("refused a request: {error}");
        // The client may be gone, which is often the very reason.
        let _ = link.send_json(Tag::Refusal, &error).await;
    }
}

/// Lets in the server's own user and root, whatever the directory's permissions are.
fn admit(socket: &UnixStream) -> Result<()> {
    match socket.peer_cred().context("cannot identify the client")?.uid() {
        user if user == 0 || user == rustix::process::geteuid().as_raw() => Ok(()),
        user => Err(error!(Denied, "user {user} may not use this realm")),
    }
}

async fn answer(link: &mut Link, realm: Arc<Realm>, request: Request) -> Result<()> {
    match request {
        Request::Hello => link.reply(&realm.info).await,
        Request::Find { channel } => link.reply(&realm.channel(&channel).map(drop)?).await,
        Request::Attach { channel, role } => {
            link.grant(blocking(move || realm.channel(&channel)?.grant(role)).await?).await
        }
        Request::Status { channel } => {
            link.reply(&blocking(move || realm.status(&channel)).await?).await
        }
        Request::Clients { channel } => {
            link.reply(&blocking(move || realm.channel(&channel)?.clients()).await?).await
        }
        Request::Types { channel, selection } => {
            let _permit = realm.permit_census()?;
            let mut census = Census::new(realm.channel(&channel)?.ring()?.clone(), selection);
            loop {
                let page;
                (page, census) = blocking(move || Ok((census.next_page()?, census))).await?;
                link.reply(&page).await?;
                if page.last {
                    return Ok(());
                }
            }
        }
    }
}
