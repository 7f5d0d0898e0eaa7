//! `knn`, made of other ops, so that it has every backend's best `cdist` and `topk`.
//!
//! A block of distances at a time is cut to each query's best k, which are merged with its best so far. Every block of
//! one query has the same shape, so a pair's distance does not depend on where it falls, and equal points tie.

use std::sync::OnceLock;

use gemcut_runtime::{ArgKind, Args, Case, DType, Device, Error, Expected, Inputs, Invocation, KernelSpec, Layout};
use gemcut_runtime::{Memory, Op, Operator, Planner, Reference, Result, Scalar, Schema, Value, View, registry};

use super::forward::{reference_distance, relative_tolerance};
use super::geometry::distances_shape;
use super::norm::Norm;

/// The most that a block of distances and the candidates may take, unless 16 queries' k results need more.
const MAX_BLOCK_BYTES: usize = 520 << 20;
/// Blocks start at multiples of this many rows, which keeps them as aligned as the whole.
const STEP: usize = 16;

pub(crate) struct Knn;

impl Operator for Knn {
    fn schema(&self) -> Schema {
        let kernel = KernelSpec::new("knn", "neighbours", &["M", "N", "K"]);
        Schema::new(
            "knn",
            "neighbours",
            "The k points nearest to each query, nearest first; ties go to the lower index",
        )
        .arg("queries", ArgKind::Tensor)
        .arg("points", ArgKind::Tensor)
        .arg("k", ArgKind::Int)
        .optional("p", ArgKind::Float, Value::Float(2.0))
        .outputs(&["distances", "indices"])
        .kernel(kernel.pow2_param("ROWS", 16, 1 << 16).pow2_param("COLUMNS", 16, 1 << 22))
        .heuristics("core/ops/src/distance/knn.yaml", include_str!("knn.yaml"))
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        let (queries, points) = (args.tensor(0), args.tensor(1));
        if let Some((name, wrong)) =
            [("queries", queries), ("points", points)].into_iter().find(|side| side.1.rank() != 2)
        {
            return Err(Error::invalid(name, format!("must have the shape [rows, features], got {:?}", wrong.shape())));
        }
        let shape = distances_shape([("queries", queries), ("points", points)])?;
        let k = usize::try_from(args.int(2)).ok().filter(|&k| k <= shape[1]);
        let k = k.ok_or_else(|| {
            Error::invalid("k", format!("must be from 0 to the {} points, got {}", shape[1], args.int(2)))
        })?;
        Norm::new(args.float(3))?;
        [queries.dtype(), DType::I64].into_iter().map(|dtype| Layout::contiguous("k", dtype, &[shape[0], k])).collect()
    }

    fn plan(&self, planner: &mut Planner<'_>) -> Result<()> {
        plan(planner)
    }

    fn reference<'a>(&self, inputs: &'a Inputs) -> Reference<'a> {
        let (queries, points, p) = (&inputs.tensors[0], &inputs.tensors[1], inputs.args.float(3));
        let (dtype, rankings) = (queries.layout().dtype(), vec![OnceLock::new(); queries.layout().shape()[0]]);
        Box::new(move |output, index| {
            let ranking: &Vec<_> = rankings[index[0]].get_or_init(|| {
                let distance = |point| (reference_distance(queries, points, &[index[0], point], p).abs(), point);
                let mut all: Vec<_> = (0..points.layout().shape()[0]).map(distance).collect();
                all.sort_by_cached_key(|(distance, _)| dtype.round((*distance).into()).to_f64().abs().to_bits());
                all[..inputs.args.int(2) as usize].to_vec()
            });
            match (output, ranking[index[1]]) {
                (0, (distance, _)) => Expected::within(distance, relative_tolerance(dtype) * distance),
                (_, (_, point)) => Expected::exactly(Scalar::Int(point as i64)),
            }
        })
    }

    fn cases(&self) -> Vec<Case> {
        super::knn_cases::cases()
    }
}

