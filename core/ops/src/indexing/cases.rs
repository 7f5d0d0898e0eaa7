//! The conformance cases of the ops in `table.rs`. Each recipe is put to every op that it makes sense for.

use gemcut_runtime::DType::{BF16, Bool, F16, F32, F64, I8, I32, I64, U8};
use gemcut_runtime::{Arrangement, Case, CaseArg, DType, Effort, Input, OutputForm, Value};

/// A table, and `list` indices along its dimension `dim`.
#[derive(Clone, Copy)]
struct Recipe<'a> {
    op: &'a str,
    dtype: DType,
    table: &'a [usize],
    dim: usize,
    list: usize,
}

/// Random indices below `size`, and if they `wrap` negative ones too.
pub(crate) fn indices(dtype: DType, shape: &[usize], size: usize, wrap: bool) -> Input {
    let lowest = if wrap { -(size as i64) } else { 0 };
    Input::new(dtype, shape)
        .filled(move |draw| (lowest + (draw.bits % (size as i64 - lowest).max(1) as u64) as i64) as f64)
}

/// Changes the tensor that is argument `position`.
pub(crate) fn changed(mut case: Case, name: &str, position: usize, change: impl FnOnce(Input) -> Input) -> Case {
    if let CaseArg::Tensor(input) = &mut case.args[position] {
        *input = change(input.clone());
    }
    case.name = format!("{}/{name}", case.name);
    case
}

pub(crate) fn reshaped(mut input: Input, dtype: DType, shape: &[usize]) -> Input {
    (input.dtype, input.shape) = (dtype, shape.to_vec());
    input
}

fn replaced(mut case: Case, name: &str, position: usize, value: Value<'static>) -> Case {
    case.args[position] = CaseArg::Plain(value);
    changed(case, name, position, |input| input)
}

impl Recipe<'_> {
    fn case(self) -> Case {
        let Self { op, dtype, table, dim, list } = self;
        let mut plain = table.to_vec();
        plain.iter_mut().skip(dim).take(1).for_each(|size| *size = list);
        let input = Input::new(dtype, table);
        let source = Input::new(dtype, &plain);
        let size = table.get(dim).copied().unwrap_or(1);
        let vector = indices(I64, &[list], size, ["index", "index_put", "index_fill"].contains(&op));
        let case =
            Case::new(format!("{dtype}/{table:?}/dim={dim}/list={list}").replace(", ", "x").replace(['[', ']'], ""));
        let along = |index| case.clone().tensor(input.clone()).value(Value::Int(dim as i64)).tensor(index);
        let listed = |case: Case| (0..dim).fold(case, |case, _| case.value(Value::None)).tensor(vector.clone());
        match op {
            "embedding" => case.tensor(input).tensor(vector),
            "embedding_dense_backward" => {
                case.tensor(source).tensor(vector).value(Value::Int(size as i64)).value(Value::Int(1))
            }
            "take" => case.tensor(input).tensor(indices(I64, &plain, table.iter().product(), true)),
            "gather" => along(indices(I64, &plain, size, false)),
            "scatter" | "scatter_add" => along(indices(I64, &plain, size, false)).tensor(source),
            "index_select" => along(vector),
            "index_add" => along(vector).tensor(source).value(Value::Int(-3)),
            "index_copy" => along(vector).tensor(source),
            "index_fill" => along(vector).value(Value::Float(7.5)),
            "index" => listed(case.tensor(input)),
            _ => listed(case.tensor(input).tensor(source).value(Value::Bool(list % 2 == 1))),
        }
    }
}

