//! A batcher on Tokio. It knows nothing of the protocol.

use std::future::Future;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio::task::{spawn_local, JoinHandle};
use tokio::time::{timeout_at, Instant};

type Caller<Output> = oneshot::Sender<Result<Output, String>>;

pub struct Batcher<Item, Output> {
    queue: Option<mpsc::UnboundedSender<(Item, Caller<Output>, Instant)>>,
    worker: Option<JoinHandle<()>>,
}

impl<Item: 'static, Output: 'static> Batcher<Item, Output> {
    /// A batch goes to `handler` once it has `size` items, or its oldest has waited `wait`.
    pub fn new<Call>(
        size: usize,
        wait: Duration,
        handler: impl Fn(Vec<Item>) -> Call + 'static,
    ) -> Self
    where
        Call: Future<Output = Result<Vec<Output>, String>> + 'static,
    {
        let (queue, mut requests) = mpsc::unbounded_channel();
        let worker = spawn_local(async move {
            while let Some((item, caller, arrived)) = requests.recv().await {
                let (mut items, mut callers) = (vec![item], vec![caller]);
                while items.len() < size {
                    let Ok(Some((item, caller, _))) =
                        timeout_at(arrived + wait, requests.recv()).await
                    else {
                        break;
                    };
                    items.push(item);
                    callers.push(caller);
                }
                answer(callers, handler(items).await);
            }
        });
        Self {
            queue: Some(queue),
            worker: Some(worker),
        }
    }

    /// Queues the item at once. To give up, drop the future.
    pub fn submit(&self, item: Item) -> impl Future<Output = Result<Output, String>> {
        let (caller, answer) = oneshot::channel();
        if let Some(queue) = &self.queue {
            let _ = queue.send((item, caller, Instant::now()));
        }
        async {
            answer
                .await
                .unwrap_or_else(|_| Err("the batcher is closed".into()))
        }
    }

    /// Takes no more items, and ends once those that it has are handled.
    pub fn close(&mut self) -> impl Future<Output = ()> {
        self.queue = None;
        let worker = self.worker.take();
        async {
            if let Some(worker) = worker {
                worker.await.expect("the worker panicked");
            }
        }
    }
}

/// A send fails only if its caller has given up.
fn answer<Output>(callers: Vec<Caller<Output>>, results: Result<Vec<Output>, String>) {
    match results {
        Ok(results) if results.len() == callers.len() => {
            for (caller, result) in callers.into_iter().zip(results) {
                let _ = caller.send(Ok(result));
            }
        }
        Ok(_) => answer(callers, Err("each item needs one result".into())),
        Err(error) => {
            for caller in callers {
                let _ = caller.send(Err(error.clone()));
            }
        }
    }
}
