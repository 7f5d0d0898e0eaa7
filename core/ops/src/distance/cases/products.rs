//! The cases that break a Euclidean distance which is taken from dot products. They are pinned to those
//! kernels, wherever a device can run them.

use gemcut_runtime::{Arrangement, Case, DType, Draw, Effort, Input, OutputForm, Value};

use crate::distance::reference::distance as reference_distance;

type Fill = fn(usize, usize, f64) -> f64;

fn wave(a: usize, b: usize) -> f64 {
    ((a * 131 + b * 71) as f64).sin()
}

/// From a row, a feature and noise.
const FILLS: [(&str, Fill); 15] = [
    ("plain", |_, _, noise| noise),
    ("far-from-the-origin", |_, _, noise| 1e4 + noise),
    ("few-clusters", |row, feature, noise| wave(row % 3, feature) + 1e-4 * noise),
    ("many-clusters", |row, feature, noise| wave(row % 59, feature) + 1e-4 * noise),
    ("twins", |row, feature, _| wave(row, feature * feature)),
    ("all-equal", |_, feature, _| wave(1, feature)),
    // Pairs at every angle, so some are just far enough apart not to be flagged.
    ("every-angle", |row, feature, noise| wave(row % 2, feature * feature) + noise * (row / 2 % 16) as f64 / 24.0),
    // Equal terms round the same way every time.
    ("constant-rows", |row, _, _| 0.1 + 0.37 * wave(row, 0)),
    // Beside one large product, a tensor core drops the low bits of all the others.
    ("one-large-feature", |row, feature, _| wave(row, 0) * if feature % 32 == 0 { 1.0 } else { 2.4e-4 }),
    ("rows-of-every-size", |row, _, noise| noise * 10f64.powi(row as i32 % 15 * 5 - 35)),
    ("late-spike", |row, feature, noise| if feature == 130 + row % 9 { 1e7 * noise } else { noise }),
    ("silent-start", |_, feature, noise| if feature < 128 { 0.0 } else { 1e-9 * noise }),
    (
        "not-finite",
        |row, feature, noise| if row % 25 == 0 && feature == row { [f64::NAN, f64::INFINITY][row % 2] } else { noise },
    ),
    // Clusters that touch, within clusters.
    ("nested-clusters", |row, feature, noise| {
        wave(row % 2, feature) + 0.02 * wave(row % 14, 3 * feature) + 0.01 * noise
    }),
    ("clusters-of-every-size", |row, feature, noise| {
        (wave(row % 5, feature) + 1e-3 * noise) * 1e9f64.powi(row as i32 % 5 - 2)
    }),
];

fn case(name: String, [x1, x2]: [Input; 2]) -> Case {
    let case = Case::new(format!("{}/by-products/{name}", x1.dtype)).tensor(x1).tensor(x2).value(Value::Float(2.0));
    pinned(case, [("USE", 1)]).pin("cpu_cdist_by_products", "USE", 1)
}

fn pinned<const N: usize>(case: Case, params: [(&str, i64); N]) -> Case {
    params.into_iter().fold(case, |case, (param, value)| case.pin("cdist_by_products", param, value))
}

