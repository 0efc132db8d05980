//! One connection's state, and what each command does to it.

mod position;
mod queries;

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::Instant;

use super::command::{Command, Write};
use super::connections::Connection;
use super::feed::{Feed, Packer};
use super::login::Login;
use super::losses::Losses;
use super::reply;
use super::writer::{self, Writer};
use crate::error::{Error, ErrorKind, Result, error};
use crate::message::{Bookmark, Selection, Seq, Start};
use crate::ring::{ClientInfo, Role};
use crate::server::access::{Peer, is_loopback};
use crate::server::caller::Caller;
use crate::server::guests::Guest;
use crate::server::hosted::Hosted;
use crate::server::lock;
use crate::server::selections::Room;
use crate::server::session::Session;
use crate::wire::Token;

/// How long a client that has no rights may take to get some.
const LOGIN_TIME: Duration = Duration::from_secs(10);
/// After so many unknown commands in a row, or failed logins in all, the connection is closed.
const MAX_MISTAKES: u32 = 20;

#[derive(Debug)]
pub struct Client {
    pub caller: Caller,
    /// Present while it streams.
    pub feed: Option<Feed>,
    channel: Arc<Hosted>,
    address: SocketAddr,
    connection: Arc<Mutex<Connection>>,
    login: Login,
    /// Set while it has no rights.
    login_by: Option<Instant>,
    /// Whether the server had TLS when it connected, without which it may be talking in the clear.
    had_tls: bool,
    /// Its `MATCH` and `REJECT`.
    patterns: Selection,
    /// For those two, in that order.
    rooms: [Room; 2],
    /// The place after the packet that it has had last. While it streams, the feed knows better.
    position: Option<Bookmark>,
    writer: Option<Box<Writer>>,
    /// It is listed as a publisher from its first write on, and as a reader from its first read.
    publisher: Option<Arc<Guest>>,
    losses: Option<Arc<Losses>>,
    /// Whether it has shown a foreign bookmark, which is logged once.
    has_strayed: bool,
    invalid_commands: u32,
    failed_logins: u32,
}

impl Client {
    pub async fn new(caller: Caller, channel: &str) -> Result<Self> {
        let Peer::Remote(address) = caller.peer.clone()? else {
            return Err(error!(Unsupported, "DataLink needs TCP"));
        };
        let channel = caller.realm.channel(channel)?;
        let login = Login::new(&caller, None, &channel.name).await?;
        let had_tls = caller.gate.borrow().tls.is_some();
        Ok(Self {
            caller,
            feed: None,
            connection: channel.datalink.enter(address),
            channel,
            address,
            login_by: login.require_any().is_err().then(|| Instant::now() + LOGIN_TIME),
            login,
            had_tls,
            patterns: Selection::all(),
            rooms: [None, None],
            position: None,
            writer: None,
            publisher: None,
            losses: None,
            has_strayed: false,
            invalid_commands: 0,
            failed_logins: 0,
        })
    }

    /// Takes a packet, which the next [`Self::store`] stores at the latest.
    #[inline]
    pub async fn write(&mut self, write: Write<'_>, out: &mut Vec<u8>) -> Result<()> {
        if self.writer.as_ref().is_some_and(|writer| !writer.has_room(&write)) {
            self.store(out).await?;
        }
        self.invalid_commands = 0;
        match &mut self.writer {
            Some(writer) => writer,
            none => none.insert(Writer::new(&self.channel)?),
        }
        .add(&write, &self.login)
    }

    pub async fn store(&mut self, out: &mut Vec<u8>) -> Result<()> {
        let Some(writer) = self.writer.as_mut().filter(|it| !it.is_empty()) else { return Ok(()) };
        let (last, traffic) = writer.store(&self.channel, out).await?;
        lock(&self.connection).received.count(traffic);
        if self.publisher.is_none() {
            self.publisher = Some(self.channel.guests.admit(self.describe(Role::Publisher)?));
        }
        self.publisher.iter().for_each(|guest| guest.report_seq(last));
        if self.channel.news.has_listeners() {
            // The readers that this frame has woken go first, since a send takes a while.
            tokio::task::yield_now().await;
        }
        Ok(())
    }

    /// Answers any command but `WRITE` and `BYE`. An error ends the connection.
    pub async fn obey(&mut self, command: Command<'_>, out: &mut Vec<u8>) -> Result<()> {
        self.store(out).await?;
        if !matches!(command, Command::Id(_) | Command::Info(..) | Command::Stream) {
            self.end_stream();
        }
        let is_invalid = matches!(command, Command::Invalid(_));
        self.invalid_commands = if is_invalid { self.invalid_commands + 1 } else { 0 };
        let answered = match command {
            Command::Stream => return self.stream().await,
            Command::Write(_) | Command::Bye => return Ok(()),
            Command::EndStream => {
                reply::end_stream(out);
                return Ok(());
            }
            Command::Id(text) => self.identify(text).map(|it| reply::id(out, &it)),
            Command::Auth(token) => self.log_in(token).await.map(|()| reply::ok(out, 0)),
            Command::Read(id) => self.read(id, out).await,
            Command::Position(target) => self.seek(target).await.map(|id| reply::ok(out, id.get())),
            Command::Select(part, text) => {
                self.select(part, text).await.map(|it| reply::ok(out, it))
            }
            Command::Info(topic, text) => self.inform(topic, text, out).await,
            Command::Invalid(refusal) => Err(refusal),
        };
        use ErrorKind::{Denied, InvalidInput, LimitReached, TooLarge};
        match answered {
            Err(refusal)
                if matches!(refusal.kind(), Denied | InvalidInput | LimitReached | TooLarge)
                    && self.invalid_commands.max(self.failed_logins) < MAX_MISTAKES =>
            {
                reply::error(out, &refusal);
                Ok(())
            }
            answered => answered,
        }
    }

