//! The conformance cases. An op and its gradient have the same calls.

use gemcut_runtime::DType::{BF16, F16, F32, F64, I64, U8};
use gemcut_runtime::{Arrangement, Case, CaseArg, Effort, Input, OutputForm, Value};

use super::table::{Entry, Rule};
use crate::common::{channels_last, name_of};

/// What follows the input, and the sizes of the result's plane.
struct Settings(Vec<CaseArg>, Vec<usize>);

/// Two ways to call a rule on planes of `sizes`. The first shrinks them, and the second does something else.
fn settings(rule: Rule, sizes: &[usize], is_second: bool) -> Settings {
    let each = |size: &dyn Fn(usize) -> usize| sizes.iter().map(|&own| size(own)).collect::<Vec<_>>();
    let ints = |values: &[usize]| CaseArg::Ints(values.iter().map(|&value| value as i64).collect());
    let plain = |value: Value<'static>| CaseArg::Plain(value);
    let resized = each(&|size| if is_second { size * 7 / 3 } else { size.div_ceil(3) });
    match (rule, is_second) {
        (Rule::Max, false) => Settings(
            vec![ints(&each(&|_| 3)), ints(&[2]), ints(&[1]), ints(&[1]), plain(false.into())],
            each(&|size| size.div_ceil(2)),
        ),
        (Rule::Max, true) => Settings(
            vec![ints(&each(&|_| 2)), ints(&[2]), ints(&[0]), ints(&[2]), plain(true.into())],
            each(&|size| size / 2),
        ),
        (Rule::Average, false) => {
            Settings(vec![ints(&each(&|_| 3)), ints(&[2]), ints(&[1])], each(&|size| size.div_ceil(2)))
        }
        (Rule::Average, true) => Settings(
            vec![ints(&each(&|_| 4)), ints(&[1]), ints(&[2]), plain(true.into()), plain(false.into())],
            each(&|size| size + 1),
        ),
        (Rule::AdaptiveMax | Rule::AdaptiveAverage, _) => Settings(vec![ints(&resized)], resized),
        (Rule::Reflect | Rule::Replicate, _) => {
            let ends = if is_second { [2, 3] } else { [-2, 1] };
            Settings(
                vec![CaseArg::Ints(ends.repeat(sizes.len()))],
                each(&|size| (size as i64 + ends[0] + ends[1]) as usize),
            )
        }
        _ => Settings(vec![ints(&resized), plain((sizes.len() == 1).into())], resized),
    }
}

fn case(entry: Entry, what: &str, shape: &[usize], is_second: bool, make: &dyn Fn(&[usize]) -> Input) -> Case {
    let (input, Settings(settings, plane)) = (make(shape), settings(entry.rule, &shape[2..], is_second));
    let mut case = Case::new(format!("{}/{what}/{}", name_of(&input), if is_second { "second" } else { "first" }));
    let grad = make(&[&shape[..2], &plane].concat());
    if entry.is_backward {
        case = case.tensor(grad.clone());
    }
    case = case.tensor(input);
    case.args.extend(settings);
    if entry.is_backward && entry.rule.is_max() {
        // Each is the middle of its window, or the place after it.
        let sizes = shape[2..].to_vec();
        let (rule, mut indices) = (entry.rule, grad);
        indices.dtype = I64;
        case = case.tensor(indices.filled(move |draw| {
            let place = |dim: usize| match rule {
                Rule::Max => (2 * draw.index[2 + dim] + usize::from(!is_second) * (draw.bits >> dim & 1) as usize)
                    .min(sizes[dim] - 1),
                _ => draw.index[2 + dim] * sizes[dim] / plane[dim],
            };
            (0..sizes.len()).fold(0, |outer, dim| outer * sizes[dim] + place(dim)) as f64
        }));
    }
    case
}

pub(super) fn cases(entry: Entry) -> Vec<Case> {
    let (rule, first) = (entry.rule, usize::from(entry.is_backward));
    let of = |dtype| move |shape: &[usize]| Input::new(dtype, shape);
    let last = |dtype| move |shape: &[usize]| channels_last(Input::new(dtype, shape));
    let usual = |what, make: &dyn Fn(&[usize]) -> Input| case(entry, what, &[2, 3, 7, 10], false, make);
    let set = |what, position: usize, values: &[i64]| {
        let mut case = usual(what, &of(F32));
        case.args[first + position] = CaseArg::Ints(values.to_vec());
        case
    };
    let list = match rule {
        Rule::Max | Rule::Average => "kernel_size",
        Rule::Reflect | Rule::Replicate => "padding",
        _ => "output_size",
    };
    let mut cases = vec![
        usual("plain", &of(F32)).effort(Effort::Quick),
        case(entry, "plain", &[2, 3, 7, 10], true, &of(F32)),
        case(entry, "plain", &[1, 5, 301], true, &of(F32)),
        case(entry, "plain", &[0, 3, 7, 10], false, &of(F32)),
        set("rank", 1, &[2; 8]).refused(list),
        set("negative", 1, &[-9; 4][..if list == "padding" { 4 } else { 2 }]).refused(list),
        case(entry, "no-channels", &[2, 0, 7, 10], false, &of(F32)).refused("input"),
    ];
    if matches!(rule, Rule::Max | Rule::Average) {
        cases.extend([
            set("stride", 2, &[0]).refused("stride"),
            set("padding", 3, &[2]).refused("padding"),
            set("large", 1, &[3, 13]).refused("input"),
        ]);
    }
    // The rules share the rest, so one for each kind of loop stands for all.
    if matches!(rule, Rule::Max | Rule::Average | Rule::Linear | Rule::Reflect) {
        cases.extend([
            case(entry, "channels-last", &[2, 16, 6, 9], false, &last(BF16)),
            case(entry, "channels-last", &[1, 3, 4, 5, 6], true, &last(F16)),
            usual("plain", &of(F64)),
            usual("reversed", &|shape| of(F32)(shape).arranged(Arrangement::Reversed))
                .outputs(OutputForm::Given(Arrangement::Sliced)),
            if rule.moves() && !entry.is_backward {
                usual("plain", &of(U8))
            } else {
                usual("plain", &of(U8)).refused("input")
            },
        ]);
    }
    if entry.name == "max_pool" {
        let ties = |shape: &[usize]| {
            of(F32)(shape).filled(|draw| {
                [f64::NEG_INFINITY, f64::NEG_INFINITY, 1.0, f64::NAN][draw.bits.leading_ones().min(3) as usize]
            })
        };
        cases.extend([
            usual("ties", &ties),
            usual("alone", &of(F32)).value(false.into()),
            case(entry, "swept", &[1, 8, 6, 9], false, &last(F16)).sweep_heuristics(),
        ]);
    }
    cases
}