/// Is given each op in turn, with its arguments and outputs.
type Sink<'a> = dyn FnMut(Op, &[Value<'_>], &[View<'_>]) -> Result<()> + 'a;

struct Search {
    device: Device,
    ops: [Op; 4],
    /// The queries, the points, and the two outputs.
    layouts: [Layout; 4],
    p: f64,
    rows: usize,
    columns: usize,
    block: Memory,
    /// Two sets, used in turn, of distances and indices: each query's best k, and then a block's.
    candidates: [[Memory; 2]; 2],
    positions: Memory,
}

/// Plans it on any device that has `cdist`, `topk`, `add` and `gather`.
pub fn plan(planner: &mut Planner<'_>) -> Result<()> {
    let layouts =
        [planner.args.tensor(0), planner.args.tensor(1), &planner.outputs[0], &planner.outputs[1]].map(Layout::clone);
    let ([m, n], k, size) =
        ([0, 1].map(|side| layouts[side].shape()[0]), layouts[2].shape()[1], layouts[0].dtype().size());
    let [rows, columns] =
        planner.choose("knn", &[("M", m), ("N", n), ("K", layouts[0].shape()[1])], ["ROWS", "COLUMNS"])?;
    let columns = n.div_ceil(n.div_ceil(columns)).max(k).next_multiple_of(STEP).min(n);
    let (width, merged) = (columns.next_multiple_of(STEP), if columns < n { k } else { 0 });
    let affordable = MAX_BLOCK_BYTES / (width * size + merged * (4 * size + 40));
    let rows = rows.min((affordable / STEP).max(1) * STEP).min(m);
    let mut set =
        || Ok::<_, Error>([planner.workspace(rows * 2 * merged * size)?, planner.workspace(rows * 2 * merged * 8)?]);
    let search = Search {
        candidates: [set()?, set()?],
        positions: planner.workspace(rows * merged * 8)?,
        block: planner.workspace(rows * width * size)?,
        device: planner.host_device()?,
        ops: [registry::op("cdist")?, registry::op("topk")?, registry::op("add")?, registry::op("gather")?],
        p: planner.args.float(3),
        layouts,
        rows,
        columns,
    };

    // Far apart, and as aligned as the real memory will be.
    let pretend = |memory| {
        let (place, offset) = match memory {
            Memory::Input(position) => (position, search.layouts[position].alignment()),
            Memory::Output(position) => (position + 2, search.layouts[position + 2].alignment()),
            Memory::Workspace { offset, .. } => (4, offset),
            _ => (5, 0),
        };
        std::ptr::without_provenance_mut(((place + 1) << 58) + offset)
    };
    let mut needed = 0;
    search.for_each_call(true, &pretend, &mut |op, args, outputs| {
        planner.prepare(op, args, outputs).map(|bytes| needed = needed.max(bytes))
    })?;
    let scratch = planner.workspace(needed)?;
    let step = move |call: &Invocation<'_>| {
        search.for_each_call(false, &|memory| call.address(memory), &mut |op, args, outputs| {
            let plan = op.plan_into(search.device, args, outputs)?;
            if plan.workspace() > needed {
                return Err(Error::device("the heuristics have changed since this call was planned"));
            }
            let addresses: smallvec::SmallVec<[_; 2]> = outputs.iter().map(|view| view.data).collect();
            // SAFETY: every view lies within the call's tensors or its workspace.
            unsafe { plan.run(args, &addresses, call.address(scratch), call.stream()) }
        })
    };
    // SAFETY: the last call for each block of queries writes its rows of both outputs.
    unsafe { planner.call(step) }
}

/// Some rows and columns of a matrix.
struct Part(DType, *mut u8, [usize; 2], [isize; 2]);

impl Part {
    fn new(dtype: DType, data: *mut u8, strides: [isize; 2], [row, column]: [usize; 2], shape: [usize; 2]) -> Self {
        let offset = row as isize * strides[0] + column as isize * strides[1];
        Self(dtype, data.wrapping_offset(offset * dtype.size() as isize), shape, strides)
    }
}

