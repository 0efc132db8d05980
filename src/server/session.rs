//! Answers one connection's request, after checking the right to make it.

use std::sync::{Arc, Mutex};

use tokio::time::timeout_at;

use super::access::{Peer, Right, Rights};
use super::budget::Share;
use super::caller::{Caller, REQUEST_TIMEOUT};
use super::link::{Link, Socket};
use super::selections::Room;
use super::{Realm, admin, blocking, imports, joins, lock, publishing, reading, subscribers};
use crate::error::{Error, Result, error};
use crate::message::{Selection, SelectionSource, Seq, Time};
use crate::ring::{ClientInfo, Role};
use crate::wire::{End, Opening, Request, Token};

/// As much of a client's own words as is kept.
const MAX_PROGRAM_BYTES: usize = 64;
const MAX_SELECTION_BYTES: usize = 384;

/// A client that has been let in.
#[derive(Debug)]
pub(super) struct Session {
    pub realm: Arc<Realm>,
    pub rights: Rights,
    caller: Caller,
    peer: Peer,
    program: String,
    pid: u32,
    /// For the selection that it has had compiled.
    room: Mutex<Room>,
}

pub(super) async fn serve(socket: Socket, caller: Caller) {
    let mut link = Link::new(socket, caller.share.clone());
    let answered = async {
        caller.peer.clone()?;
        let late = |_| error!(TimedOut, "the request did not arrive within {REQUEST_TIMEOUT:?}");
        let Opening { token, program, pid, request } =
            timeout_at(caller.deadline, link.opening()).await.map_err(late)??;
        Session::admit(caller, token.as_ref(), &program, pid)?.answer(&mut link, request).await
    };
    if let Err(error) = answered.await {
        tracing::debug!("refused a request: {error}");
        link.refuse(&error).await;
    }
}

impl Session {
    /// Lets a caller in with what the present rules grant it, unless that is nothing.
    pub fn admit(caller: Caller, token: Option<&Token>, program: &str, pid: u32) -> Result<Self> {
        let (realm, peer) = (caller.realm.clone(), caller.peer.clone()?);
        let rights = caller.gate.borrow().policy.rights(&peer, token)?;
        Ok(Self {
            realm,
            rights,
            caller,
            peer,
            program: cut(program, MAX_PROGRAM_BYTES),
            pid,
            room: Mutex::default(),
        })
    }

    async fn answer(self, link: &mut Link, mut request: Request) -> Result<()> {
        if request.channel_mut().is_some_and(|name| matches!(name.parse(), Ok(End::Mounted { .. })))
        {
            return Box::pin(joins::forward(self, link, request)).await;
        }
        let (realm, rights) = (self.realm.clone(), &self.rights);
        match request {
            Request::Hello => link.reply(&realm.info).await,
            Request::Find { channel } => {
                rights.require_any(&channel)?;
                link.reply(&realm.channels.find(&channel).map(drop)?).await
            }
            Request::Attach { channel, role } => {
                // A mapping shows every type, and a writable one can be read.
                let mut is_unlimited = rights.require(
                    if role == Role::Reader { Right::Read } else { Right::Publish },
                    &channel,
                )?;
                is_unlimited &= rights.require(Right::Read, &channel) == Ok(true);
                if !(is_unlimited && link.carries_descriptors()) {
                    return link.reply(&false).await;
                }
                link.grant(blocking(move || realm.channel(&channel)?.grant(role)).await?).await
            }
            Request::Publish { channel, producer, in_doubt_after } => {
                publishing::serve(self, link, &channel, producer, in_doubt_after).await
            }
            Request::Read { channel, selection, start, heartbeat_ms, limit } => {
                let selection = self.compile(&channel, selection).await?;
                reading::serve(
                    self,
                    link,
                    &channel,
                    reading::Order { selection, start, heartbeat_ms, limit },
                )
                .await
            }
            Request::Status { channel } => link.reply(&self.status(channel).await?).await,
            Request::Clients { channel } => link.reply_in_pages(self.clients(channel).await?).await,
            Request::Subscribers { channel, about } => {
                Box::pin(subscribers::answer(self, link, &channel, about)).await
            }
            Request::Work { channel, subscriber, id } => {
                Box::pin(subscribers::serve(self, link, &channel, subscriber, id)).await
            }
            Request::Joins { about } => Box::pin(joins::answer(self, link, about)).await,
            Request::Import { channel, join, epochs } => {
                Box::pin(imports::serve(self, link, &channel, join, epochs)).await
            }
            Request::Epochs { channel } => {
                rights.require_any(&channel)?;
                link.reply(&blocking(move || realm.channel(&channel)?.ring()?.epochs()).await?)
                    .await
            }
            Request::Channels => admin::reply_when_done(link, self.channels()).await,
            Request::Create { channel, options } => {
                admin::change(self, link, channel, move |realm, name| realm.create(name, &options))
                    .await
            }
            Request::Resize { channel, size, excess } => {
                let resize = move |realm: &Realm, name: &str| realm.resize(name, size, excess);
                admin::change(self, link, channel, resize).await
            }
            Request::Delete { channel } => admin::change(self, link, channel, Realm::delete).await,
            Request::Types { channel, selection } => {
                let mut types = self.types(&channel, selection).await?;
                loop {
                    let page;
                    (page, types) = types.next_page().await?;
                    link.reply(&page).await?;
                    if page.last {
                        return Ok(());
                    }
                }
            }
        }
    }

    /// The selection, narrowed to what this client may read.
    pub async fn compile(&self, channel: &str, source: SelectionSource) -> Result<Selection> {
        if self.rights.require(Right::Read, channel)? && source == SelectionSource::default() {
            return Ok(Selection::all());
        }
        let (rights, channel) = (self.rights.clone(), channel.to_owned());
        let narrow = move |all: Selection| Ok(all.within(rights.types(Right::Read, &channel)?));
        let (selection, room) = self.realm.selections.compile(source, narrow).await?;
        *lock(&self.room) = room;
        Ok(selection)
    }

    pub fn share(&self) -> &Arc<Share> {
        &self.caller.share
    }

    pub async fn until_reload(&mut self) -> Error {
        self.caller.until_reload().await
    }

    /// A request in this client's name, to pass on.
    pub fn opening(&self, request: Request) -> Opening<Request> {
        Opening { token: None, program: self.program.clone(), pid: self.pid, request }
    }

    /// The machine that it connects from.
    pub fn host(&self) -> String {
        match self.peer {
            Peer::Local { .. } => "localhost".to_owned(),
            Peer::Remote(address) => address.ip().to_canonical().to_string(),
        }
    }

    /// How it shows in the list of clients.
    pub fn describe(&self, role: Role, selection: &str, seq: Seq) -> ClientInfo {
        ClientInfo {
            role,
            program: self.program.clone(),
            pid: self.pid,
            address: match self.peer {
                Peer::Local { .. } => None,
                Peer::Remote(address) => Some(address),
            },
            since: Time::now(),
            selection: cut(selection, MAX_SELECTION_BYTES),
            seq,
            lag: None,
            lost: 0,
        }
    }
}

fn cut(text: &str, most_bytes: usize) -> String {
    text[..text.floor_char_boundary(most_bytes)].to_owned()
}
