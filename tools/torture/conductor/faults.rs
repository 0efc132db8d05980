//! Picks the next fault and its victim.

use std::thread;
use std::time::Duration;

use fastrand::Rng;
use ringbus::{ErrorKind, Excess};
use rustix::process::Signal;

use super::process::State;
use super::stage::Stage;
use crate::parties::{Order, is_outage};
use crate::plan::{CHANNELS, PARTIES, REALMS, Role, SIZES, Way, channel_name};
use crate::record::Told;

/// Says whether the fault that it picked was possible just now. The `spared` server is only frozen.
pub fn inject(stage: &mut Stage, rng: &mut Rng, spared: usize) -> bool {
    // Each try draws the same amount, so that a seed gives the same tries whatever became of them.
    let rng = &mut rng.fork();
    // Most faults are brief, and some last for several laps.
    let longest_millis = if rng.u8(..4) == 0 { 2000 } else { 300 };
    let length = Duration::from_millis(rng.u64(..longest_millis));
    let (party, realm) = (rng.usize(..PARTIES.len()), rng.usize(..REALMS.len()));
    match rng.u8(..100) {
        0..16 => hurt_party(stage, party, Signal::KILL, length),
        16..40 => hurt_party(stage, party, Signal::STOP, length),
        40..45 => aim(stage, rng, Order::DieWhileSending, length),
        45..57 => aim(stage, rng, Order::FreezeWhileSending, length),
        57..61 => hurt_server(stage, 1 - spared, Signal::KILL, length),
        61..62 => hurt_server(stage, 1 - spared, Signal::TERM, length),
        62..67 => hurt_server(stage, realm, Signal::STOP, length),
        67..75 => resize(stage, rng, spared),
        _ => cut(stage, rng, realm),
    }
}

fn hurt_party(stage: &mut Stage, party: usize, signal: Signal, length: Duration) -> bool {
    if !stage.parties[party].is_running() || PARTIES[party].1 == Role::Steady {
        return false;
    }
    let term = stage.party_term(party, length);
    let (name, state) = match signal {
        Signal::STOP => ("freeze of a client", State::Frozen(term)),
        _ => ("kill of a client", State::Down(term)),
    };
    stage.watch().fault(name, party);
    stage.parties[party].signal(signal, state);
    true
}

fn aim(stage: &mut Stage, rng: &mut Rng, order: Order, length: Duration) -> bool {
    let is_direct = |party: &usize| matches!(PARTIES[*party], (_, Role::Publisher, Way::Direct));
    let party = rng.choice(Vec::from_iter((0..PARTIES.len()).filter(is_direct))).unwrap();
    if !stage.parties[party].is_running() {
        return false;
    }
    stage.parties[party].order(order, State::Aimed(length));
    true
}

fn hurt_server(stage: &mut Stage, number: usize, signal: Signal, length: Duration) -> bool {
    let realm = &stage.realms[number];
    if !realm.server.is_running() || (signal == Signal::TERM && !realm.is_ready) {
        return false;
    }
    // Promise 7: unless it is in a resize or a clean stop, a direct publisher needs no server.
    let must_go_on = signal != Signal::TERM && stage.watch().pulses[number].is_calm();
    let term = stage.term(length, must_go_on.then_some(number));
    let (name, state) = match signal {
        Signal::STOP => ("freeze of a server", State::Frozen(term)),
        Signal::TERM => ("clean stop of a server", State::Down(term)),
        _ => ("kill of a server", State::Down(term)),
    };
    stage.watch().fault(name, REALMS[number]);
    if signal == Signal::TERM {
        stage.watch().pulses[number].pauses += 1;
        stage.realms[number].is_sealed = true;
    }
    if signal != Signal::STOP {
        stage.realms[number].withdraw();
    }
    stage.realms[number].server.signal(signal, state);
    true
}

fn resize(stage: &mut Stage, rng: &mut Rng, spared: usize) -> bool {
    let number = rng.usize(..CHANNELS.len());
    let (channel, size) = (&CHANNELS[number], rng.choice(SIZES).unwrap());
    let realm = &stage.realms[channel.realm];
    if !realm.server.is_running() || !realm.is_ready {
        return false;
    }
    let Ok(client) = realm.connect() else { return false };
    let is_main = number == channel.realm;
    stage.watch().pulses[channel.realm].pauses += u32::from(is_main);
    stage.watch().fault("resize", format_args!("{} to {size}", channel_name(number)));

    let mut journal = stage.journal(number);
    let excess = if channel.rules.waits { Excess::Refuse } else { Excess::DropOldest };
    stage.resizes.push(thread::spawn(move || {
        let status = client.channel(channel.name).and_then(|channel| channel.status());
        let old = status.ok().and_then(|status| status.ring).filter(|ring| ring.size != size);
        match client.resize_channel(channel.name, size, excess) {
            Ok(_) => journal.write(Told::Fenced(old.map_or(0, |ring| ring.fenced))),
            Err(error) if !is_outage(&error) && error.kind() != ErrorKind::WouldDrop => {
                journal.write(Told::Failed(format!("a resize: {:?}: {error}", error.kind())))
            }
            _ => {}
        }
        if is_main {
            journal.write(Told::Resumed);
        }
    }));
    // A resize is too brief for other faults to meet it often by chance.
    if rng.u8(..5) == 0 {
        thread::sleep(Duration::from_micros(rng.u64(..15_000)));
        let signal = if channel.realm == spared { Signal::STOP } else { Signal::KILL };
        hurt_server(stage, channel.realm, signal, Duration::from_millis(rng.u64(..300)));
    }
    true
}

fn cut(stage: &mut Stage, rng: &mut Rng, number: usize) -> bool {
    let realm = &stage.realms[number];
    let is_cut = if rng.u8(..6) == 0 { realm.datalink.cut(rng) } else { realm.tcp.cut(rng) };
    if is_cut {
        stage.watch().fault("cut of a connection", REALMS[number]);
    }
    is_cut
}
