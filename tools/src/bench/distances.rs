//! The benchmark's workloads for `cdist` and `knn`. Sizes are batches, rows, rows and features.

use gemcut::{DType, Device};

use super::workload::{Workload, call, tensor};
use crate::calls::{TensorSpec, Values};

const NORMS: [f64; 6] = [1.0, f64::INFINITY, 10.0, 1.5, 2.7, 2.0];

fn f32(shape: &[usize]) -> TensorSpec {
    tensor(DType::F32, shape)
}

/// A subtraction and an addition, and the multiplications or functions that the power takes.
fn instructions(terms: usize, p: f64) -> usize {
    terms * if p.is_infinite() || p == 1.0 || p == 2.0 { 2 } else { 5 }
}

fn cdist_of(group: &'static str, [batch, m, n, k]: [usize; 4], p: f64, values: Values, detail: &str) -> Workload {
    let name = format!("{}{m}x{n}x{k} p={p}{detail}", if batch == 1 { String::new() } else { format!("{batch} of ") });
    let call = call!("cdist", f32(&[batch, m, k]).holding(values), f32(&[batch, n, k]).holding(values), p);
    Workload { instructions: instructions(batch * m * n * k, p), ..Workload::new(group, name, call) }
}

fn cdist(group: &'static str, size: [usize; 4], p: f64) -> Workload {
    cdist_of(group, size, p, Values::Uniform, "")
}

fn forward_and_backward(size @ [batch, m, n, k]: [usize; 4], p: f64) -> Workload {
    let forward = cdist("distance", size, p);
    // The gradient's cost does not depend on the distances being the true ones, and the reference takes them as given.
    let distances = f32(&[batch, m, n]).holding(Values::Near(k as f64 + 2.0));
    let backward = call!("cdist_backward", f32(&[batch, m, n]), f32(&[batch, m, k]), f32(&[batch, n, k]), p, distances);
    let mut both = Workload::new("distance", format!("{} with forward", forward.name), backward);
    both.calls.splice(..0, forward.calls);
    Workload { instructions: 3 * forward.instructions, ..both }
}

fn knn([m, n, features]: [usize; 3], k: i64, by_cosine: bool) -> Workload {
    let call = call!("knn", f32(&[m, features]), f32(&[n, features]), k, 2.0, i64::from(by_cosine));
    let name = format!("{m}x{n}x{features} k={k}{}", if by_cosine { " cosine" } else { "" });
    let workload = Workload::new("distance", name, call);
    Workload { instructions: instructions(m * n * features, 2.0), checked: 8, ..workload }
}

fn sweep(largest: usize) -> impl Iterator<Item = Workload> {
    let sizes = (5..=largest.ilog2()).map(|power| 1 << power);
    sizes.flat_map(|side| [1.0, 2.0, 10.0].map(|p| cdist("sweep", [1, side, side, side], p)))
}

/// Seeded shapes at p=2, uniform or in clusters, that are large enough for PyTorch's matrix product to have a chance.
fn random() -> impl Iterator<Item = Workload> {
    let shapes = (1..).map(|seed: u32| {
        // Multiples of square roots are spread evenly, and independently of each other.
        let draw = |prime: f64| (f64::from(seed) * prime.sqrt()).fract();
        let between = |prime, low: f64, high: f64| (low * (high / low).powf(draw(prime))) as usize;
        let batch = if draw(2.0) < 0.7 { 1 } else { between(3.0, 2.0, 500.0) };
        let (few, many, k) = (between(5.0, 1.0, 2e4), between(7.0, 26.0, 5e5), between(11.0, 100.0, 3e4));
        let (m, n) = if draw(13.0) < 0.7 { (few, many) } else { (many, few) };
        (
            [batch, m, n, if draw(17.0) < 0.6 { k / 8 * 8 } else { k }],
            [0, 0, 3, 10, 50, 150][(draw(19.0) * 6.0) as usize],
        )
    });
    let fits = |[batch, m, n, k]: [usize; 4]| batch * (m * n + (m + n) * k) < 1 << 28 && batch * m * n * k > 1 << 28;
    shapes.filter(move |shape| fits(shape.0)).take(60).map(|(size, centres)| {
        let clustered = || cdist_of("random", size, 2.0, Values::Clusters(centres), &format!(" in {centres} clusters"));
        Workload { checked: 16, ..if centres == 0 { cdist("random", size, 2.0) } else { clustered() } }
    })
}