impl Search {
    /// With `samples`, only blocks near either end, which between them have every shape.
    fn for_each_call(&self, samples: bool, address: &dyn Fn(Memory) -> *mut u8, sink: &mut Sink<'_>) -> Result<()> {
        let ([cdist, topk, add, gather], dtype) = (self.ops, self.layouts[0].dtype());
        let ([m, n], k) = ([0, 1].map(|side| self.layouts[side].shape()[0]), self.layouts[2].shape()[1]);
        let starts = |count: usize, step: usize| {
            let blocks = count.div_ceil(step);
            let early = if samples { blocks.min(3) } else { blocks };
            (0..early).chain((blocks - 1).max(early)..blocks).map(move |block| block * step)
        };
        let rows_of = |tensor: usize, first: usize, count: usize| {
            let (layout, memory) =
                (&self.layouts[tensor], if tensor < 2 { Memory::Input(tensor) } else { Memory::Output(tensor - 2) });
            Part::new(
                layout.dtype(),
                address(memory),
                [layout.strides()[0], layout.strides()[1]],
                [first, 0],
                [count, layout.shape()[1]],
            )
        };
        let mut call = |op: Op, tensors: &[&Part], numbers: &[Value<'_>], outputs: &[&Part]| {
            fn view(device: Device, part: &Part) -> View<'_> {
                View::new(device, part.1, part.0, &part.2, &part.3)
            }
            let mut args: smallvec::SmallVec<[_; 4]> =
                tensors.iter().map(|part| Value::Tensor(view(self.device, part))).collect();
            // Only `gather` has a number between its tensors.
            args.insert_from_slice(if op.name() == "gather" { 1 } else { tensors.len() }, numbers);
            sink(op, &args, &outputs.iter().map(|part| view(self.device, part)).collect::<smallvec::SmallVec<[_; 2]>>())
        };
        let smallest = |k: usize| [Value::Int(k as i64), Value::Int(1), Value::Bool(false)];
        for first_query in starts(m, self.rows) {
            let rows = self.rows.min(m - first_query);
            let scratch = |dtype, memory, width: usize, first, count| {
                Part::new(dtype, address(memory), [width as isize, 1], [0, first], [rows, count])
            };
            let block = |first, count| scratch(dtype, self.block, self.columns.next_multiple_of(STEP), first, count);
            let set = |turn: usize, first, count| {
                [0, 1].map(|half| {
                    scratch([dtype, DType::I64][half], self.candidates[turn % 2][half], 2 * k, first, count)
                })
            };
            for first in starts(n, self.columns) {
                // The last block reaches back to be a whole one, and what it repeats is not looked at.
                let (turn, fresh) = (first / self.columns, self.columns.min(n - first));
                let sides = [rows_of(0, first_query, rows), rows_of(1, first + fresh - self.columns, self.columns)];
                call(cdist, &sides.each_ref(), &[Value::Float(self.p)], &[&block(0, self.columns)])?;
                let best = if first + fresh == n {
                    [2, 3].map(|tensor| rows_of(tensor, first_query, rows))
                } else {
                    set(turn + 1, 0, k)
                };
                let (found, distances) = (k.min(fresh), block(self.columns - fresh, fresh));
                if first == 0 {
                    call(topk, &[&distances], &smallest(k), &best.each_ref())?;
                    continue;
                }
                let (new, both, positions) =
                    (set(turn, k, found), set(turn, 0, k + found), scratch(DType::I64, self.positions, k, 0, k));
                call(topk, &[&distances], &smallest(found), &new.each_ref())?;
                call(add, &[&new[1]], &[Value::Int(first as i64)], &[&new[1]])?;
                call(topk, &[&both[0]], &smallest(k), &[&best[0], &positions])?;
                call(gather, &[&both[1], &positions], &[Value::Int(1)], &[&best[1]])?;
            }
        }
        Ok(())
    }
}
