//! Times everything that users call, through the public API and the real program.
//!
//! `cargo bench --bench interfaces -- [--json] [FILTER]...` runs the rows whose names contain any
//! of the filters. A name begins with its area, as in `http: `. A whole run needs 9 GiB free in
//! each of `/dev/shm` and `/var/tmp`.

mod allocations;
mod commands;
mod crowds;
mod http;
mod idle;
mod joins;
mod library;
mod load;
mod measure;
mod network;
mod rings;
mod routes;
mod scans;
mod site;
mod table;
mod traffic;
mod types;

use std::process::ExitCode;

use clap::Parser;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use site::Scratch;
use table::Table;

/// Adds an area's rows. They share its fixtures, which are built at first use and end with it.
type Area = fn(&mut Table, &Scratch);

const AREAS: &[(&str, Area)] = &[
    ("messages", library::messages),
    ("publishers", library::publishers),
    ("readers", library::readers),
    ("synced", library::synced),
    ("network", network::rows),
    ("crowds", crowds::rows),
    ("joins", joins::rows),
    ("routes", routes::rows),
    ("http", http::rows),
    ("commands", commands::rows),
    ("scans", scans::rows),
    ("types", types::rows),
    ("rings", rings::rows),
    ("allocations", allocations::rows),
    ("idle", idle::rows),
];

/// Time ringbus's interfaces, and print a table
#[derive(Parser)]
struct Args {
    /// Only rows whose names contain one of these
    filters: Vec<String>,

    /// Print one JSON object a row
    #[arg(long)]
    json: bool,

    /// Cargo passes this for `cargo bench`, but not for `cargo test --all-targets`.
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> ExitCode {
    let args = Args::parse();
    if !args.bench {
        eprintln!("this is a benchmark: run it with `cargo bench --bench interfaces`");
        return ExitCode::SUCCESS;
    }
    // Thousands of clients need more than the usual limit on open files.
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).unwrap();

    let scratch = Scratch::new();
    let mut table = Table::new(args.filters, args.json);
    for (name, rows) in AREAS {
        table.enter(name);
        rows(&mut table, &scratch);
    }
    table.finish()
}
