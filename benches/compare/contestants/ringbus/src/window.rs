//! Flow control for streaming. A ringbus reader never holds a publisher back, and only messages
//! delivered without a gap count, so the contestant has to do what the peers do by themselves.
//!
//! The publisher starts with a window's worth of credit. The reader returns it over the back lane,
//! one grant for each share of the window that it has read. The cost is part of ringbus's figures.

use std::ops::ControlFlow;

use anyhow::Result;
use workloads::{Lane, Receiver, Sender, Transport};

const GRANTS_PER_WINDOW: usize = 4;

/// A transport whose forward lane never has more than a window of messages unread.
///
/// The back receiver must stop exactly where it is told to, since several grants may be in flight.
pub struct Windowed<T, B> {
    forward: T,
    back: B,
    grant_messages: usize,
}

impl<T, B> Windowed<T, B> {
    pub fn new(forward: T, back: B, window_messages: usize) -> Self {
        Self { forward, back, grant_messages: window_messages / GRANTS_PER_WINDOW }
    }
}

impl<T: Transport, B: Transport> Transport for Windowed<T, B> {
    type Sender = Spender<T, B>;
    type Receiver = Granter<T, B>;

    fn sender(&self, lane: Lane) -> Result<Spender<T, B>> {
        Ok(Spender {
            messages: self.forward.sender(lane)?,
            grants: self.back.receiver(Lane::Back)?,
            grant_messages: self.grant_messages,
            credit: self.grant_messages * GRANTS_PER_WINDOW,
        })
    }

    fn receiver(&self, lane: Lane) -> Result<Granter<T, B>> {
        Ok(Granter {
            messages: self.forward.receiver(lane)?,
            grants: self.back.sender(Lane::Back)?,
            grant_messages: self.grant_messages,
            until_grant: self.grant_messages,
        })
    }
}

pub struct Spender<T: Transport, B: Transport> {
    messages: T::Sender,
    grants: B::Receiver,
    grant_messages: usize,
    credit: usize,
}

impl<T: Transport, B: Transport> Spender<T, B> {
    #[cold]
    fn await_grant(&mut self) -> Result<()> {
        self.messages.flush()?;
        self.grants.receive(|_| ControlFlow::Break(()))?;
        self.credit = self.grant_messages;
        Ok(())
    }
}

impl<T: Transport, B: Transport> Sender for Spender<T, B> {
    #[inline(always)]
    fn send(&mut self, payload: &[u8]) -> Result<()> {
        if self.credit == 0 {
            self.await_grant()?;
        }
        self.credit -= 1;
        self.messages.send(payload)
    }

    fn flush(&mut self) -> Result<()> {
        self.messages.flush()
    }
}

pub struct Granter<T: Transport, B: Transport> {
    messages: T::Receiver,
    grants: B::Sender,
    grant_messages: usize,
    until_grant: usize,
}

impl<T: Transport, B: Transport> Receiver for Granter<T, B> {
    fn receive(&mut self, mut visit: impl FnMut(&[u8]) -> ControlFlow<()>) -> Result<()> {
        let mut granted = Ok(());
        self.messages.receive(|payload| {
            self.until_grant -= 1;
            if self.until_grant == 0 {
                self.until_grant = self.grant_messages;
                granted = grant(&mut self.grants);
                if granted.is_err() {
                    return ControlFlow::Break(());
                }
            }
            visit(payload)
        })?;
        granted
    }
}

#[cold]
fn grant(grants: &mut impl Sender) -> Result<()> {
    grants.send(b"grant")?;
    grants.flush()
}
