//! A driver fails each of its calls in turn. Nothing leaks, and the next try works.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use gemcut::extend::{Backend, Direction, Driver, KernelHandle, Launch, register_backend};
use gemcut::host::Stream;
use gemcut::{Device, DeviceInfo, Error, ErrorKind, Result, Tensor};
use gemcut_simulator::Simulator;

#[derive(Default)]
struct Ledger {
    calls: usize,
    /// Which call fails, and how.
    fault: Option<(usize, ErrorKind)>,
    failed: Option<&'static str>,
    /// Sizes, by address.
    live: BTreeMap<usize, usize>,
}

struct Failing {
    simulator: Simulator,
    /// Its own, so that it finds nothing in the disk cache.
    compiler: String,
    ledger: Arc<Mutex<Ledger>>,
}

impl Failing {
    fn enter(&self, slot: &'static str) -> Result<()> {
        let mut ledger = self.ledger.lock().unwrap();
        ledger.calls += 1;
        let Some((_, kind)) = ledger.fault.filter(|fault| fault.0 == ledger.calls) else { return Ok(()) };
        ledger.failed = Some(slot);
        Err(Error::new(kind, "planted"))
    }
}

// SAFETY: each call that does not fail is the simulator's.
unsafe impl Driver for Failing {
    fn devices(&self) -> Result<Vec<DeviceInfo>> {
        // Like a GPU, so that every copy is made.
        let mut info = self.enter("devices").and(self.simulator.devices())?.remove(0);
        info.shares_host_memory = false;
        Ok(vec![info])
    }

    fn alloc(&self, device: usize, bytes: usize) -> Result<*mut u8> {
        let data = self.enter("alloc").and_then(|()| self.simulator.alloc(device, bytes))?;
        self.ledger.lock().unwrap().live.insert(data.addr(), bytes);
        Ok(data)
    }

    unsafe fn free(&self, device: usize, data: *mut u8, bytes: usize) -> Result<()> {
        assert_eq!(self.ledger.lock().unwrap().live.remove(&data.addr()), Some(bytes));
        // SAFETY: passed on from the caller.
        unsafe { self.simulator.free(device, data, bytes) }.and(self.enter("free"))
    }

    unsafe fn copy(&self, _: usize, _: Direction, to: *mut u8, from: *const u8, bytes: usize, _: Stream) -> Result<()> {
        // SAFETY: both sides are the host's.
        self.enter("copy").map(|()| unsafe { to.copy_from_nonoverlapping(from, bytes) })
    }

    unsafe fn synchronize(&self, _: usize, _: Stream) -> Result<()> {
        self.enter("synchronize")
    }

    fn compiler(&self) -> Result<String> {
        self.enter("compiler").map(|()| self.compiler.clone())
    }

    fn compile(&self, architecture: &str, source: &str) -> Result<Vec<u8>> {
        static COMPILED: Mutex<BTreeMap<String, Result<Vec<u8>>>> = Mutex::new(BTreeMap::new());
        self.enter("compile")?;
        let mut compiled = COMPILED.lock().unwrap();
        compiled.entry(source.into()).or_insert_with(|| self.simulator.compile(architecture, source)).clone()
    }

    unsafe fn load(&self, device: usize, binary: &[u8], entry: &str) -> Result<KernelHandle> {
        // SAFETY: passed on from the caller.
        self.enter("load").and_then(|()| unsafe { self.simulator.load(device, binary, entry) })
    }

    unsafe fn launch(&self, device: usize, launch: &Launch<'_>) -> Result<()> {
        // SAFETY: passed on from the caller.
        self.enter("launch").and_then(|()| unsafe { self.simulator.launch(device, launch) })
    }
}

/// It has several launches, a workspace, two outputs and a check of indices.
fn work(device: &str) -> Result<()> {
    let device = Device::named(device)?;
    let points = Tensor::from_slice(&[0f32, 0.0, 3.0, 4.0, 3.0, 6.0], &[3, 2], device)?;
    let (distances, indices) = gemcut::knn(&points, &points, 2, 2.0)?;
    let rows = gemcut::call("take", device, [(&points).into(), (&indices).into()])?;
    assert_eq!(distances.to_vec::<f32>()?, [0.0, 5.0, 0.0, 2.0, 0.0, 2.0]);
    assert_eq!(rows[0].to_vec::<f32>()?, [0.0, 0.0, 0.0, 3.0, 3.0, 0.0]);
    Ok(())
}

#[test]
fn each_call_fails_in_turn() {
    let cache = tempfile::tempdir().unwrap();
    // SAFETY: this is the program's only test, and it has started no thread.
    unsafe { std::env::set_var("GEMCUT_CACHE_DIR", cache.path()) };
    let mut info = DeviceInfo::new("failing", "none");
    (info.warp_size, info.memory) = (32, 1 << 30);
    let mut slots = BTreeSet::new();
    for (round, kind) in [ErrorKind::OutOfMemory, ErrorKind::Device].into_iter().enumerate() {
        for call in 1.. {
            let name = format!("failing_{round}_{call}");
            let ledger = Arc::new(Mutex::new(Ledger { fault: Some((call, kind)), ..Ledger::default() }));
            let driver = Failing {
                simulator: Simulator::new(vec![info.clone()]),
                compiler: name.clone(),
                ledger: ledger.clone(),
            };
            register_backend(Backend::new(&name, driver)).unwrap();

            let outcome = work(&name);
            let Some(slot) = ledger.lock().unwrap().failed else {
                outcome.unwrap();
                break;
            };
            match (slot, outcome) {
                ("free", outcome) => outcome.unwrap(),
                ("devices", Err(error)) => assert!(error.to_string().ends_with("planted")),
                (_, Err(error)) => {
                    assert!(error.kind() == kind && error.to_string().contains(&name), "{slot}: {error}")
                }
                (_, Ok(())) => panic!("the failure of {slot}, call {call}, was lost"),
            }
            // A driver is asked for its devices once.
            work(if slot == "devices" { "cpu" } else { &name }).unwrap();
            assert_eq!(ledger.lock().unwrap().live, BTreeMap::new(), "after {slot} failed, as call {call}");
            slots.insert(slot);
        }
    }
    let expected = ["alloc", "compile", "compiler", "copy", "devices", "free", "launch", "load", "synchronize"];
    assert_eq!(Vec::from_iter(slots), expected);
}
