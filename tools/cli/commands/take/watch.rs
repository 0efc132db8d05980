//! Waits for work until a signal, a closed output or the timeout says that it is time to end.

use std::time::{Duration, Instant};

use ringbus::{Subscriber, SubscriberGroup};

use super::IDLE_WAIT;
use crate::outage::{OUTAGE_LIMIT, Outage};
use crate::outcome::Result;
use crate::output::Output;
use crate::signals::Interrupt;

pub struct Watch {
    pub group: SubscriberGroup,
    pub output: Output,
    pub interrupt: Interrupt,
    pub outage: Outage,
    timeout: Option<Duration>,
    /// Which subscriber had the last turn.
    turn: usize,
}

impl Watch {
    pub fn new(workers: Vec<Subscriber>, timeout: Option<Duration>) -> Result<Self> {
        Ok(Self {
            group: SubscriberGroup::new(workers),
            output: Output::stdout()?,
            interrupt: Interrupt::watch()?,
            outage: Outage::new(timeout.map(|timeout| timeout.max(OUTAGE_LIMIT))),
            timeout,
            turn: 0,
        })
    }

    /// Calls `look` with short waits until it finds something. `None` means that it is time to end.
    pub fn until<T>(
        &mut self,
        mut look: impl FnMut(&mut SubscriberGroup, Duration) -> ringbus::Result<Option<T>>,
    ) -> Result<Option<T>> {
        let (started, mut wait) = (Instant::now(), Duration::ZERO);
        while !self.interrupt.is_raised() && !self.output.is_closed() {
            let is_last_look = self.timeout.is_some_and(|timeout| started.elapsed() >= timeout);
            let found = look(&mut self.group, wait)?;
            let cause = self.group.subscribers().iter().find_map(|worker| worker.outage());
            self.outage.watch(cause)?;
            // Only the server can say that there is nothing.
            if found.is_some() || is_last_look && cause.is_none() {
                return Ok(found);
            }
            let timeout = self.timeout.filter(|_| cause.is_none()).unwrap_or(Duration::MAX);
            wait = timeout.saturating_sub(started.elapsed()).min(IDLE_WAIT);
        }
        Ok(None)
    }

    /// The same, for a look at one subscriber at a time. It gives that one's index too.
    pub fn in_turns_until<T>(
        &mut self,
        mut look: impl FnMut(usize, &mut Subscriber, Duration) -> ringbus::Result<Option<T>>,
    ) -> Result<Option<(usize, T)>> {
        let mut turn = self.turn;
        let found = self.until(|group, wait| {
            let workers = group.subscribers();
            for still_to_come in (0..workers.len()).rev() {
                turn = (turn + 1) % workers.len();
                let wait = if still_to_come == 0 { wait } else { Duration::ZERO };
                if let Some(found) = look(turn, &mut workers[turn], wait)? {
                    return Ok(Some((turn, found)));
                }
            }
            Ok(None)
        });
        self.turn = turn;
        found
    }
}
