//! Each row's cross entropy together with its gradient, which may take the logits' place.

use std::sync::OnceLock;

use gemcut_runtime::DType::{BF16, F32, F64, I64};
use gemcut_runtime::{Args, Arrangement, Case, Effort, Error, Expected, Input, Inputs, Layout, Memory};
use gemcut_runtime::{Operator, OutputForm, Planner, Reference, Result, Scalar, Schema, TensorArg, Value, arguments};

use super::call::{ForwardArgs, Loss};
use super::schema::schema;
use crate::common::compose::{copied, copy, op};
use crate::common::{LANES_SOURCE, name_of, require_like, tiny, vector};
use crate::indexing::cases::indices;

arguments! {
    struct CrossEntropyArgs<'a> {
        input: TensorArg<'a>,
        target: TensorArg<'a>,
        grad_output: TensorArg<'a>,
        ignore_index: i64 = -100,
    }
}

pub(super) struct CrossEntropy;

impl Operator for CrossEntropy {
    fn schema(&self) -> Schema {
        schema("cross_entropy", "loss", "Each row's loss, and the logits' gradient when those losses have grad_output")
            .takes::<CrossEntropyArgs>()
            .outputs(&["loss", "grad_input"])
            .updates("input", "grad_input")
            .composed_of(&["copy_", "log_softmax", "log_softmax_backward", "nll_loss_backward", "nll_loss_forward"])
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        let CrossEntropyArgs { input, target, grad_output, ignore_index } = args.read();
        if input.rank() != 2 {
            return Err(Error::invalid("input", format!("must be a matrix, got {:?}", input.shape())));
        }
        let Loss { dtype, rows, .. } =
            Loss::new(ForwardArgs { input, target, weight: None, reduction: 0, ignore_index })?;
        require_like("grad_output", &grad_output, dtype.accumulator(), &[rows])?;
        Ok(vec![
            Layout::contiguous("loss", dtype.accumulator(), &[rows])?,
            Layout::contiguous("grad_input", dtype, input.shape())?,
        ])
    }

    fn plan(&self, planner: &mut Planner<'_>) -> Result<()> {
        let CrossEntropyArgs { input, target, grad_output, ignore_index } = planner.args.read();
        let ([rows, classes], dtype, out) = ([0, 1].map(|dim| input.shape()[dim]), input.dtype(), &planner.outputs[1]);
        let fits =
            |tensor: &Layout, width: usize| tensor.strides()[1] == 1 && tensor.strides()[0] % width as isize == 0;
        let width = vector::largest_width(&[&input, out], |width| {
            classes.is_multiple_of(width) && fits(&input, width) && fits(out, width)
        });
        let [block, items] =
            planner.choose("cross_entropy", &[("M", rows), ("N", classes / width)], ["BLOCK", "ITEMS"])?;
        let mut kernel = planner.kernel("cross_entropy", &[LANES_SOURCE, include_str!("kernels/cross_entropy.cu")]);
        kernel.alias("T", dtype).alias("Acc", dtype.accumulator()).constant("VEC", width).constant("ITEMS", items);
        kernel.constant("TARGET", target.position).number("ignored", I64, Scalar::Int(ignore_index)).fault("fault");
        for tensor in [input, target, grad_output] {
            kernel
                .reads(tensor.name, tensor.dtype(), tensor.memory())
                .stride(&format!("{}_row", tensor.name), tensor.strides()[0]);
        }
        for (position, (name, layout)) in ["loss", "out"].into_iter().zip(planner.outputs).enumerate() {
            kernel
                .writes(name, layout.dtype(), Memory::Output(position))
                .stride(&format!("{name}_row"), layout.strides()[0]);
        }
        kernel.size("classes", classes).stride("input_class", input.strides()[1]).stride("out_class", out.strides()[1]);
        kernel.shared_memory(block.div_ceil(planner.device.warp_size) * 2 * dtype.accumulator().size());
        // SAFETY: a block for each row, which checks its target, and vectors are used only where they are aligned.
        unsafe { planner.launch(kernel, rows, block) }
    }

