//! Decides which calls share a kernel. Each, in order, tries the kernels that it reads from and then its neighbours.

use std::cmp::Reverse;

use crate::fusion::{self, Kernel};
use crate::graph::{Graph, Step};

/// How far back a kernel looks for another that reads the same buffer.
const NEIGHBOURS: usize = 12;

/// What a step has become. One that has been merged into another is empty.
#[derive(Default)]
struct Slot {
    kernel: Option<Kernel>,
    reads: Vec<usize>,
    writes: Vec<usize>,
    is_barrier: bool,
    is_changed: bool,
}

struct Fuser<'a> {
    graph: &'a Graph,
    slots: Vec<Slot>,
    /// For each buffer, how many slots read it, and the last that writes it.
    readers: Vec<usize>,
    writer: Vec<Option<usize>>,
}

pub(super) fn run(graph: &mut Graph) {
    let count = graph.buffers.len();
    let mut fuser = Fuser { graph, slots: Vec::new(), readers: vec![0; count], writer: vec![None; count] };
    for (position, step) in graph.steps.iter().enumerate() {
        let (reads, writes) = (step.reads(), step.writes());
        let is_barrier = writes.iter().any(|&buffer| graph.buffers[buffer].is_input);
        fuser.slots.push(Slot::default());
        fuser.put(position, Slot { reads, writes, is_barrier, ..Slot::default() });
    }
    // Products come second, or one would take the first ops of the norm after it, and cut that in pieces.
    for takes_products in [false, true] {
        for (slot, step) in fuser.slots.iter_mut().zip(&graph.steps).filter(|pair| !pair.0.is_barrier) {
            if let Some(call) = step.call().filter(|call| (call.op.schema().family == "matmul") == takes_products) {
                slot.kernel = fusion::lower(call, graph.device);
            }
        }
        for mut position in 0..graph.steps.len() {
            while let Some(moved) = fuser.grow(position) {
                position = moved;
            }
        }
    }
    fuser.join_scalars();
    let slots = fuser.slots;
    for (step, slot) in graph.steps.iter_mut().zip(&slots).filter(|pair| pair.1.is_changed) {
        if let Some(kernel) = &slot.kernel {
            *step = Step::Call(fusion::emit(kernel));
        }
    }
    graph.remove(&Vec::from_iter(slots.iter().map(|slot| slot.is_changed && slot.kernel.is_none())));
}

impl Fuser<'_> {
    fn put(&mut self, position: usize, slot: Slot) {
        slot.reads.iter().for_each(|&buffer| self.readers[buffer] += 1);
        slot.writes.iter().for_each(|&buffer| self.writer[buffer] = Some(position));
        let old = std::mem::replace(&mut self.slots[position], slot);
        old.reads.iter().for_each(|&buffer| self.readers[buffer] -= 1);
    }

    fn replace(&mut self, position: usize, kernel: Option<Kernel>) {
        let (reads, writes) = kernel.as_ref().map(|kernel| (kernel.reads(), kernel.writes())).unwrap_or_default();
        self.put(position, Slot { kernel, reads, writes, is_barrier: false, is_changed: true });
    }

    /// Takes one earlier kernel into the one at `position`, and says where the result is.
    fn grow(&mut self, position: usize) -> Option<usize> {
        self.slots[position].kernel.as_ref()?;
        let reads = self.slots[position].reads.clone();
        let is_kernel = |&earlier: &usize| earlier < position && self.slots[earlier].kernel.is_some();
        let mut producers = Vec::from_iter(reads.iter().filter_map(|&buffer| self.writer[buffer]).filter(is_kernel));
        producers.sort_unstable_by_key(|&earlier| Reverse(earlier));
        producers.dedup();
        let recent = (0..position).rev().filter(|&earlier| !self.slots[earlier].writes.is_empty()).take(NEIGHBOURS);
        let shares =
            |earlier: &usize| self.slots[*earlier].kernel.as_ref().is_some_and(|own| own.gains_by_sharing(&reads));
        let siblings = Vec::from_iter(recent.filter(is_kernel).filter(shares).filter(|at| !producers.contains(at)));
        (producers.iter().find_map(|&earlier| self.merge(earlier, position).or_else(|| self.inline(earlier, position))))
            .or_else(|| siblings.iter().find_map(|&earlier| self.merge(earlier, position)))
    }

    /// Scalars cost only their launches, so any two gain from sharing one.
    fn join_scalars(&mut self) {
        let mut last = None;
        for position in 0..self.slots.len() {
            if self.slots[position].kernel.as_ref().is_some_and(Kernel::is_scalar) {
                last = last.and_then(|earlier| self.merge(earlier, position)).or(Some(position));
            }
        }
    }

    /// Whether a step between the two is a barrier, or `conflicts`.
    fn is_blocked(&self, earlier: usize, later: usize, conflicts: impl Fn(&Slot) -> bool) -> bool {
        self.slots[earlier + 1..later].iter().any(|slot| slot.is_barrier || conflicts(slot))
    }

    /// One kernel does the work of both, in the place of either.
    fn merge(&mut self, earlier: usize, later: usize) -> Option<usize> {
        let (first, second) = (&self.slots[earlier], &self.slots[later]);
        let meet = |a: &[usize], b: &[usize]| a.iter().any(|buffer| b.contains(buffer));
        let is_wanted = |buffer: usize| {
            self.graph.buffers[buffer].is_result || self.readers[buffer] > usize::from(second.reads.contains(&buffer))
        };
        let merged = fusion::merge(first.kernel.as_ref()?, second.kernel.as_ref()?, is_wanted)?;
        let [kept, emptied] = match () {
            _ if !merged.suits(self.graph.device) => return None,
            _ if !self.is_blocked(earlier, later, |slot| meet(&slot.reads, &first.writes)) => [later, earlier],
            _ if !self.is_blocked(earlier, later, |slot| meet(&slot.writes, &second.reads)) => [earlier, later],
            _ => return None,
        };
        self.replace(emptied, None);
        self.replace(kept, Some(merged));
        Some(kept)
    }

    /// The later kernel computes for itself what it read of the earlier, which stays while anything else reads it.
    fn inline(&mut self, earlier: usize, later: usize) -> Option<usize> {
        let is_only_reader = |buffer: usize| self.graph.buffers[buffer].is_temporary() && self.readers[buffer] == 1;
        let [first, second] = [earlier, later].map(|position| self.slots[position].kernel.as_ref());
        let inlined = fusion::inline(first?, second?, is_only_reader)?;
        if !inlined.suits(self.graph.device) || self.is_blocked(earlier, later, |_| false) {
            return None;
        }
        self.replace(later, Some(inlined));
        let is_dead = |&buffer: &usize| self.graph.buffers[buffer].is_temporary() && self.readers[buffer] == 0;
        if self.slots[earlier].writes.iter().all(is_dead) {
            self.replace(earlier, None);
        }
        Some(later)
    }
}
