//! The conformance cases of the copy ops that are not windows.

use gemcut_runtime::{Arrangement, Case, DType, Draw, Effort, Input, OutputForm, Value};

/// A dtype of each size.
pub(super) const SIZED: [DType; 4] = [DType::U8, DType::BF16, DType::F32, DType::I64];

/// The same call into a given output.
pub(super) fn into(case: Case, arrangement: Arrangement) -> Case {
    let case = case.outputs(OutputForm::Given(arrangement));
    if arrangement == Arrangement::Expanded { case.refused("out") } else { case }
}

fn case(name: String, input: Input, src: Input, dim: i64, index: i64) -> Case {
    Case::new(name).tensor(input).tensor(src).value(Value::Int(dim)).value(Value::Int(index))
}

fn tensors(dtype: DType, shape: &[usize], dim: i64) -> (Input, Input) {
    let mut slice = shape.to_vec();
    slice.remove(dim.rem_euclid(shape.len() as i64) as usize);
    (Input::new(dtype, shape), Input::new(dtype, &slice))
}

fn plain(dtype: DType, shape: &[usize], dim: i64, index: i64) -> Case {
    let size: Vec<_> = shape.iter().map(usize::to_string).collect();
    let (input, src) = tensors(dtype, shape, dim);
    case(format!("{dtype}/{}/dim={dim}/index={index}", size.join("x")), input, src, dim, index)
}

pub(super) fn specials(draw: Draw<'_>) -> f64 {
    [f64::NAN, f64::INFINITY, -f64::INFINITY, -0.0, 1e-310, 1e-40, 1e-7, 65520.0][draw.bits as usize % 8]
}

