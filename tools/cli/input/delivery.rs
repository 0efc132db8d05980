//! The arguments that give a message's delivery options.

use std::time::Duration;

use ringbus::Time;
use ringbus::text::{Delivery, duration};

use crate::args;

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Delivery to named subscribers")]
pub struct DeliveryArgs {
    /// Deliver only this long after storing, such as 90s or 2h
    #[arg(long, value_name = "D", value_parser = duration)]
    delay: Option<Duration>,

    /// Deliver only from this time, such as "2027-01-02 15:04"; with no offset it is UTC
    #[arg(long, value_name = "TIME", value_parser = args::time)]
    not_before: Option<Time>,

    /// Make it a dead letter if it is not done this long after it is due
    #[arg(long, value_name = "D", value_parser = duration)]
    ttl: Option<Duration>,

    /// Deliver only to this subscriber; may be repeated
    #[arg(long, value_name = "NAME", value_parser = args::subscriber_name)]
    to: Vec<String>,
}

impl From<DeliveryArgs> for Delivery {
    fn from(DeliveryArgs { delay, not_before, ttl, to }: DeliveryArgs) -> Self {
        Self { delay, not_before, ttl, to }
    }
}
