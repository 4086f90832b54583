//! A reader of a list and a writer to one, to stand in for a step's own.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use crate::Result;
use crate::item::recovery::RollsBack;
use crate::item::{Context, Fault, Reader, Trail, Writer};
use crate::threads::locked;

pub(super) struct List<T> {
    items: Arc<[T]>,
    next: usize,
}

impl<T> List<T> {
    pub fn new(items: Arc<[T]>) -> Self {
        Self { items, next: 0 }
    }
}

impl<T: Clone + Send + Sync + 'static> Reader for List<T> {
    type Item = T;
    type Error = Infallible;
    type Checkpoint = usize;

    fn open(&mut self, from: Option<usize>, _: &Context<'_>) -> Result<()> {
        self.next = from.unwrap_or(0);
        Ok(())
    }

    fn read(&mut self, _: &mut Trail, _: &Context<'_>) -> Result<Option<T>, Fault<Infallible>> {
        Ok(self.items.get(self.next).cloned().inspect(|_| self.next += 1))
    }

    fn checkpoint(&mut self) -> Result<usize> {
        Ok(self.next)
    }
}

/// What one run of a step, or one partition, has written.
struct StepOutput<T> {
    step: u128,
    items: Vec<T>,
    committed: usize,
}

/// What a step has written in a test; see [`Test::collect`](super::Test::collect).
pub struct Collected<T>(Arc<Mutex<Vec<StepOutput<T>>>>);

impl<T> Clone for Collected<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: Clone> Collected<T> {
    pub(super) fn new() -> Self {
        Self(Arc::default())
    }

    /// The committed items. Those of partitions and rounds follow each other in the order started.
    pub fn items(&self) -> Vec<T> {
        locked(&self.0)
            .iter()
            .flat_map(|output| &output.items[..output.committed])
            .cloned()
            .collect()
    }

    pub(super) fn writer(&self) -> Collector<T> {
        Collector { all: self.clone(), index: 0, savepoints: Vec::new() }
    }
}

pub(super) struct Collector<T> {
    all: Collected<T>,
    index: usize,
    savepoints: Vec<usize>,
}

impl<T> Collector<T> {
    fn with_output<R>(&self, work: impl FnOnce(&mut StepOutput<T>) -> R) -> Result<R> {
        Ok(work(&mut locked(&self.all.0)[self.index]))
    }
}

impl<T: Clone> Writer<T> for Collector<T> {
    type Error = Infallible;
    type Checkpoint = usize;
    type Recovery = RollsBack;

    fn open(&mut self, from: Option<usize>, context: &Context<'_>) -> Result<()> {
        let (mut outputs, step) = (locked(&self.all.0), context.step_id());
        self.index = outputs.iter().position(|output| output.step == step).unwrap_or_else(|| {
            outputs.push(StepOutput { step, items: Vec::new(), committed: 0 });
            outputs.len() - 1
        });
        outputs[self.index].items.truncate(from.unwrap_or(0));
        Ok(())
    }

    fn write(&mut self, items: &[T], _: &Context<'_>) -> Result<(), Fault<Infallible>> {
        Ok(self.with_output(|output| output.items.extend_from_slice(items))?)
    }

    fn savepoint(&mut self) -> Result<()> {
        let length = self.checkpoint()?;
        self.savepoints.push(length);
        Ok(())
    }

    fn release(&mut self) -> Result<()> {
        self.savepoints.pop();
        Ok(())
    }

    fn roll_back(&mut self) -> Result<()> {
        let length = self.savepoints.pop().unwrap_or(usize::MAX);
        self.with_output(|output| output.items.truncate(length))
    }

    fn checkpoint(&mut self) -> Result<usize> {
        self.with_output(|output| output.items.len())
    }

    fn publish(&mut self) -> Result<()> {
        self.with_output(|output| output.committed = output.items.len())
    }
}