pub(super) fn select_scatter() -> Vec<Case> {
    let mut cases = Vec::new();
    for &dtype in DType::ALL {
        cases.push(plain(dtype, &[5, 48], 0, 3).effort(Effort::Quick));
        cases.push(plain(dtype, &[37, 3], -1, -1).effort(Effort::Quick));
        cases.push(plain(dtype, &[3, 7, 33], 1, 0));
        // Each dtype is converted from, and to, a float and an integer.
        for other in [DType::F32, DType::I16].into_iter().filter(|&other| other != dtype) {
            for (to, from) in [(dtype, other), (other, dtype)] {
                let mut src = Input::new(from, &[40]);
                if from.is_float() {
                    src = src.filled(|draw| (draw.uniform() * 100.0).max(-2.9));
                }
                cases.push(case(format!("{to}/from-{from}"), Input::new(to, &[3, 40]), src, 0, 1));
            }
        }
    }
    cases.sort_by(|a, b| a.name.cmp(&b.name));
    cases.dedup_by(|a, b| a.name == b.name);
    for &dtype in DType::FLOATS {
        let (input, src) = tensors(dtype, &[3, 40], 0);
        cases.push(case(format!("{dtype}/specials"), input.clone().filled(specials), src.filled(specials), 0, 1));
        cases.push(case(
            format!("{dtype}/specials-from-f32"),
            input,
            Input::new(DType::F32, &[40]).filled(specials),
            0,
            1,
        ));
    }
    let out_of_range = Input::new(DType::F32, &[40]).filled(|draw| [f64::NAN, 1e30, -1e30, 3e9][draw.index[0] % 4]);
    for dtype in [DType::I64, DType::I32] {
        cases.push(case(format!("{dtype}/out-of-range"), Input::new(dtype, &[3, 40]), out_of_range.clone(), 0, 1));
    }
    for dim in 0..3 {
        for &arrangement in Arrangement::ALL {
            let name = |what: &str| format!("f32/{what}-{}/dim={dim}", arrangement.name());
            let (input, src) = tensors(DType::F32, &[4, 5, 12], dim);
            let effort = if dim == 1 { Effort::Quick } else { Effort::Normal };
            cases.push(case(name("input"), input.clone().arranged(arrangement), src.clone(), dim, 2).effort(effort));
            cases.push(case(name("src"), input.clone(), src.clone().arranged(arrangement), dim, 2));
            let into = |what, input, outputs| case(name(what), input, src.clone(), dim, 2).outputs(outputs);
            let forms = [
                into("out", input.clone(), OutputForm::Given(arrangement)),
                into("in-place", input.arranged(arrangement), OutputForm::InPlace(0)),
            ];
            cases.extend(
                forms.map(|case| if arrangement == Arrangement::Expanded { case.refused("out") } else { case }),
            );
        }
    }
    let shapes: [(&[usize], i64, i64); 10] = [
        (&[1], 0, 0),
        (&[7], -1, 4),
        (&[3, 0], 0, 1),
        (&[1, 9], 0, 0),
        (&[9, 1], 1, 0),
        (&[2, 1023], 0, 1),
        (&[1025, 2], 1, 0),
        (&[300, 1031], 0, 299),
        (&[2, 3, 2, 1, 2, 3, 2, 2], 4, -2),
        (&[1; 64], 63, 0),
    ];
    cases.extend(shapes.map(|(shape, dim, index)| plain(DType::F32, shape, dim, index)));
    cases.push(plain(DType::F32, &[33, 301], 1, 7).sweep_heuristics());
    cases.push(plain(DType::U8, &[3, (1 << 30) + 1], 0, 2).effort(Effort::Large));
    cases.push(plain(DType::U8, &[(1 << 22) + 1, 1025], 1, 1024).effort(Effort::Large));

    let refused = |argument, why: &str, input: &[usize], src: &[usize], dim, index| {
        case(format!("refused/{why}"), Input::new(DType::F32, input), Input::new(DType::F32, src), dim, index)
            .refused(argument)
    };
    cases.extend([
        refused("input", "0-d", &[], &[], 0, 0),
        refused("dim", "dim", &[2, 3], &[3], 2, 0),
        refused("dim", "lowest-dim", &[2, 3], &[3], i64::MIN, 0),
        refused("index", "index", &[2, 3], &[3], 0, 2),
        refused("index", "negative-index", &[2, 3], &[3], 0, -3),
        refused("index", "empty-dim", &[0, 3], &[3], 0, 0),
        refused("src", "small-src", &[2, 3], &[2], 0, 0),
        refused("src", "broadcast-src", &[2, 3], &[1], 0, 0),
    ]);
    cases
}

pub(super) fn arange() -> Vec<Case> {
    let case = |dtype: DType, range: [f64; 3]| {
        let case = Case::new(format!("{dtype}/{range:?}").replace(' ', ""));
        range.map(Value::Float).into_iter().fold(case, Case::value).value(Value::DType(dtype))
    };
    let mut cases = Vec::new();
    for &dtype in DType::ALL.iter().filter(|&&dtype| dtype != DType::Bool) {
        cases.push(case(dtype, [0.0, 301.0, 1.0]).effort(Effort::Quick));
        cases.extend([[5.0, 5.0, 1.0], [7.0, 8.0, 3.0], [100.0, -3.0, -7.0]].map(|range| case(dtype, range)));
        cases.extend(dtype.is_float().then(|| case(dtype, [-1.05, 30.0, 0.1])));
    }
    for &arrangement in Arrangement::ALL {
        let mut case = into(case(DType::I64, [3.0, 80.0, 2.0]), arrangement);
        case.name = format!("i64/out-{}", arrangement.name());
        cases.push(case);
    }
    cases.extend([
        case(DType::I64, [-4e15, 4e15, 1e14 + 1.0]),
        case(DType::F32, [0.0, 9001.0, 1.0]).sweep_heuristics(),
        case(DType::U8, [0.0, 2147483700.0, 1.0]).effort(Effort::Large),
        case(DType::Bool, [0.0, 1.0, 1.0]).refused("dtype"),
        case(DType::I32, [0.5, 3.0, 1.0]).refused("start"),
        case(DType::I64, [0.0, 1e16, 1e15]).refused("end"),
        case(DType::F32, [0.0, f64::NAN, 1.0]).refused("end"),
        case(DType::F64, [0.0, 1e300, 1e-300]).refused("end"),
        case(DType::F32, [0.0, 1.0, 0.0]).refused("step"),
        case(DType::F32, [0.0, 1.0, -1.0]).refused("step"),
    ]);
    cases
}

