//! What SQLite cannot vouch for: unlike types, names, errors, limits and allocation.

use ringbus::ErrorKind::InvalidInput;
use ringbus::{Metadata, Value};

use super::{compile, truth};
use crate::harness::assert_refused;

fn sample() -> Metadata {
    let mut metadata = Metadata::new();
    for (name, value) in [
        ("n", Value::Integer(5)),
        ("s", "5".into()),
        ("p", true.into()),
        ("data.start", 4.5.into()),
        ("in", "it's".into()),
        ("a\"b", 1.into()),
        ("größe", 2.into()),
    ] {
        metadata.set(name, value).unwrap();
    }
    metadata
}

#[track_caller]
fn assert_all(expected: Option<bool>, filters: &[&str]) {
    for filter in filters {
        assert_eq!(truth(filter, &sample()), expected, "{filter:.200}");
    }
}

#[test]
fn unlike_types_compare_as_false_and_are_never_converted() {
    assert_all(Some(false), &["s = 5", "s <> 5", "s > 4", "n = '5'", "p = 1", "n = TRUE"]);
    assert_all(Some(false), &["n LIKE '5'", "s IN (5)", "n IN ('5', TRUE)", "p IN (1)"]);
    assert_all(Some(false), &["s BETWEEN 1 AND 9", "s NOT BETWEEN 1 AND 2"]);
    assert_all(Some(true), &["s NOT IN (5)", "n NOT LIKE '5'", "p IN (3, TRUE, 'x', 1.5)"]);
    assert_all(None, &["s + 1 = 6", "-s = -5", "+s = 5", "p * 1 = 1", "n", "s"]);
}

#[test]
fn names_keep_their_case_and_may_be_quoted() {
    assert_all(Some(true), &[r#""data.start" = 45e-1"#, r#""in" = 'it''s'"#, r#""a""b" = 1."#]);
    assert_all(Some(true), &["größe=2", "N iS nUlL", "\u{feff}p\r\n\tAND n>.5\r\n"]);
}

#[test]
fn a_mistake_is_refused_with_its_column_and_what_was_expected() {
    for (filter, place, words) in [
        ("", "column 1:", "expected a name or a value, found the end"),
        ("größe == 2", "column 7:", "write =\n  größe == 2\n        ^"),
        ("p && q", "column 3:", "write AND"),
        ("n != 1", "column 3:", "write <>"),
        ("n = NULL", "column 5:", "IS NULL"),
        ("data.start > 1", "column 5:", "double quotes"),
        ("s IN (\"PAS\")", "column 7:", "single quotes"),
        ("s IN ()", "column 7:", "expected a 'string' or a number"),
        ("s = 'it''s", "column 5:", "closing '"),
        ("(n > 1", "column 7:", "expected an operator or )"),
        ("1 < n < 9", "column 7:", "AND or OR"),
        ("n + 1", "column 1:", "expected a condition, found a number"),
        ("n + '1' = 2", "column 5:", "expected a number, found a string"),
        ("n > 4x", "column 5:", "`4x`"),
        ("n > 1e999", "column 5:", "finite"),
        ("n > 9223372036854775808", "column 5:", "64 bits"),
        ("n > 1 --old", "column 7:", "no comments"),
        ("s LIKE 'a!' ESCAPE '!'", "column 8:", "after each '!'"),
        ("s LIKE 'a' ESCAPE '!!'", "column 19:", "one character"),
        ("p AND\r\n  n NOT 5", "line 2, column 9:", "BETWEEN, IN or LIKE"),
    ] {
        assert_refused(compile(filter), InvalidInput, &[place, words]);
    }
}

#[test]
fn any_text_is_compiled_or_refused_with_a_column() {
    let pieces = "n|s| |'|\"|(|)|,|-|.|1|e|é|%|_|=|<|\n| NOT | IN | LIKE | ESCAPE | AND | IS ";
    let (pieces, mut rng): (Vec<_>, _) = (pieces.split('|').collect(), fastrand::Rng::with_seed(1));
    for _ in 0..20_000 {
        let filter: String = (0..rng.u8(..9)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
        match compile(&filter) {
            Ok(selection) => _ = selection.selects_properties(sample().properties()),
            refused => assert_refused(refused, InvalidInput, &["column"]),
        }
    }
}

#[test]
fn filters_past_a_limit_are_refused() {
    for (filter, limit) in [
        (" ".repeat(128 << 10) + "p", "131072"),
        ("(".repeat(100_000), "64 levels"),
        ("NOT ".repeat(30_000), "64 levels"),
        ("- ".repeat(30_000), "64 levels"),
        ("p OR ".repeat(8192) + "p", "8192"),
        (format!("s LIKE '%{}%'", "_".repeat(129)), "128"),
    ] {
        assert_refused(compile(&filter), InvalidInput, &["the limit is", limit]);
    }
}

#[test]
fn filters_at_the_limits_work_within_an_ordinary_stack() {
    let stations: String = (0..12_000).map(|number| format!("'S{number:05}', ")).collect();
    assert_all(
        Some(true),
        &[
            &("q OR ".repeat(8191) + "p"),
            &("p AND ".repeat(8191) + "p"),
            &("1 + ".repeat(8190) + "1 = 8191"),
            &format!(
                "{}p{}",
                "q OR p AND p NOT BETWEEN FALSE AND (".repeat(62),
                ") OR p".repeat(62)
            ),
            &format!("s IN ({stations}'5')"),
        ],
    );
}

#[test]
fn like_never_backtracks() {
    let mut metadata = Metadata::new();
    metadata.set("s", &*"a".repeat(60_000)).unwrap();
    let like = |pattern: String| truth(&format!("s LIKE '{pattern}'"), &metadata);
    assert_eq!(like("%a".repeat(20_000) + "%b%"), Some(false));
    assert_eq!(like(format!("%{}b%", "a".repeat(30_000))), Some(false));
    assert_eq!(like(format!("%{}_b%", "a_".repeat(63))), Some(false));
    assert_eq!(like(format!("%{}%", "a_".repeat(64))), Some(true));
}

#[test]
fn evaluating_allocates_nothing() {
    let filter = r#"n * 2 - 1 BETWEEN 1 AND 9.5 AND s IN ('4', '5') AND n IN (5, 6) AND q IS NULL
        AND "in" LIKE 'i%t%_s%' AND NOT (s > '6' OR -n / 0 = 1 AND FALSE) AND p"#;
    let (selection, metadata) = (compile(filter).unwrap(), sample());
    let counted = allocation_counter::measure(|| {
        assert!(selection.selects_properties(metadata.properties()));
    });
    assert_eq!(counted.count_total, 0);
}
