//! The cases of `select_scatter`.

use gemcut_runtime::{Arrangement, Case, DType, Effort, Input, OutputForm, Value};

use super::shared::specials;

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

pub fn select_scatter() -> Vec<Case> {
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
