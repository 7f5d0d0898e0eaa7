//! A checked call. The input is `[samples, channels, positions]`, where a batch norm's whole batch is one sample, and each
//! of its channels is a group.

use gemcut_runtime::{ArgSlot, Args, DType, Error, FromArg, Layout, Result, ScalarArg, TensorArg, arguments};

use crate::common::strides::{channels_innermost, is_channels_last};
use crate::common::{require_float, require_like};

arguments! {
    pub(super) struct BatchArgs<'a> {
        input: TensorArg<'a>,
        weight: Option<TensorArg<'a>>,
        bias: Option<TensorArg<'a>>,
        running_mean: Option<TensorArg<'a>>,
        running_var: Option<TensorArg<'a>>,
        training: bool = false,
        momentum: ScalarArg = 0.1,
        eps: f64 = 1e-5,
        dtype: Option<DType>,
    }

    pub(super) struct BatchBackwardArgs<'a> {
        grad_output: TensorArg<'a>,
        input: TensorArg<'a>,
        weight: Option<TensorArg<'a>>,
        running_mean: Option<TensorArg<'a>>,
        running_var: Option<TensorArg<'a>>,
        mean: Option<TensorArg<'a>>,
        rstd: Option<TensorArg<'a>>,
        training: bool = false,
        eps: f64 = 1e-5,
        output_mask: &'a [i64] = &[1, 1, 1],
    }

    pub(super) struct GroupArgs<'a> {
        input: TensorArg<'a>,
        num_groups: i64,
        weight: Option<TensorArg<'a>>,
        bias: Option<TensorArg<'a>>,
        eps: f64 = 1e-5,
        dtype: Option<DType>,
    }

    pub(super) struct GroupBackwardArgs<'a> {
        grad_output: TensorArg<'a>,
        input: TensorArg<'a>,
        num_groups: i64,
        mean: TensorArg<'a>,
        rstd: TensorArg<'a>,
        weight: Option<TensorArg<'a>>,
        output_mask: &'a [i64] = &[1, 1, 1],
    }
}

/// The argument that `batch_norm_relu` has after [`BatchArgs`].
const ADDEND: ArgSlot = ArgSlot { name: "addend", position: 9, lists: 0 };

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Batch,
    BatchRelu,
    BatchBackward,
    Group,
    GroupBackward,
}

impl Kind {
    pub(super) const ALL: [Self; 5] =
        [Self::Batch, Self::BatchRelu, Self::BatchBackward, Self::Group, Self::GroupBackward];
}

