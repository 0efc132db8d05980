//! Adding, changing, listing and removing a channel's subscribers.

use serde::de::DeserializeOwned;

use super::Subscriber;
use crate::client::Channel;
use crate::error::{Result, error};
use crate::message::{SelectionPart, Seq};
use crate::wire::{MessageStatus, Request, SubscriberInfo, SubscriberOptions, SubscriberRequest};

/// Named subscribers. Changing them needs the admin right; all else, the right to read all types.
impl Channel {
    /// A new worker of the subscriber of this name.
    pub fn subscriber(&self, name: &str) -> Result<Subscriber> {
        Subscriber::open(self, name)
    }

    /// Adds a subscriber, whose start is fixed when this returns. If the name is taken, that is
    /// [`AlreadyExists`](crate::ErrorKind::AlreadyExists).
    pub fn add_subscriber(&self, name: &str, options: &SubscriberOptions) -> Result<()> {
        self.ask_one(SubscriberRequest::Add { name: name.to_owned(), options: options.clone() })
    }

    /// Changes what is set in `options`. A new selection applies to what has not been taken yet.
    pub fn change_subscriber(&self, name: &str, options: &SubscriberOptions) -> Result<()> {
        self.change_subscriber_keeping(name, options, &[])
    }

    /// The same, but these parts of the old selection stay in a new one.
    pub fn change_subscriber_keeping(
        &self,
        name: &str,
        options: &SubscriberOptions,
        keep: &[SelectionPart],
    ) -> Result<()> {
        let (name, options, keep) = (name.to_owned(), options.clone(), keep.to_vec());
        self.ask_one(SubscriberRequest::Change { name, options, keep })
    }

    /// Removes a subscriber, with its place and the messages that were set aside for it.
    pub fn remove_subscriber(&self, name: &str) -> Result<()> {
        self.ask_one(SubscriberRequest::Remove { name: name.to_owned() })
    }

    /// Its subscribers, in the order of their names. The server reads each one's backlog to count it.
    pub fn subscribers(&self) -> Result<Vec<SubscriberInfo>> {
        self.ask(SubscriberRequest::List)
    }

    /// Where one message stands with one subscriber.
    pub fn message_status(&self, subscriber: &str, seq: Seq) -> Result<MessageStatus> {
        self.ask_one(SubscriberRequest::Status { name: subscriber.to_owned(), seq })
    }

    /// Puts a subscriber's dead letters back, and says how many: those that had these numbers in
    /// this channel, or else all. They have all their tries again, and no time to live.
    pub fn requeue(&self, subscriber: &str, seqs: Option<&[Seq]>) -> Result<u64> {
        let seqs = seqs.map(|seqs| seqs.iter().copied().collect());
        self.ask_one(SubscriberRequest::Requeue { name: subscriber.to_owned(), seqs })
    }

    fn ask<T: DeserializeOwned>(&self, about: SubscriberRequest) -> Result<Vec<T>> {
        self.realm.list(&Request::Subscribers { channel: self.name.clone(), about })?.collect()
    }

    fn ask_one<T: DeserializeOwned>(&self, about: SubscriberRequest) -> Result<T> {
        self.ask(about)?.pop().ok_or_else(|| error!(Protocol, "the server's reply is empty"))
    }
}
