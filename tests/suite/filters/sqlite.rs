//! Random filters mean the same as in SQLite. They never mix types, since SQLite would coerce.

use fastrand::Rng;
use ringbus::{Metadata, Value};
use rusqlite::Connection;
use rusqlite::types::Value as Sql;

use super::truth;

const INTEGERS: [i64; 9] = [0, 1, -1, 2, 7, -7, (1 << 53) + 1, i64::MAX, i64::MIN];
/// Each is one that any version of SQLite parses exactly.
const FLOATS: [f64; 7] = [0.0, -0.0, 0.5, 1.0, -7.0, 2.25, 9_007_199_254_740_992.0];
const HUGE_FLOATS: [f64; 3] = [i64::MAX as f64, i64::MIN as f64, f64::MAX];

struct Maker(Rng);

impl Maker {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.0.usize(..choices.len())]
    }

    fn text(&mut self, pieces: &[&str], most: usize) -> String {
        (0..self.0.usize(..=most)).map(|_| self.pick(pieces)).collect()
    }

    fn word(&mut self) -> String {
        self.text(&["a", "a", "a", "b", "b", "A", "é", "😀", "%", "_", "'", "!", "\n"], 5)
    }

    fn string_literal(&mut self) -> String {
        format!("'{}'", self.word().replace('\'', "''"))
    }

    fn string(&mut self) -> String {
        if self.0.bool() { self.pick(&["s", "t"]).into() } else { self.string_literal() }
    }

    fn number_literal(&mut self) -> String {
        match self.0.bool() {
            true => self.pick(&INTEGERS).to_string(),
            false => format!("{:.2}", self.pick(&FLOATS)),
        }
    }

    fn number(&mut self, depth: u8) -> String {
        match self.0.u8(..if depth == 0 { 3 } else { 8 }) {
            0 => self.number_literal(),
            1 | 2 => self.pick(&["m", "n"]).into(),
            3 => format!("{} ({})", self.pick(&["-", "+"]), self.number(depth - 1)),
            _ => {
                let operator = self.pick(&["+", "-", "*", "/"]);
                format!("{} {operator} {}", self.number(depth - 1), self.number(depth - 1))
            }
        }
    }

    fn condition(&mut self, depth: u8) -> String {
        let not = self.pick(&["", "NOT "]);
        let comparison = self.pick(&["=", "<>", "<", "<=", ">", ">="]);
        let is_numeric = self.0.bool();
        let [a, b, c] = [(); 3].map(|()| if is_numeric { self.number(2) } else { self.string() });
        match self.0.u8(..if depth == 0 { 8 } else { 14 }) {
            0 | 1 => format!("{a} {comparison} {b}"),
            2 => format!("{a} {not}between {b} and {c}"),
            3 => {
                let item = if is_numeric { Self::number_literal } else { Self::string_literal };
                let items: Vec<_> = (0..self.0.u8(1..8)).map(|_| item(self)).collect();
                format!("{a} {not}IN ({})", items.join(","))
            }
            4 => format!("{a} IS {not}NULL"),
            5 => format!("s {not}LIKE '{}'", self.text(&["%", "%", "_", "a", "b", "é"], 6)),
            6 => {
                let pattern = self.text(&["%", "%", "%", "_", "a", "!%", "!_", "!!"], 5);
                format!("t {not}Like '{pattern}' ESCAPE '!'")
            }
            7 => self.pick(&["p", "p", "TRUE", "false", "p = TRUE"]).into(),
            8 => format!("{not}({})", self.condition(depth - 1)),
            9 => format!("({}) {comparison} p", self.condition(depth - 1)),
            _ => {
                let junction = self.pick(&["AND", "OR"]);
                let (left, right) = (self.condition(depth - 1), self.condition(depth - 1));
                format!("{left} {junction} {not}{right}")
            }
        }
    }

    /// The values of m, n, s, t and p.
    fn row(&mut self) -> [Sql; 5] {
        let [m, n] = [(); 2].map(|()| match self.0.u8(..5) {
            0 => Sql::Real(self.pick(&HUGE_FLOATS)),
            1 => Sql::Real(self.pick(&FLOATS)),
            _ => Sql::Integer(self.pick(&INTEGERS)),
        });
        let row = [m, n, self.word().into(), self.word().into(), self.0.bool().into()];
        row.map(|value| if self.0.u8(..6) == 0 { Sql::Null } else { value })
    }
}

fn metadata(row: &[Sql; 5]) -> Metadata {
    let mut metadata = Metadata::new();
    for (name, value) in ["m", "n", "s", "t", "p"].into_iter().zip(row) {
        let value = match value {
            Sql::Integer(truth) if name == "p" => Value::Boolean(*truth == 1),
            Sql::Integer(number) => Value::Integer(*number),
            Sql::Real(number) => Value::Float(*number),
            Sql::Text(text) => Value::String(text),
            _ => continue,
        };
        metadata.set(name, value).unwrap();
    }
    metadata
}

#[test]
fn random_filters_are_true_false_or_unknown_just_as_in_sqlite() {
    let sqlite = Connection::open_in_memory().unwrap();
    sqlite.execute_batch("PRAGMA case_sensitive_like = ON").unwrap();
    let mut maker = Maker(Rng::with_seed(1));
    let mut outcomes = std::collections::HashMap::new();
    for _ in 0..3000 {
        let filter = maker.condition(2);
        let query = format!("SELECT {filter} FROM (SELECT ? m, ? n, ? s, ? t, ? p)");
        let mut query = sqlite.prepare(&query).unwrap();
        for _ in 0..6 {
            let row = maker.row();
            let expected: Option<bool> =
                query.query_row(rusqlite::params_from_iter(&row), |row| row.get(0)).unwrap();
            assert_eq!(truth(&filter, &metadata(&row)), expected, "{filter} on {row:?}");
            *outcomes.entry(expected).or_insert(0) += 1;
        }
    }
    assert!([Some(true), Some(false), None].iter().all(|truth| outcomes[truth] > 1000));
}
