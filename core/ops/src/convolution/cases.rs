//! The conformance cases of `convolution` and its gradients, which are the same calls.

use gemcut_runtime::{Arrangement, Case, DType, Effort, Input, OutputForm, Value};

use crate::common::channels_last;

const F32: DType = DType::F32;
const BF16: DType = DType::BF16;

/// A call that is still being put together. It has a batch of 2.
#[derive(Clone)]
struct Builder {
    name: String,
    dtype: DType,
    /// Of the input and of the output, in each group.
    channels: [usize; 2],
    sizes: Vec<usize>,
    taps: Vec<usize>,
    /// The stride, padding, dilation and output padding of the last dimension. The others have the first two alone.
    settings: [i64; 4],
    groups: i64,
    transposed: bool,
    change: fn(Input) -> Input,
    is_backward: bool,
}

impl Builder {
    fn with(mut self, what: &str, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        Self { name: format!("{}/{what}", self.name), ..self }
    }

    fn set(self, settings: [i64; 4]) -> Self {
        self.with(&settings.map(|value| value.to_string()).join("-"), |call| call.settings = settings)
    }

    fn grouped(self, groups: i64) -> Self {
        self.with(&format!("groups={groups}"), |call| call.groups = groups)
    }

    fn transposed(self) -> Self {
        self.with("transposed", |call| call.transposed = true)
    }

    fn channels_last(self) -> Self {
        self.with("channels-last", |call| call.change = channels_last)
    }

    fn setting(&self, which: usize) -> Vec<i64> {
        let others = [self.settings[0], self.settings[1], 1, 0][which];
        (1..self.sizes.len()).map(|_| others).chain([self.settings[which]]).collect()
    }

    /// The gradient of the output, the input, the weight and the bias.
    fn tensors(&self) -> [Input; 4] {
        let ([taken, given], groups) = (self.channels, self.groups.max(1) as usize);
        let size = |dim: usize| {
            let [stride, padding, dilation, extra] = [0, 1, 2, 3].map(|which| self.setting(which)[dim]);
            let (last, reach) = (self.sizes[dim] as i64 - 1, (self.taps[dim] as i64 - 1) * dilation);
            let last = if self.transposed {
                last * stride + reach + extra - 2 * padding
            } else {
                (last + 2 * padding - reach) / stride.max(1)
            };
            (last + 1).max(1) as usize
        };
        let out: Vec<_> = [2, groups * given].into_iter().chain((0..self.sizes.len()).map(size)).collect();
        let filters = if self.transposed { [groups * taken, given] } else { [groups * given, taken] };
        let [grad, input, weight] =
            [out, [&[2, groups * taken], &self.sizes[..]].concat(), [&filters, &self.taps[..]].concat()]
                .map(|shape| (self.change)(Input::new(self.dtype, &shape)));
        [grad, input, weight, Input::new(self.dtype, &[groups * given])]
    }

    fn case_of(self, [grad, input, weight, bias]: [Input; 4]) -> Case {
        let case = Case::new(&self.name);
        let case = match self.is_backward {
            true => case.tensor(grad).tensor(input).tensor(weight),
            false if self.settings[0] == 3 => case.tensor(input).tensor(weight).value(Value::None),
            false => case.tensor(input).tensor(weight).tensor(bias),
        };
        let case = (0..3).fold(case, |case, which| case.ints(&self.setting(which)));
        case.value(Value::Bool(self.transposed)).ints(&self.setting(3)).value(Value::Int(self.groups))
    }

    fn case(self) -> Case {
        let tensors = self.tensors();
        self.case_of(tensors)
    }

    fn changed(self, what: &str, change: impl Fn(usize, Input) -> Input) -> Case {
        let mut positions = 0..;
        let tensors = self.tensors().map(|input| change(positions.next().unwrap_or(0), input));
        self.with(what, |_| ()).case_of(tensors)
    }
}

