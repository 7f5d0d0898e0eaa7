//! No panic crosses the boundary, and a message belongs to its own thread.

use std::ffi::CStr;
use std::ptr::{null, null_mut};

use gemcut::extend::{Override, register_override};
use gemcut_c::*;

fn last_error() -> String {
    // SAFETY: it is never null, and is copied before the next call.
    unsafe { CStr::from_ptr(gemcut_last_error()) }.to_string_lossy().into_owned()
}

#[test]
fn a_panic_is_a_status_and_the_library_goes_on() {
    register_override("cpu", Override::new("randn", "broken", |_| panic!("out of \0 cheese"))).unwrap();
    let size = gemcut_payload { ints: gemcut_ints { items: &3, count: 1 } };
    let state = gemcut_payload { generator: gemcut_generator { seed: 0, offset: 0 } };
    let args =
        [(GEMCUT_VALUE_INTS, size), (GEMCUT_VALUE_GENERATOR, state)].map(|(kind, r#as)| gemcut_value { kind, r#as });
    // SAFETY: every pointer is to a local.
    let plan = |name: &CStr| unsafe {
        let (mut op, mut device, mut plan) = (null(), null(), null_mut());
        assert_eq!([gemcut_find_op(name.as_ptr(), &mut op), gemcut_find_device(c"cpu".as_ptr(), &mut device)], [0; 2]);
        let status = gemcut_plan_create(op, device, args.as_ptr(), 2, null(), 0, &mut plan);
        gemcut_plan_destroy(plan);
        status
    };
    assert_eq!([plan(c"randn"), plan(c"rand")], [GEMCUT_INTERNAL_ERROR, GEMCUT_OK]);
    assert_eq!(last_error(), "Gemcut panicked: out of \\0 cheese");
    assert_eq!(std::thread::spawn(last_error).join().unwrap(), "");
}