pub(super) fn cat() -> Vec<Case> {
    let joined = |name: String, dim, tensors: &[Input]| {
        tensors.iter().cloned().fold(Case::new(name).value(Value::Int(dim)), Case::tensor)
    };
    let plain = |dtype: DType, dim: i64, shapes: &[&[usize]]| {
        let tensors: Vec<_> = shapes.iter().map(|shape| Input::new(dtype, shape)).collect();
        joined(format!("{dtype}/{shapes:?}/dim={dim}").replace(' ', ""), dim, &tensors)
    };
    let mut cases = Vec::new();
    for &dtype in DType::ALL {
        cases.push(plain(dtype, 0, &[&[5, 48], &[2, 48]]).effort(Effort::Quick));
        // Between them, these widths take every size of word.
        cases.push(plain(dtype, -1, &[16, 8, 4, 2, 1, 17].map(|width| [37, width]).each_ref().map(|shape| &shape[..])));
    }
    for dtype in [DType::F64, DType::F32, DType::I16] {
        let sources = DType::ALL.iter().filter(|other| other.promote(dtype) == dtype);
        let tensors: Vec<_> = sources.map(|&other| Input::new(other, &[3, 9])).collect();
        cases.push(joined(format!("{dtype}/promoted"), 1, &tensors));
    }
    let halves = [DType::F16, DType::BF16].map(|dtype| Input::new(dtype, &[40]).filled(specials));
    cases.push(joined("f32/from-halves".into(), 0, &halves));
    let usual = Input::new(DType::F32, &[4, 5, 12]);
    for (dim, &arrangement) in (0..3).flat_map(|dim| Arrangement::ALL.iter().map(move |each| (dim, each))) {
        let name = |what: &str| format!("f32/{what}-{}/dim={dim}", arrangement.name());
        cases.push(joined(name("input"), dim, &[usual.clone(), usual.clone().arranged(arrangement)]));
        cases.push(into(joined(name("out"), dim, &[usual.clone(), usual.clone()]), arrangement));
    }
    let many: Vec<_> = (0..70).map(|number| Input::new(DType::F32, &[3, number % 6])).collect();
    let deep = Input::new(DType::F32, &[2, 3, 2, 3, 2, 3]).arranged(Arrangement::Transposed);
    cases.extend([
        joined("f32/many".into(), 1, &many),
        joined("f32/many-deep".into(), 2, &vec![deep; 20]),
        plain(DType::F32, 0, &[&[1]]),
        plain(DType::F32, 0, &[&[0], &[0]]),
        plain(DType::F32, -2, &[&[0], &[2, 3, 1, 8]]),
        plain(DType::F32, 1, &[&[0, 2], &[0, 3]]),
        plain(DType::F32, 1, &[&[9001, 1], &[9001, 3]]),
        plain(DType::F32, 1, &[&[3, 7001], &[3, 9003]]),
        plain(DType::F32, 0, &[&[5, 1028], &[3, 1028]]).sweep_heuristics(),
        plain(DType::U8, 1, &[&[2, 1 << 30], &[2, 3], &[2, 13]]).effort(Effort::Large),
        plain(DType::F32, 0, &[]).refused("tensors"),
        plain(DType::F32, 0, &[&[2], &[]]).refused("tensors"),
        plain(DType::F32, 0, &[&[2, 3], &[2, 4]]).refused("tensors"),
        plain(DType::F32, 0, &[&[2, 3], &[3]]).refused("tensors"),
        plain(DType::F32, 2, &[&[2, 3]]).refused("dim"),
    ]);
    cases
}
