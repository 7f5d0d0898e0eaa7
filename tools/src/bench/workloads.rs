//! What the benchmark times. A host's processor gets fewer rows than an accelerator, and a simulated device very few.

use gemcut::DType::{self, BF16, F32, I64};
use gemcut::Device;
use gemcut_conformance::stage::Stage;

use super::workload::{Workload, call, tensor};
use crate::calls::{ArgSpec, CallSpec, TensorSpec, Values};

/// Names it by its first tensor.
fn about(group: &'static str, dtype: DType, detail: &str, call: CallSpec) -> Workload {
    let shape =
        call.tensors().next().map(|tensor| tensor.shape.iter().map(usize::to_string).collect::<Vec<_>>().join("x"));
    let words = [dtype.name(), &shape.unwrap_or_default(), detail].join(" ");
    Workload::new(group, words.split_whitespace().collect::<Vec<_>>().join(" "), call)
}

/// Those of `ops`, or all if there is none, that `only` matches and that `device` can run.
pub(crate) fn matching(device: Device, ops: &[String], only: Option<&str>) -> Vec<Workload> {
    let info = device.info();
    let (rows, columns) = if info.simulated {
        (16, 64)
    } else if info.shares_host_memory || info.is_cpu {
        (1024, 4096)
    } else {
        (16384, 4096)
    };
    let mut all = super::distances::workloads(device);
    for dtype in if info.simulated { &[F32][..] } else { &[F32, BF16] } {
        all.extend(memory_bound(*dtype, rows, columns));
        all.extend(if info.simulated { Vec::new() } else { awkward(*dtype, rows * columns / 4) });
        all.extend(products(*dtype, rows / 4));
        all.extend(if info.simulated { Vec::new() } else { training(*dtype, rows / 2) });
    }
    all.retain(|workload| ops.is_empty() || ops.contains(&workload.op));
    let label = |workload: &Workload| format!("{} {} {};", workload.group, workload.op, workload.name);
    all.retain(|workload| only.is_none_or(|only| only.split('|').any(|text| label(workload).contains(text))));
    let runs = |call: &CallSpec| {
        let explained = call.test("").map(|test| Stage::new(&test, device).and_then(|stage| stage.explain(&[])));
        !matches!(explained, Ok(Err(error)) if error.kind() == gemcut::ErrorKind::Unsupported)
    };
    all.retain(|workload| workload.calls.iter().all(runs));
    all
}

fn memory_bound(dtype: DType, rows: usize, columns: usize) -> Vec<Workload> {
    let of = |shape: &[usize]| tensor(dtype, shape);
    let (x, row, side) = (|| of(&[rows, columns]), || of(&[columns]), (rows * columns).isqrt());
    let (square, width) = (|| of(&[side, side]), [columns as i64]);
    let calls = [
        ("", call!("clone", x())),
        ("", call!("randn", [rows as i64, columns as i64], "generator", dtype.name())),
        ("dim=0", call!("select_scatter", x(), row(), 0, 1)),
        ("dim=1", call!("select_scatter", x(), of(&[rows]), 1, 1)),
        ("", call!("add", x(), x())),
        ("broadcast", call!("add", x(), row())),
        ("transposed", call!("add", square(), square().permuted(&[1, 0]))),
        ("transposed", call!("copy_", square().holding(Values::Unread), square().permuted(&[1, 0]))),
        ("", call!("gelu", x())),
        ("dim=1", call!("softmax", x(), 1)),
        ("dim=0", call!("softmax", x(), 0)),
        ("", call!("layer_norm", x(), width, row(), row())),
        ("", call!("rms_norm", x(), width, row(), 1e-5)),
        ("dim=1", call!("sum", x(), [1])),
        ("dim=0", call!("sum", x(), [0])),
        ("dim=1", call!("argmax", x(), [1])),
        ("dim=1", call!("cumsum", x(), 1)),
        ("", call!("embedding", x(), tensor(I64, &[rows]).holding(Values::Below(rows)))),
        ("twice, dim=0", call!("cat", 0, of(&[rows / 2, columns]), of(&[rows / 2, columns]))),
        ("twice, dim=1", call!("cat", 1, of(&[rows, columns / 2]), of(&[rows, columns / 2]))),
    ];
    calls.into_iter().map(|(detail, call)| about("memory", dtype, detail, call)).collect()
}

