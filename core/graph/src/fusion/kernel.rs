//! A typed expression over a space of indices, with the loads, reductions and stores around it.

use gemcut_expression::{Builder, Instruction, Node};
use gemcut_runtime::{DType, Device, Dims};

/// Within these, a kernel's parameters take no more than the 1,024 bytes that every device has.
const MAX_TENSORS: usize = 14;
const MAX_RANK: usize = 6;
const MAX_NODES: usize = 256;
const MAX_CONSTANTS: usize = 32;
/// From this many elements, memory costs more than a launch, and a transposed tensor is worth its own op's kernel.
const LARGE: usize = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Dim {
    pub size: usize,
    pub is_reduced: bool,
}

/// For each index, an element of a buffer, or with no buffer, the element's position itself.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Access {
    pub buffer: Option<usize>,
    pub dtype: DType,
    pub offset: isize,
    pub strides: Dims<isize>,
}

/// What an operand of the expression is.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Leaf {
    Load(Access),
    /// Of a node, over the dimensions that are reduced.
    Sum(usize),
    Maximum(usize),
}

#[derive(Clone)]
pub(crate) struct Kernel {
    /// Outermost first, so the reduced ones are last. None has a size below 2.
    pub(super) dims: Dims<Dim>,
    pub(super) builder: Builder,
    pub(super) leaves: Vec<Leaf>,
    /// Each writes all of a buffer: an element for each index, or for each row.
    pub(super) stores: Vec<(usize, Access)>,
    pub(super) parts: Vec<&'static str>,
}

impl Kernel {
    pub(super) fn new(dims: Dims<Dim>, compute: DType) -> Self {
        Self { dims, builder: Builder::new(compute), leaves: Vec::new(), stores: Vec::new(), parts: Vec::new() }
    }

    pub(super) fn count(&self) -> usize {
        self.dims.iter().map(|dim| dim.size).product()
    }

    /// The elements in a row.
    pub(super) fn width(&self) -> usize {
        self.dims.iter().filter(|dim| dim.is_reduced).map(|dim| dim.size).product()
    }

    pub(crate) fn is_scalar(&self) -> bool {
        self.dims.is_empty()
    }

    pub(super) fn has_rows(&self) -> bool {
        self.dims.iter().any(|dim| dim.is_reduced)
    }

    pub(super) fn nodes(&self) -> &[Node] {
        self.builder.nodes()
    }

    /// Gives its node.
    pub(super) fn leaf(&mut self, leaf: Leaf) -> usize {
        let dtype = match leaf {
            Leaf::Load(ref access) => access.dtype,
            Leaf::Sum(node) | Leaf::Maximum(node) => self.nodes()[node].dtype,
        };
        let number = self.leaves.iter().position(|known| *known == leaf).unwrap_or_else(|| {
            self.leaves.push(leaf);
            self.leaves.len() - 1
        });
        self.builder.operand(number, dtype)
    }

    pub(super) fn loads(&self) -> impl Iterator<Item = &Access> {
        self.leaves.iter().filter_map(|leaf| if let Leaf::Load(access) = leaf { Some(access) } else { None })
    }

    pub(super) fn accesses(&self) -> impl Iterator<Item = &Access> {
        self.stores.iter().map(|store| &store.1).chain(self.loads())
    }

    pub(super) fn accesses_mut(&mut self) -> impl Iterator<Item = &mut Access> {
        let loads = self.leaves.iter_mut().filter_map(|leaf| if let Leaf::Load(own) = leaf { Some(own) } else { None });
        self.stores.iter_mut().map(|store| &mut store.1).chain(loads)
    }

    pub(crate) fn reads(&self) -> Vec<usize> {
        let mut buffers = Vec::from_iter(self.loads().filter_map(|access| access.buffer));
        buffers.sort_unstable();
        buffers.dedup();
        buffers
    }

    pub(crate) fn writes(&self) -> Vec<usize> {
        self.stores.iter().filter_map(|store| store.1.buffer).collect()
    }

