//! The simulator's memory and streams expose a host's mistakes, and let a correct host through.
#![allow(clippy::undocumented_unsafe_blocks)]

use gemcut::extend::{Backend, Direction, Driver, Launch, Span, register_backend};
use gemcut::host::{Allocator, Buffer, DeviceEvent, Stream};
use gemcut::{Device, DeviceInfo, ErrorKind, Result};
use gemcut_simulator::Simulator;

const MEMORY: usize = 8 << 20;

/// A device with memory of its own, which no other test uses.
fn own(name: &str) -> (Device, Simulator) {
    let mut info = DeviceInfo::new(name, "none");
    (info.warp_size, info.memory) = (32, MEMORY);
    let simulator = Simulator::with_own_memory(vec![info; 2]);
    register_backend(Backend::new(name, simulator.clone())).unwrap();
    (Device::named(name).unwrap(), simulator)
}

/// That, and one that shares the host's memory.
fn both(name: &str) -> [Device; 2] {
    [own(name).0, Device::named("sim:1").unwrap()]
}

/// A byte of a device's memory.
#[derive(Clone, Copy)]
struct Byte(Device, *mut u8);

impl Byte {
    fn new(device: Device, value: u8) -> Self {
        let buffer = Box::leak(Box::new(Buffer::from_bytes(device, &[value]).unwrap()));
        device.synchronize().unwrap();
        Self(device, buffer.data())
    }

    fn set(self, value: u8, stream: Stream) {
        unsafe { self.0.memset(self.1, value, 1, stream) }.unwrap();
    }

    fn copy_from(self, other: Self, stream: Stream) {
        unsafe { self.0.copy(Direction::WithinDevice, self.1, other.1, 1, stream) }.unwrap();
    }

    fn get(self, stream: Stream) -> u8 {
        let mut value = 0;
        unsafe { self.0.copy(Direction::DeviceToHost, &mut value, self.1, 1, stream) }.unwrap();
        value
    }
}

fn streams<const N: usize>(device: Device) -> [Stream; N] {
    [(); N].map(|()| device.create_stream().unwrap())
}

