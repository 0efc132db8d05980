//! A peer that takes connections and says nothing holds up only the change that waits for it.

use std::thread;

use ringbus::Credentials;

use super::*;
use crate::harness::{Flow, Proxy, wait_until};

#[test]
fn other_changes_go_on_while_some_wait_for_a_silent_peer() {
    let (site, far) = (Site::start("64KiB"), Site::start("64KiB"));
    let (realm, proxies) = (owner(&site), [(); 3].map(|()| Proxy::to(&far)));
    let [running, new, mount] = proxies.each_ref().map(|proxy| proxy.address.to_string());
    let [running, new] = [running, new].map(|address| format!("ringbus://{address}/main"));
    create(&realm, "copy", 64);
    join(&realm, "main", &running);
    settle(&[&realm]);
    proxies.iter().for_each(|proxy| proxy.set(Flow::Pass, Flow::Stall));
    let before = proxies[0].bytes()[0];
    send(&site.channel(), "n", 1..=1);
    wait_until("the join to send", || proxies[0].bytes()[0] > before);

    thread::scope(|scope| {
        let waiting = [
            scope.spawn(|| realm.pause_join("main", &running, true)),
            scope.spawn(|| realm.add_join(&new, "copy", &JoinOptions::new())),
            scope.spawn(|| realm.mount("far", &mount, &Credentials::default())),
        ];
        listed(&realm, |info| info.state == JoinState::Paused);
        wait_until("both to ask", || proxies[1..].iter().all(|proxy| proxy.bytes()[0] > 0));
        join(&realm, "main", "copy");
        realm.remove_join("main", "copy").unwrap();
        assert!(waiting[1..].iter().all(|change| !change.is_finished()));
        proxies.iter().for_each(Proxy::mend);
        waiting.into_iter().for_each(|change| change.join().unwrap().unwrap());
    });
    assert_eq!((realm.joins().unwrap().len(), realm.mounts().unwrap().len()), (2, 1));
}
