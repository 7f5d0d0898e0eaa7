//! The conformance cases of `attention` and its gradient, which are mostly the same calls.

use gemcut_runtime::{Arrangement, Case, DType, Effort, Input, OutputForm, Value};

const F32: DType = DType::F32;
const BF16: DType = DType::BF16;

/// A call that is still being put together.
#[derive(Clone)]
struct Builder {
    name: String,
    /// The query, the key and the value.
    tensors: [Input; 3],
    mask: Option<Input>,
    is_causal: bool,
    scale: Option<f64>,
    dropout_p: f64,
    is_backward: bool,
}

impl Builder {
    /// A batch of 2, in which 4 heads of the query share 2 of the key and the value.
    fn new(is_backward: bool, dtype: DType, [queries, keys]: [usize; 2], [key_size, value_size]: [usize; 2]) -> Self {
        let query = Input::new(dtype, &[2, 4, queries, key_size]).filled(|draw| 6.0 * draw.uniform());
        let tensors = [query, Input::new(dtype, &[2, 2, keys, key_size]), Input::new(dtype, &[2, 2, keys, value_size])];
        let name = format!("{dtype}/{queries}x{keys}/sizes={key_size}x{value_size}");
        Self { name, tensors, mask: None, is_causal: false, scale: None, dropout_p: 0.0, is_backward }
    }

    fn named(self, what: &str) -> Self {
        Self { name: format!("{}/{what}", self.name), ..self }
    }

    fn causal(self) -> Self {
        Self { is_causal: true, ..self.named("causal") }
    }

    fn masked(self, what: &str, mask: Input) -> Self {
        Self { mask: Some(mask), ..self.named(what) }
    }

    fn changed(mut self, what: &str, position: usize, change: impl FnOnce(Input) -> Input) -> Self {
        self.tensors[position] = change(self.tensors[position].clone());
        self.named(what)
    }

    fn case(self) -> Case {
        let [query, _, value] = &self.tensors;
        let per_query = |dtype, size: &usize| {
            let shape: Vec<_> = query.shape.iter().take(3).chain([size]).copied().collect();
            Input::new(dtype, &shape).arranged(query.arrangement)
        };
        let out = per_query(query.dtype, &value.shape[3]);
        // The gradient takes these as they are given, so any that keep the weights in range will do.
        let stats = per_query(query.dtype.accumulator(), &2).filled(|draw| 4.0 + draw.uniform());
        let around = [out.clone()].into_iter().chain(self.tensors.clone()).chain([out, stats]);
        let tensors: Vec<_> = if self.is_backward { around.collect() } else { self.tensors.into() };
        let case = tensors.into_iter().fold(Case::new(self.name), Case::tensor);
        let case = match self.mask {
            Some(mask) => case.tensor(mask),
            None => case.value(Value::None),
        };
        let case = case.value(Value::Bool(self.is_causal)).value(self.scale.map_or(Value::None, Value::Float));
        let case = case.value(Value::Float(self.dropout_p));
        if self.dropout_p > 0.0 { case.tensor(Input::new(DType::I32, &[2])) } else { case }
    }
}

fn additive(dtype: DType, shape: &[usize], hidden: f64) -> Input {
    Input::new(dtype, shape).filled(move |draw| if draw.bits % 3 == 0 { hidden } else { 3.0 * draw.uniform() })
}

