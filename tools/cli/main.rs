//! The `ringbus` program.

use std::path::PathBuf;

use clap::Parser;
use ringbus::server::{Config, Server};
use signal_hook::consts::{SIGINT, SIGTERM};

#[derive(Parser)]
enum Command {
    Serve {
        #[arg(long, env = "RINGBUS_DIR")]
        dir: PathBuf,
        #[arg(long)]
        size: Option<bytesize::ByteSize>,
    },
    Stat {
        #[arg(long, env = "RINGBUS_DIR")]
        dir: PathBuf,
    },
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    match Command::parse() {
        Command::Serve { dir, size } => {
            tracing_subscriber::fmt().with_writer(std::io::stderr).init();
            let mut signals = signal_hook::iterator::Signals::new([SIGTERM, SIGINT])?;
            let mut config = Config::new(dir);
            config.size = size.map(|size| size.0);
            let server = Server::start(config)?;
            signals.forever().next();
            server.stop()?;
        }
        Command::Stat { dir } => {
            println!("{:#?}", ringbus::connect(dir)?.channel("main")?.status()?)
        }
    }
    Ok(())
}
