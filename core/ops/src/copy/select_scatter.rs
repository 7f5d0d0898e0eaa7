//! `select_scatter`.

use gemcut_runtime::{ArgKind, Args, Case, Dims, Error, Expected, Inputs, KernelSpec, Layout, Memory};
use gemcut_runtime::{Operator, Planner, Reference, Result, Schema, Walk, wrap_dim};

pub(crate) struct SelectScatter;

/// The dimension and the index along it.
fn slice_of(args: &Args) -> Result<(usize, usize)> {
    let input = args.tensor(0);
    if input.rank() == 0 {
        return Err(Error::invalid("input", "must have at least one dimension, got a 0-d tensor"));
    }
    let dim = wrap_dim("dim", args.int(2), input.rank())?;
    Ok((dim, wrap_dim("index", args.int(3), input.shape()[dim])?))
}

fn without(values: &[usize], dim: usize) -> Dims {
    values[..dim].iter().chain(&values[dim + 1..]).copied().collect()
}

/// A call seen in the order of the output's memory: in every `period` elements, `run` from `start` come from `src`.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Scatter {
    /// Over the output and the input.
    pub whole: Walk<2>,
    /// Over `src`.
    pub slice: Walk<1>,
    /// Over the output, from `slice_offset`, and `src`.
    pub slice_in_out: Walk<2>,
    pub slice_offset: isize,
    pub period: usize,
    pub start: usize,
    pub run: usize,
}

impl Scatter {
    /// From checked arguments.
    pub fn new(args: &Args, out: &Layout) -> Result<Self> {
        let (input, src, (dim, index), order) = (args.tensor(0), args.tensor(1), slice_of(args)?, out.order());
        let run: usize = order.iter().take_while(|&&other| other != dim).map(|&other| out.shape()[other]).product();
        let slice = (order.iter().filter(|&&other| other != dim)).map(|&other| {
            (out.shape()[other], [out.strides()[other], src.strides()[other - usize::from(other > dim)]])
        });
        Ok(Self {
            whole: Walk::new(order.iter().map(|&dim| (out.shape()[dim], [out.strides()[dim], input.strides()[dim]]))),
            slice: Walk::new(slice.clone().map(|(size, [_, stride])| (size, [stride]))),
            slice_in_out: Walk::new(slice),
            slice_offset: index as isize * out.strides()[dim],
            period: run * out.shape()[dim],
            start: run * index,
            run,
        })
    }
}

impl Operator for SelectScatter {
    fn schema(&self) -> Schema {
        let kernel =
            KernelSpec::new("select_scatter", "copy", &["N"]).pow2_param("BLOCK", 1, 1024).pow2_param("ITEMS", 1, 8);
        Schema::new("select_scatter", "copy", "A copy of input in which the slice at index along dim is src")
            .arg("input", ArgKind::Tensor)
            .arg("src", ArgKind::Tensor)
            .arg("dim", ArgKind::Int)
            .arg("index", ArgKind::Int)
            .in_place(0)
            .kernel(kernel)
            .heuristics("core/ops/src/copy/select_scatter.yaml", include_str!("select_scatter.yaml"))
    }

    fn infer(&self, args: &Args) -> Result<Vec<Layout>> {
        let (input, src) = (args.tensor(0), args.tensor(1));
        let slice = without(input.shape(), slice_of(args)?.0);
        if src.shape() != &slice[..] {
            return Err(Error::invalid("src", format!("must have the slice's shape {slice:?}, got {:?}", src.shape())));
        }
        Ok(vec![input.densified("out")?])
    }

    fn plan(&self, planner: &mut Planner<'_>) -> Result<()> {
        let (input, src, out) = (planner.args.tensor(0), planner.args.tensor(1), &planner.outputs[0]);
        let scatter = Scatter::new(planner.args, out)?;
        let [block, items] = planner.choose("select_scatter", &[("N", out.numel())], ["BLOCK", "ITEMS"])?;

        let size = out.dtype().size();
        let widths = [16, 8, 4, 2].into_iter().filter(|&bytes| bytes <= input.alignment().min(out.alignment()));
        let fits = |&vector_width: &usize| {
            vector_width > 0 && (0..2).all(|tensor| scatter.whole.is_vectorizable(tensor, vector_width))
        };
        let vector_width = widths.map(|bytes| bytes / size).find(fits).unwrap_or(1);
        let converts = src.dtype() != out.dtype();
        let src_vectors = vector_width == 1
            || (scatter.slice.is_vectorizable(0, vector_width) && src.alignment() >= vector_width * size);
        let [to, from] = if converts { [out.dtype(), src.dtype()] } else { [super::word(out.dtype()); 2] };

        let mut kernel = planner.kernel("select_scatter", &[include_str!("kernels/select_scatter.cu")]);
        kernel.alias("T", to).constant("VEC", vector_width).constant("ITEMS", items);
        kernel.constant("WHOLE_VECTORS", usize::from(!converts && src_vectors && scatter.run % vector_width == 0));
        kernel.reads("input", to, Memory::Input(0)).reads("src", from, Memory::Input(1)).writes(
            "out",
            to,
            Memory::Output(0),
        );
        kernel.size("count", out.numel()).size("start", scatter.start).size("run", scatter.run);
        kernel.divisor("period", scatter.period).walk("whole", &scatter.whole).walk("slice", &scatter.slice);
        // SAFETY: the threads cover `count` elements and stop there, and vectors are used only where they are aligned.
        unsafe { planner.launch(kernel, out.numel().div_ceil(block * items * vector_width), block) }
    }

    fn reference<'a>(&self, inputs: &'a Inputs) -> Reference<'a> {
        let (input, src) = (&inputs.tensors[0], &inputs.tensors[1]);
        let dim = inputs.args.int(2).rem_euclid(input.layout().rank() as i64) as usize;
        let chosen = inputs.args.int(3).rem_euclid(input.layout().shape()[dim] as i64) as usize;
        Box::new(move |_, index| {
            Expected::exactly(if index[dim] == chosen { src.at(&without(index, dim)) } else { input.at(index) })
        })
    }

    fn cases(&self) -> Vec<Case> {
        super::cases::select_scatter()
    }
}
