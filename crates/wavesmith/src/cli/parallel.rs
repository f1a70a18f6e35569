//! Spreads work over threads and hands the results back in order, so that output is the same at any `-j`.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Mutex, mpsc};
use std::thread;

use super::Result;

/// How far each thread may run ahead of the consumer. This bounds the memory held in finished results.
const AHEAD_PER_THREAD: usize = 4;

/// The deepest nesting that the parsers allow must fit on a worker as it does on the main thread.
const STACK_SIZE: usize = 8 << 20;

// The `-j` flag. (A doc comment here would become the description of each command that includes it.)
#[derive(clap::Args, Clone, Copy, Debug, Default)]
pub struct Jobs {
    /// Threads to use [default: one for each core]
    #[arg(short, long, value_name = "N", value_parser = thread_count)]
    jobs: Option<NonZeroUsize>,
}

fn thread_count(text: &str) -> std::result::Result<NonZeroUsize, &'static str> {
    text.parse().map_err(|_| "expected a number from 1 on")
}

impl Jobs {
    /// No threads at all.
    pub const ONE: Self = Self {
        jobs: Some(NonZeroUsize::MIN),
    };

    /// The number of threads. Asking the system costs several system calls, so ask only for large work.
    pub fn count(self) -> usize {
        let chosen = self.jobs.or_else(|| thread::available_parallelism().ok());
        chosen.map_or(1, NonZeroUsize::get)
    }

    /// Runs `work` on every item, and `consume` on this thread with each result, in the order of the items.
    /// The first error from `consume` stops the rest. One item, or `-j 1`, starts no thread.
    pub fn for_each<'a, T: Sync, R: Send>(
        self,
        items: &'a [T],
        work: impl Fn(&'a T) -> R + Sync,
        mut consume: impl FnMut(R) -> Result<()>,
    ) -> Result<()> {
        let threads = if items.len() < 2 {
            1
        } else {
            self.count().min(items.len())
        };
        if threads == 1 {
            return items.iter().map(work).try_for_each(consume);
        }
        in_order(
            threads,
            items.len(),
            &|index| work(&items[index]),
            &mut consume,
        )
    }

    /// Runs two jobs, `second` on a thread of its own unless there is to be only one.
    pub fn join<A, B: Send>(
        self,
        first: impl FnOnce() -> A,
        second: impl FnOnce() -> B + Send,
    ) -> (A, B) {
        if self.count() == 1 {
            return (first(), second());
        }
        thread::scope(|scope| {
            let second = scope.spawn(second);
            (
                first(),
                second
                    .join()
                    .unwrap_or_else(|cause| panic::resume_unwind(cause)),
            )
        })
    }

    /// All the results of `work` in the order of the items, or the first error in that order.
    pub fn map<'a, T: Sync, R: Send>(
        self,
        items: &'a [T],
        work: impl Fn(&'a T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let mut results = Vec::with_capacity(items.len());
        self.for_each(items, work, |result| {
            result.map(|value| results.push(value))
        })?;
        Ok(results)
    }
}

/// Things that are costly to make, which a thread takes for one piece of work.
pub struct Pool<T>(Mutex<Vec<T>>);

impl<T> Default for Pool<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Pool<T> {
    pub fn take(&self) -> Option<T> {
        self.0.lock().ok()?.pop()
    }

    pub fn put_back(&self, item: T) {
        if let Ok(mut items) = self.0.lock() {
            items.push(item);
        }
    }
}

fn in_order<R: Send>(
    threads: usize,
    count: usize,
    work: &(dyn Fn(usize) -> R + Sync),
    consume: &mut dyn FnMut(R) -> Result<()>,
) -> Result<()> {
    let (hand_out, tasks) = mpsc::channel::<usize>();
    let tasks = Mutex::new(tasks);
    let next_task = || tasks.lock().ok()?.recv().ok();
    thread::scope(|scope| {
        // Both ends are dropped when this closure returns, which is what stops the workers.
        let hand_out = hand_out;
        let (deliver, results) = mpsc::channel();
        for _ in 0..threads {
            let deliver = deliver.clone();
            let worker = move || {
                while let Some(index) = next_task() {
                    let result = panic::catch_unwind(AssertUnwindSafe(|| work(index)));
                    if deliver.send((index, result)).is_err() {
                        break;
                    }
                }
            };
            let builder = thread::Builder::new().stack_size(STACK_SIZE);
            builder.spawn_scoped(scope, worker)?;
        }
        let mut finished = BTreeMap::new();
        let mut handed_out = 0;
        for index in 0..count {
            while handed_out < count.min(index + threads * AHEAD_PER_THREAD) {
                hand_out.send(handed_out)?;
                handed_out += 1;
            }
            let result = loop {
                if let Some(result) = finished.remove(&index) {
                    break result;
                }
                let (done, result) = results.recv()?;
                finished.insert(done, result);
            };
            consume(result.unwrap_or_else(|cause| panic::resume_unwind(cause)))?;
        }
        Ok(())
    })
}
