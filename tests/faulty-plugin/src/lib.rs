//! A plugin for tests. It panics in the slot that `FAULT` names, or with `FAULT=lost` loses its device at a launch.
//! Its `square` is made of the host's ops.

use gemcut_plugin::{Backend, DeviceInfo, Direction, Driver, Error, Event, KernelHandle, Launch, Override, Planner};
use gemcut_plugin::{Result, Simulator, Stream};

fn enter(slot: &str) -> Result<()> {
    match std::env::var("FAULT").unwrap_or_default() {
        fault if fault == slot => panic!("planted in {slot}"),
        _ => Ok(()),
    }
}

struct Faulty(Simulator);

macro_rules! forward {
    ($([$($qualifier:tt)*] $slot:ident($($arg:ident: $type:ty),*) -> $result:ty;)*) => {$(
        #[allow(unused_unsafe)]
        $($qualifier)* $slot(&self, $($arg: $type),*) -> Result<$result> {
            enter(stringify!($slot))?;
            if stringify!($slot) == "launch" && std::env::var("FAULT").is_ok_and(|fault| fault == "lost") {
                self.0.lose(0);
            }
            // SAFETY: passed on from the caller.
            unsafe { self.0.$slot($($arg),*) }
        }
    )*};
}

// SAFETY: each method is the simulator's.
unsafe impl Driver for Faulty {
    forward! {
        [fn] devices() -> Vec<DeviceInfo>;
        [fn] alloc(device: usize, bytes: usize) -> *mut u8;
        [unsafe fn] free(device: usize, data: *mut u8, bytes: usize) -> ();
        [unsafe fn] copy(device: usize, direction: Direction, to: *mut u8, from: *const u8, bytes: usize, stream: Stream) -> ();
        [unsafe fn] synchronize(device: usize, stream: Stream) -> ();
        [unsafe fn] record(device: usize, stream: Stream) -> Event;
        [unsafe fn] elapsed(device: usize, start: Event, end: Event) -> f64;
        [fn] compiler() -> String;
        [fn] compile(architecture: &str, source: &str) -> Vec<u8>;
        [unsafe fn] load(device: usize, binary: &[u8], entry: &str) -> KernelHandle;
        [unsafe fn] launch(device: usize, launch: &Launch<'_>) -> ();
    }
}

struct OnRelease;

impl Drop for OnRelease {
    fn drop(&mut self) {
        let _ = enter("release");
    }
}

/// Adds a step, and for any fault but one in running it then declines, which releases the step.
fn plan(planner: &mut Planner<'_>) -> Result<()> {
    enter("plan")?;
    let state = OnRelease;
    // SAFETY: the step is kept only when it is going to panic, so no output is ever read.
    unsafe { planner.call(move |_| enter("run").map(|()| _ = &state)) }?;
    if std::env::var("FAULT").is_ok_and(|fault| fault == "run") {
        Ok(())
    } else {
        Err(Error::unsupported("it computes nothing"))
    }
}

fn square_by_rows(planner: &mut Planner<'_>) -> Result<()> {
    let Some(&rows) = planner.outputs[0].shape().first() else { return Err(Error::unsupported("it has no rows")) };
    planner.repeat(rows, |planner, of| {
        let from = planner.input(0).narrow(0, 0..1)?.advancing(of, 0, 1);
        let to = planner.output(0).narrow(0, 0..1)?.advancing(of, 0, 1);
        // SAFETY: `mul` writes what `copy_` reads, and the loop covers the output's rows.
        unsafe {
            let product = planner.op("mul", &[(&from).into(), (&from).into()], &[])?;
            planner.op("copy_", &[(&to).into(), (&product[0]).into()], &[&to]).map(drop)
        }
    })
}

gemcut_plugin::export_backend!(|| {
    let (_, mut device) = (enter("entry"), DeviceInfo::new("Faulty", "faulty"));
    device.memory = 1 << 30;
    Backend::new("faulty", Faulty(Simulator::new(vec![device])))
        .with_override(Override::new("randn", "faulty", plan))
        .with_override(Override::new("square", "by rows", square_by_rows))
});