fn shared(is_backward: bool) -> Vec<Case> {
    let builder = |dtype, lengths, sizes| Builder::new(is_backward, dtype, lengths, sizes);
    let usual = |dtype| builder(dtype, [3, 37], [16, 16]);
    let effort = |dtype| if [F32, BF16].contains(&dtype) { Effort::Quick } else { Effort::Normal };
    let mut cases: Vec<_> = DType::FLOATS.iter().map(|&dtype| usual(dtype).case().effort(effort(dtype))).collect();
    for (dtype, sizes) in
        [(F32, [1, 1]), (F32, [0, 4]), (F32, [7, 5]), (F32, [256, 256]), (BF16, [24, 40]), (BF16, [80, 6])]
    {
        cases.push(builder(dtype, [1, 11], sizes).case());
    }
    cases.push(builder(BF16, [3, 5], [256, 250]).case());
    cases.extend(
        [[5, 5], [3, 9], [6, 2], [2, 0], [0, 3]].map(|lengths| builder(F32, lengths, [16, 16]).causal().case()),
    );
    for &arrangement in &Arrangement::ALL[1..] {
        let mut arranged =
            usual(F32).masked(&arrangement.name(), Input::new(DType::Bool, &[2, 4, 3, 37]).arranged(arrangement));
        arranged.tensors = arranged.tensors.map(|input| input.arranged(arrangement));
        let outputs =
            if arrangement == Arrangement::Expanded { OutputForm::Inferred } else { OutputForm::Given(arrangement) };
        cases.push(arranged.case().outputs(outputs));
    }
    let no_second_row = Input::new(DType::Bool, &[3, 1]).filled(|draw| (draw.index[0] != 1).into());
    let dropping =
        |builder: Builder, dropout_p| Builder { dropout_p, ..builder.named(&format!("dropout={dropout_p}")) };
    let one_head = |input: Input| Input::new(input.dtype, &[2, 2, input.shape[2], input.shape[3]]);
    let reshaped =
        |what, position, shape: &[usize]| usual(F32).changed(what, position, |_| Input::new(F32, shape)).case();
    cases.extend([
        usual(BF16).masked("row-with-no-key", no_second_row).case(),
        usual(F32).masked("additive", additive(F32, &[2, 1, 3, 37], f64::NEG_INFINITY)).case(),
        usual(F32).masked("additive-lowest", additive(F32, &[2, 1, 1, 37], f32::MIN.into())).case(),
        usual(DType::F16).masked("additive", additive(DType::F16, &[4, 3, 37], -65504.0)).case(),
        usual(BF16).masked("additive-f32", additive(F32, &[3, 37], f64::NEG_INFINITY)).case(),
        usual(F32).causal().masked("masked", Input::new(DType::Bool, &[2, 1, 1, 37])).case(),
        Builder { scale: Some(-0.2), ..usual(F32).named("negative-scale") }.case(),
        dropping(builder(BF16, [40, 70], [16, 16]), 0.3).case(),
        dropping(usual(F32), 0.5).case(),
        dropping(usual(F32), 1.0).case(),
        builder(DType::F16, [150, 140], [64, 64]).causal().changed("ungrouped", 0, one_head).case(),
        builder(BF16, [1, 600], [128, 128]).case(),
        builder(BF16, [40, 70], [16, 16]).causal().case().sweep_heuristics(),
        usual(DType::I32).case().refused("query"),
        reshaped("rank", 0, &[4, 3, 16]).refused("query"),
        reshaped("heads", 0, &[2, 3, 3, 16]).refused("key"),
        reshaped("size", 0, &[2, 4, 3, 8]).refused("key"),
        reshaped("length", 2, &[2, 2, 36, 16]).refused("value"),
        usual(F32).masked("mask-shape", Input::new(F32, &[3, 36])).case().refused("mask"),
        usual(F32).masked("mask-dtype", Input::new(DType::I32, &[3, 37])).case().refused("mask"),
        dropping(usual(F32), 1.5).case().refused("dropout_p"),
    ]);
    cases
}

pub(super) fn forward() -> Vec<Case> {
    let usual = Builder::new(false, F32, [3, 37], [16, 16]);
    let unwritten = |input: Input| input.filled(|draw| if draw.index[2] < 20 { draw.uniform() } else { f64::NAN });
    let written = Input::new(DType::Bool, &[37]).filled(|draw| (draw.index[0] < 20).into());
    let split =
        |builder: Builder| builder.named("split").case().pin("attention", "SPLITS", 4).pin("attention", "STEP", 16);
    let own = [
        split(usual.clone().changed("nan-keys", 1, unwritten).masked("hidden", written)).effort(Effort::Quick),
        split(usual.clone().changed("nan-keys", 1, unwritten)),
        split(usual.clone().causal()),
        Builder { scale: Some(30.0), ..usual.named("large-scores") }.case(),
    ];
    shared(false).into_iter().chain(own).collect()
}

pub(super) fn backward() -> Vec<Case> {
    shared(true)
}