fn sides(dtype: DType, [m, n, k]: [usize; 3], fill: Fill) -> [Input; 2] {
    [m, n].map(|rows| {
        Input::new(dtype, &[rows, k]).filled(move |draw: Draw<'_>| fill(draw.index[0], draw.index[1], draw.uniform()))
    })
}

pub(super) fn backward() -> Vec<Case> {
    let case = |name: &str, [x1, x2]: [Input; 2]| {
        let grad = Input::new(DType::F32, &[x1.shape[0], x2.shape[0]]).arranged(x1.arrangement);
        let distances =
            grad.clone().filled(|draw| reference_distance(&draw.earlier[1], &draw.earlier[2], draw.index, 2.0));
        let case = Case::new(format!("f32/by-products/{name}")).tensor(grad).tensor(x1).tensor(x2);
        case.value(Value::Float(2.0)).tensor(distances).pin("cdist_backward_by_products", "USE", 1)
    };
    let chosen =
        ["plain", "far-from-the-origin", "few-clusters", "twins", "all-equal", "rows-of-every-size", "not-finite"];
    let fills = FILLS.into_iter().filter(|fill| chosen.contains(&fill.0));
    let mut cases: Vec<_> = fills.map(|(name, fill)| case(name, sides(DType::F32, [70, 66, 36], fill))).collect();
    let strided = sides(DType::F32, [65, 131, 35], FILLS[0].1).map(|side| side.arranged(Arrangement::Transposed));
    cases.push(case("strided", strided).outputs(OutputForm::Given(Arrangement::Sliced)).effort(Effort::Quick));
    let large = case("wide", sides(DType::F32, [140, 300, 264], FILLS[0].1)).effort(Effort::Large);
    cases.push(large.pin("cdist_backward_by_products", "WIDE_TILE", 1));
    cases
}

pub(super) fn forward() -> Vec<Case> {
    let mut cases = Vec::new();
    for (name, fill) in FILLS {
        // The CPU has the like at p=1.
        let [x1, x2] = sides(DType::F32, [40, 68, 140], fill);
        let manhattan = Case::new(format!("f32/by-products/{name}/p=1")).tensor(x1).tensor(x2).value(Value::Float(1.0));
        cases.push(manhattan.pin("cpu_cdist_by_products", "USE", 1));
        for sample in [0, 64] {
            let small = case(format!("{name}/sample={sample}"), sides(DType::F32, [21, 68, 140], fill));
            let effort = if (name, sample) == ("few-clusters", 64) { Effort::Quick } else { small.effort };
            cases.push(pinned(small.effort(effort), [("SAMPLE", sample)]));
        }
        for (size, tile, wide) in [([131, 132, 2200], 128, 1), ([259, 390, 245], 64, 1), ([259, 388, 200], 128, 0)] {
            let large =
                case(format!("{name}/tile={tile}/wide={wide}"), sides(DType::F32, size, fill)).effort(Effort::Large);
            cases.push(pinned(
                large,
                [("TILE", 128), ("RECOMPUTE_TILE", tile), ("WIDE_TILE", wide), ("SAMPLE", 256 * (tile / 128))],
            ));
        }
    }
    let more_clusters_than_centres = |row, feature, noise| wave(row % 97, feature * feature) + 1e-4 * noise;
    cases.push(pinned(
        case("97-clusters".into(), sides(DType::F32, [200, 70, 32], more_clusters_than_centres)),
        [("SAMPLE", 256)],
    ));
    cases.push(pinned(case("chunks".into(), sides(DType::F32, [3, 5, 4200], FILLS[7].1)), [("SPLITS", 1)]));
    for (name, fill) in [FILLS[4], FILLS[9], FILLS[12]] {
        let strided = sides(DType::F32, [27, 26, 150], fill).map(|side| side.arranged(Arrangement::Transposed));
        cases.push(
            pinned(case(format!("{name}/splits"), strided), [("SPLITS", 4)])
                .outputs(OutputForm::Given(Arrangement::Sliced)),
        );
    }
    let longest = case("longest".into(), sides(DType::F32, [4, 6, 1 << 18], FILLS[7].1));
    cases.push(pinned(longest, [("SPLITS", 1)]).effort(Effort::Large));
    cases.extend([DType::F16, DType::BF16].map(|dtype| case("twins".into(), sides(dtype, [9, 20, 36], FILLS[4].1))));
    let strided = sides(DType::F32, [9, 21, 35], FILLS[4].1).map(|side| side.arranged(Arrangement::Transposed));
    cases.push(case("strided".into(), strided).outputs(OutputForm::Given(Arrangement::Sliced)).effort(Effort::Quick));
    let batch = |shape: &[usize]| {
        Input::new(DType::F32, shape).filled(|draw| wave(draw.index[2], draw.index[3].pow(2) + draw.index[0]))
    };
    cases.push(case("shared-x2".into(), [batch(&[2, 3, 9, 24]), batch(&[1, 1, 12, 24])]));
    cases.push(case("batches".into(), [batch(&[2, 1, 9, 24]), batch(&[1, 3, 12, 24])]).sweep_heuristics());
    cases
}
