//! For a chip that is not SIMT: routines in Rust that run in stream order, on memory that the host cannot touch.

use std::sync::Arc;

use std::ops::Range;
use std::ptr::with_exposed_provenance_mut;

use gemcut_expression::{Bits, from_bits, to_bits};
use gemcut_runtime::{Arg, DType, Invocation, Layout, Memory, Philox, Planner, Result, Scalar};

use crate::access::Access;
use crate::heap::{Heap, Owner};
use crate::simulator::Simulator;
use crate::work::Work;

/// A tensor as a routine sees it. An offset counts elements from the first, and one outside the tensor panics.
pub struct ChipTensor {
    /// Its dtype, shape and strides.
    pub layout: Layout,
    address: usize,
    extent: Range<isize>,
}

impl ChipTensor {
    fn at(&self, offset: isize) -> *mut u8 {
        let bytes = offset * self.layout.dtype().size() as isize;
        assert!(self.extent.contains(&bytes), "a routine reached outside a tensor");
        with_exposed_provenance_mut(self.address.wrapping_add_signed(bytes))
    }

    /// An element, as it is stored.
    pub fn bits(&self, offset: isize) -> Bits {
        let (mut bits, from) = (Bits::default(), self.at(offset));
        // SAFETY: the element is within a live allocation. Each size has its own copy, which is then one load.
        unsafe {
            match self.layout.dtype().size() {
                8 => from.copy_to_nonoverlapping(bits.as_mut_ptr(), 8),
                4 => from.copy_to_nonoverlapping(bits.as_mut_ptr(), 4),
                size => from.copy_to_nonoverlapping(bits.as_mut_ptr(), size),
            }
        }
        bits
    }

    /// Stores an element.
    pub fn set_bits(&self, offset: isize, bits: Bits) {
        // SAFETY: the element is within a live allocation, and one piece of work runs at a time.
        unsafe { self.at(offset).copy_from_nonoverlapping(bits.as_ptr(), self.layout.dtype().size()) }
    }

    /// An element's value.
    pub fn get(&self, offset: isize) -> Scalar {
        from_bits(self.layout.dtype(), self.bits(offset))
    }

    /// Converts a value, and stores it.
    pub fn set(&self, offset: isize, value: Scalar) {
        self.set_bits(offset, to_bits(self.layout.dtype(), value));
    }
}

/// What a routine is given of one run.
pub struct Chip {
    /// Each argument that is a tensor, then each output, the fault record, and a generator's seed and offset.
    tensors: Vec<Option<ChipTensor>>,
    numbers: Vec<Scalar>,
    generator: [u64; 4],
}

impl Chip {
    /// The argument at `position`, if it is a tensor.
    pub fn tensor(&self, position: usize) -> Option<&ChipTensor> {
        self.tensors[position].as_ref()
    }

    /// The same, for an argument that must be one.
    pub fn input(&self, position: usize) -> &ChipTensor {
        self.tensor(position).expect("the argument is a tensor")
    }

    /// The output at `position`.
    pub fn output(&self, position: usize) -> &ChipTensor {
        self.input(self.numbers.len() + position)
    }

    /// The argument at `position`, which is a number that arrives with each run.
    pub fn number(&self, position: usize) -> Scalar {
        self.numbers[position]
    }

    /// The seed and the offset of the op's generator.
    pub fn generator(&self) -> (u64, u64) {
        let [seed, offset] =
            [2, 1].map(|back| self.tensor(self.tensors.len() - back).map(|own| u64::from_ne_bytes(own.bits(0))));
        (seed.unwrap_or(self.generator[0]), self.generator[1].wrapping_add(offset.unwrap_or(0)))
    }

    /// Records that the argument at `position` holds `index`, which is not below `size`.
    pub fn report(&self, position: usize, index: i64, size: usize) {
        let record = self.input(self.tensors.len() - 3);
        (0..).zip([position as i64 + 1, index, size as i64]).for_each(|(at, value)| record.set(at, Scalar::Int(value)));
    }
}

impl Simulator {
    /// Adds a step that queues `routine` on the simulated chip. `generator` is the position of that argument, if the op
    /// has one.
    ///
    /// # Safety
    /// The routine writes every element of every output, and nothing else.
    pub unsafe fn plan_routine(
        &self,
        planner: &mut Planner<'_>,
        generator: Option<usize>,
        routine: impl Fn(&Chip) + Clone + Send + Sync + 'static,
    ) -> Result<()> {
        let (simulator, args, outputs) = (self.clone(), planner.args.clone(), planner.outputs.to_vec());
        let [record, word] = [3, 1].map(|count| Layout::contiguous("a record", DType::I64, &[count]));
        let (record, word) = (record?, word?);
        let step = move |call: &Invocation<'_>| {
            let state = generator.map_or(Philox::default(), |position| call.generator(position)).words();
            let inputs = args.iter().enumerate().map(|(position, arg)| match arg {
                Arg::Tensor(layout) => Some((layout, call.address(Memory::Input(position)).addr(), false)),
                _ => None,
            });
            let written = outputs
                .iter()
                .enumerate()
                .map(|(position, layout)| Some((layout, call.address(Memory::Output(position)).addr(), true)));
            let others = [
                (&record, call.fault().addr(), true),
                (&word, state[2] as usize, false),
                (&word, state[3] as usize, false),
            ];
            let describe = |heap: &Heap| {
                let (mut tensors, mut accesses) = (Vec::new(), Vec::new());
                for tensor in inputs.chain(written).chain(others.map(|other| Some(other).filter(|other| other.1 != 0)))
                {
                    let Some((layout, address, writes)) = tensor else {
                        tensors.push(None);
                        continue;
                    };
                    let extent = layout.extent();
                    let start = heap.translate(
                        Owner::Device(call.device()),
                        address.wrapping_add_signed(extent.start),
                        extent.len(),
                    )?;
                    accesses.push(Access { addresses: start..start + extent.len(), writes });
                    tensors.push(Some(ChipTensor {
                        layout: layout.clone(),
                        address: start.wrapping_add_signed(-extent.start),
                        extent,
                    }));
                }
                let (numbers, routine) =
                    ((0..args.count()).map(|position| call.scalar(position)).collect(), routine.clone());
                let chip = Chip { tensors, numbers, generator: state };
                Ok(Work::Native(Arc::new(move || routine(&chip)), accesses))
            };
            // SAFETY: the run's memory is valid as planned, and has just been found among the allocations.
            unsafe { simulator.submit(call.device(), call.stream(), describe) }
        };
        // SAFETY: passed on from the caller.
        unsafe { planner.call(step) }
    }
}
