//! The filter language by itself, with no server.

mod language;
mod sqlite;

use ringbus::{Metadata, Selection};

fn compile(filter: &str) -> ringbus::Result<Selection> {
    Selection::all().filtered(filter)
}

/// Tells false from unknown by trying the negation too.
#[track_caller]
fn truth(filter: &str, metadata: &Metadata) -> Option<bool> {
    let selects = |filter: &str| compile(filter).unwrap().selects_properties(metadata.properties());
    match (selects(filter), selects(&format!("NOT ({filter})"))) {
        (true, true) => panic!("both it and its negation select: {filter}"),
        (false, false) => None,
        (truth, _) => Some(truth),
    }
}
