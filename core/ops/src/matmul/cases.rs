//! The conformance cases of the matmul family.

use gemcut_runtime::{Arrangement, Case, DType, Draw, Effort, Input, OutputForm, Value};

use super::table::Entry;

/// Batches, rows, columns and depth. An op ignores those that it lacks.
type Sizes = [usize; 4];

/// A call that is still being put together.
#[derive(Clone)]
struct Builder {
    name: String,
    tensors: Vec<Input>,
    rest: Vec<Value<'static>>,
}

impl Builder {
    fn new(entry: &Entry, dtype: DType, [batches, rows, columns, depth]: Sizes) -> Self {
        let (left, right, out) = match entry.ranks {
            [3, 3] => (vec![batches, rows, depth], vec![batches, depth, columns], vec![batches, rows, columns]),
            [2, 2] => (vec![rows, depth], vec![depth, columns], vec![rows, columns]),
            [2, 1] => (vec![rows, depth], vec![depth], vec![rows]),
            _ => (vec![depth], vec![depth], vec![]),
        };
        let spelt = |shape: &[usize]| shape.iter().map(usize::to_string).collect::<Vec<_>>().join("x");
        let name = format!("{dtype}/{}-by-{}", spelt(&left), spelt(&right));
        let shapes = entry.adds().then_some(out).into_iter().chain([left, right]);
        Self { name, tensors: shapes.map(|shape| Input::new(dtype, &shape)).collect(), rest: Vec::new() }
    }

    fn named(mut self, what: impl std::fmt::Display) -> Self {
        self.name = format!("{}/{what}", self.name);
        self
    }

    fn changed(mut self, position: usize, change: impl FnOnce(Input) -> Input) -> Self {
        self.tensors[position] = change(self.tensors[position].clone());
        self
    }

    fn reshaped(self, position: usize, shape: &[usize]) -> Self {
        self.changed(position, |input| Input::new(input.dtype, shape))
    }

    fn scaled(self, beta: f64, alpha: f64) -> Self {
        Self { rest: vec![Value::Float(beta), Value::Float(alpha)], ..self }.named(format!("beta={beta}"))
    }

    fn case(self) -> Case {
        let case = self.tensors.into_iter().fold(Case::new(self.name), Case::tensor);
        self.rest.into_iter().fold(case, Case::value)
    }
}

pub(super) fn cases(entry: &Entry) -> Vec<Case> {
    if entry.epilogue.is_some() {
        return [epilogues(entry), refusals(entry)].concat();
    }
    let mut cases = [sizes(entry), layouts(entry), refusals(entry)].concat();
    if entry.adds() {
        cases.extend(addends(entry));
    }
    // Sizes that an op ignores make some alike.
    cases.sort_by(|a, b| a.name.cmp(&b.name));
    cases.dedup_by(|a, b| a.name == b.name);
    cases
}

/// Each kernel that applies one.
fn epilogues(entry: &Entry) -> Vec<Case> {
    let linear = |dtype, sizes: Sizes| Builder::new(entry, dtype, sizes).reshaped(0, &sizes[2..3]);
    vec![
        linear(DType::F32, [1, 19, 35, 21]).scaled(0.5, -2.0).case().effort(Effort::Quick),
        linear(DType::BF16, [1, 40, 24, 32]).case().pin("matmul_units", "USE", 1),
        linear(DType::F32, [1, 2, 3, 600]).case().pin("matmul", "SPLITS", 4),
        linear(DType::F32, [1, 2, 3, 9]).case(),
        Builder::new(entry, DType::F32, [1, 5, 6, 7]).named("in-place").case().outputs(OutputForm::InPlace(0)),
    ]
}

/// The positions of the two factors.
fn factors(entry: &Entry) -> [usize; 2] {
    [entry.tensors.len() - 2, entry.tensors.len() - 1]
}

