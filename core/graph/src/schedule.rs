//! Cuts a graph into stages, and says which buffers the host allocates and releases around each.

use std::collections::{BTreeMap, BTreeSet};

use gemcut_runtime::Result;

use crate::graph::{Buffer, Graph, Step};
use crate::passes;
use crate::segment::Segment;

/// A segment ends once it holds this many bytes that the host could have released or not yet allocated, and also a share
/// of the inputs if it owns them, or else of the results.
const HELD_BYTES: usize = 8 << 20;
const INPUTS_SHARE: usize = 24;
const RESULTS_SHARE: usize = 8;

/// What a stage does.
pub enum Work {
    /// The host runs the step of this id, which makes the buffers that it writes.
    External(usize),
    /// The host allocates these buffers, and runs the segment.
    Calls(Vec<usize>, Segment),
}

/// One part of a [`Program`].
#[allow(missing_docs)]
pub struct Stage {
    pub work: Work,
    /// The buffers that no later stage uses, and that are not results.
    pub releases: Vec<usize>,
}

/// A graph that is ready to run.
pub struct Program {
    /// In order.
    pub stages: Vec<Stage>,
    /// Each buffer that an external step must look for in an input, with that input.
    pub renamed: Vec<(usize, usize)>,
}

fn touched(step: &Step) -> impl Iterator<Item = usize> + use<> {
    step.reads().into_iter().chain(step.writes())
}

impl Graph {
    /// Runs the passes, and compiles what no cache has. With `owns_inputs`, releasing an input frees its memory.
    pub fn compile(mut self, owns_inputs: bool) -> Result<Program> {
        let renamed = passes::run(&mut self);
        let mut last_use = vec![0; self.buffers.len()];
        for (position, step) in self.steps.iter().enumerate() {
            touched(step).for_each(|buffer| last_use[buffer] = position);
        }
        let (ends, mut steps) = (self.stage_ends(&last_use, owns_inputs), self.steps.into_iter());
        let (mut stages, mut start) = (Vec::new(), 0);
        for end in ends {
            let own = Vec::from_iter(steps.by_ref().take(end - start));
            let used = BTreeSet::from_iter(own.iter().flat_map(touched));
            let made = BTreeSet::from_iter(own.iter().flat_map(Step::writes).filter(|&at| !self.buffers[at].is_input));
            let dies = |&buffer: &usize| last_use[buffer] < end && !self.buffers[buffer].is_result;
            let (work, local) = if let [Step::External { id, .. }] = own[..] {
                (Work::External(id), BTreeMap::new())
            } else {
                let local =
                    BTreeMap::from_iter(made.iter().copied().filter(dies).map(|at| (at, self.buffers[at].bytes)));
                let calls =
                    own.into_iter().filter_map(|step| if let Step::Call(call) = step { Some(call) } else { None });
                let allocates = made.iter().copied().filter(|buffer| !dies(buffer)).collect();
                (Work::Calls(allocates, Segment::new(self.device, calls.collect(), &local)?), local)
            };
            let releases = used.into_iter().filter(|buffer| dies(buffer) && !local.contains_key(buffer)).collect();
            stages.push(Stage { work, releases });
            start = end;
        }
        Ok(Program { stages, renamed })
    }

    /// An external step is a stage by itself. Calls are cut where they hold too much, as a backward pass would its
    /// activations, or where their workspace might not fit in one allocation.
    fn stage_ends(&self, last_use: &[usize], owns_inputs: bool) -> Vec<usize> {
        let total =
            |counts: fn(&&Buffer) -> bool| self.buffers.iter().filter(counts).map(|own| own.bytes).sum::<usize>();
        let most_held = HELD_BYTES.max(match owns_inputs {
            true => total(|buffer| buffer.is_input) / INPUTS_SHARE,
            false => total(|buffer| buffer.is_result && !buffer.is_input) / RESULTS_SHARE,
        });
        let (mut ends, mut made, mut held, mut alive) = (Vec::new(), BTreeSet::new(), 0, 0);
        for (position, step) in self.steps.iter().enumerate() {
            for buffer in step.writes().into_iter().filter(|&buffer| self.buffers[buffer].is_temporary()) {
                alive += self.buffers[buffer].bytes;
                made.insert(buffer);
            }
            // A result is allocated when its segment starts, so the calls before it hold it too.
            let results = step.writes().into_iter().map(|buffer| self.buffers[buffer]).filter(|own| own.is_result);
            held += results.filter(|own| !own.is_input).map(|own| own.bytes).sum::<usize>();
            let is_crowded = alive > self.device.info().max_allocation / 4;
            for buffer in touched(step).filter(|&buffer| last_use[buffer] == position) {
                let own = self.buffers[buffer];
                match made.remove(&buffer) {
                    true => alive -= own.bytes,
                    false if !own.is_result && (owns_inputs || !own.is_input) => held += own.bytes,
                    false => {}
                }
            }
            let continues = step.call().and(self.steps.get(position + 1).and_then(Step::call)).is_some();
            if !continues || held > most_held || is_crowded {
                ends.push(position + 1);
                (made, held, alive) = (BTreeSet::new(), 0, 0);
            }
        }
        ends
    }
}
