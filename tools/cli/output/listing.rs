//! Shows a list of any length in bounded memory: as an aligned table, or one JSON object a line.

use ringbus::text::escape;
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use super::Output;
use crate::outcome::Result;

/// Columns are fitted to this many rows at a time, and only ever widen.
const PAGE_ROWS: usize = 1000;
const GUTTER: usize = 2;

/// A column's heading, and the side that it is aligned to.
#[derive(Clone, Copy, Debug)]
pub enum Column {
    Left(&'static str),
    Right(&'static str),
}

#[derive(Debug)]
pub struct Listing<const N: usize> {
    output: Output,
    as_json: bool,
    columns: [Column; N],
    widths: [usize; N],
    /// Escaped rows that wait for the widths to be known.
    page: Vec<[String; N]>,
}

impl<const N: usize> Listing<N> {
    pub fn new(as_json: bool, columns: [Column; N]) -> Result<Self> {
        Ok(Self { output: Output::stdout()?, as_json, columns, widths: [0; N], page: Vec::new() })
    }

    /// Shows the items. If the list breaks off with an error, those before it are still shown.
    pub fn show<T: Serialize>(
        mut self,
        mut items: impl Iterator<Item = ringbus::Result<T>>,
        cells: impl Fn(T) -> [String; N],
    ) -> Result<()> {
        if !self.as_json {
            self.add(self.columns.map(|(Column::Left(name) | Column::Right(name))| name.into()));
        }
        let listed = items.try_for_each(|item| {
            if self.as_json {
                escape::json(self.output.buffer(), &item?);
                self.output.buffer().push(b'\n');
            } else {
                self.add(cells(item?));
            }
            if self.output.is_full() || self.page.len() == PAGE_ROWS {
                self.flush()?;
            }
            Ok(())
        });
        listed.and(self.flush())
    }

    fn add(&mut self, row: [String; N]) {
        let row = row.map(|cell| {
            let mut escaped = Vec::with_capacity(cell.len());
            escape::text(&mut escaped, cell.as_bytes());
            String::from_utf8(escaped).expect("escaped text is UTF-8")
        });
        for (width, cell) in self.widths.iter_mut().zip(&row) {
            *width = cell.width().max(*width);
        }
        self.page.push(row);
    }

    fn flush(&mut self) -> Result<()> {
        let out = self.output.buffer();
        for row in self.page.drain(..) {
            // Spaces are written only before a cell that has text, so no line ends with any.
            let mut spaces = 0;
            for ((cell, column), width) in row.iter().zip(self.columns).zip(self.widths) {
                let (before, after) = match column {
                    Column::Left(_) => (0, width - cell.width()),
                    Column::Right(_) => (width - cell.width(), 0),
                };
                spaces += before;
                if !cell.is_empty() {
                    out.resize(out.len() + std::mem::take(&mut spaces), b' ');
                    out.extend_from_slice(cell.as_bytes());
                }
                spaces += after + GUTTER;
            }
            out.push(b'\n');
        }
        self.output.flush()
    }
}
