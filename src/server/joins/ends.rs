//! What a join needs of its two ends, whatever they are.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::book::MountDefinition;
use super::{nats, ring_ends};
use crate::client::{Channel, Connector, Realm, Wait};
use crate::error::{Result, error};
use crate::message::{
    Bookmark, Epoch, Epochs, Event, Loss, Message, Origin, RingId, Selection, Seq, Start,
};
use crate::wire::{Credentials, End, Progress};

/// Gives messages in order, under numbers that rise and that it can start again from.
pub trait Source {
    /// As [`Reader::next`](crate::Reader::next), except that a lost connection is an error.
    fn next(&mut self, wait: Wait) -> Result<Event<'_>>;

    /// How far it has looked.
    fn bookmark(&self) -> Bookmark;
}

/// Takes messages in order, and keeps the join's progress together with them.
pub trait Sink {
    /// How far the messages that it is sure of go. A join that starts again does so from there.
    fn progress(&self) -> Progress;

    /// Takes a message, which bears this origin, and may keep it back to send with the next.
    fn push(&mut self, message: Message<'_>, origin: Origin) -> Result<()>;

    /// Takes the news of a loss, which ends at `through` in the source.
    fn lose(&mut self, loss: Loss, through: Seq) -> Result<()>;

    /// Sends what it has kept back. Nothing else is to come from the source up to `through`.
    fn flush(&mut self, through: Seq) -> Result<()>;

    /// Waits until all that was sent is confirmed.
    fn settle(&mut self) -> Result<()>;
}

/// An end, with all that is needed to reach it.
#[derive(Clone, Debug)]
pub enum Place {
    Ring(RingPlace),
    Nats(nats::Subject),
}

#[derive(Clone, Debug)]
pub struct RingPlace {
    connector: Connector,
    /// A directory or an address.
    target: PathBuf,
    pub channel: String,
    pub is_here: bool,
}

impl RingPlace {
    pub fn realm(&self) -> Result<Realm> {
        self.connector.prepare(&self.target)
    }

    pub fn channel(&self) -> Result<Channel> {
        self.realm()?.channel(&self.channel)
    }
}

pub fn connector(credentials: &Credentials) -> Result<Connector> {
    let Credentials { token, user: None, nats_credentials: None, authorities, allow_clear_token } =
        credentials.clone()
    else {
        return Err(error!(
            InvalidInput,
            "a user or a credentials file is for NATS; a realm takes a token"
        ));
    };
    let connector = token.into_iter().fold(Connector::new(), Connector::token);
    let connector = authorities.into_iter().fold(connector, Connector::trust);
    Ok(if allow_clear_token { connector.allow_clear_token() } else { connector })
}

impl Place {
    pub fn new(
        directory: &Arc<Path>,
        end: &End,
        credentials: &Credentials,
        mounted: Option<MountDefinition>,
    ) -> Result<Self> {
        let ring = |target: &Path, credentials, channel: &String| {
            let (target, channel, is_here) =
                (target.to_owned(), channel.clone(), matches!(end, End::Local(_)));
            Ok(Self::Ring(RingPlace {
                // Not its other end, which those who may list this one's clients may not see.
                connector: connector(credentials)?.name("ringbus join"),
                target,
                channel,
                is_here,
            }))
        };
        match (end, &mounted) {
            (End::Local(_) | End::Mounted { .. }, _) if *credentials != Credentials::default() => {
                Err(error!(InvalidInput, "{end} takes no credentials of its own"))
            }
            (End::Mounted { channel, .. }, Some(mount)) => {
                ring(mount.address.as_ref(), &mount.credentials, channel)
            }
            (End::Local(channel) | End::Mounted { channel, .. }, _) => {
                ring(directory, credentials, channel)
            }
            (End::Remote { address, channel }, _) => ring(address.as_ref(), credentials, channel),
            (End::Nats { servers, tls, subject }, _) => {
                nats::Subject::new(directory, servers, *tls, subject, credentials).map(Self::Nats)
            }
        }
    }

    pub fn open_source(&self, selection: &Selection, start: Start) -> Result<Box<dyn Source>> {
        match self {
            Self::Ring(place) => {
                // Another server may have another epoch.
                Ok(Box::new(
                    place.channel()?.reader(selection.clone(), start)?.without_reconnecting(),
                ))
            }
            Self::Nats(subject) => subject.open_source(selection, start),
        }
    }

    /// As `open_source`, for a join that has got to this place.
    pub fn resume_source(
        &self,
        join: u64,
        selection: &Selection,
        after: Bookmark,
    ) -> Result<Box<dyn Source>> {
        match self {
            Self::Ring(_) => self.open_source(selection, Start::After(after)),
            Self::Nats(subject) => subject.resume_source(join, selection, after),
        }
    }

    /// The epochs of a source that goes by this id, as this join knows them.
    pub fn epochs(&self, join: u64, id: RingId) -> Result<Epochs> {
        match self {
            Self::Ring(place) => place.channel()?.epochs(),
            Self::Nats(subject) => subject.epochs(join, id),
        }
    }

    pub fn open_sink(&self, join: u64, source: &Epochs) -> Result<Box<dyn Sink>> {
        match self {
            Self::Ring(place) => {
                Ok(Box::new(ring_ends::RingSink::open(&place.channel()?, join, source)?))
            }
            Self::Nats(subject) => subject.open_sink(join, source),
        }
    }

    /// Checks that the join could write here, and returns the present epoch if this is a ring.
    pub fn check_destination(&self, join: u64, source: &Epochs) -> Result<Option<Epoch>> {
        self.open_sink(join, source)?;
        match self {
            Self::Ring(place) => Ok(Some(place.channel()?.epochs()?.newest())),
            Self::Nats(_) => Ok(None),
        }
    }

    /// How many messages this source has after `through`.
    pub fn lag(&self, through: Seq) -> Result<u64> {
        match self {
            Self::Ring(place) => {
                let ring = place
                    .channel()?
                    .status()?
                    .ring
                    .ok_or_else(|| error!(Damaged, "the source is unhealthy"))?;
                // A leap in the numbers would be counted, but never more than the ring holds.
                Ok((ring.next_seq.previous() - through).min(ring.messages))
            }
            Self::Nats(subject) => subject.lag(through),
        }
    }

    /// For a join that is removed: deletes what this server has kept for it about this end.
    pub fn forget(&self, join: u64) {
        if let Self::Nats(subject) = self {
            subject.forget(join);
        }
    }
}
