//! Workers and the server are killed at random, and still every message is accounted for.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;

use super::*;
use crate::harness::{Process, numbered_payload, parent_channel, wait_until};

const ROUNDS: usize = 30;

/// Settles at random for ever, and writes down each gap, and each number before and after its ack.
fn work(channel: &Channel) -> ! {
    let mut diary = File::options().create(true).append(true).open("diary").unwrap();
    // The first byte ends any line that a killed worker left unfinished.
    let mut note =
        |what, seq: u64| diary.write_all(format!("\n{what} {seq} .").as_bytes()).unwrap();
    let mut worker = channel.subscriber("jobs").unwrap();
    note("ready", std::process::id().into());
    loop {
        let taken = worker.take(24, Wait::Forever).unwrap();
        let mut fates: [Vec<Seq>; 5] = Default::default();
        for work in taken.iter() {
            match work {
                Work::Gap(gap) => {
                    (gap.first.get()..=gap.last.get()).for_each(|seq| note("gap", seq))
                }
                Work::Message { message, tries } => {
                    let seq = message.seq();
                    assert!(message.payload().starts_with(&numbered_payload(seq.get())));
                    let fate =
                        fastrand::Rng::with_seed(seq.get() * 8 + u64::from(tries)).usize(..12);
                    fates[fate.min(4)].push(seq);
                }
            }
        }
        let [_abandoned, rejected, retried, also_retried, acked] = fates;
        acked.iter().for_each(|seq| note("tried", seq.get()));
        if worker.ack(acked.clone()).is_ok() {
            acked.iter().for_each(|seq| note("acked", seq.get()));
        }
        // These may be too late.
        let _ = worker.reject(rejected, "nonsense");
        let _ = worker.retry([retried, also_retried].concat(), "busy");
    }
}

#[test]
fn every_message_ends_acknowledged_dead_lettered_or_in_a_gap() {
    if let Some(channel) = parent_channel() {
        work(&channel);
    }
    let seed = std::env::var("RINGBUS_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(seed);
    let hasty = options().ack_wait(4 * MOMENT).backoff(MOMENT / 10).max_tries(3);
    let (mut site, channel, _) = site_with(&hasty, 0);
    let (mut publisher, mut sent) = (site.mapped_channel().publisher().unwrap(), 0);
    let mut workers = [(); 2].map(|()| start_worker(&site));
    let diary_path = site.path("diary");
    let diary_bytes = || fs::metadata(&diary_path).map_or(0, |it| it.len());
    for _ in 0..ROUNDS {
        let before = diary_bytes();
        // The ring holds about 170, so some bursts lap it.
        for _ in 0..random.usize(30..300) {
            let (mut metadata, span) = (Metadata::new(), Duration::from_millis(random.u64(..100)));
            match random.u8(..10) {
                0 => _ = metadata.delay(span).unwrap(),
                1 => _ = metadata.time_to_live(span / 10).unwrap(),
                2 => _ = metadata.delay(span).unwrap().time_to_live(span).unwrap(),
                _ => {}
            }
            sent += 1;
            let payload = [numbered_payload(sent), vec![0; 256]].concat();
            publisher.send_with("job", &payload, &metadata).unwrap();
        }
        if random.u8(..4) > 0 {
            wait_until("some work", || diary_bytes() > before || is_settled(&channel, sent));
        }
        let victim = random.usize(..3);
        match workers.get_mut(victim) {
            Some(worker) => *worker = start_worker(&site),
            None => site.crash(),
        }
        assert!(workers.iter_mut().all(|worker| worker.0.try_wait().unwrap().is_none()));
    }
    wait_until("all to be settled", || is_settled(&channel, sent));
    let info = info(&channel);
    let noted = |what| noted(&site, what);
    wait_until("all gaps to be reported", || noted("gap").len() as u64 >= info.lost);
    drop(workers);

    let dead = letters(&site, (info.failed + info.expired) as usize, &["dead_seq"]);
    assert_eq!(dead.len() as u64, info.failed + info.expired);
    let dead = BTreeSet::from_iter(dead.iter().map(|seq| seq.parse().unwrap()));
    let (gaps, tried, acked) = (noted("gap"), noted("tried"), noted("acked"));
    let done =
        BTreeSet::from_iter((1..=sent).filter(|seq| !dead.contains(seq) && !gaps.contains(seq)));
    let sizes = [&done, &dead, &gaps].map(|set| set.len() as u64);
    assert_eq!(sizes, [info.done, info.failed + info.expired, info.lost]);
    assert!(sizes.iter().all(|size| *size > 0), "{info:?}");
    assert!(acked.is_subset(&done) && done.is_subset(&tried));
}

fn start_worker(site: &Site) -> Process {
    let worker = site.rerun(&[]);
    wait_until("the worker to connect", || noted(site, "ready").contains(&worker.0.id().into()));
    worker
}

fn noted(site: &Site, what: &str) -> BTreeSet<u64> {
    let diary = fs::read_to_string(site.path("diary")).unwrap_or_default();
    let number = |line: &str| line.strip_prefix(what)?.strip_suffix('.')?.trim().parse().ok();
    diary.lines().filter_map(number).collect()
}

fn is_settled(channel: &Channel, sent: u64) -> bool {
    let info = info(channel);
    let ended = info.done + info.failed + info.expired + info.lost;
    assert!(ended + info.backlog + info.delayed + info.in_flight <= sent, "{sent}: {info:?}");
    ended == sent
}
