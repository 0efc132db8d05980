//! Tells systemd, or whoever else has set `NOTIFY_SOCKET`, how the server is doing.

use std::io;

use sd_notify::NotifyState;

/// Whoever started the server, and may be listening.
#[derive(Debug)]
pub struct Supervisor {
    /// A server that was started on demand has its client's variables, and must not speak for it.
    pub is_ours: bool,
}

impl Supervisor {
    /// The rings are recovered, and every listener takes connections.
    pub fn ready(&self) {
        self.tell(|| sd_notify::notify(&[NotifyState::Ready]));
    }

    /// A reload begins. It lasts until the next [`ready`](Self::ready), whatever comes of it.
    pub fn reloading(&self) {
        self.tell(|| {
            sd_notify::notify(&[NotifyState::Reloading, NotifyState::monotonic_usec_now()?])
        });
    }

    pub fn stopping(&self) {
        self.tell(|| sd_notify::notify(&[NotifyState::Stopping]));
    }

    fn tell(&self, notify: impl FnOnce() -> io::Result<()>) {
        if self.is_ours
            && let Err(cause) = notify()
        {
            tracing::warn!("cannot notify the service manager at NOTIFY_SOCKET: {cause}");
        }
    }
}
