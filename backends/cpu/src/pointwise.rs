//! Every pointwise op. A task converts a strip of each operand to the formula's type unless it is that already, runs
//! a loop that is compiled for the formula, and converts the result out, so all that is converted stays in cache.

use std::collections::HashMap;
use std::num::Wrapping;
use std::ops::Range;
use std::sync::LazyLock;

use fearless_simd::dispatch;
use gemcut_ops::pointwise::{Entry, Formulas, Map, Source, Whole, visit};
use gemcut_runtime::{
    Backend, DType, Element, Error, Invocation, Memory, Override, Planner, Result, Walk, with_element,
};

use crate::LEVEL;
use crate::convert::{Run, convert};
use crate::threads::share;

const STRIP: usize = 512;
const MAX_OPERANDS: usize = 6;

/// Room for a strip of any dtype.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Strip(std::mem::MaybeUninit<[u64; STRIP]>);

impl Strip {
    const NEW: Self = Self(std::mem::MaybeUninit::uninit());

    fn run(&mut self, dtype: DType) -> Run {
        Run::new(self.0.as_mut_ptr().cast(), dtype, 0, 1)
    }
}

/// Takes the operands' addresses, the results', and how many there are.
type Loop = Box<dyn Fn(&[*mut u8; MAX_OPERANDS], *mut u8, usize) + Send + Sync>;

