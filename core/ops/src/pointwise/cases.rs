//! The conformance cases of the pointwise family. Every op meets hard values; a few stand for all in hard layouts.

use gemcut_runtime::{Arrangement, Case, DType, Draw, Effort, Input, OutputForm, Scalar, Value};

use super::entry::{Entry, Gives, Role};

const INF: f64 = f64::INFINITY;
const HARD_FLOATS: [f64; 16] =
    [f64::NAN, INF, -INF, 0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 3.0, -3.0, 1.0 / 16384.0, 24.0, -24.0, -96.0, 4096.0];
const HARD_INTEGERS: [i64; 16] =
    [0, 1, -1, 2, -2, 3, 7, -7, 31, 64, 127, -128, i32::MIN as i64, i32::MAX as i64, i64::MIN, i64::MAX];

/// Rows whose first 256 elements pair each hard value with each other, and whose others are random.
fn hard(dtype: DType, operand: usize) -> Input {
    let mut input = Input::new(dtype, &[7, 53]);
    input.fill = std::sync::Arc::new(move |draw: Draw<'_>| {
        let position = draw.index[0] * 53 + draw.index[1];
        let choice = [position, position / 16, draw.bits as usize][operand.min(2)] % 16;
        match (dtype.is_float(), position < 256) {
            _ if dtype == DType::Bool => Scalar::Int(draw.bits as i64 & 1),
            (true, true) => HARD_FLOATS[choice].into(),
            (true, false) => (draw.uniform() * [1.0, 8.0][position % 2]).into(),
            (false, true) => Scalar::Int(HARD_INTEGERS[choice]),
            (false, false) => Scalar::Int(draw.bits as i64 >> [0, 56][position % 2]),
        }
    });
    input
}

/// Subnormals, and the numbers whose exponentials are. A GPU's fast instructions flush both to zero.
fn subnormals() -> Input {
    Input::new(DType::F32, &[2, 200]).filled(|draw| match draw.index[0] {
        0 => draw.uniform() * 2f64.powi(-126 - draw.index[1] as i32 / 10),
        _ => -86.0 - draw.index[1] as f64 / 10.0,
    })
}

