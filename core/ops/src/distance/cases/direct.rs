//! The cases of the kernels that take differences directly. Both ops share their sets of points.

use gemcut_runtime::{Arrangement, Case, CaseArg, DType, Draw, Effort, Input, OutputForm, Value, broadcast_shapes};

use crate::distance::reference::distance as reference_distance;

const INF: f64 = f64::INFINITY;
/// One p of each kind of arithmetic.
const NORMS: [f64; 9] = [0.0, 0.5, 1.0, 1.5, 2.0, 2.7, 3.0, 10.0, INF];
/// Sizes that take the tiled kernel and the one by pairs.
const SHAPES: [(&str, [usize; 3]); 2] = [("tiles", [19, 35, 21]), ("pairs", [2, 9, 21])];

struct Points {
    name: String,
    x1: Input,
    x2: Input,
    p: f64,
    effort: Effort,
    outputs: OutputForm,
}

impl Points {
    fn new(name: String, dtype: DType, x1: &[usize], x2: &[usize], p: f64) -> Self {
        let (x1, x2) = (Input::new(dtype, x1), Input::new(dtype, x2));
        Self { name: format!("{dtype}/{name}/p={p}"), x1, x2, p, effort: Effort::Normal, outputs: OutputForm::Inferred }
    }

    fn flat(name: String, dtype: DType, [m, n, k]: [usize; 3], p: f64) -> Self {
        Self::new(name, dtype, &[m, k], &[n, k], p)
    }

