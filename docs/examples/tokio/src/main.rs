//! Plays the gate's scenarios on Tokio's paused clock. After `cargo build`:
//! `pytest --batching-only --batching-cmd=target/debug/driver`

mod batcher;

use std::cell::RefCell;
use std::collections::HashMap;
use std::io::{self, BufRead, Write};
use std::rc::Rc;
use std::time::Duration;

use serde::{Deserialize, Deserializer};
use serde_json::{json, Value};
use tokio::sync::Notify;
use tokio::task::{spawn_local, yield_now, JoinHandle, LocalSet};
use tokio::time::{sleep, sleep_until, timeout, Instant};

use batcher::Batcher;

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Message {
    Hello,
    Batcher(Scenario),
}

#[derive(Deserialize)]
struct Scenario {
    max_batch_size: usize,
    max_wait_ms: u64,
    events: Vec<Event>,
    lag_turns: u32,
    handler_ms: Vec<u64>,
    failures: Vec<Failure>,
    #[serde(default, deserialize_with = "even_if_null")]
    result: Option<Value>,
    patience_ms: u64,
    quiet_ms: u64,
}

fn even_if_null<'a, D: Deserializer<'a>>(value: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(value).map(Some)
}

#[derive(Deserialize)]
struct Event {
    at: u64,
    #[serde(flatten)]
    action: Action,
}

#[derive(Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
enum Action {
    Submit { request: usize, id: String },
    Cancel { request: usize },
    Close,
}

#[derive(Deserialize)]
struct Failure {
    call: usize,
    how: String,
    #[serde(default)]
    message: String,
}

/// The reply so far, and what is still to come.
#[derive(Default)]
struct Record {
    batches: Vec<Value>,
    answers: Vec<Value>,
    closing: Value,
    waiting: HashMap<usize, JoinHandle<()>>,
    /// The callers that got a result, less the IDs in the handler's calls that did not fail.
    owed: i64,
    is_closing: bool,
}

struct Stage {
    scenario: Scenario,
    start: Instant,
    record: RefCell<Record>,
    changed: Notify,
}

impl Stage {
    fn note(&self, change: impl FnOnce(&mut Record, u64)) {
        change(
            &mut self.record.borrow_mut(),
            self.start.elapsed().as_millis() as u64,
        );
        self.changed.notify_one();
    }

    async fn handle(self: Rc<Self>, ids: Vec<String>) -> Result<Vec<Value>, String> {
        let Scenario {
            handler_ms,
            failures,
            result,
            ..
        } = &self.scenario;
        let call = self.record.borrow().batches.len();
        let failure = failures.iter().find(|failure| failure.call == call);
        self.note(|record, now| {
            record
                .batches
                .push(json!({"at": now, "call": call, "ids": ids}));
            if failure.is_none() {
                record.owed -= ids.len() as i64;
            }
        });
        sleep(ms(handler_ms[call % handler_ms.len()])).await;
        let count = match failure {
            None => ids.len(),
            Some(failure) if failure.how == "too few" => ids.len().saturating_sub(1),
            Some(failure) if failure.how == "too many" => ids.len() + 1,
            Some(failure) => return Err(failure.message.clone()),
        };
        let own = |place| json!(format!("result {call}.{place}"));
        Ok((0..count)
            .map(|place| result.clone().unwrap_or_else(|| own(place)))
            .collect())
    }

    fn submit(self: &Rc<Self>, batcher: &Batcher<String, Value>, request: usize, id: &str) {
        let (stage, answer) = (self.clone(), batcher.submit(id.into()));
        let caller = spawn_local(async move {
            let answer = answer.await;
            stage.note(|record, now| {
                record.waiting.remove(&request);
                record.owed += i64::from(answer.is_ok());
                record.answers[request] = match answer {
                    Ok(result) => json!({"at": now, "result": result}),
                    Err(error) => json!({"at": now, "error": error}),
                };
            });
        });
        self.note(|record, _| {
            record.answers.push(Value::Null);
            record.waiting.insert(request, caller);
        });
    }

    fn cancel(&self, request: usize) {
        if let Some(caller) = self.record.borrow_mut().waiting.remove(&request) {
            caller.abort();
        }
    }

    fn close(self: &Rc<Self>, batcher: &mut Batcher<String, Value>) {
        self.note(|record, now| (record.closing, record.is_closing) = (json!({"at": now}), true));
        let (stage, closed) = (self.clone(), batcher.close());
        spawn_local(async move {
            closed.await;
            stage.note(|record, now| {
                (record.closing["ended_at"], record.is_closing) = (json!(now), false)
            });
        });
    }

    fn is_settled(&self) -> bool {
        let record = self.record.borrow();
        record.waiting.is_empty() && record.owed <= 0 && !record.is_closing
    }

    async fn settle(&self) {
        let settled = async {
            while !self.is_settled() {
                self.changed.notified().await;
            }
        };
        // If time runs out, the reply shows what is missing.
        let _ = timeout(ms(self.scenario.patience_ms), settled).await;
        sleep(ms(self.scenario.quiet_ms)).await;
    }
}

async fn play(scenario: Scenario) -> Value {
    let start = Instant::now();
    let stage = Rc::new(Stage {
        scenario,
        start,
        record: RefCell::default(),
        changed: Notify::new(),
    });
    let (scenario, handler) = (&stage.scenario, stage.clone());
    let handle = move |ids| handler.clone().handle(ids);
    let mut batcher = Batcher::new(scenario.max_batch_size, ms(scenario.max_wait_ms), handle);
    for event in &scenario.events {
        if start.elapsed() < ms(event.at) {
            sleep_until(start + ms(event.at)).await;
        }
        for _ in 0..scenario.lag_turns {
            yield_now().await;
        }
        match &event.action {
            Action::Submit { request, id } => stage.submit(&batcher, *request, id),
            Action::Cancel { request } => stage.cancel(*request),
            Action::Close => stage.close(&mut batcher),
        }
    }
    stage.settle().await;
    if stage.record.borrow().closing.is_null() {
        stage.close(&mut batcher);
        stage.settle().await;
    }
    let record = stage.record.borrow();
    json!({"batches": record.batches, "answers": record.answers, "closing": record.closing})
}

fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

fn reply_to(line: &[u8]) -> io::Result<Value> {
    Ok(match serde_json::from_slice(line) {
        Ok(Message::Hello) => {
            json!({"protocol": 1, "contracts": ["batcher"], "declaration": {"cancels": true}})
        }
        // Each scenario has a runtime of its own, so no task outlives it.
        Ok(Message::Batcher(scenario)) => {
            let mut builder = tokio::runtime::Builder::new_current_thread();
            let runtime = builder.enable_time().start_paused(true).build()?;
            LocalSet::new().block_on(&runtime, play(scenario))
        }
        Err(error) => json!({"error": error.to_string()}),
    })
}

fn main() -> io::Result<()> {
    for line in io::stdin().lock().split(b'\n') {
        // Stdout is flushed at each newline.
        writeln!(io::stdout(), "{}", reply_to(&line?)?)?;
    }
    Ok(())
}
