//! `aten_dropout`: the results of PyTorch 2.11's CUDA `native_dropout`, which on NVIDIA it matches bit for bit.
//!
//! Elements are counted in the order of memory, in vectors of V: 8 in a half type if that divides their number, and
//! otherwise 4. With T `threads`, vector j takes V / 4 counters in a row, whose high half is `j % T` and whose low half
//! starts at `offset / 4 + j / T * V / 4`. PyTorch lays out the stream otherwise for the tensors that this refuses.

use gemcut_ops::random::{DropoutRule, dropout_element, dropout_outputs, launch_dropout, philox, with_kernels};
use gemcut_runtime::{Args, Arrangement, Case, DType, Effort, Error, Input, Inputs, Layout, Operator, Philox};
use gemcut_runtime::{GeneratorArg, Planner, Reference, Result, Schema, TensorArg, Value, arguments};

use super::draw::{advance, check_threads, to_uniform};

arguments! {
    struct DropoutArgs<'a> { input: TensorArg<'a>, p: f64, threads: i64, generator: GeneratorArg }
}

pub(super) struct AtenDropout;

fn vector_of(input: &Layout) -> usize {
    if input.dtype().size() == 2 && input.numel().is_multiple_of(8) { 8 } else { 4 }
}

/// The chance of being kept and the scale, rounded as PyTorch rounds them.
fn chance_and_scale(p: f64) -> (f32, f64) {
    let chance = (1.0 - p) as f32;
    (chance, 1.0 / f64::from(chance))
}

/// The first word that is dropped. A word's uniform value never falls as the word rises.
fn limit(chance: f32) -> u64 {
    let bits = (0..32).rev().map(|bit| 1u64 << bit);
    bits.fold(0, |limit, bit| if to_uniform((limit + bit - 1) as u32) < chance { limit + bit } else { limit })
}

impl Operator for AtenDropout {
    fn schema(&self) -> Schema {
        let schema = Schema::new("aten_dropout", "random", "Dropout on PyTorch's CUDA stream (internal to its host)");
        with_kernels(schema).takes::<DropoutArgs>().outputs(&["out", "mask"])
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        let DropoutArgs { input, p, threads, .. } = args.read();
        check_threads(threads)?;
        if p == 1.0 {
            return Err(Error::invalid("p", "must be below 1, at which PyTorch draws nothing"));
        }
        let is_flat = input.is_dense() && input.extent().start == 0 && input.alignment() == 16;
        match is_flat && input.numel().is_multiple_of(4) && input.dtype() != DType::F64 {
            true => dropout_outputs(&input, p),
            false => Err(Error::invalid("input", "must be dense, aligned, not f64, and a multiple of 4 elements")),
        }
    }

    /// As for vectors of 4, although vectors of 8 may use a counter more.
    fn counters(&self, args: &Args, outputs: &[Layout]) -> u64 {
        advance(outputs[0].numel(), args.read::<DropoutArgs>().threads)
    }

    fn plan(&self, planner: &mut Planner<'_>) -> Result<()> {
        let DropoutArgs { input, p, threads, generator } = planner.args.read();
        if planner.outputs.iter().any(|output| output.strides() != input.strides() || output.alignment() < 16) {
            return Err(Error::unsupported("an output is not laid out as the input is"));
        }
        let (chance, scale) = chance_and_scale(p);
        let rule = DropoutRule { limit: limit(chance), scale };
        launch_dropout(
            planner,
            input,
            ["aten_dropout", include_str!("kernels/aten_dropout.cu")],
            vector_of(&input),
            rule,
            |kernel| {
                kernel.generator("generator", generator.position).divisor("columns", threads as usize);
            },
        )
    }

    fn reference<'a>(&self, inputs: &'a Inputs) -> Reference<'a> {
        let DropoutArgs { input, p, threads, .. } = inputs.args.read();
        let (seed, offset) = inputs.generator;
        let (chance, scale) = chance_and_scale(p);
        let (threads, width) = (threads as usize, vector_of(&input));

        Box::new(move |output, index| {
            let element = input.offset(index) as usize;
            let (vector, lane) = (element / width, element % width);
            let low = offset / 4 + (vector / threads * width / 4 + lane / 4) as u64;
            let word = philox(seed, u128::from(low) | ((vector % threads) as u128) << 64)[lane % 4];
            dropout_element(&inputs[input], output, index, to_uniform(word) < chance, scale)
        })
    }

    fn cases(&self) -> Vec<Case> {
        let case = |input: Input, p: f64| {
            let name = format!("{}/{}-{}/p={p}", input.dtype, input.shape[0], input.arrangement.name());
            let rest = [Value::Float(p), Value::Int(512), Value::Generator(Philox::new(7, 12))];
            rest.into_iter().fold(Case::new(name).tensor(input), Case::value).effort(Effort::Quick)
        };
        let mut cases = Vec::new();
        for dtype in [DType::F32, DType::F16, DType::BF16] {
            let sizes = [(4, 0.0), (8, 0.5), (9004, 0.1), (9008, 0.9)];
            cases.extend(sizes.map(|(count, p)| case(Input::new(dtype, &[count]), p)));
        }
        let matrix = Input::new(DType::F32, &[12, 301]);
        cases.extend([
            case(matrix.clone().arranged(Arrangement::Transposed), 0.3),
            case(matrix.clone().arranged(Arrangement::Misaligned), 0.3).refused("input"),
            case(matrix.clone().arranged(Arrangement::Reversed), 0.3).refused("input"),
            case(Input::new(DType::F32, &[6]), 0.3).refused("input"),
            case(matrix, 1.0).refused("p"),
        ]);
        cases
    }
}

#[test]
fn the_limit_parts_the_words_as_the_comparison_does() {
    for chance in [1e-9, 0.1, 0.5, 0.9, 1.0] {
        let limit = limit(chance) as u32;
        assert!(to_uniform(limit - 1) < chance && to_uniform(limit) >= chance, "{chance}");
    }
}
