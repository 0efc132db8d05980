//! Remote clients on a network that fails. Every site here listens, and its clients use TCP.

mod background;
pub mod by_hand;
mod connections;
mod joins;
mod protocol;
mod pub_command;
mod publishing;
mod reading;
mod tail;
mod workers;
