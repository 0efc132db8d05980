//! Chains, cycles and diamonds.

use super::*;

/// One realm with channels of these names.
fn realm_with<const N: usize>(names: [&str; N]) -> (Site, Realm, [Channel; N]) {
    let site = Site::start("64KiB");
    let realm = owner(&site);
    let channels = names.map(|name| create(&realm, name, 2048));
    (site, realm, channels)
}

#[test]
fn hops_count_from_the_join_that_sets_them_and_the_lowest_limit_holds() {
    let (_site, realm, channels) = realm_with(["a", "b", "c", "d", "e"]);
    join(&realm, "a", "b");
    realm.add_join("b", "c", &JoinOptions::new().hops(2)).unwrap();
    realm.add_join("c", "d", &JoinOptions::new().hops(255)).unwrap();
    join(&realm, "d", "e");
    send(&channels[0], "a", 1..=1);
    settle(&[&realm]);
    send(&channels[2], "c", 1..=1);
    settle(&[&realm]);
    assert_eq!(
        channels.each_ref().map(|channel| held(channel).join(", ")),
        ["a 1", "a 1", "a 1, c 1", "a 1, c 1", "c 1"]
    );
}

#[test]
fn a_cycle_delivers_once_everywhere_and_comes_to_rest() {
    let (_site, realm, channels) = realm_with(["a", "b", "c"]);
    // `main` feeds the cycle, so its messages never come back to the ring that they are from.
    for (source, destination) in [("a", "b"), ("b", "c"), ("c", "a"), ("b", "a"), ("main", "b")] {
        join(&realm, source, destination);
    }
    send(&channels[0], "a", 1..=100);
    settle(&[&realm]);
    send(&realm.channel("main").unwrap(), "main", 1..=100);
    settle(&[&realm]);
    for channel in &channels {
        assert_eq!(held(channel), [sent("a", 1..=100), sent("main", 1..=100)].concat());
    }
}

#[test]
fn a_diamond_with_different_filters_and_speeds_drops_nothing_and_repeats_nothing() {
    let (mut site, realm, [top, .., bottom]) = realm_with(["a", "b", "c", "d"]);
    realm.add_join("a", "b", &selecting("fast|both")).unwrap();
    realm.add_join("a", "c", &selecting("slow|both")).unwrap();
    join(&realm, "b", "d");
    join(&realm, "c", "d");
    realm.pause_join("c", "d", true).unwrap();
    let (mut publisher, types) = (top.publisher().unwrap(), ["slow", "both", "fast", "neither"]);
    let all = (0..20_000).map(|number| (types[number % 4], number.to_string()));
    all.clone().for_each(|(name, text)| _ = publisher.send(name, text.as_bytes()).unwrap());
    settle(&[&realm]);
    site.crash();

    realm.pause_join("c", "d", false).unwrap();
    let counts = settle(&[&realm])[3].counts;
    assert_eq!((counts.carried, counts.duplicates, counts.lost), (5000, 5000, 0));
    let of = |names: &'static [&str]| all.clone().filter(|(name, _)| names.contains(name));
    let expected = of(&["fast", "both"]).chain(of(&["slow"]));
    assert!(held(&bottom).into_iter().eq(expected.map(|(name, text)| format!("{name} {text}"))));
}
