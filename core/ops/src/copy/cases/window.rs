//! The conformance cases of the ops that are windows.

use gemcut_runtime::{Arrangement, Case, DType, Effort, Input, OutputForm, Value};

use super::shared::{SIZED, into, specials};

fn f32s(shape: &[usize]) -> Input {
    Input::new(DType::F32, shape)
}

fn with_ints(case: Case, values: &[i64]) -> Case {
    values.iter().fold(case, |case, &value| case.value(Value::Int(value)))
}

/// One call, with a source of `shape` in each size of dtype and each arrangement, and into each arrangement.
fn kinds(shape: &[usize], call: impl Fn(String, Input) -> Case) -> Vec<Case> {
    let mut cases = SIZED.map(|dtype| call(format!("{dtype}/usual"), Input::new(dtype, shape))).to_vec();
    cases.push(call("f32/specials".into(), f32s(shape).filled(specials)).effort(Effort::Quick));
    for &arrangement in Arrangement::ALL {
        cases.push(call(format!("f32/source-{}", arrangement.name()), f32s(shape).arranged(arrangement)));
        cases.push(into(call(format!("f32/out-{}", arrangement.name()), f32s(shape)), arrangement));
    }
    cases
}

pub fn constant_pad_nd() -> Vec<Case> {
    let call = |name: String, input, pad: &[i64]| Case::new(name).tensor(input).ints(pad).value(Value::Float(-2.5));
    let plain = |dtype, shape: &[usize], pad: &[i64]| {
        call(format!("{dtype}/{shape:?}/pad={pad:?}").replace(' ', ""), Input::new(dtype, shape), pad)
    };
    let mut cases = kinds(&[3, 5, 24], |name, input| call(name, input, &[8, 3, -1, 2]));
    let calls: [(&[usize], &[i64]); 12] = [
        (&[], &[]),
        (&[0], &[2, 1]),
        (&[4, 0], &[0, 1, 1, 0]),
        (&[5], &[-5, 1]),
        (&[5], &[-2, -3]),
        (&[1, 1], &[0, 0, 0, 1]),
        (&[70, 3], &[0, 1]),
        (&[4, 32], &[-8, -8]),
        (&[4, 32], &[8, 16]),
        (&[4, 6, 16], &[0, 0, 1, -2]),
        (&[2, 3, 17, 19], &[1, 1, 1, 1]),
        (&[2, 3, 2, 3, 2], &[1, 0, 0, 1, -1, 2, 1, 1, 2, -1]),
    ];
    cases.extend(calls.map(|(shape, pad)| plain(DType::BF16, shape, pad)));
    cases.extend([
        plain(DType::Bool, &[3, 9], &[1, 2]),
        plain(DType::F32, &[33, 301], &[3, 1, 1, 0]).sweep_heuristics(),
        plain(DType::U8, &[(1 << 21) + 1, 1023], &[1, 1]).effort(Effort::Large),
    ]);
    let refused: [&[i64]; 5] = [&[1], &[1; 4], &[-3, -3], &[i64::MIN; 2], &[i64::MAX; 2]];
    cases.extend(refused.map(|pad| plain(DType::F32, &[5], pad).refused("pad")));
    cases
}

pub fn flip() -> Vec<Case> {
    let plain = |dtype, shape: &[usize], dims: &[i64]| {
        Case::new(format!("{dtype}/{shape:?}/dims={dims:?}").replace(' ', ""))
            .tensor(Input::new(dtype, shape))
            .ints(dims)
    };
    let mut cases = kinds(&[3, 5, 24], |name, input| Case::new(name).tensor(input).ints(&[0, -1]));
    let calls: [(&[usize], &[i64]); 8] = [
        (&[], &[-1]),
        (&[0, 3], &[0]),
        (&[4, 3], &[]),
        (&[1027], &[0]),
        (&[90, 3], &[1]),
        (&[5, 32], &[0]),
        (&[5, 32], &[1, 0]),
        (&[2, 3, 2, 3, 2], &[0, 2, 4]),
    ];
    cases.extend(calls.map(|(shape, dims)| plain(DType::BF16, shape, dims)));
    cases.extend([
        plain(DType::U8, &[(1 << 31) + 8], &[0]).effort(Effort::Large),
        plain(DType::F32, &[2, 3], &[1, -1]).refused("dims"),
        plain(DType::F32, &[2, 3], &[2]).refused("dims"),
    ]);
    cases
}

pub fn triangle() -> Vec<Case> {
    let call = |name: String, input, diagonal| with_ints(Case::new(name).tensor(input), &[diagonal]);
    let plain = |dtype, shape: &[usize], diagonal| {
        call(format!("{dtype}/{shape:?}/diagonal={diagonal}").replace(' ', ""), Input::new(dtype, shape), diagonal)
    };
    let mut cases = kinds(&[2, 19, 24], |name, input| call(name, input, 1));
    let shapes: [&[usize]; 7] = [&[0, 3], &[1, 1], &[3, 1, 9], &[3, 9, 1], &[70, 3], &[37, 37], &[2, 3, 4, 40]];
    for diagonal in [i64::MIN, -2, 0, 5, i64::MAX] {
        cases.extend(shapes.map(|shape| plain(DType::F32, shape, diagonal)));
    }
    for arrangement in [Arrangement::Contiguous, Arrangement::Transposed, Arrangement::Sliced] {
        let input = f32s(&[2, 19, 21]).arranged(arrangement);
        cases.push(call(format!("f32/in-place-{}", arrangement.name()), input, -1).outputs(OutputForm::InPlace(0)));
    }
    cases.push(plain(DType::U8, &[46341, 46343], 1).effort(Effort::Large));
    cases.push(plain(DType::F32, &[3], 0).refused("input"));
    cases
}

