//! Power cuts under the real server, with rings, resizes, subscribers and a join all at work.
//!
//! `RINGBUS_POWER_CUTS` sets how many, and `RINGBUS_POWER_SEED` the first seed. A seed fixes the
//! work and the tearing, but not how the server's threads interleave.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use fastrand::Rng;
use ringbus::{
    Channel, DEAD_LETTER_CHANNEL, Event, GapReason, Selection, Seq, Start, Value, Wait, Work,
};

use super::disk::{Disk, Platter, Watcher, skip_syncs};
use super::image::Cut;
use super::workload::{Told, Workload, payload};
use super::{origins, owner, wait_for_copy};
use crate::harness::{PATIENCE, Seen, Site, wait_until};

const STEPS: usize = 60;
const CUTS_IN_RUN: usize = 40;
/// So many of the newest messages are too few to have been overwritten in either ring.
const RECENT: u64 = 36;

type Cuts = Arc<Mutex<Vec<(Cut, Told)>>>;

#[test]
fn all_that_clients_were_told_holds_after_a_power_cut() {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let (wanted, mut seed) = (setting("RINGBUS_POWER_CUTS", 20), setting("RINGBUS_POWER_SEED", 1));
    let (mut checked, mut in_recovery) = (0, 0);
    while checked < wanted {
        let mut rng = Rng::with_seed(seed as u64);
        let mut cuts = run(&mut rng);
        rng.shuffle(&mut cuts);
        for (cut, told) in cuts.into_iter().take(CUTS_IN_RUN.min(wanted - checked)) {
            println!("seed {seed}, cut {checked}: sent {}, synced {}", told.begun, told.synced);
            if let Some(cut) = recover(&cut, &told, checked % 4 == 0, &mut rng) {
                recover(&cut, &told, false, &mut rng);
                in_recovery += 1;
            }
            checked += 1;
        }
        seed += 1;
    }
    println!("{checked} power cuts, and {in_recovery} more during recovery");
}

#[test]
fn the_server_syncs_each_confirmed_message_unasked() {
    let mut site = Site::new();
    site.serve(&["--size=64KiB", "--flush-interval=10ms"]);
    let (channel, mut publisher) = (site.channel(), site.publisher());
    for _ in 0..3 {
        let before = channel.status().unwrap().syncs;
        publisher.send("a", b"").unwrap();
        wait_until("a sync", || channel.status().unwrap().syncs > before);
    }
}

/// Notes a cut at one in so many of its calls.
fn cutter(cuts: &Cuts, told: &Arc<Mutex<Told>>, one_in: u8, mut rng: Rng) -> Watcher {
    let (cuts, told) = (cuts.clone(), told.clone());
    Box::new(move |platter: &mut Platter| {
        if rng.u8(..one_in) == 0 {
            // No sync ends meanwhile, so what clients are told until after it counts too.
            let cut = platter.cut();
            cuts.lock().unwrap().push((cut, told.lock().unwrap().clone()));
        }
    })
}

/// Runs the workload, with cuts in the middle of syncs and between its steps.
fn run(rng: &mut Rng) -> Vec<(Cut, Told)> {
    let (mut site, cuts, told) = (Site::over_tcp(), Cuts::default(), Arc::default());
    let disk = Disk::under(&mut site);
    let mut workload = Workload::new(site, Arc::clone(&told), rng.fork());
    disk.lock().watcher = Some(cutter(&cuts, &told, 5, rng.fork()));
    let mut between = cutter(&cuts, &told, 4, rng.fork());
    for _ in 0..STEPS {
        workload.step();
        between(&mut disk.lock().platter);
    }
    drop(disk);
    std::mem::take(&mut cuts.lock().unwrap())
}

/// Starts a server on what a cut has left, and checks it. It may return a cut during that start.
fn recover(cut: &Cut, told: &Told, cuts_again: bool, rng: &mut Rng) -> Option<Cut> {
    let (mut site, cuts) = (Site::new(), Cuts::default());
    cut.leave(&site.dir(), rng);
    let disk = cuts_again.then(|| Disk::under(&mut site));
    match &disk {
        Some(disk) => disk.lock().watcher = Some(cutter(&cuts, &Arc::default(), 6, rng.fork())),
        None => skip_syncs(&mut site),
    }
    site.serve(&["--size", "64KiB"]);
    disk.iter().for_each(|disk| disk.lock().watcher = None);

    let channel = |name| owner(&site).channel(name).unwrap();
    let probe = channel("main").publisher().unwrap().send("probe", b"").unwrap().seq().get();
    assert!(probe > told.confirmed, "number {probe} is given again");
    check_ring(&site, told, probe);
    check_subscriber(&channel("main"), told, probe);
    check_letters(&channel(DEAD_LETTER_CHANNEL), told, probe);
    check_copy(&channel("copy"), told, probe);
    for status in owner(&site).channels().unwrap() {
        assert_eq!(status.problem, None);
    }
    rng.choice(std::mem::take(&mut *cuts.lock().unwrap())).map(|(cut, _)| cut)
}

