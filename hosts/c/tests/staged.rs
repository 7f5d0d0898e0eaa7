//! Tensors in host memory run on a device whose own memory DLPack cannot name.

use std::ptr::{null, null_mut};

use gemcut::dlpack::{DLDevice, Descriptor};
use gemcut::extend::{Backend, register_backend};
use gemcut::{Device, DeviceInfo, Tensor};
use gemcut_c::*;
use gemcut_simulator::Simulator;

#[test]
fn host_tensors_are_copied_there_and_back() {
    let mut info = DeviceInfo::new("own", "none");
    (info.warp_size, info.memory) = (32, 1 << 30);
    register_backend(Backend::new("own", Simulator::with_own_memory(vec![info]))).unwrap();
    let [input, result] = [(); 2].map(|()| Tensor::from_slice(&[1_f32, 2.0], &[2], Device::cpu().unwrap()).unwrap());
    let tensor = Descriptor::of(input.view());
    let arg = gemcut_value { kind: GEMCUT_VALUE_TENSOR, r#as: gemcut_payload { tensor: &tensor } };
    let (mut op, mut device, mut plan, mut out) = (null(), null(), null_mut(), tensor);
    // SAFETY: every pointer is to a local.
    unsafe {
        assert_eq!(
            [gemcut_find_op(c"neg".as_ptr(), &mut op), gemcut_find_device(c"own".as_ptr(), &mut device)],
            [0; 2]
        );
        assert_eq!(gemcut_plan_create(op, device, &arg, 1, null(), 0, &mut plan), GEMCUT_OK);
        assert_eq!((gemcut_plan_output(plan, 0, &mut out, null_mut()), out.device), (GEMCUT_OK, DLDevice::HOST));
        out.data = result.view().data;
        let mixed = Descriptor { device: gemcut_device_place(device.as_ref()), ..out };
        let statuses = [mixed, out].map(|out| gemcut_plan_run(plan, &arg, 1, &out, 1, null_mut(), 0, null_mut()));
        assert_eq!(statuses, [GEMCUT_INVALID_ARGUMENT, GEMCUT_OK]);
        gemcut_plan_destroy(plan);
    }
    assert_eq!(result.to_vec::<f32>().unwrap(), [-1.0, -2.0]);
}
