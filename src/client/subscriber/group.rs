//! Waiting on several subscribers at once.
//!
//! Waiting leases nothing. Each server only says that there may be something, and then one
//! subscriber is taken from, so no message lies leased while the worker is busy with another.

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::Subscriber;
use crate::client::Wait;
use crate::client::wait::Deadline;
use crate::error::Result;
use crate::message::Taken;
use crate::wire::Ask;

/// Workers of any subscribers, channels and realms, that are taken from as one. They take turns.
///
/// ```
/// use ringbus::{SubscriberGroup, Wait};
///
/// # let directory = tempfile::tempdir()?;
/// # let _server = ringbus::server::Server::start(ringbus::server::Config::new(directory.path()))?;
/// # let channel = ringbus::connect(&directory)?.channel("main")?;
/// # channel.add_subscriber("mail", &Default::default())?;
/// # channel.add_subscriber("pager", &Default::default())?;
/// # channel.publisher()?.send("alarm", b"strong motion")?;
/// let mut group = SubscriberGroup::new([channel.subscriber("mail")?, channel.subscriber("pager")?]);
/// let (index, taken) = group.take(1, Wait::Forever)?.expect("the wait cannot run out");
/// group.subscribers()[index].ack(taken.seqs())?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct SubscriberGroup {
    subscribers: Vec<Subscriber>,
    current: usize,
}

impl SubscriberGroup {
    /// Groups the workers.
    pub fn new(subscribers: impl IntoIterator<Item = Subscriber>) -> Self {
        Self { subscribers: subscribers.into_iter().collect(), current: 0 }
    }

    /// The workers, in the order given, to settle messages with. One may be added or removed.
    pub fn subscribers(&mut self) -> &mut Vec<Subscriber> {
        &mut self.subscribers
    }

    /// The index of the worker that was asked last, and so whose error it was.
    pub fn current(&self) -> usize {
        self.current
    }

    /// Takes up to `most` messages from one of them, and gives its index; `None` if the wait runs out.
    pub fn take(&mut self, most: usize, wait: impl Into<Wait>) -> Result<Option<(usize, Taken)>> {
        let mut deadline = Deadline::new(wait.into());
        loop {
            for _ in 0..self.subscribers.len() {
                self.current = (self.current + 1) % self.subscribers.len();
                let taken = self.subscribers[self.current].line.try_get(&Ask::Take { most })?;
                if !taken.is_empty() {
                    return Ok(Some((self.current, taken)));
                }
            }
            if !await_any(&mut self.subscribers, &mut deadline)? {
                return Ok(None);
            }
        }
    }
}

/// Waits until it is worth asking one of them again. Says whether that was before the deadline.
pub(super) fn await_any(subscribers: &mut [Subscriber], deadline: &mut Deadline) -> Result<bool> {
    let Some(mut most) = deadline.remaining() else { return Ok(false) };
    for subscriber in subscribers.iter_mut() {
        most = most.min(subscriber.line.start_awaiting()?);
    }
    let connections =
        subscribers.iter_mut().filter_map(|subscriber| subscriber.line.connection.as_mut());
    let mut watched: Vec<_> =
        connections.map(|connection| PollFd::new(connection.descriptor(), PollFlags::IN)).collect();
    let is_answered =
        poll(&mut watched, Timespec::try_from(most).ok().as_ref()).is_ok_and(|ready| ready > 0);
    Ok(is_answered || deadline.remaining().is_some())
}
