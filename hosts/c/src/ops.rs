//! Ops and their schemas.

use std::collections::BTreeMap;
use std::ffi::c_char;
use std::ptr::{from_ref, null};
use std::sync::Mutex;

use gemcut::host::{ArgKind, ArgSpec, Op};

use crate::pointers::{lasting, lasting_text, slot, store_list, text};
use crate::status::{answer, gemcut_status};
use crate::values::*;

/// For `knn`'s `metric`: the p-norm distance, which is the default.
pub const GEMCUT_METRIC_MINKOWSKI: i64 = 0;
/// 1 less the cosine of the angle.
pub const GEMCUT_METRIC_COSINE: i64 = 1;
/// The inner product, largest first.
pub const GEMCUT_METRIC_INNER_PRODUCT: i64 = 2;

/// An op. Look it up once.
pub struct gemcut_op(pub(crate) Op);

fn handle(op: Op) -> *const gemcut_op {
    static KEPT: Mutex<BTreeMap<String, &gemcut_op>> = Mutex::new(BTreeMap::new());
    from_ref(lasting(&KEPT, op.name(), || gemcut_op(op)))
}

/// Stores the number of ops in `count`, and the first `capacity` of them, by name, in `ops`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gemcut_ops(ops: *mut *const gemcut_op, capacity: usize, count: *mut usize) -> gemcut_status {
    // SAFETY: the header's rules.
    answer(|| unsafe { store_list("ops", gemcut::host::ops().into_iter().map(handle).collect(), ops, capacity, count) })
}

/// The op called `name`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gemcut_find_op(name: *const c_char, op: *mut *const gemcut_op) -> gemcut_status {
    // SAFETY: the header's rules.
    answer(|| unsafe {
        slot("op", op)?.write(handle(gemcut::host::op(&text("name", name)?.to_string_lossy())?));
        Ok(())
    })
}

/// Its name.
#[unsafe(no_mangle)]
pub extern "C" fn gemcut_op_name(op: Option<&gemcut_op>) -> *const c_char {
    op.map_or(null(), |op| lasting_text(op.0.name()))
}

/// What it does, in a line.
#[unsafe(no_mangle)]
pub extern "C" fn gemcut_op_summary(op: Option<&gemcut_op>) -> *const c_char {
    op.map_or(null(), |op| lasting_text(op.0.schema().summary))
}

/// The name of its argument at `position`, or NULL past the last.
#[unsafe(no_mangle)]
pub extern "C" fn gemcut_op_arg_name(op: Option<&gemcut_op>, position: usize) -> *const c_char {
    op.and_then(|op| op.0.schema().args.get(position)).map_or(null(), |spec| lasting_text(spec.name))
}

/// The kinds of value that a call may have at `position`, as bits such as `1 << GEMCUT_VALUE_TENSOR`. The bit of
/// GEMCUT_VALUE_NONE marks an optional one. Past the last argument it is 0, unless that is a list of tensors.
#[unsafe(no_mangle)]
pub extern "C" fn gemcut_op_arg_kinds(op: Option<&gemcut_op>, position: usize) -> u32 {
    op.and_then(|op| op.0.schema().arg_at(position)).map_or(0, kinds)
}

fn kinds(spec: &ArgSpec) -> u32 {
    let kinds: &[u32] = match spec.kind.item() {
        ArgKind::Tensor => &[GEMCUT_VALUE_TENSOR],
        ArgKind::Int => &[GEMCUT_VALUE_INT],
        ArgKind::Float => &[GEMCUT_VALUE_INT, GEMCUT_VALUE_FLOAT],
        ArgKind::Bool => &[GEMCUT_VALUE_BOOL],
        ArgKind::Scalar => &[GEMCUT_VALUE_INT, GEMCUT_VALUE_FLOAT, GEMCUT_VALUE_BOOL],
        ArgKind::Operand => &[GEMCUT_VALUE_TENSOR, GEMCUT_VALUE_INT, GEMCUT_VALUE_FLOAT, GEMCUT_VALUE_BOOL],
        ArgKind::Ints => &[GEMCUT_VALUE_INTS],
        ArgKind::DType => &[GEMCUT_VALUE_DTYPE],
        ArgKind::Generator => &[GEMCUT_VALUE_GENERATOR],
        _ => &[],
    };
    kinds.iter().fold(u32::from(!spec.required) << GEMCUT_VALUE_NONE, |bits, kind| bits | 1 << kind)
}

/// The name of its output at `position`, or NULL past the last.
#[unsafe(no_mangle)]
pub extern "C" fn gemcut_op_output_name(op: Option<&gemcut_op>, position: usize) -> *const c_char {
    op.and_then(|op| op.0.schema().outputs.get(position)).map_or(null(), |name| lasting_text(name))
}