pub(crate) fn cases(op: &str) -> Vec<Case> {
    let make = |dtype, table: &[usize], dim, list| Recipe { op, dtype, table, dim, list }.case();
    let only_rows = op.starts_with("embedding");
    let is_listed = ["index", "index_put"].contains(&op);
    let reads = ["embedding", "gather", "index_select", "index", "take"].contains(&op);
    let (index_at, index_name) = match op {
        "index_put" => (3, "indices"),
        "take" => (1, "index"),
        _ if only_rows || is_listed => (1, "indices"),
        _ => (2, "index"),
    };
    let usual = || make(F32, &[7, 12], 0, 9);
    let mut cases = vec![usual().effort(Effort::Quick), make(BF16, &[5, 24], 0, 11).effort(Effort::Quick)];
    let dtypes = match op {
        "index_select" | "index_add" => DType::ALL,
        "embedding_dense_backward" => DType::FLOATS,
        "index_fill" => &[F32, F16, I64, Bool],
        _ => &[F32, F16, I8],
    };
    cases.extend(dtypes.iter().map(|&dtype| make(dtype, &[6, 5], 0, 14)));
    let matrices = [([1, 1], 1), ([3, 0], 2), ([3, 4], 0), ([0, 4], 0), ([300, 1], 70), ([40, 6], 33), ([3, 1028], 3)];
    cases.extend(matrices.map(|(table, list)| make(F32, &table, 0, list)));
    // Longer than a block can hold at once.
    cases.extend([make(F32, &[3, 1], 0, 4101), make(BF16, &[90, 1], 0, 2500)]);
    let sorted = |dtype, table: &[usize], list| {
        changed(make(dtype, table, 0, list), "sorted", 0, |input| input).pin("scatter_segments", "USE", 1)
    };
    if !reads {
        cases.extend([
            sorted(F32, &[9, 12], 101).effort(if op == "index_add" { Effort::Quick } else { Effort::Normal }),
            sorted(F32, &[2, 12], 301),
            changed(sorted(F32, &[9, 12], 101), "bad", index_at, |input| {
                input.filled(|draw| if draw.index[0] == 4 { 9.0 } else { 2.0 })
            })
            .bad_index(index_name),
        ]);
    }
    if op == "index_add" {
        cases.extend([sorted(I64, &[300, 3], 70), sorted(F16, &[40_000, 1], 90)]);
        cases.extend([sorted(F32, &[3, 2], 2600), sorted(I64, &[1, 1], 2305)]);
    }
    if !only_rows {
        cases.extend([
            make(F32, &[70, 9], 1, 3),
            make(F32, &[70, 9], 1, 1),
            make(F32, &[3, 5, 8], 1, 6),
            make(F32, &[9], 0, 4),
        ]);
        cases.extend((!is_listed).then(|| make(F32, &[], 0, 1)));
    }
    for &arrangement in &Arrangement::ALL[1..] {
        let name = arrangement.name();
        for position in (0..usual().args.len()).filter(|&position| matches!(usual().args[position], CaseArg::Tensor(_)))
        {
            cases.push(changed(usual(), &format!("{position}-{name}"), position, |input| input.arranged(arrangement)));
        }
        let given = changed(usual(), &format!("out-{name}"), 0, |input| input).outputs(OutputForm::Given(arrangement));
        let in_place = changed(usual(), &format!("in-place-{name}"), 0, |input| input.arranged(arrangement));
        let forms = [given].into_iter().chain((!reads && !only_rows).then(|| in_place.outputs(OutputForm::InPlace(0))));
        cases.extend(forms.map(|case| if arrangement == Arrangement::Expanded { case.refused("out") } else { case }));
    }

    let retyped = |dtype| move |input: Input| reshaped(input.clone(), dtype, &input.shape);
    cases.push(changed(usual(), "i32", index_at, retyped(I32)));
    cases.push(changed(usual(), "float-indices", index_at, retyped(F32)).refused(index_name));
    cases.push(make(F32, &[0, 4], 0, 2).refused(index_name));
    let size = if op == "take" { 84.0 } else { 7.0 };
    let below = if is_listed || ["take", "index_fill"].contains(&op) { -size - 1.0 } else { -1.0 };
    for bad in [size, below, 4294967296.0, -1e19] {
        let fill = move |input: Input| input.filled(move |draw| if draw.index[0] == 4 { bad } else { 2.0 });
        cases.push(changed(usual(), &format!("holds={bad}"), index_at, fill).bad_index(index_name));
    }
    if index_at == 2 {
        cases.push(replaced(usual(), "bad-dim", 1, Value::Int(i64::MIN)).refused("dim"));
        cases.push(replaced(usual(), "negative-dim", 1, Value::Int(-2)));
        cases.push(changed(usual(), "index-rank", 2, |input| reshaped(input, I64, &[1, 1, 1])).refused("index"));
    }
    cases.extend(particular(op, &usual(), &make));
    cases
}