fn sizes(entry: &Entry) -> Vec<Case> {
    let builder = |dtype, sizes| Builder::new(entry, dtype, sizes);
    let [first, second] = factors(entry);
    let mut cases = Vec::new();
    for &dtype in DType::FLOATS {
        cases.push(builder(dtype, [2, 19, 35, 21]).case().effort(Effort::Quick));
        cases.extend([[3, 24, 40, 32], [2, 1, 40, 72], [2, 5, 6, 0]].map(|sizes| builder(dtype, sizes).case()));
        // A sum kept in a half type would stop growing.
        let positive = |input: Input| input.filled(|draw| draw.uniform().abs());
        let long = builder(dtype, [1, 8, 8, 4200]).changed(first, positive).changed(second, positive);
        cases.push(long.named("positive").case());
        let specials = |draw: Draw<'_>| match draw.bits % 32 {
            0 => f64::INFINITY,
            1 => f64::NAN,
            _ => draw.uniform(),
        };
        let special = builder(dtype, [2, 9, 10, 5]).changed(second, |input| input.filled(specials));
        cases.push(special.named("specials").case());
    }
    let edges = [[1, 1, 1, 1], [2, 0, 3, 4], [2, 3, 0, 4], [0, 3, 3, 4], [2, 7, 9, 1], [2, 33, 1, 70], [70, 2, 3, 2]];
    cases.extend(edges.map(|sizes| builder(DType::F32, sizes).case()));
    let mut tf32 = builder(DType::F32, [2, 32, 48, 64]).named("tf32");
    tf32.rest = vec![Value::None; if entry.adds() { 2 } else { 0 }];
    cases.push(tf32.case().value(Value::Bool(true)));

    if entry.name == "baddbmm" {
        for (tiled, sizes) in [(1, [2, 67, 131, 37]), (0, [2, 3, 5, 300])] {
            let case = builder(DType::F32, sizes).scaled(0.5, -2.0).case();
            cases.push(case.pin("matmul", "TILED", tiled).sweep_heuristics());
        }
        let on_units = |builder: Builder| builder.named("units").case().pin("matmul_units", "USE", 1);
        cases.push(on_units(builder(DType::BF16, [2, 70, 88, 200]).scaled(0.5, -2.0)).sweep_heuristics());
        // Each factor's contiguous dimension is its depth, or is not. The second sizes need copies that are aligned.
        for (dtype, sizes) in
            [(DType::F16, [2, 72, 136, 80]), (DType::BF16, [1, 35, 67, 75]), (DType::F32, [2, 3, 40, 36])]
        {
            for turned in 0..4 {
                let turn = |builder: Builder, position: usize| match turned >> (position - 1) & 1 {
                    0 => builder,
                    _ => builder.changed(position, |input| {
                        let [rows, columns] = [1, 2].map(|dim| input.shape[dim] as isize);
                        input.strided(&[rows * columns, 1, rows], false)
                    }),
                };
                let case = on_units(turn(turn(builder(dtype, sizes), 1), 2).named(format!("transposes={turned}")));
                cases.push(case.effort(if (dtype, turned) == (DType::BF16, 2) {
                    Effort::Quick
                } else {
                    Effort::Normal
                }));
            }
        }
    }
    if entry.name == "addmm" {
        for (dtype, tile) in [(DType::BF16, 64), (DType::F16, 128), (DType::F64, 128)] {
            let linear = builder(dtype, [1, 136, 72, 48]).changed(2, |input| input.arranged(Arrangement::Transposed));
            cases.push(linear.reshaped(0, &[72]).named("linear").case().pin("matmul", "TILE", tile).pin(
                "matmul_units",
                "USE",
                0,
            ));
        }
        cases.push(builder(DType::BF16, [1, 9, 3, 600]).case().pin("matmul", "SPLITS", 4));
    }
    if entry.name == "mv" {
        cases.push(builder(DType::F16, [1, 11, 1, 1064]).case().sweep_heuristics());
    }
    if entry.name == "bmm" {
        let extremes = |draw: Draw<'_>| match draw.bits % 64 {
            0 => f64::INFINITY,
            1 => f32::MAX.into(),
            _ => draw.uniform(),
        };
        let small =
            |input: Input| input.filled(|draw| if draw.bits % 2 == 0 { 0.03125 } else { draw.uniform() / 32.0 });
        let plain = builder(DType::F32, [2, 35, 43, 21]);
        let calls = [
            plain.clone().changed(0, |input| input.strided(&[35 * 21, 1, 35], false)).named("transposed"),
            plain.changed(0, |input| input.filled(extremes)).changed(1, small).named("extremes"),
        ];
        cases.extend(calls.map(|builder| {
            builder.named("tf32").case().value(Value::Bool(true)).pin("matmul_units", "USE", 1).effort(Effort::Quick)
        }));
    }
    if entry.name == "mm" {
        let large = [[1, (1 << 16) + 8, 1 << 15, 8], [1, (1 << 23) + 1, 1, 256]];
        cases.extend(large.map(|sizes| builder(DType::BF16, sizes).case().effort(Effort::Large)));
    }
    cases
}

