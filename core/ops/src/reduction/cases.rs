//! The reductions' cases. `sum` and `max` try every layout, and the other ops what their own arithmetic adds.

use gemcut_runtime::{Arrangement, Case, DType, Draw, Effort, Input, OutputForm, Value};

use super::table::{Combine, Entry, Kind, Method};

const COLUMNS: (&[usize], &[i64]) = (&[150, 24], &[0]);
const ROWS: (&[usize], &[i64]) = (&[5, 301], &[1]);

struct Cases {
    entry: &'static Entry,
    ord: f64,
}

impl Cases {
    /// Values for which every element matters to the result, and extremes tie.
    fn input(&self, dtype: DType, shape: &[usize]) -> Input {
        let input = Input::new(dtype, shape);
        let is_rare = |draw: Draw<'_>| draw.bits.is_multiple_of(256);
        match (self.entry.kind, self.entry.method) {
            (_, Method::Fold(_, Combine::Multiply, _)) if dtype.is_float() => {
                input.filled(|draw| (draw.uniform() / 8.0).exp().copysign(draw.bits as i8 as f64))
            }
            (_, Method::Fold(_, Combine::Multiply, _)) => input.filled(|draw| (draw.bits as i8 | 1).into()),
            (Kind::Truth, Method::Fold(_, combine, _)) => {
                input.filled(move |draw| if is_rare(draw) == (combine == Combine::Larger) { 2.0 } else { 0.0 })
            }
            (Kind::Count, _) => input.filled(|draw| (draw.bits % 3) as f64 / 2.0),
            (_, Method::Position { .. }) if dtype.is_float() => input.filled(|draw| (draw.uniform() * 50.0).round()),
            _ => input,
        }
    }

    fn on(&self, name: &str, input: Input, dim: &[i64]) -> Case {
        let name = format!("{name}-{}", input.dtype);
        match self.entry.kind {
            Kind::Norm => Case::new(format!("{name}-ord{}", self.ord)).tensor(input).value(Value::Float(self.ord)),
            _ => Case::new(name).tensor(input),
        }
        .ints(dim)
    }

    fn shaped(&self, name: &str, dtype: DType, (shape, dim): (&[usize], &[i64])) -> Case {
        self.on(name, self.input(dtype, shape), dim)
    }

