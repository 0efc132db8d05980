//! The stream behind a subject: finding or making it, telling it from its namesakes, and asking it.

use std::sync::Arc;
use std::time::Duration;

use async_nats::jetstream::response::Response;
use async_nats::jetstream::{self, ErrorCode};
use async_nats::{HeaderMap, Message};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::connection::{Connection, Inbox, PATIENCE};
use crate::error::{Error, Result, error};
use crate::message::{RingId, Time};

/// The size of a stream that a join makes.
const STREAM_BYTES: u64 = 1 << 30;
/// More than a stream stores beside a message's headers and payload.
const RECORD_BYTES: usize = 2048;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IfMissing {
    Create,
    Fail,
}

#[derive(Clone, Debug)]
pub struct Stream {
    pub connection: Arc<Connection>,
    /// As it was when it was found.
    pub info: Info,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Info {
    pub config: Config,
    pub state: State,
    created: Time,
    cluster: Option<Cluster>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Config {
    pub name: String,
    pub retention: String,
    #[serde(default)]
    pub subjects: Vec<String>,
    #[serde(default)]
    pub no_ack: bool,
    #[serde(default)]
    max_msg_size: i64,
    max_bytes: i64,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct State {
    pub messages: u64,
    first_seq: u64,
    pub first_ts: Time,
    pub last_seq: u64,
    pub last_ts: Time,
}

#[derive(Clone, Debug, Deserialize)]
struct Cluster {
    leader: Option<String>,
}

impl State {
    /// All up to this number has been discarded.
    pub fn discarded(self) -> u64 {
        self.first_seq.saturating_sub(1)
    }
}

impl Stream {
    pub fn find(connection: Arc<Connection>, subject: &str, if_missing: IfMissing) -> Result<Self> {
        #[derive(Deserialize)]
        struct Names {
            streams: Option<Vec<String>>,
        }
        let names = |filter: &str| {
            let found = ask::<Names>(
                &connection,
                "STREAM.NAMES",
                &json!({ "subject": filter }),
                &[PATIENCE],
            )?;
            Ok::<_, Error>(found.map_err(refusal)?.streams.unwrap_or_default())
        };
        let mut found = names(&format!("{subject}.>"))?;
        if found.is_empty() {
            found = names(subject)?;
        }
        let info = match found.as_slice() {
            [name] => look_up(&connection, name)?,
            [] if if_missing == IfMissing::Create => create(&connection, subject)?,
            [] => return Err(error!(NotFound, "no stream holds the subject {subject}")),
            _ => {
                return Err(error!(
                    InvalidInput,
                    "the subject {subject} is spread over the streams {found:?}; a join takes one"
                ));
            }
        };
        Ok(Self { connection, info })
    }

    /// The same stream, over a connection of its own.
    pub fn reconnected(&self) -> Result<Self> {
        Ok(Self { connection: self.connection.another()?, info: self.info.clone() })
    }

    pub fn name(&self) -> &str {
        &self.info.config.name
    }

    /// Differs for a stream that is made again under the same name.
    pub fn id(&self) -> u32 {
        crc32fast::hash(&self.info.created.nanos().to_le_bytes())
    }

    /// What stands for this subject of this stream in bookmarks and origins.
    pub fn ring(&self, subject: &str) -> RingId {
        RingId(self.info.created.nanos() ^ u64::from(crc32fast::hash(subject.as_bytes())) << 32)
    }

    pub fn state(&self) -> Result<State> {
        let info = look_up(&self.connection, self.name())?;
        if info.created != self.info.created {
            return Err(error!(ForeignBookmark, "stream {} has been made again", self.name()));
        }
        Ok(info.state)
    }

    /// Whether reading it leaves it as it is.
    pub fn is_log(&self) -> bool {
        self.info.config.retention == "limits"
    }

    /// Whether it takes every subject below this one.
    pub fn covers(&self, subject: &str) -> bool {
        self.info.config.subjects.iter().any(|pattern| {
            let (mut words, mut wanted) = (subject.split('.'), pattern.split('.'));
            let mut matches = |want: &str| words.next().is_some_and(|it| want == it || want == "*");
            wanted.find(|want| !matches(want)) == Some(">")
        })
    }

    /// The most that a message's headers and payload may take, and the setting that says so.
    pub fn size_limit(&self) -> (usize, &'static str) {
        let Config { max_msg_size, max_bytes, .. } = self.info.config;
        let limit = |set| usize::try_from(set).ok().filter(|set| *set > 0).unwrap_or(usize::MAX);
        (self.connection.client.max_payload(), "the server's max_payload")
            .min((limit(max_msg_size), "the stream's max_msg_size"))
            .min((limit(max_bytes).saturating_sub(RECORD_BYTES), "the stream's max_bytes"))
    }

    /// Asks once for each of these spans, until there is an answer.
    pub fn ask<T: DeserializeOwned>(
        &self,
        api: &str,
        request: &Value,
        spans: &[Duration],
    ) -> Result<T> {
        ask(&self.connection, api, request, spans)?.map_err(refusal)
    }
}

fn look_up(connection: &Arc<Connection>, name: &str) -> Result<Info> {
    let info: Info = ask(connection, &format!("STREAM.INFO.{name}"), &json!({}), &[PATIENCE])?
        .map_err(refusal)?;
    match info.cluster {
        // A follower may be behind.
        Some(Cluster { leader: None }) => Err(error!(NoServer, "stream {name} has no leader")),
        _ => Ok(info),
    }
}

fn create(connection: &Arc<Connection>, subject: &str) -> Result<Info> {
    let readable = subject.replace(|it: char| !it.is_ascii_alphanumeric(), "_");
    let name = format!("ringbus_{readable:.64}_{:08x}", crc32fast::hash(subject.as_bytes()));
    let mut replicas = if connection.client.server_info().cluster.is_some() { 3 } else { 1 };
    loop {
        let config = json!({
            "name": name,
            "subjects": [subject, format!("{subject}.>")],
            "storage": "file",
            "max_bytes": STREAM_BYTES,
            "num_replicas": replicas,
        });
        match ask(connection, &format!("STREAM.CREATE.{name}"), &config, &[PATIENCE])? {
            Ok(info) => {
                tracing::info!(stream = name, replicas, "made a JetStream stream");
                return Ok(info);
            }
            Err(cause) if replicas == 3 && cause.kind() == ErrorCode::CLUSTER_NO_PEERS => {
                replicas = 2;
            }
            Err(cause) => {
                return Err(refusal(cause).about(format_args!("cannot make stream {name}")));
            }
        }
    }
}

type Answer<T> = std::result::Result<T, jetstream::Error>;

fn ask<T: DeserializeOwned>(
    connection: &Arc<Connection>,
    api: &str,
    request: &Value,
    spans: &[Duration],
) -> Result<Answer<T>> {
    for &span in spans {
        if let Some(answer) = call(connection, api, request.to_string().into(), span)? {
            return read_answer(&answer);
        }
    }
    Err(connection.failure("JetStream does not answer"))
}

/// Makes a request of JetStream, and waits this long for the answer.
pub fn call(
    connection: &Arc<Connection>,
    api: &str,
    body: Vec<u8>,
    span: Duration,
) -> Result<Option<Message>> {
    let mut inbox = Inbox::open(connection)?;
    connection.send(format!("$JS.API.{api}"), inbox.address(0), HeaderMap::new(), body)?;
    inbox.receive(span)
}

fn read_answer<T: DeserializeOwned>(answer: &Message) -> Result<Answer<T>> {
    if answer.status.is_some() {
        return Err(error!(NoServer, "JetStream is not available"));
    }
    match serde_json::from_slice(&answer.payload) {
        Ok(Response::Ok(value)) => Ok(Ok(value)),
        Ok(Response::Err { error }) => Ok(Err(error)),
        Err(cause) => Err(error!(Protocol, "cannot read JetStream's answer: {cause}")),
    }
}

/// The number under which a message is stored, by its acknowledgement.
pub fn read_acknowledgement(answer: &Message) -> Result<u64> {
    #[derive(Deserialize)]
    struct Acknowledgement {
        #[serde(default)]
        seq: u64,
        error: Option<jetstream::Error>,
    }
    match serde_json::from_slice(&answer.payload) {
        Ok(Acknowledgement { seq, error: None }) => Ok(seq),
        Ok(Acknowledgement { error: Some(cause), .. }) => Err(refusal(cause)),
        Err(_) => Err(error!(NoServer, "the stream does not take messages")),
    }
}

fn refusal(cause: jetstream::Error) -> Error {
    match cause.kind() {
        ErrorCode::CLUSTER_NOT_AVAILABLE | ErrorCode::STREAM_OFFLINE => {
            error!(NoServer, "JetStream is not available: {cause}")
        }
        _ => error!(Io, "JetStream refuses: {cause}"),
    }
}