    fn compose(&self, planner: &mut Planner<'_>) -> Result<()> {
        let CrossEntropyArgs { input, ignore_index, .. } = planner.args.read();
        let ([logits, target, grad], [loss, out]) =
            ([0, 1, 2].map(|at| planner.input(at)), [0, 1].map(|at| planner.output(at)));
        // SAFETY: each op reads the arguments or what an earlier one wrote, and both outputs are written whole.
        unsafe {
            let logits = copied(planner, &logits, input.dtype().accumulator())?;
            let (logs, total) =
                (op!(planner, "log_softmax", &logits, 1)?, planner.scratch(logits.layout().dtype(), &[])?);
            let settings = [(&logs).into(), (&target).into(), Value::None.into(), 0.into(), ignore_index.into()];
            planner.op("nll_loss_forward", &settings, &[&loss, &total])?;
            planner.op(
                "nll_loss_backward",
                &[&[(&grad).into()], &settings[..], &[(&total).into()]].concat(),
                &[&logits],
            )?;
            let gradient = op!(planner, "log_softmax_backward", &logits, &logs, 1)?;
            copy(planner, &gradient, &out)
        }
    }

    fn reference<'a>(&self, inputs: &'a Inputs) -> Reference<'a> {
        let CrossEntropyArgs { input, target, grad_output, ignore_index } = inputs.args.read();
        let logit = move |row: usize, class: usize| inputs[input].at(&[row, class]).to_f64();
        let known: Vec<_> = (0..input.shape()[0]).map(|_| OnceLock::new()).collect();
        Box::new(move |output, index| {
            let (row, classes) = (index[0], 0..input.shape()[1]);
            let (largest, total) = *known[row].get_or_init(|| {
                let largest = classes.clone().map(|class| logit(row, class)).fold(f64::NEG_INFINITY, f64::max);
                (largest, classes.map(|class| (logit(row, class) - largest).exp()).sum::<f64>())
            });
            let (chosen, unit) = (inputs[target].at(&[row]).to_f64(), input.dtype().accumulator().epsilon());
            let log = |class: usize| logit(row, class) - largest - total.ln();
            if chosen == ignore_index as f64 {
                return Expected::within(0.0, tiny(input.dtype()));
            }
            if output == 0 {
                return Expected::within(-log(chosen as usize), 16.0 * unit * (1.0 - log(chosen as usize)));
            }
            let (grad, share, hit) =
                (inputs[grad_output].at(&[row]).to_f64(), log(index[1]).exp(), f64::from(chosen == index[1] as f64));
            let error = unit * grad.abs() * (share * (16.0 - 4.0 * log(index[1]).max(-1e3)) + 2.0 * hit);
            Expected::within(grad * (share - hit), error + tiny(input.dtype()))
        })
    }

    fn cases(&self) -> Vec<Case> {
        let with = |what: &str, input: Input, target: Input| {
            let grad = Input::new(input.dtype.accumulator(), &input.shape[..1]);
            Case::new(format!("{}/{what}", name_of(&input)))
                .tensor(input)
                .tensor(target)
                .tensor(grad)
                .value(Value::Int(1))
        };
        let case = |what: &str, input: Input| {
            let target = indices(I64, &input.shape[..1], input.shape[input.shape.len() - 1], false);
            with(what, input, target)
        };
        let masked = Input::new(F32, &[3, 900])
            .filled(|draw| if draw.index[1] < 600 { f64::NEG_INFINITY } else { 1e4 + 30.0 * draw.uniform() });
        vec![
            case("plain", Input::new(F32, &[20, 3])).effort(Effort::Quick),
            case("in-place", Input::new(BF16, &[3, 5000])).outputs(OutputForm::Updated),
            case("plain", Input::new(F64, &[4, 7]).arranged(Arrangement::Transposed)),
            case("swept", Input::new(F32, &[2, 2100])).sweep_heuristics(),
            with("masked", masked, Input::new(I64, &[3]).filled(|_| 700.0)),
            with("bad", Input::new(F32, &[2, 3]), Input::new(I64, &[2]).filled(|_| 3.0)).bad_index("target"),
            with("short", Input::new(F32, &[2, 3]), Input::new(I64, &[3])).refused("target"),
            case("vector", Input::new(F32, &[3])).refused("input"),
        ]
    }
}