    fn filled(self, fill: impl Fn(Draw<'_>) -> f64 + Clone + Send + Sync + 'static) -> Self {
        Self { x1: self.x1.filled(fill.clone()), x2: self.x2.filled(fill), ..self }
    }

    fn quick_if(self, quick: bool) -> Self {
        Self { effort: if quick { Effort::Quick } else { Effort::Normal }, ..self }
    }

    fn large(self) -> Self {
        Self { effort: Effort::Large, ..self }
    }

    fn forward(self) -> Case {
        let rows = [&self.x1, &self.x2].map(|points| split_rows(&points.shape).1);
        // The other cases leave the choice to the backend's own rule, which needs testing too.
        let names_a_kernel = ["/tiles/", "/pairs/", "-tile/", "/sweep-"].iter().any(|part| self.name.contains(part));
        let case = Case::new(self.name);
        let case =
            if names_a_kernel { case.pin("cdist", "TILED", rows.iter().all(|&rows| rows >= 8).into()) } else { case };
        case.tensor(self.x1).tensor(self.x2).value(Value::Float(self.p)).effort(self.effort).outputs(self.outputs)
    }

    fn backward(self) -> Case {
        let ((batch1, rows1), (batch2, rows2)) = (split_rows(&self.x1.shape), split_rows(&self.x2.shape));
        let mut shape = broadcast_shapes(batch1, batch2).unwrap_or_default();
        shape.extend([rows1, rows2]);
        let (grad, p) = (Input::new(self.x1.dtype, &shape), self.p);
        let distances =
            grad.clone().filled(move |draw| reference_distance(&draw.earlier[1], &draw.earlier[2], draw.index, p));
        let case = Case::new(self.name).tensor(grad.arranged(self.x1.arrangement)).tensor(self.x1).tensor(self.x2);
        case.value(Value::Float(p)).tensor(distances).effort(self.effort).outputs(self.outputs)
    }
}

fn split_rows(shape: &[usize]) -> (&[usize], usize) {
    (&shape[..shape.len() - 2], shape[shape.len() - 2])
}

/// Every third row is the same on both sides, so that some distances are zero.
fn with_duplicates(draw: Draw<'_>) -> f64 {
    if draw.index[0].is_multiple_of(3) { (draw.index[1] as f64 * 0.37).sin() } else { draw.uniform() }
}

fn with_specials(draw: Draw<'_>) -> f64 {
    match (draw.index[0] % 8, draw.index[1]) {
        (1, 4) => INF,
        (3, 0) | (4, 20) => f64::NAN,
        (5, 7) => -INF,
        _ => draw.uniform(),
    }
}

fn values(all: &mut Vec<Points>) {
    for (method, size) in SHAPES {
        for &dtype in DType::FLOATS {
            let norms = if dtype.size() == 2 { &[1.0, 2.0, 2.7, INF][..] } else { &NORMS };
            let [tiny, huge] = match dtype {
                DType::F64 => [1e-310, 1e300],
                DType::F16 => [1e-6, 1e3],
                _ => [1e-40, 1e34],
            };
            for &p in norms {
                let points = |name: &str| Points::flat(format!("{method}/{name}"), dtype, size, p);
                all.push(points("twins").filled(with_duplicates).quick_if(dtype == DType::F32 || p == 2.0));
                all.push(points("nan-and-inf").filled(with_specials));
                all.push(points("far-from-origin").filled(|draw| 100.0 + 0.37 * with_duplicates(draw)));
                all.push(
                    points("subnormal")
                        .filled(move |draw| tiny * with_duplicates(draw))
                        .quick_if(dtype == DType::F32 && p == 10.0),
                );
                all.push(points("huge").filled(move |draw| huge * with_duplicates(draw)));
                if dtype == DType::F32 {
                    all.push(
                        points("every-magnitude")
                            .filled(|draw| draw.uniform() * 10f64.powi(draw.index[0] as i32 % 9 * 7 - 30)),
                    );
                }
            }
        }
    }
}

fn layouts(all: &mut Vec<Points>) {
    for (method, [m, n, _]) in SHAPES {
        for &arrangement in Arrangement::ALL {
            for dtype in [DType::F32, DType::BF16] {
                let points = |what: &str| {
                    Points::flat(format!("{method}/{what}-{}", arrangement.name()), dtype, [m, n + 1, 24], 2.0)
                };
                let (first, second) = (points("x1"), points("x2"));
                all.push(Points { x1: first.x1.clone().arranged(arrangement), ..first }.quick_if(dtype == DType::F32));
                all.push(Points { x2: second.x2.clone().arranged(arrangement), ..second });
                if arrangement != Arrangement::Expanded {
                    all.push(Points { outputs: OutputForm::Given(arrangement), ..points("out") });
                }
            }
        }
        for &arrangement in Arrangement::ALL {
            let points = |what: &str| {
                Points::new(
                    format!("{method}/batched-{what}-{}", arrangement.name()),
                    DType::F32,
                    &[3, m, 8],
                    &[3, n, 8],
                    2.0,
                )
            };
            let (first, second) = (points("x1"), points("x2"));
            all.push(Points { x1: first.x1.clone().arranged(arrangement), ..first });
            all.push(Points { x2: second.x2.clone().arranged(arrangement), ..second });
            if arrangement != Arrangement::Expanded {
                all.push(Points { outputs: OutputForm::Given(arrangement), ..points("out") });
            }
        }
        let batches: [(&[usize], &[usize]); 6] = [
            (&[3], &[3]),
            (&[3], &[]),
            (&[1], &[3]),
            (&[2, 1], &[3]),
            (&[2, 1, 2, 1, 2], &[1, 2, 1, 2, 1]),
            (&[0], &[1]),
        ];
        for (index, (batch1, batch2)) in batches.into_iter().enumerate() {
            let (x1, x2) = ([batch1, &[m, 5]].concat(), [batch2, &[n, 5]].concat());
            all.push(Points::new(format!("{method}/batch-{index}"), DType::F32, &x1, &x2, 1.0).quick_if(index == 3));
        }
    }
}

fn sizes(all: &mut Vec<Points>) {
    let empty = [[0, 3, 2], [3, 0, 2], [3, 2, 0], [20, 20, 0]];
    let edges =
        [[1, 1, 1], [16, 16, 16], [17, 15, 17], [64, 65, 3], [129, 127, 1], [1, 300, 7], [300, 1, 8], [9, 17, 129]];
    for size @ [m, n, k] in empty.into_iter().chain(edges) {
        all.push(Points::flat(format!("{m}x{n}x{k}"), DType::F32, size, 2.0).quick_if(m * n * k == 0));
    }
}

fn shared() -> Vec<Points> {
    let mut all = Vec::new();
    values(&mut all);
    layouts(&mut all);
    sizes(&mut all);
    all
}

fn refused(argument: &'static str, why: &str, x1: Input, x2: Input, p: f64) -> Case {
    Case::new(format!("refused/{why}")).tensor(x1).tensor(x2).value(Value::Float(p)).refused(argument)
}

pub(super) fn forward() -> Vec<Case> {
    let mut all = shared();
    for (method, [m, n]) in [("tiles", [8, 17]), ("pairs", [2, 3])] {
        // Equal terms round the same way every time, which a plain running sum does not survive.
        for p in [0.0, 1.0, 2.0, 10.0, INF] {
            let long = Points::flat(format!("{method}/long-equal-terms"), DType::F32, [m, n, 20_001], p);
            all.push(
                Points { x1: long.x1.clone().filled(|_| 0.1), x2: long.x2.clone().filled(|_| 0.0), ..long }
                    .quick_if(p == 1.0),
            );
        }
        for p in [1.0, 2.0, INF] {
            all.push(
                Points::flat(format!("{method}/long-nan-and-inf"), DType::F32, [m, n, 17_001], p).filled(with_specials),
            );
        }
        for p in [1.0001, 100.0, 1e9, 1e300] {
            let points =
                Points::flat(String::new(), DType::F32, [m, n, 21], p).filled(|draw| 3.0 * with_duplicates(draw));
            all.push(Points { name: format!("f32/{method}/extreme/p={p:e}"), ..points });
        }
    }
    all.push(Points::flat("past-2^31".into(), DType::F16, [46_400, 46_400, 1], 1.0).large());
    all.push(Points::flat("past-2^32".into(), DType::BF16, [65_600, 65_600, 1], INF).large());
    all.push(Points::flat("rows-past-2^31".into(), DType::F16, [1, 8_400_000, 256], INF).large());
    let mut cases: Vec<_> = all.into_iter().map(Points::forward).collect();

    let tiny_duplicates =
        |draw: Draw<'_>| with_duplicates(draw) * if draw.index[0].is_multiple_of(2) { 1e-30 } else { 1.0 };
    for (name, size) in [("wide", [130, 20, 20]), ("deep", [9, 17, 4200])] {
        cases.push(
            Points::flat(format!("sweep-{name}"), DType::F32, size, 2.0)
                .filled(tiny_duplicates)
                .forward()
                .sweep_heuristics(),
        );
    }
    for p in (4..=17).map(f64::from).chain([2.5, 3.5, 4.5]) {
        cases.push(Points::flat("pairs/each-power".into(), DType::F32, [7, 40, 21], p).forward());
    }
    // The largest tile is rescaled in four parts, and only real GPUs choose it.
    for p in [1.0, 2.0, 2.7, 10.0, INF] {
        let points = Points::flat("largest-tile".into(), DType::F32, [131, 136, 132], p).quick_if(p == 2.0);
        cases.push(points.filled(tiny_duplicates).forward().pin("cdist", "TILE", 128).pin("cdist", "UNROLL", 16));
    }
    let f32 = |shape: &[usize]| Input::new(DType::F32, shape);
    cases.extend([
        refused("x1", "rank", f32(&[3]), f32(&[2, 3]), 2.0),
        refused("x2", "features", f32(&[2, 3]), f32(&[2, 4]), 2.0),
        refused("x2", "batch", f32(&[2, 2, 3]), f32(&[3, 2, 3]), 2.0),
        refused("x2", "mixed-dtypes", f32(&[2, 3]), Input::new(DType::F16, &[2, 3]), 2.0),
        refused("x1", "integers", Input::new(DType::I32, &[2, 3]), Input::new(DType::I32, &[2, 3]), 2.0),
        refused("p", "negative-p", f32(&[2, 3]), f32(&[2, 3]), -1.0),
        refused("p", "nan-p", f32(&[2, 3]), f32(&[2, 3]), f64::NAN),
        refused("out", "in-place", f32(&[3, 3]), f32(&[3, 3]), 2.0).outputs(OutputForm::InPlace(0)),
        refused("out", "overlapping-output", f32(&[2, 3]), f32(&[2, 3]), 2.0)
            .outputs(OutputForm::Given(Arrangement::Expanded)),
    ]);
    cases
}

pub(super) fn backward() -> Vec<Case> {
    let mut cases: Vec<_> = shared().into_iter().map(Points::backward).collect();
    let plain = |name: &str, size| Points::flat(name.into(), DType::F32, size, 2.0);
    let long = Points::flat("long-equal-terms".into(), DType::F32, [1, 40_000, 3], 2.0);
    let mut long =
        Points { x1: long.x1.clone().filled(|_| 0.1), x2: long.x2.clone().filled(|_| 0.0), ..long }.backward();
    long.args[0] = CaseArg::Tensor(Input::new(DType::F32, &[1, 40_000]).filled(|_| 0.1));
    // The ratio of a difference to its distance underflows, and a root of it does not.
    let far_below = |p| {
        let magnitudes = |draw: Draw<'_>| draw.uniform() * [1e3, 1e-37, 1e-40][draw.index[1] % 3];
        Points::flat("far-below-the-distance".into(), DType::F32, [3, 2, 21], p).filled(magnitudes).backward()
    };
    let mut wrong_grad = plain("refused/grad", [2, 3, 4]).backward().refused("grad");
    wrong_grad.args[0] = CaseArg::Tensor(Input::new(DType::F32, &[3, 2]));
    cases.extend([
        long.ints(&[1, 0]),
        Points::flat("near-ties".into(), DType::BF16, [200, 2, 64], INF).backward(),
        Points::flat("large-p".into(), DType::BF16, [20, 2, 21], 100.0).backward(),
        Points::flat("distance-overflows".into(), DType::F16, [3, 2, 21], 2.0)
            .filled(|draw| 3e4 * draw.uniform())
            .backward(),
        far_below(0.5),
        far_below(1.1),
        far_below(1.5),
        Points::flat("even-power".into(), DType::F32, [3, 2, 21], 4.0).backward(),
        Points::flat("half-power".into(), DType::F32, [3, 2, 21], 3.5).backward(),
        plain("only-x2", [5, 7, 3]).backward().ints(&[0, 1]).effort(Effort::Quick),
        plain("sweep-wide", [70, 37, 70]).filled(with_duplicates).backward().sweep_heuristics(),
        plain("sweep-deep", [3, 4200, 5]).backward().ints(&[1, 0]).sweep_heuristics(),
        Points::flat("past-2^31".into(), DType::F16, [1, 8_400_000, 256], INF).large().backward().ints(&[0, 1]),
        plain("refused/mask", [2, 3, 4]).backward().ints(&[1]).refused("output_mask"),
        wrong_grad,
    ]);
    cases
}