/// The full shape; `dim`, `start`, `end` and `step`; and the slice's shape.
type Slice = (&'static [usize], [i64; 4], &'static [usize]);

const USUAL: Slice = (&[3, 9, 24], [1, 2, -2, 1], &[3, 5, 24]);
const SLICES: [Slice; 11] = [
    (&[0, 3], [1, 0, 2, 1], &[0, 2]),
    (&[1], [0, 1, 1, 1], &[0]),
    (&[4, 7], [1, 5, 2, 1], &[4, 0]),
    (&[7], [0, i64::MIN, i64::MAX, 1], &[7]),
    (&[7], [0, -3, 9, i64::MAX], &[1]),
    (&[70, 3], [-1, 1, 3, 1], &[70, 2]),
    (&[70, 3], [0, 1, 70, 3], &[23, 3]),
    (&[5, 64], [1, 16, 48, 1], &[5, 32]),
    (&[5, 67], [1, 3, 60, 1], &[5, 57]),
    (&[5, 67], [1, 1, 67, 2], &[5, 33]),
    (&[3, 9, 16], [1, 1, 8, 3], &[3, 3, 16]),
];
const LARGE: Slice = (&[(1 << 21) + 1, 1025], [1, 1020, 1025, 2], &[(1 << 21) + 1, 3]);

/// `names` are those of the full tensor and of the slice.
fn slices(call: fn(String, &[usize], Input) -> Case, names: [&'static str; 2]) -> Vec<Case> {
    let plain = |dtype, (full, bounds, slice): Slice| {
        let name = format!("{dtype}/{full:?}/slice={bounds:?}").replace(' ', "");
        with_ints(call(name, full, Input::new(dtype, slice)), &bounds)
    };
    let mut cases = kinds(USUAL.2, |name, source| with_ints(call(name, USUAL.0, source), &USUAL.1));
    cases.extend(SLICES.map(|slice| plain(DType::BF16, slice)));
    cases.extend([
        plain(DType::U8, LARGE).effort(Effort::Large),
        plain(DType::F32, (&[], [0, 0, 1, 1], &[])).refused(names[0]),
        plain(DType::F32, (&[4], [0, 0, 3, 1], &[1])).refused(names[1]),
        plain(DType::F32, (&[4], [1, 0, 3, 1], &[3])).refused("dim"),
        plain(DType::F32, (&[4], [0, 0, 3, 0], &[3])).refused("step"),
    ]);
    cases
}

fn gradient(name: String, full: &[usize], grad: Input) -> Case {
    Case::new(name).tensor(grad).ints(&full.iter().map(|&size| size as i64).collect::<Vec<_>>())
}

pub fn slice_backward() -> Vec<Case> {
    slices(gradient, ["input_sizes", "grad_output"])
}

pub fn slice_scatter() -> Vec<Case> {
    let call = |name, full: &[usize], src: Input| Case::new(name).tensor(Input::new(src.dtype, full)).tensor(src);
    let mut cases = slices(call, ["input", "src"]);
    let usual = |name: String, input, src| with_ints(Case::new(name).tensor(input).tensor(src), &USUAL.1);
    for &arrangement in Arrangement::ALL {
        let input = f32s(USUAL.0).arranged(arrangement);
        let case = |what: &str| usual(format!("f32/{what}-{}", arrangement.name()), input.clone(), f32s(USUAL.2));
        cases.push(case("input"));
        cases.extend((arrangement != Arrangement::Expanded).then(|| case("in-place").outputs(OutputForm::InPlace(0))));
    }
    for (to, from) in [(DType::BF16, DType::F32), (DType::F32, DType::I16), (DType::Bool, DType::F16)] {
        cases.push(usual(format!("{to}/from-{from}"), Input::new(to, USUAL.0), Input::new(from, USUAL.2)));
    }
    cases.push(call("f32/defaults".into(), &[4, 5], f32s(&[4, 5])));
    cases
}

pub fn select_backward() -> Vec<Case> {
    let plain = |dtype, full: &[usize], at: [i64; 2], slice: &[usize]| {
        with_ints(gradient(format!("{dtype}/{full:?}/at={at:?}").replace(' ', ""), full, Input::new(dtype, slice)), &at)
    };
    let mut cases = kinds(&[3, 24], |name, grad| with_ints(gradient(name, &[3, 5, 24], grad), &[1, -2]));
    cases.extend([
        plain(DType::BF16, &[1], [0, 0], &[]),
        plain(DType::BF16, &[9], [-1, 4], &[]),
        plain(DType::BF16, &[3, 0], [0, 1], &[0]),
        plain(DType::BF16, &[70, 3], [1, 2], &[70]),
        plain(DType::BF16, &[5, 67], [1, 9], &[5]),
        plain(DType::BF16, &[5, 67], [0, 4], &[67]),
        plain(DType::U8, &[3, (1 << 30) + 1], [0, 2], &[(1 << 30) + 1]).effort(Effort::Large),
        plain(DType::F32, &[], [0, 0], &[]).refused("input_sizes"),
        plain(DType::F32, &[usize::MAX], [0, 0], &[]).refused("input_sizes"),
        plain(DType::F32, &[2, 3], [2, 0], &[3]).refused("dim"),
        plain(DType::F32, &[2, 3], [0, 2], &[3]).refused("index"),
        plain(DType::F32, &[2, 3], [0, 0], &[2]).refused("grad_output"),
    ]);
    cases
}
