//! The cases of `arange`.

use gemcut_runtime::{Arrangement, Case, DType, Effort, Value};

use super::shared::into;

pub fn arange() -> Vec<Case> {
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
