//! Each of the suite's checks of a driver passes on a sound one, and finds a fault that is planted for it.

use std::collections::BTreeSet;

use gemcut::extend::{
    Backend, Direction, Driver, Event, GraphHandle, Graphs, KernelHandle, Launch, Streams, register_backend,
};
use gemcut::host::Stream;
use gemcut::{DeviceInfo, Error, Result};
use gemcut_conformance::{Suite, Verdict};
use gemcut_simulator::Simulator;

/// Each fault, the check that finds it, and what that says.
const FAULTS: [(&str, &str, &str); 30] = [
    ("overstated_alignment", "alignment", "the device's alignment is 4096 bytes"),
    ("vague_errors", "out_of_memory", "should have been of the out-of-memory kind"),
    ("overstated_allocation", "max_allocation", "the stated `max_allocation`"),
    ("always_free", "free_memory", "free memory does not fall"),
    ("stray_upload", "copy", "a copy from the host"),
    ("late_upload", "copy", "reads after it returns"),
    ("stray_download", "copy", "to the host are wrong"),
    ("stray_copy", "copy", "within the device"),
    ("stray_async_upload", "copy_async", "an asynchronous copy from the host"),
    ("stray_async_download", "copy_async", "an asynchronous copy to the host"),
    ("stray_peer_copy", "copy_peer", "a copy between devices"),
    ("no_wait", "copy_peer", "a copy between devices"),
    ("stray_memset", "memset", "a memset is wrong"),
    ("memset_in_words", "memset", "a memset is wrong"),
    ("always_reached", "allocator", "a block was reused"),
    ("no_new_stream", "synchronize", "a created stream is not a new one"),
    ("no_synchronize", "synchronize", "`synchronize` returned before"),
    ("always_idle", "query_stream", "said that pending work was done"),
    ("no_wait", "wait_event", "did not wait for an event"),
    ("no_synchronize_event", "synchronize_event", "`synchronize_event` returned before"),
    ("always_reached", "query_event", "said that a pending event was reached"),
    ("milliseconds", "timing", "s apart, where the host saw"),
    ("stray_launch", "launch", "a launch is out of stream order"),
    ("overstated_parameters", "launch", "4096 bytes of parameters, past the device's limit of 1024"),
    ("no_launch", "bad_index", "a bad index was not reported"),
    ("no_graph_launch", "graph", "a graph does not do its work"),
    ("stray_graph", "graph", "a graph does not do its work"),
    ("no_zero_fill", "tile_copies", "does not fill the rest with zeros"),
    ("repeated_columns", "fragment_layout", "do not hold each column of one row once"),
    ("no_product", "tile_products", "in f16, a product of tiles is wrong"),
];

struct Broken {
    simulator: Simulator,
    fault: &'static str,
}

impl Broken {
    fn new(fault: &'static str) -> Self {
        let mut info = DeviceInfo::new("broken", "none");
        (info.warp_size, info.memory, info.max_allocation, info.max_param_bytes) = (32, 64 << 20, 8 << 20, 1024);
        // Only in host memory does the simulator defer a copy from memory that is not pinned.
        let create = if fault == "late_upload" { Simulator::new } else { Simulator::with_own_memory };
        Self { simulator: create(vec![info; 2]), fault }
    }

    /// `stream`, unless the driver has this fault.
    fn stream(&self, fault: &str, stream: Stream) -> Stream {
        if self.fault == fault { Stream::DEFAULT } else { stream }
    }
}

/// Methods that are the simulator's, except that with the fault after `unless` they only give the answer after it.
macro_rules! forward {
    ($([$($qualifier:tt)*] $slot:ident($($arg:ident: $type:ty),*) -> $result:ty $(, unless $fault:literal => $answer:expr)?;)*) => {$(
        #[allow(unused_unsafe)]
        $($qualifier)* $slot(&self, $($arg: $type),*) -> Result<$result> {
            $(if self.fault == $fault {
                return Ok($answer);
            })?
            // SAFETY: passed on from the caller.
            unsafe { self.simulator.$slot($($arg),*) }
        }
    )*};
}

// SAFETY: a fault only reorders or drops the simulator's work, in a worker process.
#[allow(clippy::undocumented_unsafe_blocks)]
unsafe impl Driver for Broken {
    forward! {
        [unsafe fn] free(device: usize, data: *mut u8, bytes: usize) -> ();
        [fn] alloc_pinned(device: usize, bytes: usize) -> *mut u8;
        [unsafe fn] free_pinned(device: usize, data: *mut u8, bytes: usize) -> ();
        [fn] free_memory(device: usize) -> Option<usize>, unless "always_free" => Some(64 << 20);
        [fn] compiler() -> String;
        [fn] compile(architecture: &str, source: &str) -> Vec<u8>;
        [unsafe fn] load(device: usize, binary: &[u8], entry: &str) -> KernelHandle;
    }

    fn devices(&self) -> Result<Vec<DeviceInfo>> {
        let mut devices = self.simulator.devices()?;
        match self.fault {
            "overstated_alignment" => devices[0].alignment = 4096,
            "overstated_allocation" => devices[0].max_allocation *= 2,
            "overstated_parameters" => devices[0].max_param_bytes = 4096,
            _ => {}
        }
        Ok(devices)
    }

    fn alloc(&self, device: usize, bytes: usize) -> Result<*mut u8> {
        let vague = |error| if self.fault == "vague_errors" { Error::device("status 2") } else { error };
        self.simulator.alloc(device, bytes).map_err(vague)
    }