/// Where the mean and the spread come from.
#[derive(Clone, Copy, Default)]
pub(super) enum Statistics<'a> {
    #[default]
    Measured,
    /// The mean and rstd that the forward call measured.
    Saved([TensorArg<'a>; 2]),
    /// A running mean and variance, which do not depend on the input.
    Running([TensorArg<'a>; 2]),
}

#[derive(Clone, Copy, Default)]
pub(super) struct Options<'a> {
    /// None for a batch norm.
    pub groups: Option<i64>,
    pub weight: Option<TensorArg<'a>>,
    pub bias: Option<TensorArg<'a>>,
    pub statistics: Statistics<'a>,
    /// The running mean and variance that move towards the measured ones, and how far.
    pub tracked: Option<([TensorArg<'a>; 2], ScalarArg)>,
    pub eps: f64,
    /// Of the mean and rstd that a forward call gives.
    pub dtype: Option<DType>,
    /// Whether the result goes through `relu`, and what is added before that.
    pub has_relu: bool,
    pub addend: Option<TensorArg<'a>>,
    /// A backward call's `grad_output` and `output_mask`.
    pub gradient: Option<(TensorArg<'a>, &'a [i64])>,
}

pub(super) struct Norm<'a> {
    pub input: TensorArg<'a>,
    pub options: Options<'a>,
    pub samples: usize,
    pub channels: usize,
    pub group_size: usize,
    /// Of one channel in one sample, and of those in one image.
    pub positions: usize,
    pub plane: usize,
}

fn pair<'a>(given: [Option<TensorArg<'a>>; 2], names: [&str; 2]) -> Result<[TensorArg<'a>; 2]> {
    let required = |which: usize| given[which].ok_or_else(|| Error::invalid(names[which], "is required here"));
    Ok([required(0)?, required(1)?])
}

fn read(kind: Kind, args: &Args) -> Result<(TensorArg<'_>, Options<'_>)> {
    let running = |mean, var| pair([mean, var], ["running_mean", "running_var"]);
    Ok(match kind {
        Kind::Batch | Kind::BatchRelu => {
            let BatchArgs { input, weight, bias, running_mean, running_var, training, momentum, eps, dtype } =
                args.read();
            let mut options = Options { weight, bias, eps, dtype, ..Options::default() };
            if kind == Kind::BatchRelu {
                (options.has_relu, options.addend) = (true, FromArg::read(args, ADDEND));
            }
            if !training {
                options.statistics = Statistics::Running(running(running_mean, running_var)?);
            } else if running_mean.or(running_var).is_some() {
                options.tracked = Some((running(running_mean, running_var)?, momentum));
            }
            (input, options)
        }
        Kind::BatchBackward => {
            let own @ BatchBackwardArgs { grad_output, input, weight, eps, output_mask, .. } = args.read();
            let statistics = match own.training {
                true => Statistics::Saved(pair([own.mean, own.rstd], ["mean", "rstd"])?),
                false => Statistics::Running(running(own.running_mean, own.running_var)?),
            };
            (
                input,
                Options { weight, statistics, eps, gradient: Some((grad_output, output_mask)), ..Options::default() },
            )
        }
        Kind::Group => {
            let GroupArgs { input, num_groups, weight, bias, eps, dtype } = args.read();
            (input, Options { groups: Some(num_groups), weight, bias, eps, dtype, ..Options::default() })
        }
        Kind::GroupBackward => {
            let GroupBackwardArgs { grad_output, input, num_groups, mean, rstd, weight, output_mask } = args.read();
            let (statistics, gradient) = (Statistics::Saved([mean, rstd]), Some((grad_output, output_mask)));
            (input, Options { groups: Some(num_groups), weight, statistics, gradient, ..Options::default() })
        }
    })
}

impl<'a> Norm<'a> {
    pub(super) fn new(kind: Kind, args: &'a Args) -> Result<Self> {
        let (input, options) = read(kind, args)?;
        let dtype = input.dtype();
        require_float("input", dtype)?;
        let (batch, channels, plane) = match input.shape() {
            [batch, channels, rest @ ..] => (*batch, *channels, rest.iter().product::<usize>()),
            _ => (0, 0, 0),
        };
        let (samples, positions) = if options.groups.is_some() { (batch, plane) } else { (1, batch * plane) };
        if channels == 0 || positions == 0 {
            let problem =
                format!("must be [batch, channels, ...], with values in each channel, got {:?}", input.shape());
            return Err(Error::invalid("input", problem));
        }
        let groups = options.groups.unwrap_or(channels as i64);
        if groups < 1 || !channels.is_multiple_of(groups as usize) {
            return Err(Error::invalid("num_groups", format!("must divide the {channels} channels, got {groups}")));
        }
        let call = Self { input, options, samples, channels, group_size: channels / groups as usize, positions, plane };
        let statistics = match options.statistics {
            Statistics::Measured => options.tracked.map(|tracked| tracked.0),
            Statistics::Saved(pair) | Statistics::Running(pair) => Some(pair),
        };
        let per_channel = [options.weight, options.bias].into_iter().flatten().map(|tensor| (tensor, vec![channels]));
        for (tensor, shape) in
            per_channel.chain(statistics.into_iter().flatten().map(|tensor| (tensor, call.statistics_shape())))
        {
            let wanted = if tensor.dtype() == dtype { dtype } else { dtype.accumulator() };
            require_like(tensor.name, &tensor, wanted, &shape)?;
        }
        options.dtype.map_or(Ok(()), |dtype| require_float("dtype", dtype))?;
        options.addend.map_or(Ok(()), |addend| require_like("addend", &addend, dtype, input.shape()))?;
        if let Some((grad, mask)) = options.gradient {
            require_like("grad_output", &grad, dtype, input.shape())?;
            if !matches!(mask, [0 | 1, 0 | 1, 0 | 1]) {
                return Err(Error::invalid("output_mask", format!("must be three of 0 or 1, got {mask:?}")));
            }
        }
        Ok(call)
    }

    /// The groups of all samples.
    pub(super) fn statistics(&self) -> usize {
        self.samples * self.channels / self.group_size
    }

    /// The values behind each of them.
    pub(super) fn count(&self) -> usize {
        self.group_size * self.positions
    }

    fn statistics_shape(&self) -> Vec<usize> {
        self.options.groups.map_or(vec![self.channels], |groups| vec![self.samples, groups as usize])
    }

    pub(super) fn has_channels_last(&self) -> bool {
        let is_packed = self.input.is_packed_in(channels_innermost(self.input.rank()));
        is_packed || !self.input.is_contiguous() && is_channels_last(self.input.shape(), self.input.strides())
    }

    /// Of the result or the input's gradient: dense, and channels-last if the input is that and not row-major too.
    pub(super) fn dense(&self) -> Result<Layout> {
        let (dtype, shape) = (self.input.dtype(), self.input.shape());
        match self.has_channels_last() && !self.input.is_contiguous() {
            true => Layout::dense("out", dtype, shape, &channels_innermost(shape.len())),
            false => Layout::contiguous("out", dtype, shape),
        }
    }

    pub(super) fn outputs(&self, kind: Kind) -> Result<Vec<Layout>> {
        let (dtype, options) = (self.input.dtype(), self.options);
        let vector =
            |dtype, is_wanted: bool| Layout::contiguous("out", dtype, &[if is_wanted { self.channels } else { 0 }]);
        if let Some((_, mask)) = options.gradient {
            let of_weight =
                |which: usize| vector(options.weight.map_or(dtype, |weight| weight.dtype()), mask[which] == 1);
            return [if mask[0] == 1 { self.dense() } else { vector(dtype, false) }, of_weight(1), of_weight(2)]
                .into_iter()
                .collect();
        }
        let statistic =
            || Layout::contiguous("mean", options.dtype.unwrap_or(dtype.accumulator()), &self.statistics_shape());
        let running =
            |which: usize| vector(options.tracked.map_or(dtype, |own| own.0[which].dtype()), options.tracked.is_some());
        let all = [self.dense(), statistic(), statistic(), running(0), running(1)];
        all.into_iter().take(if matches!(kind, Kind::Batch | Kind::BatchRelu) { 5 } else { 3 }).collect()
    }
}
