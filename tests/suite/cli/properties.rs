//! `--prop`, `props` and `--filter`.

use super::{feed, payloads, run};
use crate::harness::{Site, assert_says};

const JSONL: [&str; 3] = ["pub", "--format", "jsonl"];

fn printed(site: &Site, format: &str) -> String {
    run(site, &["tail", "--no-follow", "--last", "1", "--format", format]).ok().text().to_owned()
}

fn line(props: &str) -> String {
    format!("{{\"type\":\"t\",\"text\":\"x\",\"props\":{props}}}\n")
}

#[test]
fn prop_is_a_string_unless_it_prints_back_the_same_or_is_forced() {
    let site = Site::start("1MiB");
    let props = "a=7 b=007 c=4.5 d=4.50 e=1.0 f=true g=True h= i=x=y j=9223372036854775808 k=-0 \
                 l=NaN m:string=7 n:integer=007 o:float=4 p:boolean=TRUE q:r:string=s";
    let props = props.split(' ').flat_map(|prop| ["--prop", prop]);
    run(&site, &["pub", "t", "x"].into_iter().chain(props).collect::<Vec<_>>()).ok();
    let expected = concat!(
        r#"{"a":7,"b":"007","c":4.5,"d":"4.50","e":1.0,"f":true,"g":"True","h":"","i":"x=y","#,
        r#""j":"9223372036854775808","k":"-0","l":"NaN","m":"7","n":7,"o":4.0,"p":true,"q:r":"s"}"#
    );
    assert_says(&printed(&site, "jsonl"), &[expected]);
}

#[test]
fn a_bad_prop_or_filter_is_wrong_usage() {
    let site = Site::new();
    for (prop, cause) in [
        ("mag", "KEY=VALUE"),
        ("=1", "property name"),
        ("mag:flaot=1", "float or boolean"),
        ("n:integer=1.5", "an integer"),
        ("n:float=inf", "64-bit float"),
        ("first=2", "twice"),
    ] {
        run(&site, &["pub", "t", "x", "--prop", "first=1", "--prop", prop])
            .ends(2, prop)
            .ends(2, cause);
    }
    run(&site, &["tail", "--filter", "mag == 4"]).ends(2, "column 5");
}

#[test]
fn props_survive_jsonl_with_their_types() {
    let site = Site::start("1MiB");
    let props = r#"{"f":1.0,"z":-0.0,"tiny":5e-324,"x":0.30000000000000004,"i":9007199254740993,"low":-9223372036854775808,"s\"":"1\né","b":false}"#;
    feed(&site, &JSONL, line(props)).ok();
    feed(&site, &JSONL, printed(&site, "jsonl")).ok();
    assert_says(&printed(&site, "jsonl"), &[r#""seq":2"#, props]);

    feed(&site, &[&JSONL[..], &["--prop", "b=2"]].concat(), line(r#"{ "a" : 1E2 , "b": 1 }"#)).ok();
    assert_says(&printed(&site, "jsonl"), &[r#"{"a":100.0,"b":2}"#]);
}

#[test]
fn a_value_that_cannot_be_kept_is_refused_with_its_line_and_key() {
    let site = Site::start("1MiB");
    for value in ["null", "[1]", "{}", "9223372036854775808", "1e999", "1e-999", r#"1,"k":2"#] {
        let input = line("{}") + &line(&format!(r#"{{"k":{value},"z":1}}"#));
        feed(&site, &JSONL, input).ends(1, r#"line 2: property "k": "#).ends(1, "only line 1");
    }
    feed(&site, &JSONL, line("[]")).ends(1, r#""props" to be an object"#);
}

#[test]
fn text_shows_properties_escaped() {
    let site = Site::start("1MiB");
    run(&site, &["pub", "t", "x", "--prop", "a\u{202e}=\x1b[2J\u{9b}", "--prop", "n=1"]).ok();
    assert_says(&printed(&site, "text"), &[r#" t [a\u{202e}="\u001b[2J\u009b" n=1] x"#]);
}

#[test]
fn tail_dump_and_types_take_a_filter() {
    let site = Site::start("1MiB");
    feed(&site, &["pub", "quake", "--prop", "mag=5"], "a\nb\n").ok();
    run(&site, &["pub", "quake", "weak", "--prop", "mag=1.5"]).ok();
    run(&site, &["pub", "note", "plain"]).ok();
    assert_eq!(payloads(&site, &["--filter", "-mag < -4.5"]), "a\nb\n");
    let dump = ["dump", "realm/main.ring", "--format", "raw", "--filter", "mag IS NULL"];
    assert_eq!(run(&site, &dump).ok().text(), "plain\n");
    let types = run(&site, &["types", "--json", "--filter", "mag < 2"]).ok().json();
    assert_eq!(types.iter().map(|row| &row["count"]).collect::<Vec<_>>(), [1]);
}