impl Told {
    fn is_recent(&self, seq: u64) -> bool {
        seq + RECENT > self.begun
    }

    fn must_be_held(&self, seq: u64) -> bool {
        seq <= self.synced && self.is_recent(seq)
    }
}

/// Each number is a message as it was sent, or in a gap. None that was synced is in one.
fn check_ring(site: &Site, told: &Told, probe: u64) {
    let mut next = 1;
    for seen in site.read(Start::At(Seq::FIRST)) {
        let (first, last) = match seen {
            Seen::Message(seq, _, bytes) => {
                assert!(seq == probe || bytes == payload(seq).as_bytes(), "{seq} has changed");
                (seq, seq)
            }
            Seen::Gap(gap) => {
                let mut sent = gap.first.get()..=gap.last.get().min(told.begun);
                assert_eq!(sent.find(|seq| told.must_be_held(*seq)), None, "synced, and in {gap}");
                (gap.first.get(), gap.last.get())
            }
        };
        assert_eq!(first, next);
        next = last + 1;
    }
    assert_eq!(next, probe + 1);
}

/// What was settled stays so, and all else comes again or is in a gap. It rejects the probe.
fn check_subscriber(main: &Channel, told: &Told, probe: u64) {
    let mut worker = main.subscriber("jobs").unwrap();
    let (mut came, mut gaps) = (BTreeSet::new(), Vec::new());
    // A delay counts from a time in the past, so all is due.
    while let Some(taken) = Some(worker.take(1000, Wait::No).unwrap()).filter(|it| !it.is_empty()) {
        for work in taken.iter() {
            match work {
                Work::Gap(gap) => gaps.push(gap.first.get()..=gap.last.get()),
                Work::Message { message, .. } => {
                    let seq = message.seq().get();
                    assert!(seq == probe || message.payload() == payload(seq).as_bytes());
                    assert!(came.insert(seq), "{seq} is leased twice");
                }
            }
        }
    }
    assert_eq!(came.intersection(&(&told.acknowledged | &told.rejected)).next(), None, "settled");
    for seq in (1..=told.confirmed).filter(|seq| !told.excused.contains(seq) && !came.contains(seq))
    {
        assert!(!told.must_be_held(seq), "{seq} is held, and does not come again");
        assert!(gaps.iter().any(|gap| gap.contains(&seq)), "{seq} is lost in silence");
    }
    worker.reject([Seq::new(probe)], "the last").unwrap();
}

/// Each rejected message has one letter.
fn check_letters(letters: &Channel, told: &Told, probe: u64) {
    let mut reader = letters.reader(Selection::all(), Start::Oldest).unwrap();
    let mut dead = BTreeSet::new();
    while !dead.contains(&probe) {
        match reader.next(PATIENCE).unwrap() {
            Event::Message(letter) => match letter.properties().get("dead_seq") {
                Some(Value::Integer(seq)) => {
                    assert!(dead.insert(seq as u64), "two letters for {seq}")
                }
                other => panic!("{other:?}"),
            },
            Event::Gap(_) => {}
            Event::Idle => panic!("the last letter does not come"),
        }
    }
    assert_eq!(told.rejected.difference(&dead).next(), None, "it has no letter");
}

/// The copy has messages once and in order, and a gap where it lacks any. What the cut has taken
/// from its end is brought again, but nothing that its subscriber has acknowledged.
fn check_copy(copy: &Channel, told: &Told, probe: u64) {
    wait_for_copy(copy, probe);
    let mut reader = copy.reader(Selection::all(), Start::At(Seq::FIRST)).unwrap();
    let (mut last, mut gaps) = (0, Vec::new());
    while last < probe {
        match reader.next(Wait::No).unwrap() {
            Event::Message(message) => {
                let seq = message.origin().unwrap().seq.get();
                assert!(seq > last, "{seq} is copied after {last}");
                assert!(seq == probe || message.payload() == payload(seq).as_bytes());
                let is_explained =
                    |reason| reason != GapReason::PowerCut || !told.is_recent(seq - 1);
                assert!(seq == last + 1 || gaps.drain(..).any(is_explained), "{last}, then {seq}");
                (last, gaps) = (seq, Vec::new());
            }
            Event::Gap(gap) => gaps.push(gap.reason),
            Event::Idle => panic!("the probe is gone"),
        }
    }
    let taken = copy.subscriber("jobs").unwrap().take(1000, PATIENCE).unwrap();
    let again = origins(&taken).find(|seq| told.copies_acknowledged.contains(seq));
    assert_eq!(again, None, "its copy was acknowledged");
}
