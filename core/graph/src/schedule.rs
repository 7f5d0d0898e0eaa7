//! Cuts a graph into stages, and says which buffers the host allocates and releases around each.

use std::collections::{BTreeMap, BTreeSet};

use gemcut_runtime::Result;

use crate::graph::{Buffer, Graph, Step};
use crate::passes;
use crate::segment::Segment;

/// Fewer stages may raise the peak by this many bytes, or that share of it.
const SLACK_BYTES: usize = 8 << 20;
const SLACK_SHARE: usize = 256;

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
    /// Runs the passes, and compiles what no cache has.
    pub fn compile(mut self) -> Result<Program> {
        let renamed = passes::run(&mut self);
        let mut last_use = vec![0; self.buffers.len()];
        for (position, step) in self.steps.iter().enumerate() {
            touched(step).for_each(|buffer| last_use[buffer] = position);
        }
        let (ends, mut steps) = (self.stage_ends(&last_use), self.steps.into_iter());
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

    /// An external step is a stage by itself. A segment's results are allocated when it starts, and what it reads is
    /// released when it ends, so it ends before that would raise the peak, or its workspace not fit in one allocation.
    fn stage_ends(&self, last_use: &[usize]) -> Vec<usize> {
        let bytes = |buffers: Vec<usize>, counts: &dyn Fn(usize, Buffer) -> bool| {
            buffers
                .into_iter()
                .filter(|&at| counts(at, self.buffers[at]))
                .map(|at| self.buffers[at].bytes)
                .sum::<usize>()
        };
        let ends_at = |position: usize, counts: fn(Buffer) -> bool| {
            let buffers = Vec::from_iter(BTreeSet::from_iter(touched(&self.steps[position])));
            bytes(buffers, &|at, own| last_use[at] == position && !own.is_result && counts(own))
        };
        // What would be allocated before each step, and at most, if each were a stage.
        let mut live = self.buffers.iter().filter(|own| own.is_owned).map(|own| own.bytes).sum::<usize>();
        let (mut before, mut peak) = (Vec::new(), live);
        for (position, step) in self.steps.iter().enumerate() {
            before.push(live);
            live += bytes(step.writes(), &|_, own| !own.is_input);
            peak = peak.max(live);
            live -= ends_at(position, |own| !own.is_input || own.is_owned);
        }
        let most = peak + SLACK_BYTES.max(peak / SLACK_SHARE);

        let (mut ends, mut start) = (Vec::new(), 0);
        while start < self.steps.len() {
            let (mut made, mut results, mut alive, mut workspace) = (BTreeSet::new(), 0, 0, 0);
            let fits = |&(position, step): &(usize, &Step)| {
                results += bytes(step.writes(), &|_, own| own.is_result && !own.is_input);
                alive += bytes(step.writes(), &|_, own| own.is_temporary());
                workspace = workspace.max(alive);
                made.extend(step.writes().into_iter().filter(|&at| self.buffers[at].is_temporary()));
                let dead = touched(step).filter(|&at| last_use[at] == position && made.remove(&at));
                alive -= bytes(dead.collect(), &|_, _| true);
                let has_room = before[start] + results + workspace <= most;
                step.call().is_some() && has_room && workspace <= self.device.info().max_allocation / 4
            };
            start += self.steps.iter().enumerate().skip(start).take_while(fits).count().max(1);
            ends.push(start);
        }
        ends
    }
}
