//! The loops of `loops.c`, in Rust. It prints each one's best time, in nanoseconds a message.
//!
//! It reads with `next` throughout. In "bulk", C uses its calls that handle many messages.

use std::hint::black_box;
use std::time::Instant;

use ringbus::{Backlog, Batch, Channel, Event, Result, Selection, Start, Wait};

const MESSAGES: usize = 1 << 17;
const BATCH: usize = 256;
const ROUNDS: usize = 10;

fn main() -> Result<()> {
    let directory = std::env::args_os().nth(1).expect("the server's directory");
    let channel = ringbus::connect(directory)?.channel("main")?;
    let (mut publisher, mut batch) = (channel.publisher()?, Batch::new());
    let mut background = channel.background_publisher(Backlog::default())?;
    for size in [32, 512] {
        // As in a program whose types and sizes come from its input.
        let (type_name, payload) = black_box(("pick.CI.PAS", &[7; 512][..size]));
        measure(&channel, "single", size, || {
            (0..MESSAGES).try_for_each(|_| publisher.send(type_name, payload).map(drop))
        })?;
        measure(&channel, "batch", size, || {
            (0..MESSAGES / BATCH).try_for_each(|_| {
                batch.clear();
                (0..BATCH).try_for_each(|_| batch.push(type_name, payload))?;
                publisher.send_batch(&batch).map(drop)
            })
        })?;
        let payloads = vec![7; size * BATCH];
        measure(&channel, "bulk", size, || {
            (0..MESSAGES / BATCH).try_for_each(|_| {
                batch.clear();
                payloads
                    .chunks(payload.len())
                    .try_for_each(|payload| batch.push(type_name, payload))?;
                publisher.send_batch(&batch).map(drop)
            })
        })?;
        measure(&channel, "background", size, || {
            (0..MESSAGES).try_for_each(|_| background.send(type_name, payload).map(drop))?;
            background.flush(Wait::Forever).map(drop)
        })?;
    }
    Ok(())
}

/// Times `send`, and then the reading of what it sent.
fn measure(
    channel: &Channel,
    name: &str,
    size: usize,
    mut send: impl FnMut() -> Result<()>,
) -> Result<()> {
    let mut reader = channel.reader(Selection::matching(r"^pick\.")?, Start::Now)?;
    let (mut sending, mut reading) = (f64::MAX, f64::MAX);
    let each = |since: Instant| since.elapsed().as_secs_f64() * 1e9 / MESSAGES as f64;
    for _ in 0..ROUNDS {
        let began = Instant::now();
        send()?;
        sending = sending.min(each(began));

        let (began, mut sum) = (Instant::now(), 0);
        while let Event::Message(message) = reader.next(Wait::No)? {
            sum += message.payload().len()
                + usize::from(message.payload()[0])
                + message.type_name().len();
        }
        reading = reading.min(each(began));
        assert_eq!(sum, MESSAGES * (size + 7 + 11));
    }
    println!("send-{name}-{size} {sending:.2}\nread-{name}-{size} {reading:.2}");
    Ok(())
}
