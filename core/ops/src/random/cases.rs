//! The conformance cases of the random family.

use gemcut_runtime::{Arrangement, Case, DType, Effort, OutputForm, Philox, Value};

const SEED: u64 = 0x0123_4567_89ab_cdef;
/// Counters of seed 0 at which a word that sets a radius is 0, and is 0xFFFFFFFF. Found by search.
const EXTREME_COUNTERS: [(&str, u64); 2] = [("largest-radius", 3230741590), ("smallest-radius", 2024541361)];

fn case(name: &str, dtype: DType, size: &[i64], generator: Philox) -> Case {
    Case::new(format!("{dtype}/{name}")).ints(size).value(Value::Generator(generator)).value(Value::DType(dtype))
}

pub(super) fn randn() -> Vec<Case> {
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

#[test]
fn the_extreme_counters_hold_the_extreme_words() {
    for ((_, counter), word) in EXTREME_COUNTERS.into_iter().zip([0, u32::MAX]) {
        let words = super::philox(0, counter.into());
        assert!(words[0] == word || words[2] == word, "{words:x?}");
    }
}