pub(super) fn cases(is_backward: bool) -> Vec<Case> {
    let builder = |dtype: DType, channels: [usize; 2], sizes: &[usize], taps: &[usize]| {
        let spelt = |sizes: &[usize]| sizes.iter().map(usize::to_string).collect::<Vec<_>>().join("x");
        let name = format!("{dtype}/{}/{}-by-{}", spelt(&channels), spelt(sizes), spelt(taps));
        let (sizes, taps, change) = (sizes.to_vec(), taps.to_vec(), (|input| input) as fn(Input) -> Input);
        Builder {
            name,
            dtype,
            channels,
            sizes,
            taps,
            settings: [1, 1, 1, 0],
            groups: 1,
            transposed: false,
            change,
            is_backward,
        }
    };
    let usual = |dtype| builder(dtype, [3, 5], &[6, 7], &[3, 2]);
    let depthwise =
        |dtype, filters, taps: &[usize]| builder(dtype, [1, filters], &[9, 10][2 - taps.len()..], taps).grouped(5);
    let mut cases: Vec<_> = DType::FLOATS.iter().map(|&dtype| usual(dtype).case()).collect();
    for settings in [[2, 0, 1, 1], [2, 2, 2, 1], [3, 1, 2, 2], [1, 2, 3, 0]] {
        let call = usual(F32).set(settings).grouped(2);
        cases.extend([call.clone().case(), call.transposed().case()]);
    }
    for &arrangement in &Arrangement::ALL[1..] {
        let outputs =
            if arrangement == Arrangement::Expanded { OutputForm::Inferred } else { OutputForm::Given(arrangement) };
        for call in [usual(F32).set([2, 1, 1, 0]), depthwise(F32, 1, &[3, 3])] {
            cases.push(call.changed(&arrangement.name(), |_, input| input.arranged(arrangement)).outputs(outputs));
        }
    }
    let empty = |position: usize, input: Input| match position {
        0 | 1 => Input::new(F32, &[&[0], &input.shape[1..]].concat()),
        _ => input,
    };
    let replaced = |what, which, by: Input| {
        usual(F32).changed(what, |position, input| if position == which { by.clone() } else { input })
    };
    cases.extend([
        builder(BF16, [16, 24], &[7, 6], &[3, 3]).channels_last().case().effort(Effort::Quick),
        builder(DType::F16, [72, 80], &[5, 6], &[2, 3]).set([2, 1, 1, 0]).channels_last().case(),
        builder(BF16, [8, 24], &[9, 8], &[2, 2]).channels_last().case().sweep_heuristics(),
        builder(BF16, [16, 24], &[7, 6], &[1, 1]).set([1, 0, 1, 0]).channels_last().case(),
        builder(F32, [5, 3], &[4, 3], &[1, 1]).set([1, 0, 1, 0]).transposed().channels_last().case(),
        builder(F32, [5, 3], &[4, 3], &[1, 1]).set([2, 0, 1, 0]).channels_last().case(),
        builder(F32, [5, 3], &[1, 1], &[1, 1]).set([2, 0, 1, 1]).transposed().channels_last().case(),
        builder(F32, [4, 3], &[300], &[5]).case(),
        builder(F32, [4, 3], &[4], &[1]).set([4, 0, 1, 3]).transposed().case(),
        builder(BF16, [3, 4], &[3, 4, 5], &[2, 3, 2]).set([2, 1, 1, 0]).case(),
        builder(BF16, [8, 8], &[2, 3, 3], &[2, 2, 2]).set([2, 0, 1, 1]).transposed().channels_last().case(),
        depthwise(BF16, 1, &[7, 7]).set([1, 3, 1, 0]).channels_last().case(),
        depthwise(BF16, 1, &[5, 5]).grouped(6).set([2, 2, 1, 0]).channels_last().case(),
        depthwise(F32, 1, &[3, 3]).case().effort(Effort::Quick),
        depthwise(F32, 1, &[3, 2]).set([2, 1, 1, 0]).channels_last().case(),
        depthwise(F32, 2, &[4]).case(),
        depthwise(F32, 1, &[3]).set([3, 1, 1, 1]).transposed().case(),
        depthwise(F32, 1, &[3, 3]).set([1, 2, 2, 0]).case(),
        depthwise(DType::F16, 1, &[2, 2]).grouped(8).channels_last().case().sweep_heuristics(),
        usual(F32).changed("no-image", empty),
        usual(DType::I32).case().refused("input"),
        usual(F32).grouped(0).case().refused("groups"),
        usual(F32).set([0, 1, 1, 0]).case().refused("stride"),
        usual(F32).set([1, -1, 1, 0]).case().refused("padding"),
        usual(F32).set([1, 0, 9, 0]).case().refused("input"),
        usual(F32).set([2, 0, 1, 2]).transposed().case().refused("output_padding"),
        replaced("channels", 1, Input::new(F32, &[2, 4, 6, 7])).refused("input"),
        replaced("rank", 2, Input::new(F32, &[5, 3, 3])).refused("weight"),
        match is_backward {
            true => replaced("shape", 0, Input::new(F32, &[2, 5, 6, 7])).refused("grad_output"),
            false => replaced("shape", 3, Input::new(F32, &[4])).refused("bias"),
        },
    ]);
    if is_backward {
        cases.push(usual(F32).with("weight-alone", |_| ()).case().ints(&[0, 1, 0]));
    }
    cases
}
