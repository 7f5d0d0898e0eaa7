//! A graph's segments, replayed on a simulated device whose memory the host cannot touch.
// SAFETY: throughout, each address is that of a live tensor or buffer of the planned size.
#![allow(clippy::undocumented_unsafe_blocks)]

use gemcut::extend::{Backend, Graphs, register_backend};
use gemcut::host::{Buffer, Layout, Stream, Value, op};
use gemcut::{DType, Device, DeviceInfo, Result, Tensor};
use gemcut_graph::{Graph, Segment, Work};
use gemcut_simulator::Simulator;

const LOOKUPS: usize = 6;

fn device(name: &str) -> (Device, Simulator) {
    let mut info = DeviceInfo::new(name, "none");
    (info.warp_size, info.memory) = (32, 1 << 30);
    let simulator = Simulator::with_own_memory(vec![info]);
    register_backend(Backend::new(name, simulator.clone())).unwrap();
    (Device::named(&format!("{name}:0")).unwrap(), simulator)
}

/// Looks four indices up in themselves, and each result up in them again.
fn lookups(device: Device) -> Result<Segment> {
    let buffer = |at| gemcut_graph::Buffer { bytes: 16, is_input: at == 0, is_owned: false, is_result: at == LOOKUPS };
    let layout = Layout::contiguous("indices", DType::I32, &[4])?;
    let tensors =
        Vec::from_iter((0..=LOOKUPS).map(|buffer| gemcut_graph::Tensor { buffer, offset: 0, layout: layout.clone() }));
    let mut graph = Graph::new(device, (0..=LOOKUPS).map(buffer).collect());
    for pair in tensors.windows(2) {
        let [table, indices] = [&tensors[0], &pair[0]].map(|tensor| Value::Tensor(tensor.placeholder(device)));
        graph.call(op("index_select")?, &[table, Value::Int(0), indices], &[Some(pair[1].clone())], |_| true)?;
    }
    let Work::Calls(allocates, segment) = graph.compile()?.stages.remove(0).work else { panic!("it is external") };
    assert_eq!((&allocates[..], segment.buffers()), (&[LOOKUPS][..], &[0, LOOKUPS][..]));
    Ok(segment)
}

fn run(segment: &Segment, tensors: [&Tensor; 2], workspace: &Buffer, stream: Stream) -> Result<()> {
    let addresses = tensors.map(|tensor| tensor.view().data.expose_provenance());
    let planned = segment.planned(&addresses)?;
    assert_eq!(planned.workspace(), 512, "two temporaries are alive at once");
    unsafe { planned.run(&addresses, workspace.data().expose_provenance(), stream, false) }
}

fn write(device: Device, tensor: &Tensor, values: [i32; 4]) -> Result<()> {
    let direction = gemcut::host::Direction::HostToDevice;
    unsafe { device.copy(direction, tensor.view().data, values.as_ptr().cast(), 16, Stream::DEFAULT) }
}

#[test]
fn a_replay_reads_new_values_and_reports_a_bad_index() -> Result<()> {
    let (device, simulator) = device("replayed");
    let (segment, workspace) = (lookups(device)?, Buffer::new(device, 512)?);
    let [input, out] = [(); 2].map(|()| Tensor::from_slice(&[0; 4], &[4], device).unwrap());
    for shift in 0..8 {
        write(device, &input, [0, 1, 2, 3].map(|at| (at + shift) % 4))?;
        run(&segment, [&input, &out], &workspace, Stream::DEFAULT)?;
        assert_eq!(out.to_vec::<i32>()?, [0, 1, 2, 3].map(|at| (at + (LOOKUPS as i32 + 1) * shift) % 4));
    }
    write(device, &input, [0, 9, 0, 0])?;
    run(&segment, [&input, &out], &workspace, Stream::DEFAULT)?;
    assert!(device.synchronize().unwrap_err().to_string().contains("index_select"));
    assert_eq!(simulator.graph_counts(), [1, 7]);

    // The host's own capture gets the launches themselves.
    let stream = device.create_stream()?;
    unsafe { simulator.begin_capture(0, stream) }?;
    run(&segment, [&input, &out], &workspace, stream)?;
    unsafe { simulator.destroy_graph(0, simulator.end_capture(0, stream)?) }?;
    drop(segment);
    assert_eq!(simulator.graph_counts(), [0, 7]);
    Ok(())
}

#[test]
fn buffers_that_keep_moving_get_their_own_results_and_few_graphs() -> Result<()> {
    let (device, simulator) = device("moving");
    let (segment, workspace) = (lookups(device)?, Buffer::new(device, 512)?);
    let input = Tensor::from_slice(&[1, 2, 3, 0], &[4], device)?;
    let outs = (0..100).map(|_| Tensor::from_slice(&[0; 4], &[4], device)).collect::<Result<Vec<_>>>()?;
    for out in &outs {
        (0..4).try_for_each(|_| run(&segment, [&input, out], &workspace, Stream::DEFAULT))?;
        assert!(simulator.graph_counts()[0] <= 4);
    }
    assert!(outs.iter().all(|out| out.to_vec::<i32>().unwrap() == [3, 0, 1, 2]));
    assert!((1..20).contains(&simulator.graph_counts()[1]), "{:?}", simulator.graph_counts());
    Ok(())
}
