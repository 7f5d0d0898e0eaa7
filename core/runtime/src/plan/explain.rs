//! How a call would run, and why.

use crate::types::layout::Layout;

/// The implementation and the heuristics that a call gets.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Explanation {
    /// The name of the override that took the call, `portable` or `composition`.
    pub implementation: String,
    /// Each implementation that was asked before it, with its reason for declining.
    pub declined: Vec<(String, String)>,
    /// Each heuristic value.
    pub choices: Vec<Choice>,
    /// Each kernel launch of its own.
    pub launches: Vec<LaunchNote>,
    /// Each op that it calls.
    pub calls: Vec<CallNote>,
    /// The outputs.
    pub outputs: Vec<Layout>,
    /// The bytes of scratch memory.
    pub workspace: usize,
}

impl Explanation {
    /// Its own launches, and then those of the ops that it calls.
    pub fn all_launches(&self) -> Vec<&LaunchNote> {
        self.launches.iter().chain(self.calls.iter().flat_map(|call| call.explanation.all_launches())).collect()
    }
}

/// One op's call of another.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CallNote {
    /// The op that is called.
    pub op: &'static str,
    /// How many times, in the caller's loops.
    pub repeats: usize,
    /// How many of the caller's own launches come before it.
    pub after: usize,
    /// How it runs.
    pub explanation: Explanation,
}

/// One heuristic value, and the rule that won.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Choice {
    /// The kernel's name in YAML.
    pub kernel: String,
    /// What the rules knew of the call.
    pub inputs: Vec<(String, usize)>,
    /// The parameter's name in YAML.
    pub param: String,
    /// Its value.
    pub value: i64,
    /// Every value that it may have.
    pub legal: Vec<i64>,
    /// The values that the tuner tries.
    #[doc(hidden)]
    pub space: Vec<i64>,
    /// The condition under which the tuner saves a winner for this call.
    #[doc(hidden)]
    pub when: String,
    /// The kernel's version.
    #[doc(hidden)]
    pub kernel_version: u32,
    /// `default`, `vendor`, `architecture`, `tuned` or `user`.
    pub layer: &'static str,
    /// The rule's file.
    pub file: String,
    /// The rule's line.
    pub line: u64,
    /// The rule's text.
    pub rule: String,
}

/// One kernel launch.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LaunchNote {
    /// The kernel's function name.
    pub kernel: String,
    /// The blocks in its grid.
    pub blocks: usize,
    /// The threads in a block.
    pub threads: usize,
    /// The most bytes of shared memory that a block takes, if its planner says.
    pub shared_memory: Option<usize>,
    /// All that the compiler would be given.
    pub source: String,
}

/// A heuristic value that is set outright, for testing and tuning.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Forced {
    pub kernel: String,
    pub param: String,
    pub value: i64,
}