struct Loops(HashMap<(&'static str, DType), Loop>);

/// # Safety
/// Each of the first `N` addresses holds `count` values, and `to` has room for as many, apart from them.
#[inline(always)]
unsafe fn apply<T: Copy, const N: usize>(
    formula: impl Fn([T; N]) -> T,
    from: &[*mut u8; MAX_OPERANDS],
    to: *mut u8,
    count: usize,
) {
    let from: [*const T; N] = std::array::from_fn(|operand| from[operand].cast_const().cast());
    for i in 0..count {
        // SAFETY: passed on from the caller.
        unsafe {
            let mut operands = [*from[0].add(i); N];
            for operand in 1..N {
                operands[operand] = *from[operand].add(i);
            }
            to.cast::<T>().add(i).write(formula(operands));
        }
    }
}

// SAFETY: for each block here, `Strips::compute` is the only caller, and passes what `apply` needs.
#[allow(clippy::undocumented_unsafe_blocks)]
impl Formulas for Loops {
    fn real<const N: usize>(
        &mut self,
        entry: &Entry,
        wide: impl Fn([f64; N]) -> f64 + Copy + Send + Sync + 'static,
        narrow: impl Fn([f32; N]) -> f32 + Copy + Send + Sync + 'static,
    ) {
        self.0
            .insert((entry.name, DType::F64), Box::new(move |from, to, count| unsafe { apply(wide, from, to, count) }));
        let vectorised: Loop =
            Box::new(move |from, to, count| dispatch!(*LEVEL, _ => unsafe { apply(narrow, from, to, count) }));
        self.0.insert((entry.name, DType::F32), vectorised);
    }

    fn whole<const N: usize>(
        &mut self,
        entry: &Entry,
        whole: impl Fn([Whole; N]) -> Whole + Copy + Send + Sync + 'static,
    ) {
        const _: () = assert!(size_of::<Wrapping<i64>>() == size_of::<i64>());
        self.0.insert(
            (entry.name, DType::I64),
            Box::new(move |from, to, count| unsafe { apply(whole, from, to, count) }),
        );
    }
}

static LOOPS: LazyLock<Loops> = LazyLock::new(|| {
    let mut loops = Loops(HashMap::new());
    visit(&mut loops);
    loops
});

/// A tensor in the order of the output's memory.
struct Place {
    memory: Memory,
    dtype: DType,
    walk: Walk<1>,
}

impl Place {
    /// Calls `visit(run, done, length)` for each piece of `positions`, where `done` counts the positions before it.
    #[inline]
    fn for_each_run(&self, call: &Invocation<'_>, positions: Range<usize>, mut visit: impl FnMut(Run, usize, usize)) {
        let (base, stride, mut done) = (call.address(self.memory), self.walk.dims()[0].1[0], 0);
        self.walk.for_each_run(positions, |[offset], length| {
            visit(Run::new(base, self.dtype, offset, stride), done, length);
            done += length;
        });
    }

    /// The address of `positions`, if they are neighbouring elements of `dtype`.
    #[inline]
    fn direct(&self, call: &Invocation<'_>, positions: &Range<usize>, dtype: DType) -> Option<*mut u8> {
        let (size, [stride]) = self.walk.dims()[0];
        let is_one_run = self.walk.dims().len() == 1 || positions.start % size + positions.len() <= size;
        let start = || Run::new(call.address(self.memory), dtype, self.walk.offsets(positions.start)[0], 1).data;
        (self.dtype == dtype && stride == 1 && is_one_run).then(start)
    }
}

struct Operand {
    position: usize,
    /// `None` for a number.
    place: Option<Place>,
    rounded: DType,
}

struct Strips {
    /// `None` when the result is the first of `operands`.
    formula: Option<&'static Loop>,
    operands: Vec<Operand>,
    compute: DType,
    result: DType,
    out: Place,
}

impl Strips {
    /// # Safety
    /// `call` has the planned tensors, and no other thread has these positions.
    unsafe fn run(&self, call: &Invocation<'_>, positions: Range<usize>) {
        let (mut strips, [mut results, mut spare]) = ([Strip::NEW; MAX_OPERANDS], [Strip::NEW; 2]);
        let mut from = [strips[0].run(self.compute).data; MAX_OPERANDS];
        let mut in_place = false;
        // SAFETY: passed on from the caller; more than `STRIP` elements are only ever used where they lie.
        unsafe {
            for operand in &self.operands {
                from[operand.position] = strips[operand.position].run(self.compute).data;
                match &operand.place {
                    Some(place) => in_place |= call.address(place.memory) == call.address(self.out.memory),
                    None => with_element!(self.compute, T => {
                        let value = T::from_scalar(operand.rounded.round(call.scalar(operand.position)));
                        (0..positions.len().min(STRIP)).for_each(|i| from[operand.position].cast::<T>().add(i).write(value));
                    }),
                }
            }
            // With nothing to convert, the whole stretch is one strip.
            let direct = |place: &Place| place.direct(call, &positions, self.compute);
            let is_direct = |operand: &Operand| {
                operand.rounded == self.compute && operand.place.as_ref().and_then(direct).is_some()
            };
            let is_plain = !in_place && self.result == self.compute && direct(&self.out).is_some();
            let length = if is_plain && self.operands.iter().all(is_direct) { positions.len() } else { STRIP };
            for first in positions.clone().step_by(length) {
                let strip = first..positions.end.min(first + length);
                for Operand { position, place, rounded } in &self.operands {
                    let Some(place) = place else { continue };
                    let through = (![place.dtype, self.compute].contains(rounded)).then(|| spare.run(*rounded));
                    let direct = place.direct(call, &strip, self.compute).filter(|_| through.is_none());
                    from[*position] = direct.unwrap_or_else(|| {
                        let to = strips[*position].run(self.compute);
                        place.for_each_run(call, strip.clone(), |run, done, length| {
                            convert(through.unwrap_or(to).skip(done), run, length)
                        });
                        through.inspect(|&through| convert(to, through, strip.len()));
                        to.data
                    });
                }
                let mut values = Run::new(from[self.operands[0].position], self.compute, 0, 1);
                if let Some(formula) = self.formula {
                    let direct = self.out.direct(call, &strip, self.compute);
                    if let Some(to) = direct.filter(|_| !in_place && self.result == self.compute) {
                        formula(&from, to, strip.len());
                        continue;
                    }
                    values = results.run(self.compute);
                    formula(&from, values.data, strip.len());
                } else if self.out.direct(call, &strip, self.compute) == Some(values.data) {
                    continue;
                }
                if ![self.compute, self.out.dtype].contains(&self.result) {
                    convert(spare.run(self.result), values, strip.len());
                    values = spare.run(self.result);
                }
                self.out.for_each_run(call, strip, |run, done, length| convert(run, values.skip(done), length));
            }
        }
    }
}

pub(crate) fn add(backend: Backend) -> Backend {
    backend
        .kernel(crate::chunked("cpu_pointwise", "pointwise"))
        .heuristics("backends/cpu/heuristics/pointwise.yaml", include_str!("../heuristics/pointwise.yaml"))
        .with_override(Override::new("pointwise", "cpu simd", plan))
}

fn plan(planner: &mut Planner<'_>) -> Result<()> {
    let (map, out) = (Map::new(planner.op, planner.args)?, &planner.outputs[0]);
    let (count, widened) = (out.numel(), if map.compute.is_float() { map.compute } else { DType::I64 });
    let place =
        |memory, layout: &gemcut_runtime::Layout| Place { memory, dtype: layout.dtype(), walk: Map::walk(layout, out) };
    let operand = |(position, operand): (usize, &gemcut_ops::pointwise::Operand<'_>)| {
        let place = match operand.source {
            Source::Tensor(layout) => Some(place(Memory::Input(position), layout)),
            Source::Number => None,
            Source::Unread => return None,
        };
        Some(Operand { position, place, rounded: operand.rounded })
    };
    let formula = LOOPS.0.iter().find(|(key, _)| **key == (planner.op, widened)).map(|found| found.1);
    let formula = formula.ok_or_else(|| Error::unsupported("it has no formula for this dtype"))?;
    let strips = Strips {
        formula: map.copied().is_none().then_some(formula),
        operands: map.operands.iter().enumerate().filter_map(operand).collect(),
        compute: if map.copied().is_some() { map.promoted } else { widened },
        result: map.result,
        out: place(Memory::Output(0), out),
    };
    let [chunk] = planner.choose("cpu_pointwise", &[("N", count)], ["CHUNK"])?;
    let step = move |call: &Invocation<'_>| {
        // SAFETY: each task has its own positions.
        let run = |tasks: Range<usize>| unsafe { strips.run(call, tasks.start * chunk..count.min(tasks.end * chunk)) };
        share(call.stream(), count.div_ceil(chunk), chunk / 2, &run);
        Ok(())
    };
    // SAFETY: the tasks cover the output.
    unsafe { planner.call(step) }
}