/// Of about `count` elements each.
fn awkward(dtype: DType, count: usize) -> Vec<Workload> {
    let rows_of = |width: usize| tensor(dtype, &[(count / width).max(1), width]);
    let misaligned = |width| TensorSpec { misaligned: true, ..rows_of(width) };
    let channels_last = || tensor(dtype, &[count / (64 * 56 * 56), 56, 56, 64]).permuted(&[0, 3, 1, 2]);
    let mut calls = Vec::new();
    for width in [3, 33, 1001, 50_257, count / 4] {
        let (x, weight) = (|| rows_of(width), || tensor(dtype, &[width]));
        calls.extend(
            [call!("softmax", x(), 1), call!("sum", x(), [1]), call!("cumsum", x(), 1)].map(|call| ("dim=1", call)),
        );
        if width != 1001 {
            calls.extend([
                ("", call!("layer_norm", x(), [width as i64], weight(), weight())),
                ("dim=1", call!("argmax", x(), [1])),
            ]);
        }
        if width < 2000 {
            let indices = tensor(I64, &[count / width]).holding(Values::Below(count / width));
            calls.extend([("broadcast", call!("add", x(), weight())), ("dim=0", call!("sum", x(), [0]))]);
            calls.extend([("", call!("embedding", x(), indices)), ("twice, dim=1", call!("cat", 1, x(), x()))]);
        }
    }
    let odd = || rows_of(4099);
    let picks = tensor(I64, &odd().shape).holding(Values::Below(4099));
    calls.extend([
        ("misaligned", call!("add", misaligned(4096), misaligned(4096))),
        ("misaligned", call!("gelu", misaligned(4096))),
        ("misaligned dim=1", call!("softmax", misaligned(4096), 1)),
        ("misaligned dim=1", call!("sum", misaligned(4096), [1])),
        (
            "transposed",
            call!("copy_", odd().holding(Values::Unread), tensor(dtype, &[4099, count / 4099]).permuted(&[1, 0])),
        ),
        ("channels-last", call!("add", channels_last(), tensor(dtype, &[64, 1, 1]))),
        (
            "from channels-last",
            call!("copy_", tensor(dtype, &channels_last().shape).holding(Values::Unread), channels_last()),
        ),
        ("channels-last dim=0,2,3", call!("sum", channels_last(), [0, 2, 3])),
        ("channels-last dim=1", call!("softmax", channels_last(), 1)),
        ("dim=0,1", call!("sum", odd(), [0, 1])),
        ("dim=1", call!("var", odd(), [1])),
        ("dim=0", call!("cumsum", odd(), 0)),
        ("dim=1", call!("gather", odd(), 1, picks)),
        ("dim=1", call!("flip", odd(), [1])),
        ("", call!("tril", odd())),
        ("k=10", call!("topk", odd(), 10)),
        ("k=10", call!("topk", tensor(dtype, &[count / 8192, 32768]), 10)),
        ("k=50", call!("topk", tensor(dtype, &[8, 50_257]), 50)),
        ("k=2", call!("topk", rows_of(64), 2)),
        ("", call!("sort", rows_of(1001))),
    ]);
    // A long row's reference is slow.
    calls.into_iter().map(|(detail, call)| Workload { checked: 32, ..about("awkward", dtype, detail, call) }).collect()
}

