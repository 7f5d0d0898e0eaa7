//! Between them, the cases have every instruction.

use gemcut_expression::{Builder, Instruction, Term};
use gemcut_runtime::DType::{self, BF16, Bool, F16, F32, F64, I8, I64};
use gemcut_runtime::{Arrangement, Case, Effort, Input, OutputForm, Value};

use crate::common::name_of;

const FLOATS: &str = "let y = abs(y) * 0.4 + 0.3; fma(x, y, n) - copysign(y, x) / hypot(x, y) + atan2(x, y) + pow(y, x)
    + fmod(n, 0.75) + sqrt(y) + floor(x) + ceil(x) + trunc(x) + rint(x) + exp(x) + exp2(x) + expm1(x) + log(y) + log2(y)
    + log10(y) + log1p(y) + sin(x) + cos(x) + tan(x) + asin(y) + acos(y) + atan(x) + sinh(x) + cosh(x) + tanh(x)
    + asinh(x) + acosh(y + 1.0) + atanh(y) + erf(x) + erfc(x) + lgamma(y) + -x";
const SPECIAL: &str = "let y = abs(y) * 0.4 + 0.3;
    digamma(y) + zeta(n, y) + erfcx(x) + erf_inverse(y, 1.0 - y) + scaled_bessel_i(1.0, x)";
const INTEGERS: &str =
    "(x + y) * n - x / y + x % y ^ shift_left(x, y & 127) ^ shift_right(-x, y & 127) | gcd(x, y) & pow(x, y % 5)";
const CHOICE: &str = "select(x < y || (x == n) ^ (y <= 0.5) && x > 0.0, x, y)";

/// Of the tensors `x` and `y` and the number `n`.
fn case(name: &str, text: &'static str, [x, y]: [Input; 2], result: DType) -> Case {
    let compute = if x.dtype.is_float() { x.dtype.accumulator() } else { I64 };
    let mut builder = Builder::new(compute);
    let names =
        [("x", builder.operand(0, x.dtype)), ("y", builder.operand(1, y.dtype)), ("n", builder.number(2, compute))];
    let value = builder.formula(&Term::parse(text), &names);
    let result = builder.cast(value, result);
    let size: Vec<_> = x.shape.iter().map(|&size| size as i64).collect();
    let case = Case::new(format!("{name}/{}", name_of(&x))).ints(&size).ints(&builder.finish(result).encode());
    case.tensor(x).tensor(y).value(Value::Int(3))
}

pub(super) fn cases() -> Vec<Case> {
    let pair = |dtype| [Input::new(dtype, &[5, 300]), Input::new(dtype, &[300])];
    let raw = |name: &str, size: &[i64], expression: &[i64]| {
        Case::new(name).ints(size).ints(expression).tensor(Input::new(F32, &[3]))
    };
    let load = |operand| [Instruction::Operand as i64, F32 as i64, operand, 0, 0];
    let mut cases = vec![
        case("floats", FLOATS, pair(F32), F32).effort(Effort::Quick),
        case("floats", FLOATS, pair(F64), F64),
        case("special", SPECIAL, pair(F32), F32),
        case("integers", INTEGERS, pair(I64), I64).effort(Effort::Quick),
        case("integers", INTEGERS, pair(I8), I8),
        case("in-place", CHOICE, pair(F16), F16).outputs(OutputForm::InPlace(0)),
        case("to-bool", "x < y", [(); 2].map(|()| Input::new(F32, &[])), Bool),
        case("empty", CHOICE, [(); 2].map(|()| Input::new(F32, &[0])), F32),
        raw("cut-short", &[3], &load(0)[..4]).refused("expression"),
        raw("unknown-instruction", &[3], &[-1, 1, 0, 0, 0]).refused("expression"),
        raw("later-node", &[3], &[Instruction::Exp as i64, F32 as i64, 0, 0, 0]).refused("expression"),
        raw("mistyped", &[3], &[load(0), [Instruction::Gcd as i64, I64 as i64, 0, 0, 0]].concat())
            .refused("expression"),
        raw("negative-operand", &[3], &load(-1)).refused("expression"),
        raw("no-such-operand", &[3], &load(1)).refused("operands"),
        raw("no-broadcast", &[4], &load(0)).refused("operands"),
        raw("negative-size", &[-3], &load(0)).refused("size"),
    ];
    for arrangement in [Arrangement::Transposed, Arrangement::Sliced, Arrangement::Reversed] {
        let arranged = pair(BF16).map(|input| input.arranged(arrangement));
        cases.push(case("choice", CHOICE, arranged, BF16).outputs(OutputForm::Given(arrangement)));
    }
    cases
}

#[test]
fn the_formulas_have_every_instruction() {
    let expression = |case: Case| match &case.args[1] {
        gemcut_runtime::CaseArg::Ints(integers) => gemcut_expression::Expression::decode(integers).ok(),
        _ => None,
    };
    let nodes: Vec<_> = cases().into_iter().filter_map(expression).flat_map(|own| own.nodes().to_vec()).collect();
    for instruction in Instruction::ALL {
        assert!(nodes.iter().any(|node| node.instruction == *instruction), "{instruction:?}");
    }
}
