//! What the benchmark times.

use gemcut::extend::{Case, Input};
use gemcut::host::{Philox, Value};
use gemcut::{DType, Device};
use serde_json::json;

const INF: f64 = f64::INFINITY;

/// What bounds a workload, and how much of it there is.
pub(super) enum Work {
    Copies(usize),
    Fills(usize),
    /// One for each pair and feature.
    Terms(usize),
}

pub(super) struct Workload {
    pub name: String,
    /// Timed together. The last names the row.
    pub calls: Vec<(&'static str, Case)>,
    pub work: Work,
    pub description: serde_json::Value,
}

impl Workload {
    pub(super) fn op(&self) -> &'static str {
        self.calls.last().map_or("", |call| call.0)
    }
}

fn f32(shape: &[usize]) -> Input {
    Input::new(DType::F32, shape)
}

fn cdist([batch, m, n, k]: [usize; 4], p: f64) -> Workload {
    let name = format!("{}{m}x{n}x{k} p={p}", if batch == 1 { String::new() } else { format!("{batch} of ") });
    let case = Case::new(&name).tensor(f32(&[batch, m, k])).tensor(f32(&[batch, n, k])).value(Value::Float(p));
    let work = if k <= 4 { Work::Fills(4 * batch * m * n) } else { Work::Terms(batch * m * n * k) };
    let description = json!({"x1": [batch, m, k], "x2": [batch, n, k], "p": p.to_string()});
    Workload { name, calls: vec![("cdist", case)], work, description }
}

fn forward_and_backward(size @ [batch, m, n, k]: [usize; 4], p: f64) -> Workload {
    let mut workload = cdist(size, p);
    // The gradient's cost does not depend on the distances being the true ones, and the reference takes them as given.
    let distances = f32(&[batch, m, n]).filled(move |draw| k as f64 + 2.0 + draw.uniform());
    let case =
        Case::new(&workload.name).tensor(f32(&[batch, m, n])).tensor(f32(&[batch, m, k])).tensor(f32(&[batch, n, k]));
    workload.calls.push(("cdist_backward", case.value(Value::Float(p)).tensor(distances)));
    Workload { name: format!("{} with forward", workload.name), work: Work::Terms(3 * batch * m * n * k), ..workload }
}

fn select_scatter(dtype: DType, shape: [usize; 2], dim: usize) -> Workload {
    let name = format!("{dtype} {}x{} dim={dim}", shape[0], shape[1]);
    let case = Case::new(&name).tensor(Input::new(dtype, &shape)).tensor(Input::new(dtype, &[shape[1 - dim]]));
    Workload {
        name,
        calls: vec![("select_scatter", case.value(Value::Int(dim as i64)).value(Value::Int(1)))],
        work: Work::Copies(shape[0] * shape[1] * dtype.size()),
        description: json!({"dtype": dtype.name(), "input": shape, "dim": dim, "index": 1}),
    }
}

fn randn(dtype: DType, count: usize) -> Workload {
    let name = format!("{dtype} 2^{}", count.ilog2());
    let case =
        Case::new(&name).ints(&[count as i64]).value(Value::Generator(Philox::new(1, 0))).value(Value::DType(dtype));
    let description = json!({"dtype": dtype.name(), "size": [count]});
    Workload { name, calls: vec![("randn", case)], work: Work::Fills(count * dtype.size()), description }
}

pub(super) fn for_device(device: Device) -> Vec<Workload> {
    let norms = [1.0, INF, 10.0, 1.5, 2.7, 2.0];
    if device.info().simulated {
        let size = [1, 64, 64, 32];
        return vec![
            cdist(size, 1.0),
            forward_and_backward(size, 1.0),
            select_scatter(DType::F32, [64, 256], 1),
            randn(DType::F32, 1 << 14),
        ];
    }
    let mut all = Vec::new();
    let (table, count) = if device.info().shares_host_memory {
        all.extend(norms.map(|p| cdist([1, 1024, 1024, 256], p)));
        all.extend(
            [[1, 333, 517, 77], [2000, 9, 11, 17], [1, 1, 100_000, 128], [1, 4, 4, 1 << 18]]
                .map(|size| cdist(size, 1.0)),
        );
        all.push(forward_and_backward([1, 512, 512, 256], 1.0));
        ([4096, 4096], 1 << 24)
    } else {
        all.extend(norms.map(|p| cdist([1, 4096, 4096, 4096], p)));
        all.push(cdist([1, 1024, 1024, 1024], 1.0));
        all.extend([1.0, 2.0].map(|p| cdist([1, 16384, 16384, 3], p)));
        let odd = [[1, 1001, 3001, 257], [1, 127, 129, 131], [1, 101, 99, 2001], [1, 37, 41, 43], [1, 3, 5, 7]];
        let batched = [[20_000, 9, 11, 17], [500_000, 1, 1, 64], [1000, 33, 33, 65]];
        let one_query = [[1, 1, 1 << 20, 128], [1, 1 << 20, 1, 3], [1, 1, 1000, 4096]];
        let long = [[1, 4, 4, 1 << 20], [1, 1, 1, 1 << 24], [1, 64, 64, 1 << 16], [1, 8, 16, 2000]];
        let awkward = odd.into_iter().chain(batched).chain(one_query).chain(long);
        all.extend(awkward.flat_map(|size| [1.0, 2.7].map(|p| cdist(size, p))));
        all.extend([1.0, 2.0].map(|p| forward_and_backward([1, 1024, 1024, 1024], p)));
        all.push(forward_and_backward([1, 8192, 8192, 3], 1.0));
        ([16384, 4096], 1 << 26)
    };
    for dtype in [DType::F32, DType::BF16] {
        all.extend([select_scatter(dtype, table, 0), select_scatter(dtype, table, 1), randn(dtype, count)]);
    }
    all.sort_by_key(Workload::op);
    all
}