    unsafe fn copy(
        &self,
        device: usize,
        way: Direction,
        to: *mut u8,
        from: *const u8,
        bytes: usize,
        stream: Stream,
    ) -> Result<()> {
        let fault = match way {
            Direction::HostToDevice if self.fault == "late_upload" => {
                return unsafe { self.simulator.copy_async(device, way, to, from, bytes, stream) };
            }
            Direction::HostToDevice => "stray_upload",
            Direction::DeviceToHost => "stray_download",
            Direction::WithinDevice => "stray_copy",
        };
        unsafe { self.simulator.copy(device, way, to, from, bytes, self.stream(fault, stream)) }
    }

    unsafe fn copy_async(
        &self,
        device: usize,
        way: Direction,
        to: *mut u8,
        from: *const u8,
        bytes: usize,
        stream: Stream,
    ) -> Result<()> {
        let fault = if way == Direction::HostToDevice { "stray_async_upload" } else { "stray_async_download" };
        unsafe { self.simulator.copy_async(device, way, to, from, bytes, self.stream(fault, stream)) }
    }

    unsafe fn copy_peer(
        &self,
        device: usize,
        to: *mut u8,
        source: usize,
        from: *const u8,
        bytes: usize,
        stream: Stream,
    ) -> Result<()> {
        unsafe { self.simulator.copy_peer(device, to, source, from, bytes, self.stream("stray_peer_copy", stream)) }
    }

    unsafe fn memset(&self, device: usize, to: *mut u8, value: u8, bytes: usize, stream: Stream) -> Result<()> {
        let bytes = if self.fault == "memset_in_words" { bytes / 4 * 4 } else { bytes };
        unsafe { self.simulator.memset(device, to, value, bytes, self.stream("stray_memset", stream)) }
    }

    fn streams(&self) -> Option<&dyn Streams> {
        Some(self)
    }

    fn graphs(&self) -> Option<&dyn Graphs> {
        Some(self)
    }

    unsafe fn synchronize(&self, device: usize, stream: Stream) -> Result<()> {
        unsafe { self.simulator.synchronize(device, self.stream("no_synchronize", stream)) }
    }

    unsafe fn launch(&self, device: usize, launch: &Launch<'_>) -> Result<()> {
        let mut launch = *launch;
        launch.stream = self.stream("stray_launch", launch.stream);
        if self.fault == "no_launch" { Ok(()) } else { unsafe { self.simulator.launch(device, &launch) } }
    }
}

// SAFETY: as above.
unsafe impl Streams for Broken {
    forward! {
        [fn] create_stream(device: usize) -> Stream, unless "no_new_stream" => Stream::DEFAULT;
        [unsafe fn] destroy_stream(device: usize, stream: Stream) -> ();
        [unsafe fn] query_stream(device: usize, stream: Stream) -> bool, unless "always_idle" => true;
        [fn] create_event(device: usize, timed: bool) -> Event;
        [unsafe fn] destroy_event(device: usize, event: Event) -> ();
        [unsafe fn] record_event(device: usize, event: Event, stream: Stream) -> ();
        [unsafe fn] wait_event(device: usize, stream: Stream, owner: usize, event: Event) -> (), unless "no_wait" => ();
        [unsafe fn] query_event(device: usize, event: Event) -> bool, unless "always_reached" => true;
        [unsafe fn] synchronize_event(device: usize, event: Event) -> (), unless "no_synchronize_event" => ();
    }

    unsafe fn seconds_between(&self, device: usize, start: Event, end: Event) -> Result<f64> {
        // SAFETY: passed on from the caller.
        let seconds = unsafe { self.simulator.seconds_between(device, start, end) }?;
        Ok(if self.fault == "milliseconds" { seconds * 1e3 } else { seconds })
    }
}

// SAFETY: as above.
unsafe impl Graphs for Broken {
    forward! {
        [unsafe fn] is_capturing(device: usize, stream: Stream) -> bool;
        [unsafe fn] begin_capture(device: usize, stream: Stream) -> ();
        [unsafe fn] end_capture(device: usize, stream: Stream) -> GraphHandle;
        [unsafe fn] destroy_graph(device: usize, graph: GraphHandle) -> ();
    }

    unsafe fn launch_graph(&self, device: usize, graph: GraphHandle, stream: Stream) -> Result<()> {
        if self.fault == "no_graph_launch" {
            return Ok(());
        }
        // SAFETY: passed on from the caller.
        unsafe { self.simulator.launch_graph(device, graph, self.stream("stray_graph", stream)) }
    }
}

#[test]
fn each_check_passes_on_a_sound_driver_and_finds_its_faults() {
    for fault in BTreeSet::from(FAULTS.map(|(fault, ..)| fault)).into_iter().chain(["sound"]) {
        let primitives = match fault {
            "no_zero_fill" | "repeated_columns" | "no_product" => {
                format!("#define {fault}\n{}", include_str!("broken_tiles.cuh"))
            }
            _ => String::new(),
        };
        register_backend(Backend::new(fault, Broken::new(fault)).primitives(&primitives)).unwrap();
    }
    let report = Suite::new("sound:0").family("driver").run().unwrap();
    assert!(report.passed() && report.count(Verdict::Pass) == report.cases().len(), "{report}");
    let checks: BTreeSet<_> = report.cases().iter().map(|case| case.id.clone()).collect();
    assert_eq!(checks, FAULTS.map(|(_, check, _)| format!("driver/{check}")).into());

    for (fault, check, message) in FAULTS {
        let report = Suite::new(&format!("{fault}:0")).case(&format!("driver/{check}")).run().unwrap();
        let [case] = report.cases() else { panic!("{report}") };
        assert!(case.verdict == Verdict::Fail && case.message.contains(message), "{fault}: {report}");
    }
}
