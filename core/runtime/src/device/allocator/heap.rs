//! Cuts segments into blocks, and joins free neighbours again. It only keeps the books, and touches no memory.

use std::collections::BTreeMap;

use super::bins::{Bins, BlockId, NONE, class_of};

/// The position of a pool. A segment belongs to one pool, and serves only requests to that pool.
pub(super) type PoolId = usize;

#[derive(Clone, Copy)]
pub(super) struct Block {
    pub address: usize,
    pub bytes: usize,
    pub pool: PoolId,
    is_free: bool,
    /// Its neighbours in its segment.
    below: BlockId,
    above: BlockId,
    /// Its neighbours among the free blocks of its class.
    previous: BlockId,
    next: BlockId,
}

impl Block {
    fn is_whole_segment(&self) -> bool {
        self.below == NONE && self.above == NONE
    }
}

#[derive(Default)]
pub(super) struct Heap {
    blocks: Vec<Block>,
    spare: Vec<BlockId>,
    pools: Vec<Bins>,
    /// By address: each segment's size, and its lowest block.
    segments: BTreeMap<usize, (usize, BlockId)>,
    idle_bytes: usize,
}

impl Heap {
    #[inline]
    pub(super) fn block(&self, id: BlockId) -> &Block {
        &self.blocks[id as usize]
    }

    #[inline]
    fn block_mut(&mut self, id: BlockId) -> &mut Block {
        &mut self.blocks[id as usize]
    }

    pub(super) fn add_pool(&mut self) -> PoolId {
        self.pools.push(Bins::new());
        self.pools.len() - 1
    }

    pub(super) fn has_segments(&self, pool: PoolId) -> bool {
        self.segments.values().any(|&(_, lowest)| self.block(lowest).pool == pool)
    }

    /// The bytes of the segments that are wholly free.
    #[inline]
    pub(super) fn idle_bytes(&self) -> usize {
        self.idle_bytes
    }

    /// The segments that are wholly free, each of which is one block.
    pub(super) fn idle_segments(&self) -> Vec<BlockId> {
        let lowest = self.segments.values().map(|&(_, lowest)| lowest);
        lowest.filter(|&id| self.block(id).is_free && self.block(id).is_whole_segment()).collect()
    }

    /// Adds a segment, and takes its first `taken` bytes.
    pub(super) fn add_segment(&mut self, pool: PoolId, address: usize, bytes: usize, taken: usize) -> BlockId {
        let id = self.insert(Block {
            address,
            bytes,
            pool,
            is_free: false,
            below: NONE,
            above: NONE,
            previous: NONE,
            next: NONE,
        });
        self.segments.insert(address, (bytes, id));
        self.split(id, taken);
        id
    }

    /// Forgets one of [`idle_segments`](Self::idle_segments).
    pub(super) fn remove_segment(&mut self, id: BlockId) {
        self.unlink(id);
        self.segments.remove(&self.blocks[id as usize].address);
        self.spare.push(id);
    }

    /// The lowest block of the segment that holds `address`.
    pub(super) fn segment_at(&self, address: usize) -> Option<BlockId> {
        let (start, &(bytes, lowest)) = self.segments.range(..=address).next_back()?;
        (address - start < bytes).then_some(lowest)
    }

    /// The block that holds `address`.
    pub(super) fn block_at(&self, address: usize) -> Option<&Block> {
        let mut block = self.block(self.segment_at(address)?);
        while address - block.address >= block.bytes {
            block = self.block(block.above);
        }
        Some(block)
    }

    /// Takes `bytes` from the start of a free block of the lowest class that has one large enough.
    #[inline]
    pub(super) fn take(&mut self, pool: PoolId, bytes: usize) -> Option<BlockId> {
        let (bins, class) = (&self.pools[pool], class_of(bytes));
        let mut id = bins.first(class);
        while id != NONE && self.block(id).bytes < bytes {
            id = self.block(id).next;
        }
        if id == NONE {
            id = bins.first_above(class)?;
        }
        self.unlink(id);
        self.split(id, bytes);
        Some(id)
    }

    #[inline]
    pub(super) fn give_back(&mut self, mut id: BlockId) {
        let Block { below, above, .. } = *self.block(id);
        if above != NONE && self.block(above).is_free {
            self.unlink(above);
            self.join(id, above);
        }
        if below != NONE && self.block(below).is_free {
            self.unlink(below);
            self.join(below, id);
            id = below;
        }
        self.link(id);
    }

    #[inline]
    fn insert(&mut self, block: Block) -> BlockId {
        let Some(id) = self.spare.pop() else {
            self.blocks.push(block);
            return (self.blocks.len() - 1) as BlockId;
        };
        *self.block_mut(id) = block;
        id
    }

    /// Frees all but the first `bytes` of a block that is taken.
    #[inline]
    fn split(&mut self, id: BlockId, bytes: usize) {
        let whole = *self.block(id);
        if whole.bytes == bytes {
            return;
        }
        let rest =
            self.insert(Block { address: whole.address + bytes, bytes: whole.bytes - bytes, below: id, ..whole });
        if whole.above != NONE {
            self.block_mut(whole.above).below = rest;
        }
        let block = self.block_mut(id);
        (block.bytes, block.above) = (bytes, rest);
        self.link(rest);
    }

    /// The lower block lives on, so a segment's lowest never changes.
    #[inline]
    fn join(&mut self, lower: BlockId, upper: BlockId) {
        let Block { bytes, above, .. } = *self.block(upper);
        if above != NONE {
            self.block_mut(above).below = lower;
        }
        let block = self.block_mut(lower);
        (block.bytes, block.above) = (block.bytes + bytes, above);
        self.spare.push(upper);
    }

    #[inline]
    fn link(&mut self, id: BlockId) {
        let block = &mut self.blocks[id as usize];
        let (bins, class) = (&mut self.pools[block.pool], class_of(block.bytes));
        let next = bins.first(class);
        (block.is_free, block.previous, block.next) = (true, NONE, next);
        bins.set_first(class, id);
        if block.is_whole_segment() {
            self.idle_bytes += block.bytes;
        }
        if next != NONE {
            self.block_mut(next).previous = id;
        }
    }

    #[inline]
    fn unlink(&mut self, id: BlockId) {
        let block = &mut self.blocks[id as usize];
        let Block { bytes, pool, previous, next, .. } = *block;
        block.is_free = false;
        if block.is_whole_segment() {
            self.idle_bytes -= bytes;
        }
        match previous {
            NONE => self.pools[pool].set_first(class_of(bytes), next),
            _ => self.block_mut(previous).next = next,
        }
        if next != NONE {
            self.block_mut(next).previous = previous;
        }
    }
}
