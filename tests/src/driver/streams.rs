//! Checks that each kind of wait really waits.

use std::time::{Duration, Instant};

use gemcut_runtime::{DeviceEvent, Result};

use super::rig::{Checked, Rig, RigStream, new, old, require};

/// One stream writes a block late, `wait` is called with both streams, and the other stream must find it written.
fn orders(rig: &Rig, problem: &str, wait: impl FnOnce(RigStream<'_>, RigStream<'_>) -> Checked) -> Checked {
    let [writer, reader] = rig.two_streams()?;
    let (block, source) = (rig.block(&old())?, rig.block(&new())?);
    writer.copy_late(block, source)?;
    wait(writer, reader)?;
    reader.expect(block, &new(), problem)
}

/// If it never gives `true`, the case times out.
fn poll(query: impl Fn() -> Result<bool>) -> Checked {
    while !query()? {
        std::thread::sleep(Duration::from_micros(20));
    }
    Ok(())
}

pub(super) fn synchronize(rig: &Rig) -> Checked {
    orders(rig, "`synchronize` returned before the stream's work was done", |writer, _| Ok(writer.synchronize()?))
}

pub(super) fn query_stream(rig: &Rig) -> Checked {
    orders(rig, "`query_stream` said that pending work was done", |writer, idle| {
        require(idle.query()?, "`query_stream` says that a new stream has work")?;
        poll(|| writer.query())
    })
}

pub(super) fn wait_event(rig: &Rig) -> Checked {
    orders(rig, "a stream did not wait for an event", |writer, reader| {
        let event = writer.record(false)?;
        reader.wait_for(&event)?;
        // Neither moving the event nor releasing it may undo the wait.
        // SAFETY: the stream and the event are of one device.
        Ok(unsafe { event.record(rig.stream()?.stream) }?)
    })
}

pub(super) fn synchronize_event(rig: &Rig) -> Checked {
    orders(rig, "`synchronize_event` returned before the event was reached", |writer, _| {
        Ok(writer.record(false)?.synchronize()?)
    })
}

pub(super) fn query_event(rig: &Rig) -> Checked {
    orders(rig, "`query_event` said that a pending event was reached", |writer, _| {
        require(DeviceEvent::new(rig.device, false)?.query()?, "an event that was never recorded is not reached")?;
        let event = writer.record(false)?;
        poll(|| event.query())
    })
}

pub(super) fn timing(rig: &Rig) -> Checked {
    const PAUSE: Duration = Duration::from_millis(10);
    let (stream, began) = (rig.stream()?, Instant::now());
    let start = stream.record(true)?;
    start.synchronize()?;
    std::thread::sleep(PAUSE);
    let seconds = stream.record(true)?.seconds_since(&start)?;
    // The two clocks need not agree closely.
    let (least, most) = (PAUSE.as_secs_f64(), began.elapsed().as_secs_f64());
    require(
        (least / 2.0..most * 2.0).contains(&seconds),
        format!("two events are {seconds} s apart, where the host saw between {least} and {most}"),
    )
}
