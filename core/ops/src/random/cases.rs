//! The conformance cases of the random family.

use gemcut_runtime::{Arrangement, Case, DType, Effort, Input, OutputForm, Philox, Value};

use crate::common::name_of;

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

/// A case of an op whose arguments are a size, then `parameters`, a generator and a dtype.
fn drawn(name: &str, dtype: DType, size: &[i64], parameters: impl FnOnce(Case) -> Case) -> Case {
    let case = parameters(Case::new(format!("{dtype}/{name}")).ints(size));
    case.value(Value::Generator(Philox::new(SEED, (1 << 32) - 21))).value(Value::DType(dtype))
}

pub(super) fn exponential() -> Vec<Case> {
    let case = |dtype, lambd: f64| drawn(&format!("lambd={lambd}"), dtype, &[2051], |case| case.value(lambd.into()));
    let mut cases: Vec<_> = DType::FLOATS.iter().map(|&dtype| case(dtype, 0.7).effort(Effort::Quick)).collect();
    for (name, counter) in EXTREME_COUNTERS {
        cases.push(Case::new(name).ints(&[4]).value(1.0.into()).value(Value::Generator(Philox::new(0, counter))));
    }
    cases.extend([
        case(DType::F16, 1e7),
        case(DType::F32, f64::INFINITY),
        case(DType::F32, 1.0).outputs(OutputForm::Given(Arrangement::Sliced)),
        case(DType::F32, 0.0).refused("lambd"),
        case(DType::I32, 1.0).refused("dtype"),
    ]);
    cases
}

pub(super) fn randint() -> Vec<Case> {
    let case = |dtype, low: i64, high: i64| {
        drawn(&format!("{low}..{high}"), dtype, &[7, 147], |case| case.value(low.into()).value(high.into()))
    };
    vec![
        case(DType::I64, -3, 50_000).effort(Effort::Quick),
        case(DType::I64, i64::MIN, i64::MAX),
        case(DType::I64, -5, 3 << 61),
        case(DType::I32, 7, 8).effort(Effort::Quick),
        case(DType::I32, i32::MIN.into(), 1 << 31).outputs(OutputForm::Given(Arrangement::Transposed)),
        case(DType::U8, 0, 256),
        case(DType::Bool, 0, 2),
        case(DType::F32, -9, 9),
        case(DType::BF16, 257, 1000),
        case(DType::I64, 3, 3).refused("high"),
        case(DType::U8, -1, 3).refused("low"),
        case(DType::Bool, 0, 3).refused("high"),
        case(DType::F16, 0, 100_000).refused("high"),
    ]
}

pub(super) fn bernoulli() -> Vec<Case> {
    let number = |dtype, p: f64| drawn(&format!("p={p}"), dtype, &[7, 147], |case| case.value(p.into()));
    let tensor = |name: &str, p: Input| drawn(name, DType::F32, &[7, 147], |case| case.tensor(p));
    let chances = |dtype, shape: &[usize]| Input::new(dtype, shape).filled(|draw| (draw.bits % 9) as f64 / 8.0);
    let one_nan = chances(DType::F32, &[147]).filled(|draw| if draw.index[0] == 100 { f64::NAN } else { 0.5 });
    vec![
        number(DType::F32, 0.3).effort(Effort::Quick),
        number(DType::F32, 0.0),
        number(DType::F32, 1.0),
        number(DType::Bool, 0.5),
        number(DType::I64, 0.5),
        number(DType::BF16, 0.9).outputs(OutputForm::Given(Arrangement::Transposed)),
        tensor("each", chances(DType::F32, &[7, 147])).effort(Effort::Quick),
        tensor("transposed", chances(DType::F64, &[7, 147]).arranged(Arrangement::Transposed)),
        tensor("broadcast", chances(DType::F16, &[7, 1])),
        number(DType::F32, 1.5).bad_index("p"),
        tensor("nan", one_nan).bad_index("p"),
        tensor("refused/shape", chances(DType::F32, &[2, 147])).refused("p"),
        tensor("refused/integers", chances(DType::I32, &[147])).refused("p"),
    ]
}

pub(super) fn multinomial() -> Vec<Case> {
    let case = |name: &str, input: Input, samples: i64, replacement: bool| {
        let case = Case::new(format!("{}/{name}{samples}/replacement={replacement}", name_of(&input))).tensor(input);
        case.value(samples.into()).value(Value::Generator(Philox::new(SEED, (1 << 32) - 21))).value(replacement.into())
    };
    // About a third are zero.
    let weights = |dtype, shape: &[usize]| Input::new(dtype, shape).filled(|draw| (draw.uniform() + 0.3).max(0.0));
    let with =
        |values: &'static [f64]| weights(DType::F32, &[3, 35]).filled(|draw| values[draw.index[1] % values.len()]);
    let mut cases = Vec::new();
    for replacement in [false, true] {
        let case = |name, input, samples| case(name, input, samples, replacement);
        cases.extend(DType::FLOATS.iter().map(|&dtype| case("", weights(dtype, &[3, 101]), 9).effort(Effort::Quick)));
        let transposed = weights(DType::F32, &[5, 33]).arranged(Arrangement::Transposed);
        let one_hot = weights(DType::F16, &[2, 50_000]).filled(|draw| if draw.index[1] == 49_001 { 6e-8 } else { 0.0 });
        cases.extend([
            case("", weights(DType::F32, &[70]), 70),
            case("", weights(DType::F32, &[0, 5]), 2),
            case("", transposed, 4).outputs(OutputForm::Given(Arrangement::Transposed)),
            case("one-hot/", one_hot, 2),
            case("extremes/", with(&[0.0, 3e38, 1e-45, 1.0, 3e38]), 35),
            case("subnormal/", with(&[1e-45, 0.0, 4e-45]), 30),
            case("sweep/", weights(DType::F32, &[2, 3001]), 40).sweep_heuristics(),
            case("negative/", with(&[1.0, 2.0, -0.5]), 2).bad_index("input"),
            case("nan/", with(&[1.0, f64::NAN]), 2).bad_index("input"),
            case("infinite/", with(&[1.0, f64::INFINITY]), 2).bad_index("input"),
            case("zeros/", with(&[0.0]), 2).bad_index("input"),
        ]);
    }
    cases.extend([
        case("", weights(DType::F32, &[9, 1000]), 1, false),
        case("ones/", weights(DType::F32, &[3, 1]).filled(|_| 1.0), 300, true),
        case("", weights(DType::F32, &[5]), 6, false).refused("num_samples"),
        case("", weights(DType::F32, &[5]), 0, true).refused("num_samples"),
        case("", weights(DType::F32, &[2, 0]), 1, true).refused("input"),
        case("", weights(DType::F32, &[2, 2, 2]), 1, true).refused("input"),
        case("", weights(DType::I32, &[5]), 1, true).refused("input"),
    ]);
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
