//! The cases of `cat`.

use gemcut_runtime::{Arrangement, Case, DType, Effort, Input, Value};

use super::shared::{into, specials};

pub fn cat() -> Vec<Case> {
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