fn order(device: Device, earlier: Stream, later: Stream) {
    let event = DeviceEvent::new(device, false).unwrap();
    unsafe { event.record(earlier).and_then(|()| event.block(device, later)) }.unwrap();
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(outcome: Result<T>, text: &str) {
    let error = outcome.unwrap_err().to_string();
    assert!(error.contains(text), "{error}");
}

#[test]
fn a_read_without_a_wait_finds_old_data_and_a_wait_runs_no_more_than_it_must() {
    for device in both("reads") {
        let ([writer, middle, reader], byte, later) = (streams(device), Byte::new(device, 1), Byte::new(device, 1));
        byte.set(2, writer);
        assert_eq!(byte.get(reader), 1);
        order(device, writer, middle);
        order(device, middle, reader);
        later.set(2, writer);
        assert_eq!([byte.get(reader), later.get(reader), later.get(writer)], [2, 1, 2]);
    }
}

#[test]
fn a_write_without_a_wait_overtakes_an_earlier_read_whichever_stream_is_waited_for() {
    for (device, waits) in both("writes").into_iter().flat_map(|device| [(device, false), (device, true)]) {
        let ([reader, writer], byte, copy) = (streams(device), Byte::new(device, 1), Byte::new(device, 0));
        copy.copy_from(byte, reader);
        if waits {
            order(device, reader, writer);
        }
        byte.set(2, writer);
        assert_eq!([copy.get(reader), byte.get(writer)], [if waits { 1 } else { 2 }, 2]);
    }
}

#[test]
fn only_the_default_stream_of_a_device_in_host_memory_finishes_on_return() {
    for device in both("default") {
        let ([other], byte) = (streams(device), Byte::new(device, 1));
        byte.set(2, Stream::DEFAULT);
        assert_eq!(byte.get(other), if device.info().shares_host_memory { 2 } else { 1 });
        order(device, Stream::DEFAULT, other);
        byte.set(3, other);
        order(device, other, Stream::DEFAULT);
        assert_eq!(byte.get(Stream::DEFAULT), 3);
    }
}

#[test]
fn polling_ends_and_the_queue_is_bounded() {
    let (device, _) = own("polling");
    let ([writer, reader], byte, other) = (streams(device), Byte::new(device, 1), Byte::new(device, 1));
    byte.set(2, writer);
    let polls = (0..100).position(|_| unsafe { device.query_stream(writer) }.unwrap());
    assert!(polls.is_some_and(|polls| polls > 0) && byte.get(reader) == 2, "{polls:?}");
    byte.set(3, writer);
    (0..2000).for_each(|_| other.set(0, writer));
    assert_eq!(byte.get(reader), 3);
}

#[test]
fn record_stream_is_needed_and_is_enough() {
    for (device, records) in both("records").into_iter().flat_map(|device| [(device, false), (device, true)]) {
        let ([own, other], allocator, copy) = (streams(device), Allocator::of(device), Byte::new(device, 0));
        let alloc = || Byte(device, unsafe { allocator.alloc(1, own) }.unwrap());
        let first = alloc();
        first.set(1, own);
        order(device, own, other);
        copy.copy_from(first, other);
        if records {
            unsafe { allocator.record_stream(first.1, other) }.unwrap();
        }
        unsafe { allocator.free(first.1) };
        alloc().set(2, own);
        assert_eq!(copy.get(other), if records { 1 } else { 2 });
        // Once the other stream is done with it, the block comes back.
        assert!(!records || (0..10).any(|_| alloc().1 == first.1));
    }
}

#[test]
fn pinned_memory_needs_record_stream_too() {
    let (device, _) = own("pinned");
    for records in [false, true] {
        let (pinned, byte, stream) = (Allocator::pinned(device), Byte::new(device, 0), Stream::DEFAULT);
        unsafe {
            let first = pinned.alloc(1, stream).unwrap();
            first.write(1);
            device.copy_async(Direction::HostToDevice, byte.1, first, 1, stream).unwrap();
            if records {
                pinned.record_stream(first, stream).unwrap();
            }
            pinned.free(first);
            pinned.alloc(1, stream).unwrap().write(2);
        }
        assert_eq!(byte.get(stream), if records { 1 } else { 2 });
    }
}

#[test]
fn memory_in_use_is_counted() {
    let (device, _) = own("counted");
    let buffer = Buffer::new(device, MEMORY - 100).unwrap();
    assert_eq!(device.free_memory().unwrap(), Some(100));
    assert_eq!(Buffer::new(device, 101).unwrap_err().kind(), ErrorKind::OutOfMemory);
    drop(buffer);
    Buffer::new(device, MEMORY).unwrap();
}

#[test]
fn work_must_lie_within_a_live_allocation_of_its_device() {
    let ((device, _), stream, mut host) = (own("bounds"), Stream::DEFAULT, [0; 8]);
    let (buffer, peer) = (Buffer::new(device, 8).unwrap(), Byte::new(Device::named("bounds:1").unwrap(), 0));
    let (data, host) = (buffer.data(), host.as_mut_ptr());
    unsafe {
        for stray in [data.wrapping_add(8), data.wrapping_sub(1), host, peer.1] {
            assert_fails(device.memset(stray, 0, 1, stream), "not within an allocation of this device's memory");
        }
        assert_fails(device.copy(Direction::DeviceToHost, host, data.wrapping_add(1), 8, stream), "not within");
        assert_fails(device.copy(Direction::HostToDevice, data, peer.1, 1, stream), "is a device's memory");
        assert_fails(device.copy_async(Direction::HostToDevice, data, host, 8, stream), "of pinned memory");
        assert_fails(device.memset(data, 0, 8, peer.0.create_stream().unwrap()), "this device has no stream");
        device.memset(data, 0, 8, stream).unwrap();
        drop(buffer);
        assert_fails(device.synchronize(), "a memset: its memory was freed before it ran");
        assert_fails(device.memset(data, 0, 8, stream), "not within");
    }
    // That is no mistake after an ordinary copy from the host.
    drop(Buffer::from_bytes(device, &[1]));
    device.synchronize().unwrap();
}

#[test]
fn a_kernel_that_traps_fails_the_next_synchronisation_under_its_name() {
    let (device, simulator) = own("traps");
    let source = "extern \"C\" __global__ void stop_at_one(char* const& p) { if (*p == 1) __builtin_trap(); }";
    let kernel = unsafe { simulator.load(0, &simulator.compile("none", source).unwrap(), "stop_at_one") }.unwrap();
    let launch = |byte: Byte, end| unsafe {
        let (params, span) = (byte.1.addr().to_ne_bytes(), Span { at: 0, writable: 0, start: 0, end });
        simulator.launch(0, &Launch::new(kernel, [1, 1], &params, &[span], Stream::DEFAULT))
    };
    let [zero, one] = [0, 1].map(|value| Byte::new(device, value));
    launch(one, 1).unwrap();
    assert_fails(device.synchronize(), "kernel stop_at_one: in block 0, thread 0: it trapped");
    launch(zero, 1).and_then(|()| device.synchronize()).unwrap();
    assert_fails(launch(zero, 2), "not within an allocation");
}

#[test]
fn a_lost_device_fails_every_call_and_spares_the_others() {
    let (device, simulator) = own("lost");
    let ([stream], event) = (streams(device), DeviceEvent::new(device, false).unwrap());
    simulator.lose(0);
    let outcomes = [
        device.synchronize(),
        Buffer::new(device, 1).map(drop),
        event.query().map(drop),
        unsafe { Allocator::of(device).alloc(1, stream) }.map(drop),
    ];
    assert_eq!(outcomes.map(|outcome| outcome.unwrap_err().kind()), [ErrorKind::DeviceLost; 4]);
    assert_eq!(Byte::new(Device::named("lost:1").unwrap(), 7).get(Stream::DEFAULT), 7);
}

#[test]
fn threads_share_a_device() {
    let (device, _) = own("threads");
    let count = move || {
        let ([writer, reader], byte, copy) = (streams(device), Byte::new(device, 0), Byte::new(device, 0));
        for value in 0..200 {
            byte.set(value, writer);
            order(device, writer, reader);
            copy.copy_from(byte, reader);
            assert_eq!(copy.get(reader), value);
        }
    };
    std::thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(count)));
}
