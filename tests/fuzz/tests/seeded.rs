//! Each fuzz target, on the same random inputs at every run.

use gemcut_fuzz::*;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

fn samples<S: Strategy>(strategy: S, count: usize) -> impl Iterator<Item = S::Value> {
    let mut runner = TestRunner::deterministic();
    (0..count).map(move |_| strategy.new_tree(&mut runner).unwrap().current())
}

fn words() -> impl Strategy<Value = &'static str> {
    let dictionary = include_str!("../words.txt").lines().map(|line| &line[1..line.len() - 1]);
    select(dictionary.chain(["\n", "\n  ", "é", "\0"]).collect::<Vec<_>>())
}

#[test]
fn edited_files() {
    let files =
        [include_str!("../../tests/released/heuristics-1.yaml"), include_str!("../../tests/released/tuned-1.yaml")];
    let edits = prop::collection::vec((any::<Index>(), 0..8usize, words()), 0..4);
    for (file, edits) in samples((select(files.to_vec()), edits), 1000) {
        let mut bytes = file.as_bytes().to_vec();
        for (at, length, word) in edits {
            let at = at.index(bytes.len());
            bytes.splice(at..bytes.len().min(at + length), word.bytes());
        }
        heuristics(&bytes);
    }
}

#[test]
fn strings_of_words() {
    samples(prop::collection::vec(words(), 1..8), 3000).for_each(|words| expressions(words.join(" ").as_bytes()));
}

fn reaches_every_stage(target: fn(&[u8]) -> Reached) {
    let reached: Vec<_> =
        samples(prop::collection::vec(any::<u8>(), 64..66), 20_000).map(|bytes| target(&bytes)).collect();
    for stage in [Reached::Refused, Reached::Planned, Reached::Ran] {
        assert!(reached.iter().filter(|&&other| other == stage).count() > 1000, "few calls were {stage:?}");
    }
}

#[test]
fn changed_arguments() {
    reaches_every_stage(how_far_arguments_get);
}

#[test]
fn changed_descriptors() {
    reaches_every_stage(how_far_descriptors_get);
}