/// A call in which `tensor(position, dtype)` makes each tensor, or leaves its place to a number.
fn call(entry: &Entry, name: String, dtype: DType, tensor: impl Fn(usize, DType) -> Option<Input>) -> Case {
    let number = |position: usize| match dtype.is_float() || entry.rule.gives == Gives::Float {
        true => Value::Float([0.25, 0.25, 2.0, 1.5, 0.5, 0.0][position]),
        false => Value::Int(position as i64 + 1),
    };
    let add = |case: Case, (position, &(_, role, _)): (usize, &(&str, Role, Value<'static>))| {
        let dtype = if role == Role::Mask { DType::Bool } else { dtype };
        match tensor(position, dtype).filter(|_| role != Role::Setting) {
            Some(input) => case.tensor(input),
            None => case.value(number(position)),
        }
    };
    entry.operands.iter().enumerate().fold(Case::new(name), add)
}

pub(super) fn cases(entry: &Entry) -> Vec<Case> {
    let (rule, mut cases) = (entry.rule, Vec::new());
    // Where integers only turn into floats, one of them stands for all.
    let matters = |dtype: DType| rule.gives != Gives::Float || dtype.is_float() || dtype == DType::I8;
    // An infinite gradient times a slope that underflows is NaN in f32, and infinite in f64.
    let operand = |position: usize, dtype| match (hard(dtype, position), entry.operands[position].0) {
        (input, "grad_output") => input.clone().filled(move |draw| (input.fill)(draw).to_f64().clamp(-64.0, 64.0)),
        (input, _) => input,
    };
    let usual = if rule.takes.admits(DType::F32) { DType::F32 } else { DType::I32 };
    for &dtype in DType::ALL.iter().filter(|&&dtype| matters(dtype)) {
        let case = call(entry, format!("{dtype}/values"), dtype, |position, dtype| Some(operand(position, dtype)));
        let first = entry.operands.iter().find(|operand| operand.1 != Role::Mask).map_or("", |operand| operand.0);
        cases.push(match rule.takes.admits(dtype) {
            true => case.effort(if dtype == usual { Effort::Quick } else { Effort::Normal }),
            false => case.refused(first),
        });
    }
    let last = entry.operands.iter().rposition(|operand| operand.1 == Role::Value).unwrap_or(0);
    if last > 0 {
        let dtype = if usual == DType::F32 { DType::BF16 } else { DType::I16 };
        let tensor = |position, dtype| (position != last).then(|| operand(position, dtype));
        cases.push(call(entry, format!("{dtype}/number"), dtype, tensor));
    }
    if usual == DType::F32 && entry.operands.iter().filter(|operand| operand.1 != Role::Setting).count() == 1 {
        cases.push(call(entry, "f32/subnormals".into(), usual, |_, _| Some(subnormals())).effort(Effort::Quick));
    }
    match entry.name {
        "add" => cases.extend([layouts(entry), promotions(entry), sizes(entry)].concat()),
        "where" => cases.extend(layouts(entry)),
        "copy_" => cases.extend([layouts(entry), transposed_casts(entry)].concat()),
        "lt" => cases.extend(promotions(entry)),
        "clone" => cases.extend(casts()),
        _ => {}
    }
    cases
}

fn layouts(entry: &Entry) -> Vec<Case> {
    let mut cases = Vec::new();
    let shapes: [(DType, &[usize]); 4] =
        [(DType::F32, &[40, 3, 72]), (DType::F32, &[37, 45]), (DType::BF16, &[72, 40]), (DType::U8, &[5, 2, 3, 2, 7])];
    for ((dtype, shape), &arrangement) in
        shapes.into_iter().flat_map(|shape| std::iter::repeat(shape).zip(Arrangement::ALL))
    {
        let name = |what: &str| format!("{dtype}/rank-{}/{what}-{}", shape.len(), arrangement.name());
        let with = |what: &str, arranged: usize| {
            let arrangement = |position| if position == arranged { arrangement } else { Arrangement::Contiguous };
            call(entry, name(what), dtype, |position, dtype| {
                Some(Input::new(dtype, shape).arranged(arrangement(position)))
            })
        };
        cases.push(with("second", 1).effort(if shape.len() == 3 { Effort::Quick } else { Effort::Normal }));
        let written = usize::from(entry.name == "where");
        let forms = [
            with("out", usize::MAX).outputs(OutputForm::Given(arrangement)),
            with("in-place", written).outputs(OutputForm::InPlace(written)),
        ];
        cases.extend(forms.map(|case| if arrangement == Arrangement::Expanded { case.refused("out") } else { case }));
    }
    let broadcasts: [(&[usize], &[usize]); 6] = [
        (&[9, 48], &[48]),
        (&[9, 48], &[9, 1]),
        (&[9, 47], &[9, 1]),
        (&[3, 5, 16], &[]),
        (&[2, 3, 4, 5, 6, 2], &[3, 1, 5, 1, 2]),
        (&[3, 0], &[1]),
    ];
    let shaped = |name, first: &[usize], second: &[usize]| {
        call(entry, name, DType::F32, |position, dtype| {
            Some(Input::new(dtype, if position == 1 { second } else { first }))
        })
    };
    for (number, (first, second)) in broadcasts.into_iter().enumerate() {
        cases.push(shaped(format!("f32/broadcast-{number}"), first, second));
    }
    cases.push(shaped("refused/broadcast".into(), &[3, 4], &[3]).refused(entry.operands[1].0));
    cases
}

/// Each element size is transposed in tiles of its own, with or without a change of dtype.
fn transposed_casts(entry: &Entry) -> Vec<Case> {
    use DType::*;
    let case = |(from, to): (DType, DType)| {
        let source = Input::new(from, &[70, 37]).arranged(Arrangement::Transposed);
        let tensor = |position, _| Some(if position == 0 { Input::new(to, &[70, 37]) } else { source.clone() });
        call(entry, format!("{from}/transposed-to-{to}"), to, tensor)
    };
    [(U8, U8), (I64, I64), (F32, BF16), (F16, F32), (I8, I32), (F64, F32)].map(case).into()
}

fn promotions(entry: &Entry) -> Vec<Case> {
    use DType::*;
    let pairs = [(F16, BF16), (U8, I8), (I64, F16), (Bool, I32), (F32, F64)];
    let mixed = |(a, b): (DType, DType), what: &str, second: Input| {
        let tensor = |position, _| Some(if position == 0 { hard(a, 0) } else { second.clone() });
        call(entry, format!("{a}/with-{what}{b}"), Bool, tensor)
    };
    let both = |pair: (DType, DType)| [mixed(pair, "", hard(pair.1, 1)), mixed(pair, "0-d-", Input::new(pair.1, &[]))];
    let mut cases: Vec<_> = pairs.into_iter().flat_map(both).collect();
    cases.push(Case::new("i32/with-a-float").tensor(hard(I32, 0)).value(Value::Float(0.5)));
    cases.push(Case::new("f32/number-first").value(Value::Int(2)).tensor(hard(F32, 0)));
    cases.push(Case::new("refused/no-tensor").value(Value::Int(2)).value(Value::Int(3)).refused("input"));
    cases
}

fn sizes(entry: &Entry) -> Vec<Case> {
    let sized = |dtype: DType, shape: &[usize], second: Arrangement| {
        let name = format!("{dtype}/{shape:?}/{}", second.name()).replace(", ", "x").replace(['[', ']'], "");
        let arrangement = |position| if position == 1 { second } else { Arrangement::Contiguous };
        call(entry, name, dtype, |position, dtype| Some(Input::new(dtype, shape).arranged(arrangement(position))))
    };
    let flat = [1, 3, 1024, 1025, 300_001].map(|size| sized(DType::F32, &[size], Arrangement::Contiguous));
    let swept = [Arrangement::Contiguous, Arrangement::Sliced, Arrangement::Transposed];
    let swept = swept.map(|arrangement| sized(DType::F16, &[72, 136], arrangement).sweep_heuristics());
    let large = [[3, (1 << 30) + 1], [1 << 16, (1 << 15) + 8]]
        .into_iter()
        .zip([Arrangement::Contiguous, Arrangement::Expanded]);
    let large = large.map(|(shape, arrangement)| sized(DType::U8, &shape, arrangement).effort(Effort::Large));
    let odd = sized(DType::F32, &[71, 137], Arrangement::Transposed).sweep_heuristics();
    flat.into_iter().chain(swept).chain(large).chain([odd]).collect()
}

/// Each dtype is converted from, and to, a float and an integer.
fn casts() -> Vec<Case> {
    let pairs = DType::ALL.iter().flat_map(|&a| DType::ALL.iter().map(move |&b| (a, b)));
    let common = |dtype| [DType::F32, DType::I64].contains(&dtype);
    let cast = |(from, to)| Case::new(format!("{from}/to-{to}")).tensor(hard(from, 0)).value(Value::DType(to));
    let mut cases: Vec<_> = pairs.filter(|&(a, b)| a != b && (common(a) || common(b))).map(cast).collect();
    let powers_of_two = |draw: Draw<'_>| [1.0, -1.0, 1.4, -1.4][draw.index[0]] * 2f64.powi(draw.index[1] as i32);
    for to in [DType::I64, DType::I32, DType::I16, DType::I8, DType::U8] {
        let case = Case::new(format!("f32/out-of-range-to-{to}"));
        cases.push(case.tensor(Input::new(DType::F32, &[4, 70]).filled(powers_of_two)).value(Value::DType(to)));
    }
    cases
}