    /// In each row, one or two elements are NaN, infinite or zero; the last rows are wholly so.
    fn special(&self, dim: i64) -> Case {
        let fill = move |draw: Draw<'_>| {
            let (row, at) = (draw.index[1 - dim as usize], draw.index[dim as usize]);
            let specials = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 0.0];
            match at {
                _ if row >= 20 || at == row * 7 => specials[row % 4],
                140 if row < 16 => specials[row / 4],
                _ => 1.0 + draw.uniform() / 8.0,
            }
        };
        let input = Input::new(DType::F32, if dim == 0 { &[150, 24] } else { &[24, 150] }).filled(fill);
        self.on(&format!("special-dim{dim}"), input, &[dim])
    }

    /// What every op has.
    fn common(&self) -> Vec<Case> {
        let empty = self.on("nothing", Input::new(DType::F32, &[3, 0]), &[1]);
        let needs_elements = self.entry.kind == Kind::Choice;
        vec![
            self.shaped("rows", DType::F32, ROWS).effort(Effort::Quick),
            self.shaped("columns", DType::F32, COLUMNS).value(Value::Bool(true)),
            self.special(0),
            self.special(1),
            self.shaped("no-results", DType::F32, (&[0, 3], &[1])),
            if needs_elements { empty.refused("input") } else { empty },
            self.shaped("dim-out-of-range", DType::F32, (&[2, 3], &[2])).refused("dim"),
            self.shaped("dim-twice", DType::F32, (&[2, 3], &[1, -1])).refused("dim"),
        ]
    }

    /// Each row has a magnitude of its own, from the subnormals to the largest. The last ones mix them, and zeros.
    fn extremes(&self, dtype: DType) -> Vec<Case> {
        let (lowest, highest) = if dtype == DType::F64 { (-1060, 1023) } else { (-140, 127) };
        let has_zeros = self.ord > 0.0;
        let along = |dim: usize| {
            let fill = move |draw: Draw<'_>| {
                let (row, at) = (draw.index[1 - dim] as i32, draw.index[dim] as i32);
                let step = match row {
                    ..20 => row,
                    20 | 21 => at / 40 % 4 + (row - 20) * 16,
                    _ => (draw.bits % 20) as i32 / (row - 21),
                };
                let is_zero = row == 20 && at < 64 && has_zeros;
                if is_zero { 0.0 } else { draw.uniform() * f64::from(lowest + (highest - lowest) * step / 19).exp2() }
            };
            let input = Input::new(dtype, if dim == 0 { &[1100, 24] } else { &[24, 1100] }).filled(fill);
            self.on(&format!("extremes-dim{dim}"), input, &[dim as i64])
        };
        let mut in_parts = split(along(1).pin("reduce_rows", "LANES", 16).pin("reduce_rows", "SPLITS", 4));
        in_parts.name += "-split";
        vec![along(0), along(1).effort(if dtype == DType::F32 { Effort::Quick } else { Effort::Normal }), in_parts]
    }

    fn split(&self, dtype: DType) -> [Case; 2] {
        let rows = self.shaped("split-rows", dtype, (&[3, 1501], &[1])).pin("reduce_rows", "LANES", 16);
        let columns = self.shaped("split-columns", dtype, COLUMNS).pin("reduce_columns", "ACROSS", 64);
        [split(rows.pin("reduce_rows", "SPLITS", 4)), split(columns.pin("reduce_columns", "SPLITS", 8))]
    }

    fn layouts(&self, dtype: DType) -> Vec<Case> {
        let shapes: [(&str, &[usize], &[i64]); 11] = [
            ("0-d", &[], &[-1]),
            ("whole", &[7, 11, 13], &[]),
            ("one-long-row", &[300_001], &[0]),
            ("rows-of-1", &[70, 1], &[1]),
            ("rows-of-3", &[1100, 3], &[1]),
            ("rows-of-8", &[300, 8], &[1]),
            ("rows-of-33", &[70, 33], &[-1]),
            ("three-columns", &[5000, 3], &[0]),
            ("middle", &[3, 37, 40], &[1]),
            ("channels", &[5, 3, 4, 6], &[0, 2, 3]),
            ("alternate", &[2, 3, 4, 3, 2, 9], &[5, 1, 3]),
        ];
        let mut cases: Vec<_> = shapes.map(|(name, shape, dim)| self.shaped(name, dtype, (shape, dim))).into();
        for &arrangement in Arrangement::ALL {
            for dim in [&[][..], &[0], &[1]] {
                let input = self.input(dtype, &[12, 136]).arranged(arrangement);
                cases.push(self.on(&format!("{}-dims{}", arrangement.name(), dim.first().unwrap_or(&2)), input, dim));
            }
        }
        for arrangement in [Arrangement::Transposed, Arrangement::Sliced, Arrangement::Reversed] {
            let case = self.shaped(&format!("into-{}", arrangement.name()), dtype, (&[3, 37, 40], &[1]));
            cases.push(case.outputs(OutputForm::Given(arrangement)));
        }
        cases
    }

    /// The cases that only this op has.
    fn own(&self) -> Vec<Case> {
        use DType::*;
        let rows = |dtypes: &[DType]| dtypes.iter().map(|&dtype| self.shaped("rows", dtype, ROWS)).collect::<Vec<_>>();
        let with = |case: Case, value| case.value(Value::Bool(false)).value(value);
        let to = |from, to| with(self.shaped(&format!("to-{to}"), from, ROWS), Value::DType(to));
        let far = |name, dtype, centre: f64, (shape, dim)| {
            self.on(name, Input::new(dtype, shape).filled(move |draw| centre + draw.uniform()), dim)
        };
        let large = |name, dim| self.shaped(name, U8, (&[(1 << 16) + 1, 1 << 15], &[dim])).effort(Effort::Large);
        let (mut cases, more) = match self.entry.name {
            "sum" => (
                [self.layouts(I32), self.split(I32).into(), rows(&[F64, F16, BF16, U8, Bool])].concat(),
                vec![
                    to(F32, BF16),
                    to(I32, I8),
                    self.shaped("columns", BF16, COLUMNS),
                    self.shaped("channels", BF16, (&[5, 3, 14, 14], &[0, 2, 3])),
                    self.on("long", Input::new(F32, &[1 << 19]).filled(|_| 0.1), &[]),
                    self.shaped("swept-rows", I32, (&[3, 1031], &[1])).sweep_heuristics(),
                    self.shaped("swept-columns", I32, (&[70, 40], &[0])).sweep_heuristics(),
                    large("large-rows", 1),
                    large("large-columns", 0),
                ],
            ),
            "max" => ([self.layouts(F32), self.split(F32).into(), rows(&[BF16, I64, Bool])].concat(), vec![]),
            "argmax" => (rows(&[BF16]), vec![large("large-columns", 0)]),
            "std_mean" => ([F32, F64].map(|dtype| self.extremes(dtype)).concat(), vec![]),
            "var" => (self.extremes(F32), vec![]),
            "mean" => (
                [rows(&[BF16]), self.extremes(F32)].concat(),
                vec![to(I16, F32), self.shaped("integers", I32, ROWS).refused("input")],
            ),
            "prod" | "amax" => (rows(&[I8]), vec![]),
            "amin" => (rows(&[U8]), vec![]),
            "aminmax" => (rows(&[I16]), vec![]),
            "any" => (rows(&[Bool]), vec![self.shaped("columns", Bool, COLUMNS)]),
            "all" => (rows(&[U8]), vec![self.shaped("nothing", U8, (&[2, 0], &[1]))]),
            "var_mean" => (
                self.split(F32).into(),
                vec![
                    far("far-rows", F32, 1e6, ROWS),
                    far("far-columns", F32, -1e6, COLUMNS),
                    far("far-rows", F64, 1e14, ROWS),
                    with(self.shaped("fraction", F32, ROWS), Value::Float(0.5)),
                    with(self.shaped("no-freedom", F32, ROWS), Value::Int(400)),
                    self.shaped("integers", I32, ROWS).refused("input"),
                ],
            ),
            "logsumexp" => (self.split(F32).into(), vec![far("far", F32, -1e7, ROWS), far("far", F64, 1e3, ROWS)]),
            "vector_norm" => {
                let orders = [0.0, 1.0, f64::INFINITY, f64::NEG_INFINITY, 3.0, -0.5].map(|ord| Self { ord, ..*self });
                let plain = orders.iter().flat_map(|order| [order.shaped("rows", F32, ROWS), order.special(1)]);
                let powers = [3.0, 100.0, -2.0].into_iter().flat_map(|ord| Self { ord, ..*self }.extremes(F32));
                (
                    plain
                        .chain(powers)
                        .chain([F32, F64, BF16].into_iter().flat_map(|dtype| self.extremes(dtype)))
                        .collect(),
                    vec![
                        to(BF16, F32),
                        to(F64, F32).refused("dtype"),
                        orders[2].shaped("nothing", F32, (&[0], &[0])).refused("input"),
                        Self { ord: f64::NAN, ..*self }.shaped("rows", F32, ROWS).refused("ord"),
                    ],
                )
            }
            _ => return Vec::new(),
        };
        cases.extend(more);
        cases
    }
}

/// Splits it on the CPU too.
fn split(case: Case) -> Case {
    case.pin("cpu_reduce", "CHUNK", 1024)
}

pub(super) fn cases(entry: &'static Entry) -> Vec<Case> {
    let cases = Cases { entry, ord: 2.0 };
    [cases.common(), cases.own()].concat()
}