fn layouts(entry: &Entry) -> Vec<Case> {
    let mut cases = Vec::new();
    for (dtype, sizes) in [(DType::F32, [2, 9, 12, 20]), (DType::BF16, [2, 8, 24, 16]), (DType::F32, [2, 5, 1, 7])] {
        for &arrangement in &Arrangement::ALL[1..] {
            let builder =
                |what: &str| Builder::new(entry, dtype, sizes).named(format!("{what}-{}", arrangement.name()));
            let arranged = |input: Input| input.arranged(arrangement);
            for (position, name) in entry.tensors.iter().enumerate() {
                cases.push(builder(name).changed(position, arranged).case());
            }
            if arrangement != Arrangement::Expanded {
                cases.push(builder("out").case().outputs(OutputForm::Given(arrangement)));
                let in_place = || builder("in-place").changed(0, arranged).case().outputs(OutputForm::InPlace(0));
                cases.extend(entry.adds().then(in_place));
            }
        }
    }
    cases
}

fn addends(entry: &Entry) -> Vec<Case> {
    let mut cases = Vec::new();
    for &dtype in DType::FLOATS {
        let full = Builder::new(entry, dtype, [2, 16, 24, 40]);
        let shape = full.tensors[0].shape.clone();
        let (outer, row) = shape.split_at(shape.len() - 1);
        for (name, shape) in [("full", &shape[..]), ("row", row), ("column", &[outer, &[1]].concat()), ("0-d", &[])] {
            let builder = full.clone().reshaped(0, shape).named(name);
            let ignored = builder.clone().changed(0, |input| input.filled(|_| f64::NAN)).scaled(0.0, 1.5);
            cases.extend([ignored, builder.clone().scaled(-0.3, 1.7), builder].map(Builder::case));
        }
        let bias = full.clone().reshaped(0, row);
        cases.push(bias.clone().named("alpha-alone").case().value(Value::None).value(Value::Int(3)));
        cases.push(bias.changed(0, |input| input.arranged(Arrangement::Misaligned)).named("misaligned-row").case());
        cases.push(full.scaled(2.0, -1.0).named("in-place").case().outputs(OutputForm::InPlace(0)));
        let one_row = Builder::new(entry, dtype, [1, 1, 24, 40]);
        let last = one_row.tensors[0].shape[shape.len() - 1];
        cases.push(one_row.clone().reshaped(0, &[last]).named("row").case());
        cases.push(one_row.named("in-place").case().outputs(OutputForm::InPlace(0)));
    }
    cases.push(Builder::new(entry, DType::F32, [2, 5, 6, 0]).scaled(3.0, 2.0).case());
    cases
}

fn refusals(entry: &Entry) -> Vec<Case> {
    let builder = || Builder::new(entry, DType::F32, [2, 3, 4, 5]);
    let [first, second] = factors(entry);
    let refused = |position: usize, why: &str, builder: Builder| {
        Builder { name: format!("refused/{why}"), ..builder }.case().refused(entry.tensors[position])
    };
    let other_right = |sizes| Builder::new(entry, DType::F32, sizes).tensors[second].shape.clone();
    let mut cases = vec![
        refused(first, "integers", Builder::new(entry, DType::I32, [2, 3, 4, 5])),
        refused(second, "two-dtypes", builder().changed(second, |input| Input::new(DType::F16, &input.shape))),
        refused(first, "0-d", builder().reshaped(first, &[])),
        refused(second, "4-d", builder().reshaped(second, &[2, 2, 5, 4])),
        refused(second, "depth", builder().reshaped(second, &other_right([2, 3, 4, 1]))),
    ];
    if entry.ranks[0] == 3 {
        cases.push(refused(second, "batches", builder().reshaped(second, &other_right([1, 3, 4, 5]))));
    }
    if entry.adds() {
        cases.push(refused(0, "addend-size", builder().reshaped(0, &[7])));
        cases.push(refused(0, "addend-rank", builder().reshaped(0, &[1; 4])));
    }
    cases
}