    /// Adds the nodes of `other`, which has the same dimensions, that `wanted` need, and gives the position of each.
    /// Where a load is among `known`, it takes that node instead.
    pub(super) fn absorb(&mut self, other: &Self, wanted: &[usize], known: &[(usize, Access)]) -> Vec<usize> {
        let mut is_needed = Vec::from_iter((0..other.nodes().len()).map(|node| wanted.contains(&node)));
        for (position, node) in other.nodes().iter().enumerate().rev() {
            let reduced = node.operand().and_then(|number| match other.leaves[number] {
                Leaf::Sum(node) | Leaf::Maximum(node) => Some(node),
                Leaf::Load(_) => None,
            });
            node.inputs().chain(reduced).for_each(|input| is_needed[input] |= is_needed[position]);
        }
        let mut placed = Vec::new();
        for (&node, is_needed) in other.nodes().iter().zip(is_needed) {
            placed.push(match node.operand().map(|number| &other.leaves[number]) {
                _ if !is_needed => usize::MAX,
                None => self.builder.copy(node, &placed),
                Some(&Leaf::Sum(terms)) => self.leaf(Leaf::Sum(placed[terms])),
                Some(&Leaf::Maximum(terms)) => self.leaf(Leaf::Maximum(placed[terms])),
                Some(Leaf::Load(access)) => match known.iter().find(|known| known.1 == *access) {
                    Some(known) => known.0,
                    None => self.leaf(Leaf::Load(access.clone())),
                },
            });
        }
        wanted.iter().map(|&node| placed[node]).collect()
    }

    /// Likewise adds the stores of `other`.
    pub(super) fn absorb_stores(&mut self, other: &Self, known: &[(usize, Access)]) {
        let (nodes, accesses): (Vec<_>, Vec<_>) = other.stores.iter().cloned().unzip();
        let nodes = self.absorb(other, &nodes, known);
        self.stores.extend(nodes.into_iter().zip(accesses));
    }

    /// Joins the neighbouring dimensions that every access steps through as one.
    pub(super) fn coalesce(&mut self) {
        for inner in (1..self.dims.len()).rev() {
            let (Dim { size, is_reduced }, outer) = (self.dims[inner], inner - 1);
            let runs_on = |access: &Access| access.strides[outer] == access.strides[inner] * size as isize;
            if self.dims[outer].is_reduced == is_reduced && self.accesses().all(runs_on) {
                self.dims[inner].size *= self.dims[outer].size;
                self.dims.remove(outer);
                self.accesses_mut().for_each(|access| _ = access.strides.remove(outer));
            }
        }
    }

    /// Makes two dimensions of one, the second of size `inner`.
    pub(super) fn split(&mut self, dim: usize, inner: usize) {
        self.dims.insert(dim + 1, Dim { size: inner, ..self.dims[dim] });
        self.dims[dim].size /= inner;
        for access in self.accesses_mut() {
            access.strides.insert(dim, access.strides[dim] * inner as isize);
        }
    }

    /// Whether it has only such arithmetic as costs less than a load.
    pub(super) fn is_cheap(&self) -> bool {
        use Instruction::*;
        let is_simple = |node: &Node| {
            matches!(node.instruction, Cast | Select | Equal | Less | LessEqual | And | Or | Xor)
                || matches!(node.instruction, Add | Subtract | Multiply | Negate | Abs)
        };
        let computed = self.nodes().iter().filter(|node| node.instruction.arity() > 0);
        computed.clone().all(is_simple) && computed.count() <= 12
    }

    /// Whether it gains from sharing a kernel with another that reads `buffers`. Where that saves only a launch, large
    /// results are better made one at a time, so that each can be released before the next.
    pub(crate) fn gains_by_sharing(&self, buffers: &[usize]) -> bool {
        let elements = |access: &Access| {
            self.dims.iter().zip(&access.strides).filter(|dim| *dim.1 != 0).map(|dim| dim.0.size).product::<usize>()
        };
        let is_small = self.stores.iter().all(|store| elements(&store.1) < LARGE);
        let mut shared = self.loads().filter(|load| load.buffer.is_some_and(|buffer| buffers.contains(&buffer)));
        shared.any(|load| is_small || elements(load) == self.count())
    }

    /// Whether `device` can run it, and faster than its parts. With no compiler, each store is a pass of its own.
    pub(crate) fn suits(&self, device: Device) -> bool {
        let constants = self.nodes().iter().filter(|node| node.constant().is_some()).count();
        let is_transposed = |access: &Access| {
            access.buffer.is_some()
                && matches!(access.strides[..], [ref outer @ .., last] if last >= 16 && outer.contains(&1))
        };
        self.accesses().count() <= MAX_TENSORS
            && self.dims.len() <= MAX_RANK
            && self.nodes().len() <= MAX_NODES
            && constants <= MAX_CONSTANTS
            && !self.stores.is_empty()
            && (self.count() < LARGE || !self.accesses().any(is_transposed))
            && (device.info().runs_portable_kernels || (self.stores.len() == 1 && !self.has_rows()))
    }
}
