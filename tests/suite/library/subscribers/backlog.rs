//! A backlog that is counted again and again, while it changes.

use ringbus::SubscriberOptions;

use super::{Channel, HOUR, Site, info, options, selecting, send, take, wait_for};

/// Messages so large that a few dozen are remembered in several parts.
fn send_large(channel: &Channel, type_name: &str, count: usize) {
    let (mut publisher, payload) = (channel.publisher().unwrap(), vec![0; 256 << 10]);
    for _ in 0..count {
        publisher.send(type_name, &payload).unwrap();
    }
}

fn start(options: &SubscriberOptions) -> (Site, Channel) {
    let site = Site::start("32MiB");
    let channel = site.mapped_channel();
    channel.add_subscriber("jobs", options).unwrap();
    (site, channel)
}

#[test]
fn the_count_follows_sends_takes_and_a_new_selection() {
    let (_site, channel) = start(&selecting("job"));
    send_large(&channel, "job", 40);
    send_large(&channel, "other", 3);
    assert_eq!([info(&channel).backlog, info(&channel).backlog], [40, 40]);
    send_large(&channel, "job", 10);
    assert_eq!(info(&channel).backlog, 50);
    let (mut worker, mut left) = (channel.subscriber("jobs").unwrap(), 50);
    while left > 30 {
        left -= take(&mut worker, 4).len() as u64;
        assert_eq!(info(&channel).backlog, left);
    }
    channel.change_subscriber("jobs", &selecting("job|other")).unwrap();
    assert_eq!(info(&channel).backlog, left + 3);
}

#[test]
fn a_counted_message_leaves_the_count_when_it_expires() {
    let (_site, channel) = start(&options());
    send_large(&channel, "job", 20);
    send(&channel, |it| it.time_to_live(HOUR));
    send(&channel, |it| it.time_to_live(HOUR / 7200));
    send_large(&channel, "job", 20);
    wait_for("it to expire", || (info(&channel).backlog == 41).then_some(()));
}
