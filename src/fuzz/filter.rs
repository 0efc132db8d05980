//! Fuzzes filters. An input is a filter, and then properties as `KEY=VALUE`, each after a NUL.

use super::Target;
use crate::message::{Metadata, Selection, Value};
use crate::text::add_property;

pub const TARGET: Target = Target { seeds, check };

fn check(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let (mut parts, mut metadata) = (text.split('\0'), Metadata::new());
    let filter = parts.next().unwrap_or_default();
    parts.for_each(|assignment| drop(add_property(&mut metadata, assignment)));
    let selects = |filter: &str| {
        Selection::all().filtered(filter).map(|it| it.selects_properties(metadata.properties()))
    };

    match selects(filter) {
        Ok(is_true) => {
            let others = [format!("NOT ({filter})"), format!("(NOT ({filter})) IS NULL")];
            match others.map(|other| selects(&other)) {
                [Ok(is_false), Ok(is_unknown)] => {
                    assert_eq!([is_true, is_false, is_unknown].map(u8::from).iter().sum::<u8>(), 1)
                }
                [_, deepest] => assert!(deepest.unwrap_err().message().contains("too deeply")),
            }
        }
        Err(error) => {
            let message = error.message();
            assert!(message.starts_with("invalid filter") && message.len() < 4096, "{message}");
            assert!(!message.contains(|it: char| it.is_control() && it != '\n'), "{message:?}");
        }
    }

    let property = |name| metadata.properties().get(name);
    if let [Some(Value::String(text)), Some(Value::String(pattern))] = ["s", "like"].map(property)
        && let Ok(matches) = selects(&format!("s LIKE '{}'", pattern.replace('\'', "''")))
    {
        assert_eq!(matches, is_like(text, pattern));
    }
    if property("a").is_some() {
        let list = ["-1", "0.0", "9007199254740993", "9007199254740992.0", "TRUE", "'a'"];
        let any = list.map(|value| format!("a = {value}")).join(" OR ");
        assert_eq!(selects(&format!("a IN ({})", list.join(","))), selects(&any));
    }
}

/// LIKE by its definition: for each length, whether the pattern so far matches that much text.
fn is_like(text: &str, pattern: &str) -> bool {
    let text: Vec<char> = text.chars().collect();
    let mut matched: Vec<bool> = (0..=text.len()).map(|length| length == 0).collect();
    for wanted in pattern.chars() {
        if wanted == '%' {
            (1..matched.len()).for_each(|length| matched[length] |= matched[length - 1]);
        } else {
            for (at, found) in text.iter().enumerate().rev() {
                matched[at + 1] = matched[at] && (wanted == '_' || wanted == *found);
            }
            matched[0] = false;
        }
    }
    matched[text.len()]
}

fn seeds() -> Vec<Vec<u8>> {
    let seeds = [
        "net = 'CI' AND mag >= 4.5 OR NOT ok\0net=CI\0mag=5\0ok=true",
        "a NOT BETWEEN -1 AND 2e3 * (b + .5) / -b\0a=9007199254740993\0b=2.5",
        "a IN (1, -2.5, 'it''s', TRUE) AND \"odd \"\"name\" IS NOT NULL\0a:float=1",
        "s NOT LIKE 'a!%_%b_c%d%' ESCAPE '!'\0s=a%xébycd\0like=a%x_b%c_",
        "a - 9223372036854775807 < a * a / 0\n OR (a <> b) = FALSE\0a=-9223372036854775808\0b=x",
        "a == 1 && data.start != “x” -- no",
    ];
    seeds.map(Vec::from).into()
}
