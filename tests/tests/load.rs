//! Sixteen threads make a million calls, no two with one plan. The results are right, and memory levels off.

use std::alloc::{GlobalAlloc, Layout as Allocation, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use gemcut::host::{Layout, Value, View};
use gemcut::{DType, Device};

const THREADS: usize = 16;
const ROUNDS: usize = 5;
const CALLS_A_ROUND: usize = 200_000;

static LIVE: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);
/// The plan cache empties half at a time, so this is steadier than the peak, which depends on the threads' timing.
static TROUGH: AtomicUsize = AtomicUsize::new(0);

struct Metered;

// SAFETY: it passes every call to the system's allocator.
unsafe impl GlobalAlloc for Metered {
    unsafe fn alloc(&self, layout: Allocation) -> *mut u8 {
        PEAK.fetch_max(LIVE.fetch_add(layout.size(), Relaxed) + layout.size(), Relaxed);
        // SAFETY: passed on from the caller.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, data: *mut u8, layout: Allocation) {
        TROUGH.fetch_min(LIVE.fetch_sub(layout.size(), Relaxed), Relaxed);
        // SAFETY: passed on from the caller.
        unsafe { System.dealloc(data, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Metered = Metered;

/// Makes the call with this number, on small integers, for which every result is exact.
fn call(number: usize, device: Device) {
    let mut bits = (number as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let mut below = |end: u64| {
        bits = (bits ^ bits >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        ((bits >> 32) % end) as usize
    };
    let (rows, columns) = (1 + below(5), 1 + below(17));
    let batch: Vec<_> = (0..below(8)).map(|_| [1, 1, 1, 2, 3][below(5)]).collect();
    let layout = Layout::contiguous("x", DType::F32, &[&[1], &batch[..], &[rows, columns]].concat()).unwrap();
    // The stride of a dimension of 1 is never used, but it makes the call one that has not been seen.
    let strides = [&[number as isize], &layout.strides()[1..]].concat();
    let mut values: Vec<_> = (0..layout.numel()).map(|_| below(16) as f32).collect();
    let x = Value::Tensor(View::new(device, values.as_mut_ptr().cast(), DType::F32, layout.shape(), &strides));

    let lines = || values.chunks(columns);
    let running = |line: &[f32]| (1..=columns).map(|end| line[..end].iter().sum()).collect::<Vec<f32>>();
    let sorted = |line: &[f32]| {
        let mut line = line.to_vec();
        line.sort_by(f32::total_cmp);
        line
    };
    let apart = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| (a - b).abs()).sum::<f32>();
    let distances = |points: &[f32]| -> Vec<_> {
        points.chunks(columns).flat_map(|a| points.chunks(columns).map(move |b| apart(a, b))).collect()
    };
    let (op, args, expected): (_, &[_], Vec<f32>) = match below(7) {
        0 => ("add", &[x, x], values.iter().map(|value| 2.0 * value).collect()),
        1 => ("mul", &[x, Value::Int(number as i64)], values.iter().map(|value| value * number as f32).collect()),
        2 => ("sum", &[x, Value::Ints(&[-1])], lines().map(|line| line.iter().sum()).collect()),
        3 => ("cumsum", &[x, Value::Int(-1)], lines().flat_map(running).collect()),
        4 => ("sort", &[x], lines().flat_map(sorted).collect()),
        5 => ("cat", &[Value::Int(-1), x, x], lines().flat_map(|line| line.repeat(2)).collect()),
        _ => ("cdist", &[x, x, Value::Float(1.0)], values.chunks(rows * columns).flat_map(distances).collect()),
    };
    // SAFETY: both devices work in host memory, and the view is of a live vector.
    let outputs = unsafe { gemcut::host::call(gemcut::host::op(op).unwrap(), device, args) }.unwrap();
    assert_eq!(
        outputs[0].to_vec::<f32>().unwrap(),
        expected,
        "call {number}: {op} of {:?} on {device}",
        layout.shape()
    );
}

#[test]
#[ignore = "slow"]
fn a_million_mixed_calls() {
    let devices = ["cpu", "sim:0"].map(|name| Device::named(name).unwrap());
    let troughs: [usize; ROUNDS] = std::array::from_fn(|round| {
        let (next, end) = (AtomicUsize::new(round * CALLS_A_ROUND), (round + 1) * CALLS_A_ROUND);
        let numbers = || std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|&number| number < end);
        let work = || numbers().for_each(|number| call(number, devices[usize::from(number % 20_000 == 0)]));
        std::thread::scope(|scope| (0..THREADS).for_each(|_| drop(scope.spawn(work))));
        TROUGH.swap(usize::MAX, Relaxed)
    });
    let peak = PEAK.load(Relaxed);
    println!("the fewest bytes in use in each round: {troughs:?}; the most in any: {peak}");
    // That is less than four bytes a call.
    assert!(troughs[ROUNDS - 1] < troughs[1] + (2 << 20) && peak < 256 << 20);
}
