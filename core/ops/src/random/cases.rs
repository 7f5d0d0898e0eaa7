//! The conformance cases of the random family.

use gemcut_runtime::{Arrangement, Case, DType, Effort, Input, OutputForm, Philox, Value};

const SEED: u64 = 0x0123_4567_89ab_cdef;
/// Counters of seed 0 at which a word that sets a radius is 0, and is 0xFFFFFFFF. Found by search.
const EXTREME_COUNTERS: [(&str, u64); 2] = [("largest-radius", 3230741590), ("smallest-radius", 2024541361)];

fn case(name: &str, dtype: DType, size: &[i64], generator: Philox) -> Case {
    Case::new(format!("{dtype}/{name}")).ints(size).value(Value::Generator(generator)).value(Value::DType(dtype))
}

/// For `rand` and `randn`.
pub(super) fn standard() -> Vec<Case> {
    let start = Philox::new(SEED, 7);
    let mut cases = Vec::new();
    for &dtype in DType::FLOATS {
        for count in [0, 1, 3, 15, 16, 1023, 1025, 100_003] {
            let effort = if count == 1025 || count == 0 { Effort::Quick } else { Effort::Normal };
            cases.push(case(&count.to_string(), dtype, &[count], start).effort(effort));
        }
        for (name, counter) in EXTREME_COUNTERS {
            cases.push(case(name, dtype, &[4], Philox::new(0, counter)).effort(Effort::Quick));
        }
    }
    for &arrangement in Arrangement::ALL {
        let case = case(&format!("out-{}", arrangement.name()), DType::F32, &[3, 5, 7], start);
        let case = case.outputs(OutputForm::Given(arrangement)).effort(Effort::Quick);
        cases.push(if arrangement == Arrangement::Expanded { case.refused("out") } else { case });
    }
    cases.extend([
        case("0-d", DType::F32, &[], start),
        case("offset-across-2^32", DType::F32, &[300], Philox::new(SEED, (1 << 32) - 21)),
        case("offset-across-2^64", DType::F32, &[300], Philox::new(u64::MAX, u64::MAX - 21)),
        case("sweep", DType::F32, &[70_001], start).sweep_heuristics(),
        case("past-2^31", DType::F32, &[(1 << 31) + 5], start).effort(Effort::Large),
        case("past-2^32", DType::BF16, &[(1 << 32) + 5], start).effort(Effort::Large),
        case("refused/negative-size", DType::F32, &[2, -1], start).refused("size"),
        case("refused/overflowing-size", DType::F32, &[1 << 40, 1 << 40], start).refused("size"),
        case("refused/too-many-dimensions", DType::F32, &[1; 65], start).refused("size"),
        case("refused/integers", DType::I32, &[2], start).refused("dtype"),
    ]);
    cases
}

fn with_numbers(dtype: DType, count: i64, numbers: [f64; 2]) -> Case {
    let case = Case::new(format!("{dtype}/{count}/{numbers:?}").replace(' ', "")).ints(&[count]);
    let rest = [Value::Generator(Philox::new(SEED, 7)), Value::DType(dtype)];
    numbers.map(Value::Float).into_iter().chain(rest).fold(case, Case::value)
}

fn each_dtype(numbers: &[[f64; 2]]) -> Vec<Case> {
    let cases =
        DType::FLOATS.iter().flat_map(|&dtype| numbers.iter().map(move |&each| with_numbers(dtype, 2051, each)));
    let mut cases: Vec<_> = cases.collect();
    cases.extend([
        with_numbers(DType::F32, 0, numbers[0]),
        with_numbers(DType::F32, 37, numbers[0]).outputs(OutputForm::Given(Arrangement::Sliced)).effort(Effort::Quick),
        with_numbers(DType::BF16, (1 << 31) + 5, numbers[0]).effort(Effort::Large),
        with_numbers(DType::F32, -1, numbers[0]).refused("size"),
        with_numbers(DType::I32, 1, numbers[0]).refused("dtype"),
    ]);
    cases
}

pub(super) fn uniform() -> Vec<Case> {
    let mut cases = each_dtype(&[[-0.3, 2.1], [-7.0, 0.0], [100.0, 100.6], [1.5, 1.5]]);
    cases.extend([
        with_numbers(DType::F16, 1, [-1e5, 0.0]).refused("from"),
        with_numbers(DType::F32, 1, [0.0, f64::NAN]).refused("to"),
        with_numbers(DType::F32, 1, [1.0, 0.0]).refused("to"),
        with_numbers(DType::F32, 1, [-3e38, 3e38]).refused("to"),
    ]);
    cases
}

pub(super) fn normal() -> Vec<Case> {
    let mut cases = each_dtype(&[[-0.3, 2.1], [1000.0, 0.02], [1.5, 0.0]]);
    cases.extend([-1.0, f64::NAN].map(|std| with_numbers(DType::F32, 1, [0.0, std]).refused("std")));
    cases
}

pub(super) fn dropout() -> Vec<Case> {
    let case = |name: &str, input: Input, p: f64| {
        let case = Case::new(format!("{}/{name}/p={p}", input.dtype)).tensor(input);
        case.value(Value::Float(p)).value(Value::Generator(Philox::new(SEED, (1 << 32) - 21)))
    };
    let mut cases = Vec::new();
    for &dtype in DType::FLOATS {
        cases.extend([0, 3, 16].map(|count| case(&count.to_string(), Input::new(dtype, &[count]), 0.5)));
        cases.push(case("2051", Input::new(dtype, &[2051]), 0.1).effort(Effort::Quick));
        let specials = Input::new(dtype, &[64]).filled(|draw| [f64::NAN, f64::INFINITY, -0.0, 6e4][draw.index[0] % 4]);
        cases.extend([0.0, 0.5, 1.0].map(|p| case("specials", specials.clone(), p)));
    }
    let usual = Input::new(DType::F32, &[3, 5, 28]);
    for &arrangement in Arrangement::ALL {
        cases.push(case(&format!("input-{}", arrangement.name()), usual.clone().arranged(arrangement), 0.3));
        let into =
            case(&format!("out-{}", arrangement.name()), usual.clone(), 0.3).outputs(OutputForm::Given(arrangement));
        cases.push(if arrangement == Arrangement::Expanded { into.refused("out") } else { into });
    }
    cases.extend([
        case("0-d", Input::new(DType::F32, &[]), 0.2),
        case("sweep", Input::new(DType::F32, &[20_001]), 0.7).sweep_heuristics(),
        case("past-2^31", Input::new(DType::BF16, &[(1 << 31) + 5]), 0.1).effort(Effort::Large),
        case("refused", Input::new(DType::I32, &[2]), 0.5).refused("input"),
    ]);
    cases.extend([-0.1, 1.1, f64::NAN].map(|p| case("refused", usual.clone(), p).refused("p")));
    cases
}

#[test]
fn the_extreme_counters_hold_the_extreme_words() {
    for ((_, counter), word) in EXTREME_COUNTERS.into_iter().zip([0, u32::MAX]) {
        let words = super::philox::philox(0, counter.into());
        assert!(words[0] == word || words[2] == word, "{words:x?}");
    }
}