pub(super) fn workloads(device: Device) -> Vec<Workload> {
    if device.info().simulated {
        return vec![
            cdist("distance", [1, 64, 64, 32], 1.0),
            forward_and_backward([1, 64, 64, 32], 1.0),
            knn([8, 200, 8], 3, false),
        ];
    }
    if device.info().shares_host_memory || device.info().is_cpu {
        let mut all = Vec::from(NORMS.map(|p| cdist("distance", [1, 1024, 1024, 256], p)));
        all.extend([forward_and_backward([1, 512, 512, 256], 1.0), knn([512, 50_000, 64], 10, false)]);
        all.extend([knn([1, 200_000, 128], 10, false), knn([1000, 50_000, 384], 10, true)]);
        let awkward = [[1, 333, 517, 77], [2000, 9, 11, 17], [1, 1, 100_000, 128], [1, 4, 4, 1 << 18]];
        return all.into_iter().chain(awkward.map(|size| cdist("uneven", size, 1.0))).chain(sweep(512)).collect();
    }
    let mut all = Vec::from(NORMS.map(|p| cdist("distance", [1, 4096, 4096, 4096], p)));
    all.push(cdist("distance", [1, 1024, 1024, 1024], 1.0));
    all.extend([(3, 1.0), (3, 2.0), (128, 2.0)].map(|(k, p)| cdist("distance", [1, 16384, 16384, k], p)));
    for size in [[1, 4096, 4096, 4096], [1, 16384, 16384, 128]] {
        for (centres, detail) in [(4, " in 4 clusters"), (40, " in 40 clusters"), (0, " all equal")] {
            all.push(cdist_of("distance", size, 2.0, Values::Clusters(centres), detail));
        }
    }
    all.extend([1.0, 2.0].map(|p| forward_and_backward([1, 1024, 1024, 1024], p)));
    all.extend([forward_and_backward([1, 8192, 8192, 3], 1.0), knn([16384, 1_000_000, 128], 10, false)]);
    all.extend([knn([4096, 200_000, 768], 10, true), knn([1, 500_000, 768], 10, false)]);
    all.extend([[1, 8192, 8192, 8192], [1, 1, 500_000, 768]].map(|size| cdist("distance", size, 2.0)));
    all.push(cdist_of("distance", [1, 4096, 4096, 384], 2.0, Values::Clusters(8), " in 8 clusters"));
    all.push(cdist_of("distance", [1, 4096, 4096, 4096], 2.0, Values::Clusters(128), " in 128 clusters"));
    let odd = [[1, 1001, 3001, 257], [1, 127, 129, 131], [1, 101, 99, 2001], [1, 37, 41, 43], [1, 3, 5, 7]];
    let batched = [[20_000, 9, 11, 17], [500_000, 1, 1, 64], [1000, 33, 33, 65]];
    let one_query = [[1, 1, 1 << 20, 128], [1, 1 << 20, 1, 3], [1, 1, 1000, 4096]];
    let long = [[1, 4, 4, 1 << 20], [1, 1, 1, 1 << 24], [1, 64, 64, 1 << 16], [1, 8, 16, 2000]];
    let uneven = odd.into_iter().chain(batched).chain(one_query).chain(long);
    all.extend(uneven.flat_map(|size| [1.0, 2.0, 2.7].map(|p| Workload { checked: 16, ..cdist("uneven", size, p) })));
    all.into_iter().chain(random()).chain(sweep(16384)).collect()
}
