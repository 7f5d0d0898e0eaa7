//! Devices, their memory, and what can be loaded for them.

use std::collections::BTreeMap;
use std::ffi::{c_char, c_void};
use std::ptr::{from_ref, null};
use std::sync::Mutex;

use gemcut::dlpack::DLDevice;
use gemcut::extend::Direction;
use gemcut::host::Stream;
use gemcut::{Device, Error};

use crate::pointers::{given, lasting, lasting_text, slot, store_list, text};
use crate::status::{answer, gemcut_status};

/// A backend and an ordinal, such as "nvidia:0".
pub struct gemcut_device(pub(crate) Device);

fn handle(device: Device) -> *const gemcut_device {
    static KEPT: Mutex<BTreeMap<String, &gemcut_device>> = Mutex::new(BTreeMap::new());
    from_ref(lasting(&KEPT, &device.to_string(), || gemcut_device(device)))
}

/// The CPU would read any other stream as a Rust host's table of threads.
pub(crate) fn stream_of(device: Device, stream: *mut c_void) -> gemcut::Result<Stream> {
    match device.backend() == "cpu" && !stream.is_null() {
        true => Err(Error::invalid("stream", "must be null on cpu")),
        false => Ok(Stream(stream)),
    }
}

/// Loads a plugin, which is trusted code. `backend` receives its name, and may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gemcut_load_plugin(file: *const c_char, backend: *mut *const c_char) -> gemcut_status {
    // SAFETY: the header's rules.
    answer(|| unsafe {
        let name = gemcut::load_plugin(text("file", file)?)?;
        if let Ok(backend) = slot("backend", backend) {
            backend.write(lasting_text(name));
        }
        Ok(())
    })
}

/// Adds a heuristics file to the user's layer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gemcut_load_heuristics(file: *const c_char) -> gemcut_status {
    // SAFETY: the header's rules.
    answer(|| gemcut::load_heuristics(unsafe { text("file", file) }?))
}

/// Stores the number of devices in `count`, and the first `capacity` of them in `devices`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gemcut_devices(
    devices: *mut *const gemcut_device,
    capacity: usize,
    count: *mut usize,
) -> gemcut_status {
    // SAFETY: the header's rules.
    answer(|| unsafe {
        store_list("devices", Device::all().into_iter().map(handle).collect(), devices, capacity, count)
    })
}

/// The device called `name`. For NULL it is GEMCUT_DEVICE's, else the first real accelerator, else "cpu".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gemcut_find_device(name: *const c_char, device: *mut *const gemcut_device) -> gemcut_status {
    // SAFETY: the header's rules.
    answer(|| unsafe {
        let named = text("name", name).map(|name| Device::named(&name.to_string_lossy()));
        slot("device", device)?.write(handle(named.unwrap_or_else(|_| Device::preferred())?));
        Ok(())
    })
}

/// Its name, such as "nvidia:0". Like each function that only describes, it gives NULL or 0 for a NULL handle.
#[unsafe(no_mangle)]
pub extern "C" fn gemcut_device_name(device: Option<&gemcut_device>) -> *const c_char {
    device.map_or(null(), |device| lasting_text(&device.0.to_string()))
}

/// Its model, for people.
#[unsafe(no_mangle)]
pub extern "C" fn gemcut_device_model(device: Option<&gemcut_device>) -> *const c_char {
    device.map_or(null(), |device| lasting_text(&device.0.info().name))
}

/// Whether it is a simulation.
#[unsafe(no_mangle)]
pub extern "C" fn gemcut_device_is_simulated(device: Option<&gemcut_device>) -> i32 {
    device.is_some_and(|device| device.0.info().simulated).into()
}

/// What the `device` field of its tensors holds.
#[unsafe(no_mangle)]
pub extern "C" fn gemcut_device_place(device: Option<&gemcut_device>) -> DLDevice {
    device.map_or(DLDevice(0, 0), |device| DLDevice::of(device.0))
}

/// Memory on `device`, aligned to 16 bytes, for a program with no allocator of its own. For 0 bytes it is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gemcut_alloc(
    device: *const gemcut_device,
    bytes: usize,
    data: *mut *mut c_void,
) -> gemcut_status {
    answer(|| {
        // SAFETY: the header's rules.
        let (device, data) = unsafe { (given("device", device)?.0, slot("data", data)?) };
        data.write(if bytes == 0 { std::ptr::null_mut() } else { device.alloc_segment(bytes)?.cast() });
        Ok(())
    })
}

/// Frees what gemcut_alloc gave for these `bytes`, once no work that uses it is pending. `data` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gemcut_free(device: *const gemcut_device, data: *mut c_void, bytes: usize) -> gemcut_status {
    // SAFETY: the header's rules, and the comment above.
    answer(|| unsafe {
        let device = given("device", device)?.0;
        let freed = if data.is_null() { Ok(()) } else { device.driver().free(device.ordinal(), data.cast(), bytes) };
        freed.map_err(|error| error.context(device))
    })
}

/// # Safety
/// As for `Driver::copy`, but that any pointer may be null.
unsafe fn copy(
    device: *const gemcut_device,
    direction: Direction,
    (to, from): (*mut c_void, *const c_void),
    bytes: usize,
    stream: *mut c_void,
) -> gemcut_status {
    // SAFETY: passed on from the caller.
    answer(|| unsafe {
        let device = given("device", device)?.0;
        match [("to", to.cast_const()), ("from", from)].into_iter().find(|side| side.1.is_null()) {
            _ if bytes == 0 => Ok(()),
            Some((name, _)) => Err(Error::invalid(name, "must not be null")),
            None => device.copy(direction, to.cast(), from.cast(), bytes, Stream(stream)),
        }
    })
}

/// Copies from the host to `device`, in stream order. `from` is free for other use on return.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gemcut_upload(
    device: *const gemcut_device,
    to: *mut c_void,
    from: *const c_void,
    bytes: usize,
    stream: *mut c_void,
) -> gemcut_status {
    // SAFETY: the header's rules.
    unsafe { copy(device, Direction::HostToDevice, (to, from), bytes, stream) }
}

/// Copies from `device` to the host, after the stream's earlier work. `to` is filled on return.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gemcut_download(
    device: *const gemcut_device,
    to: *mut c_void,
    from: *const c_void,
    bytes: usize,
    stream: *mut c_void,
) -> gemcut_status {
    // SAFETY: the header's rules.
    unsafe { copy(device, Direction::DeviceToHost, (to, from), bytes, stream) }
}

/// Waits for the stream's work, and reports any failure in it, such as a bad index.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gemcut_synchronize(device: *const gemcut_device, stream: *mut c_void) -> gemcut_status {
    // SAFETY: the header's rules.
    answer(|| unsafe { given("device", device)?.0.synchronize_stream(Stream(stream)) })
}