/// The other ops of a transformer's training step, for this many tokens.
fn training(dtype: DType, tokens: usize) -> Vec<Workload> {
    const WIDTH: usize = 768;
    const WORDS: usize = 30_522;
    let (x, row) = (|| tensor(dtype, &[tokens, WIDTH]), || tensor(dtype, &[WIDTH]));
    let below = |shape: &[usize], end| tensor(I64, shape).holding(Values::Below(end));
    let (logits, labels) = (|| tensor(dtype, &[tokens / 8, WORDS]), || below(&[tokens / 8], WORDS));
    let (statistic, one) =
        (|| tensor(F32, &[tokens, 1]).holding(Values::Near(2.0)), || tensor(dtype, &[]).holding(Values::Near(2.0)));
    let calls = [
        call!("gelu_backward", x(), x()),
        call!("addcdiv", x(), x(), x().holding(Values::Near(2.0))),
        call!("pow", x().holding(Values::Near(2.0)), x()),
        call!("dropout", x(), 0.1, "generator"),
        call!("constant_pad_nd", x(), [1, 2]),
        call!("softmax_backward", x(), x(), 1),
        call!("layer_norm_backward", x(), x(), [WIDTH as i64], statistic(), statistic(), row(), row()),
        call!("log_softmax", logits(), 1),
        call!("log_softmax_backward", logits(), logits(), 1),
        call!("nll_loss_forward", logits().holding(Values::Unread), labels()),
        call!("nll_loss_backward", one(), logits().holding(Values::Unread), labels(), ArgSpec::None, 1, -100, one()),
        call!("embedding_dense_backward", x(), below(&[tokens], WORDS), WORDS as i64),
        call!("index_add", x(), 0, below(&[tokens], tokens), x()),
        call!("scatter_add", tensor(dtype, &[tokens, 64]), 1, below(&[tokens, 8], 64), tensor(dtype, &[tokens, 8])),
    ];
    let logits_size = format!("{dtype} {}x{WORDS}", tokens / 8);
    let named = |call: CallSpec| match &*call.op {
        "nll_loss_backward" => Workload::new("training", logits_size.clone(), call),
        _ => about("training", dtype, "", call),
    };
    calls.into_iter().map(|call| Workload { checked: 32, ..named(call) }).collect()
}

fn products(dtype: DType, side: usize) -> Vec<Workload> {
    let of = |shape: &[usize]| tensor(dtype, shape);
    let square =
        about("products", dtype, &format!("by {side}x{side}"), call!("mm", of(&[side, side]), of(&[side, side])));
    let linear = call!("mm", of(&[1, side]), of(&[side * 7 / 2, side]).permuted(&[1, 0]));
    let mut all = vec![
        Workload { instructions: side.pow(3), ..square },
        about("products", dtype, &format!("by {side}x{}", side * 7 / 2), linear),
    ];
    // The others are for matrix units, which take the half types.
    if dtype != BF16 {
        return all;
    }
    let mut add = |detail, instructions, call| {
        all.push(Workload { instructions, checked: 32, ..about("products", dtype, detail, call) });
    };
    let (heads, batch) = (side / 128, side / 32);
    for size in [64, 128] {
        let x = || of(&[4, heads, side, size]);
        add("causal", 4 * heads * side * side * size, call!("attention", x(), x(), x(), ArgSpec::None, true));
    }
    for batch in [1, heads] {
        let cache = || of(&[batch, 8, 2 * side, 128]);
        add("decoding", 0, call!("attention", of(&[batch, 32, 1, 128]), cache(), cache(), ArgSpec::None, false));
    }
    let image = |count, channels, side| of(&[count, side, side, channels]).permuted(&[0, 3, 1, 2]);
    for (detail, channels, side, taps, groups) in
        [("3x3", 64, 56, 3, 1), ("3x3", 256, 14, 3, 1), ("depthwise 7x7", 256, 56, 7, 256)]
    {
        let (x, weight) = (image(batch, channels, side), image(channels, channels / groups, taps));
        let instructions = x.shape.iter().chain(&weight.shape[1..]).product();
        let padding = [taps as i64 / 2];
        add(
            detail,
            instructions,
            call!("convolution", x, weight, ArgSpec::None, [1], padding, [1], false, [0], groups as i64),
        );
    }
    all
}
