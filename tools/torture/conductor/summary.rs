//! The last checks, and the figures of a run.

use super::realm::Realm;
use super::watch::Watch;
use crate::plan::{CHANNELS, REALMS, channel_name};

pub fn conclude(watch: &mut Watch, realms: &[Realm]) {
    let violations = watch.checker.finish();
    watch.report(violations);

    for (number, channel) in CHANNELS.iter().enumerate() {
        let realm = realms[channel.realm].connect();
        let name = channel_name(number);
        match realm.and_then(|realm| realm.channel(channel.name)?.status()) {
            Ok(ringbus::ChannelStatus { healthy: true, ring: Some(ring), .. }) => {
                *watch.counts.entry("claims fenced").or_default() += ring.fenced;
                println!("{name}: {} messages", watch.checker.highest(number));
            }
            status => watch.violation(format_args!("{name} ends as {status:?}")),
        }
    }
    for (realm, name) in realms.iter().zip(REALMS) {
        for (figures, has_grown) in realm.gauges.verdicts() {
            match has_grown {
                true => watch.violation(format_args!("{name} grows: {figures}")),
                false => println!("{name}: {figures}"),
            }
        }
    }
    println!("{} faults: {:?}", watch.faults.values().sum::<u64>(), watch.faults);
    println!("records: {:?}", watch.counts);
    println!("the longest steady send, outside resizes and stops: {:?}", watch.longest_send);
    println!("{} violations in {:.0?}", watch.violations, watch.start.elapsed());
}
