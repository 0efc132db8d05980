//! Runs the rows that were asked for, holds each against its aim, and prints it at once.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;

use serde_json::json;

#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
    /// So many of these things a second.
    Rate(&'static str),
    Seconds,
    /// A number that needs no scaling, and the words that follow it.
    Plain(&'static str),
}

pub const MESSAGES: Unit = Unit::Rate("msg");
pub const BYTES: Unit = Unit::Rate("B");

impl Unit {
    pub fn show(self, value: f64) -> String {
        let (scales, name): (&[(f64, &str)], _) = match self {
            Self::Rate(_) => (&[(1e9, "G"), (1e6, "M"), (1e3, "k"), (1.0, "")], self.name()),
            Self::Seconds => (&[(1.0, ""), (1e-3, "m"), (1e-6, "µ")], self.name()),
            Self::Plain(words) => return format!("{value:.2} {words}"),
        };
        let fitting = scales.iter().find(|(scale, _)| value >= *scale);
        let (scale, prefix) = fitting.unwrap_or(&scales[scales.len() - 1]);
        // A prefix joins a symbol, as in MB/s, and stands apart from a word.
        let space =
            if prefix.is_empty() || matches!(self, BYTES | Self::Seconds) { "" } else { " " };
        format!("{:.2} {prefix}{space}{name}", value / scale)
    }

    fn name(self) -> String {
        match self {
            Self::Rate(things) => format!("{things}/s"),
            Self::Seconds => "s".into(),
            Self::Plain(words) => words.into(),
        }
    }
}

/// What a row has measured.
pub struct Figure {
    value: f64,
    least: Option<f64>,
    most: Option<f64>,
    note: String,
}

impl From<f64> for Figure {
    fn from(value: f64) -> Self {
        Self { value, least: None, most: None, note: String::new() }
    }
}

/// Adds an aim or a note to a number.
pub trait Annotate: Into<Figure> {
    fn at_least(self, aim: impl Into<Option<f64>>) -> Figure {
        Figure { least: aim.into(), ..self.into() }
    }

    fn at_most(self, aim: f64) -> Figure {
        Figure { most: Some(aim), ..self.into() }
    }

    fn note(self, note: String) -> Figure {
        Figure { note, ..self.into() }
    }
}

impl<T: Into<Figure>> Annotate for T {}

pub struct Table {
    filters: Vec<String>,
    as_json: bool,
    area: &'static str,
    ran: usize,
    failed: usize,
}

impl Table {
    pub fn new(filters: Vec<String>, as_json: bool) -> Self {
        if !as_json {
            println!("| Row | Figure | Aim | Note |\n|---|--:|---|---|");
        }
        Self { filters, as_json, area: "", ran: 0, failed: 0 }
    }

    pub fn enter(&mut self, area: &'static str) {
        self.area = area;
    }

    /// A measurement fails its row by panicking, as a test does. The other rows still run.
    pub fn row<F: Into<Figure>>(&mut self, name: &str, unit: Unit, measure: impl FnOnce() -> F) {
        let name = format!("{}: {name}", self.area);
        if !self.filters.is_empty() && !self.filters.iter().any(|filter| name.contains(filter)) {
            return;
        }
        self.ran += 1;
        match catch_unwind(AssertUnwindSafe(measure)) {
            Ok(figure) => self.print(&name, unit, figure.into()),
            Err(_) => {
                self.failed += 1;
                if self.as_json {
                    println!("{}", json!({ "row": name, "failed": true }));
                } else {
                    println!("| {name} | **failed** | | |");
                }
            }
        }
    }

    fn print(&self, name: &str, unit: Unit, Figure { value, least, most, note }: Figure) {
        let aim = least.map(|aim| ("≥", aim, value >= aim));
        let aim = aim.or(most.map(|aim| ("≤", aim, value <= aim)));
        if self.as_json {
            let row = json!({
                "row": name, "value": value, "unit": unit.name(), "at_least": least,
                "at_most": most, "met": aim.map(|(.., is_met)| is_met), "note": note,
            });
            println!("{row}");
        } else {
            let aim = aim.map_or(String::new(), |(sign, aim, is_met)| {
                format!("{sign} {}: {}", unit.show(aim), if is_met { "met" } else { "**short**" })
            });
            println!("| {name} | {} | {aim} | {note} |", unit.show(value));
        }
    }

    /// A row that falls short of its aim is a result, and no failure.
    pub fn finish(self) -> ExitCode {
        match (self.ran, self.failed) {
            (0, _) => eprintln!("no row's name contains any of {:?}", self.filters),
            (_, 0) => return ExitCode::SUCCESS,
            (ran, failed) => eprintln!("{failed} of {ran} rows failed"),
        }
        ExitCode::FAILURE
    }
}