    /// If it streams, packs one turn's worth. Says whether there is no more for now.
    pub async fn pump(&mut self, out: &mut Vec<u8>) -> Result<bool> {
        let Some(feed) = self.feed.take() else { return Ok(true) };
        let (feed, is_caught_up) =
            feed.take_turn(&self.caller.realm, &self.connection, out).await?;
        self.feed = Some(feed);
        Ok(is_caught_up)
    }

    /// Whether it streams so slowly that it keeps no buffers between packets.
    pub fn rest(&mut self) -> bool {
        self.feed.as_mut().is_some_and(Feed::rest)
    }

    /// Gives back the memory that writing took. All must have been stored.
    pub fn shrink(&mut self) {
        self.writer = None;
    }

    /// When to call [`Self::attend`].
    pub fn due(&self) -> Option<Instant> {
        self.login_by.or_else(|| self.losses.as_ref()?.due())
    }

    pub fn attend(&self) -> Result<()> {
        self.losses.iter().for_each(|losses| losses.attend());
        match self.login_by {
            Some(deadline) if deadline <= Instant::now() => self.login.require_any(),
            _ => Ok(()),
        }
    }

    /// Applies new rules in place, since closing would lose writes that are on their way.
    pub async fn check_again(&mut self) -> Result<()> {
        let has_tls = self.caller.gate.borrow().tls.is_some();
        if has_tls && !self.had_tls && !is_loopback(self.address.ip()) {
            return Err(error!(Denied, "this server now needs TLS: turn it on in the client"));
        }
        self.take_login(
            Login::new(&self.caller, self.login.token.clone(), &self.channel.name).await?,
        )?;
        if self.feed.is_some() {
            self.end_stream();
            self.stream().await?;
        }
        Ok(())
    }

    /// `unread` is what it has sent that was not obeyed.
    pub fn log_end(&self, error: &Error, unread: &[u8]) {
        let (channel, client) = (&self.channel.name, self.name());
        let was_writing = unread.get(3..8).is_some_and(|word| word.eq_ignore_ascii_case(b"WRITE"));
        match was_writing || self.writer.is_some() {
            true => tracing::warn!(channel, client, "closed a DataLink writer: {error}"),
            false => tracing::debug!(channel, client, "closed a DataLink connection: {error}"),
        }
    }

    async fn stream(&mut self) -> Result<()> {
        if self.feed.is_none() {
            let selection = self.login.narrow(&self.patterns)?;
            let (start, packer) = (self.position.map_or(Start::Now, Start::After), self.packer()?);
            let share = self.caller.share.clone();
            self.feed = Some(Feed::open(&self.channel, selection, start, packer, share).await?);
        }
        Ok(())
    }

    fn end_stream(&mut self) {
        self.position = self.feed.take().map(|feed| feed.bookmark()).or(self.position);
    }

    fn packer(&mut self) -> Result<Packer> {
        let losses = match self.losses.take() {
            Some(losses) => losses,
            None => {
                let guest = self.channel.guests.admit(self.describe(Role::Reader)?);
                Losses::new(guest, self.channel.name.clone(), self.name())
            }
        };
        Ok(Packer::new(self.losses.insert(losses).clone()))
    }

    /// Returns its capabilities.
    fn identify(&mut self, text: &[u8]) -> Result<String> {
        if !text.is_empty() {
            lock(&self.connection).id = String::from_utf8_lossy(text).into_owned();
            self.revise_listing()?;
        }
        self.capabilities()
    }

    fn capabilities(&self) -> Result<String> {
        let size = writer::max_packet_bytes(&self.channel)?;
        let write = if self.login.writable.is_ok() { " WRITE" } else { "" };
        let auth = if self.has_rules() { " AUTH" } else { "" };
        Ok(format!("DLPROTO:1.1 PACKETSIZE:{size}{write}{auth}"))
    }

    /// A login that fails leaves its rights as they were.
    async fn log_in(&mut self, token: &[u8]) -> Result<()> {
        if !self.has_rules() {
            return Err(error!(Denied, "this server has no access rules, and so no logins"));
        }
        let token = Token::new(String::from_utf8_lossy(token).trim());
        let login = Login::new(&self.caller, Some(token), &self.channel.name).await?;
        self.take_login(login).inspect_err(|_| self.failed_logins += 1)
    }

    fn take_login(&mut self, login: Login) -> Result<()> {
        login.require_any()?;
        (self.login, self.login_by) = (login, None);
        Ok(())
    }

    fn has_rules(&self) -> bool {
        !self.caller.gate.borrow().policy.is_empty()
    }

    fn revise_listing(&self) -> Result<()> {
        if let Some(guest) = &self.publisher {
            guest.revise(self.describe(Role::Publisher)?);
        }
        if let Some(losses) = &self.losses {
            losses.guest.revise(self.describe(Role::Reader)?);
        }
        Ok(())
    }

    /// How it shows in the list of clients. By custom its id is `program:user:pid:architecture`.
    fn describe(&self, role: Role) -> Result<ClientInfo> {
        let id = lock(&self.connection).id.clone();
        let pid = id.split(':').nth(2).and_then(|pid| pid.parse().ok()).unwrap_or(0);
        let program = if id.is_empty() { "DataLink" } else { &id };
        let session = Session::admit(self.caller.clone(), self.login.token.as_ref(), program, pid)?;
        let patterns = if role == Role::Reader { self.patterns.to_string() } else { String::new() };
        Ok(session.describe(role, &patterns, self.position.map_or(Seq::default(), |it| it.seq)))
    }

    /// How it shows in the log.
    fn name(&self) -> String {
        format!("{} {}", self.address, lock(&self.connection).id).trim_end().to_owned()
    }
}
