//! Places temporaries in one workspace, where those that are never alive together may share memory.

use std::ops::Range;

pub(crate) struct Arena {
    alignment: usize,
    /// In the order of their addresses, each with the last step that uses it.
    alive: Vec<(Range<usize>, usize)>,
    pub bytes: usize,
}

impl Arena {
    pub(crate) fn new(alignment: usize) -> Self {
        Self { alignment, alive: Vec::new(), bytes: 0 }
    }

    /// The offset of the smallest gap that has room from step `now`, which never goes back, until step `last`.
    pub(crate) fn place(&mut self, bytes: usize, now: usize, last: usize) -> usize {
        self.alive.retain(|block| block.1 >= now);
        let bytes = bytes.next_multiple_of(self.alignment);
        let ends = || [0].into_iter().chain(self.alive.iter().map(|block| block.0.end));
        let starts = self.alive.iter().map(|block| block.0.start).chain([usize::MAX]);
        let gaps = ends().zip(starts).map(|(start, end)| start..end).enumerate();
        let (position, gap) =
            gaps.filter(|gap| gap.1.len() >= bytes).min_by_key(|gap| gap.1.len()).expect("the last has");
        self.alive.insert(position, (gap.start..gap.start + bytes, last));
        self.bytes = self.bytes.max(gap.start + bytes);
        gap.start
    }
}

#[test]
fn memory_is_shared_only_by_blocks_that_are_not_alive_together() {
    let mut arena = Arena::new(256);
    let offsets = [(1000, 0, 1), (256, 0, 3), (1, 1, 1), (600, 2, 3), (256, 2, 2), (512, 2, 2)];
    assert_eq!(offsets.map(|(bytes, now, last)| arena.place(bytes, now, last)), [0, 1024, 1280, 0, 768, 1280]);
    assert_eq!(arena.bytes, 1792);
}
