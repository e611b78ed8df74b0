//! Groups request IDs into batches, by a size limit and a wait limit.

use std::num::NonZeroU64;

/// Each method returns a batch, or `None` if it emits nothing.
pub struct BatchScheduler<Id, Clock> {
    max_batch_size: NonZeroU64,
    max_wait_ms: f64,
    now_ms: Clock,
    pending: Vec<Id>,
    deadline_ms: f64,
}

impl<Id, Clock: Fn() -> f64> BatchScheduler<Id, Clock> {
    pub fn new(max_batch_size: NonZeroU64, max_wait_ms: f64, now_ms: Clock) -> Self {
        Self {
            max_batch_size,
            max_wait_ms,
            now_ms,
            // Not with_capacity: the size limit may be far more than memory holds.
            pending: Vec::new(),
            deadline_ms: f64::INFINITY,
        }
    }

    pub fn add(&mut self, id: Id) -> Option<Vec<Id>> {
        if self.pending.is_empty() {
            self.deadline_ms = (self.now_ms)() + self.max_wait_ms;
        }
        self.pending.push(id);
        self.flush_if(self.pending.len() as u64 >= self.max_batch_size.get())
    }

    pub fn flush_due(&mut self) -> Option<Vec<Id>> {
        self.flush_if((self.now_ms)() >= self.deadline_ms)
    }

    pub fn flush_all(&mut self) -> Option<Vec<Id>> {
        self.flush_if(true)
    }

    fn flush_if(&mut self, ready: bool) -> Option<Vec<Id>> {
        (ready && !self.pending.is_empty()).then(|| std::mem::take(&mut self.pending))
    }
}
