//! The time for a frame. Only on x86-64 is there a cheaper source than the system clock.

#[cfg(target_arch = "x86_64")]
mod counter;

#[cfg(target_arch = "x86_64")]
pub(crate) use counter::Clock;

#[cfg(not(target_arch = "x86_64"))]
#[derive(Debug, Default)]
pub(crate) struct Clock {}

#[cfg(not(target_arch = "x86_64"))]
impl Clock {
    pub fn now(&mut self) -> crate::message::Time {
        crate::message::Time::now()
    }
}