/// For each dimension of a 4x5x8 table, the shape of its indices.
type Shapes<'a> = [Option<&'a [usize]>; 3];
type Make<'a> = &'a dyn Fn(DType, &[usize], usize, usize) -> Case;

/// The cases that only some ops have.
fn particular(op: &str, usual: &Case, make: Make<'_>) -> Vec<Case> {
    let with = |name, position, dtype, shape: &[usize]| {
        changed(usual.clone(), name, position, |input| reshaped(input, dtype, shape))
    };
    let past_32_bits = || make(U8, &[(1 << 21) + 1, 1025], 0, 4000).effort(Effort::Large);
    let several = |start: &dyn Fn(Case, &[usize]) -> Case| {
        let lists: [(&str, Shapes<'_>, &[usize]); 4] = [
            ("first-two", [Some(&[3, 1]), Some(&[6]), None], &[3, 6, 8]),
            ("last-two", [None, Some(&[9]), Some(&[])], &[4, 9]),
            ("apart", [Some(&[9]), None, Some(&[9])], &[9, 5]),
            ("all", [Some(&[90]), Some(&[90]), Some(&[1])], &[90]),
        ];
        let case = |(name, shapes, plain): (&str, Shapes<'_>, &[usize])| {
            let add = |case: Case, (shape, size): (Option<&[usize]>, usize)| match shape {
                Some(shape) => case.tensor(indices(I64, shape, size, true)),
                None => case.value(Value::None),
            };
            shapes
                .into_iter()
                .zip([4, 5, 8])
                .fold(start(Case::new(name).tensor(Input::new(F32, &[4, 5, 8])), plain), add)
        };
        let another = |name, shape: &[usize]| {
            changed(usual.clone(), name, 0, |input| input).tensor(indices(I64, shape, 12, true))
        };
        let refused = [another("unbroadcastable", &[2]), another("too-many", &[9]).value(Value::None)];
        lists.into_iter().map(case).chain(refused.map(|case| case.refused("indices"))).collect::<Vec<_>>()
    };
    match op {
        "embedding" => vec![
            with("matrix-of-indices", 1, I64, &[3, 5]),
            with("vector", 0, F32, &[7]).refused("weight"),
            make(F32, &[50, 132], 0, 70).sweep_heuristics(),
            past_32_bits(),
        ],
        "embedding_dense_backward" => vec![
            replaced(usual.clone(), "no-padding", 3, Value::Int(-1)),
            replaced(usual.clone(), "negative-rows", 2, Value::Int(-1)).refused("num_weights"),
            replaced(usual.clone(), "too-many-rows", 2, Value::Int(i64::MAX)).refused("num_weights"),
            with("short", 0, F32, &[8, 12]).refused("grad_output"),
            make(F64, &[9, 4], 0, 20).pin("scatter", "FUSED", 0),
        ],
        "gather" => vec![with("narrower", 2, I64, &[9, 5]), with("wider", 2, I64, &[9, 13]).refused("index")],
        "scatter" => vec![
            replaced(usual.clone(), "number", 3, Value::Int(-2)),
            with("narrower", 2, I64, &[8, 5]),
            with("small-src", 3, F32, &[8, 12]).refused("src"),
            with("other-dtype", 3, F64, &[9, 12]).refused("src"),
        ],
        "scatter_add" => vec![make(F32, &[6, 20], 1, 30).sweep_heuristics()],
        "index_add" => vec![
            make(F32, &[21, 20], 0, 30).sweep_heuristics(),
            make(F32, &[70, 132], 0, 5).pin("scatter", "FUSED", 0).pin("scatter_start", "WAVES", 1),
            with("short", 3, F32, &[8, 12]).refused("source"),
        ],
        "index_copy" => vec![past_32_bits()],
        "index" => several(&|case, _| case),
        "index_put" => {
            let mut cases =
                several(&|case, plain| case.tensor(Input::new(F32, plain)).value(Value::Bool(plain.len() != 2)));
            cases.extend([
                with("one-value", 1, F32, &[]),
                with("one-row", 1, F32, &[12]),
                with("short", 1, F32, &[5]).refused("values"),
            ]);
            cases
        }
        _ => Vec::new(),
    }
}
