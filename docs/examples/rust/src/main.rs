//! Answers the gate in JSON Lines. After `cargo build --release`:
//! `pytest --batching-only --batching-cmd=target/release/adapter`

mod scheduler;

use std::cell::Cell;
use std::io::{self, BufRead, BufWriter, Write};
use std::num::NonZeroU64;

use serde::Deserialize;
use serde_json::{json, Value};

use scheduler::BatchScheduler;

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Message {
    Hello,
    Scheduler(Case),
}

#[derive(Deserialize)]
struct Case {
    max_batch_size: NonZeroU64,
    max_wait_ms: f64,
    start_ms: f64,
    calls: Vec<Call>,
}

#[derive(Deserialize)]
#[serde(tag = "call", rename_all = "snake_case")]
enum Call {
    Add { at: f64, id: String },
    FlushDue { at: f64 },
    FlushAll { at: f64 },
}

fn run(case: Case) -> Vec<Option<Vec<String>>> {
    let now = Cell::new(case.start_ms);
    let mut scheduler = BatchScheduler::new(case.max_batch_size, case.max_wait_ms, || now.get());
    let results = case.calls.into_iter().map(|call| {
        let (Call::Add { at, .. } | Call::FlushDue { at } | Call::FlushAll { at }) = call;
        now.set(at);
        match call {
            Call::Add { id, .. } => scheduler.add(id),
            Call::FlushDue { .. } => scheduler.flush_due(),
            Call::FlushAll { .. } => scheduler.flush_all(),
        }
    });
    results.collect()
}

fn reply_to(line: &[u8]) -> Value {
    match serde_json::from_slice(line) {
        Ok(Message::Hello) => json!({"protocol": 1, "contracts": ["scheduler"]}),
        Ok(Message::Scheduler(case)) if case.max_wait_ms < 0.0 => {
            json!({"error": "max_wait_ms must be at least 0"})
        }
        Ok(Message::Scheduler(case)) => json!({"results": run(case)}),
        Err(error) => json!({"error": error.to_string()}),
    }
}

fn main() -> io::Result<()> {
    let mut stdout = BufWriter::new(io::stdout().lock());
    for line in io::stdin().lock().split(b'\n') {
        writeln!(stdout, "{}", reply_to(&line?))?;
        // The gate may wait for this reply before it sends more.
        stdout.flush()?;
    }
    Ok(())
}
