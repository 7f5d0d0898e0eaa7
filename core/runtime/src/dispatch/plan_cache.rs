//! A bounded map from everything that a plan depends on to the plan.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::RwLock;
use smallvec::SmallVec;

use crate::call::overlap::{illegal_overlap, is_in_place};
use crate::call::schema::ArgKind;
use crate::call::value::{Value, View};
use crate::device::handle::Device;
use crate::device::per_device::PerDevice;
use crate::op::operator::Op;
use crate::plan::run::Plan;
use crate::registry;
use crate::types::layout::alignment_of;

const GENERATION_SIZE: usize = 4096;

/// On the stack for any usual call.
pub(crate) type Key = SmallVec<[usize; 128]>;

/// Writes everything that `Call::check` and the planners can see, so that a hit needs no check.
#[inline]
pub(crate) fn write_key(key: &mut Key, op: Op, args: &[Value<'_>], outputs: &[View<'_>]) {
    let schema = op.schema();
    let overlaps = illegal_overlap(schema, args, outputs).is_some();
    key.extend_from_slice(&[
        std::ptr::from_ref(op.0).addr(),
        registry::generation() as usize,
        args.len() << 2 | usize::from(is_in_place(schema, args, outputs)) << 1 | usize::from(overlaps),
    ]);
    for (position, value) in args.iter().enumerate() {
        let at_run_time = || {
            schema.arg_at(position).is_some_and(|spec| matches!(spec.kind.item(), ArgKind::Scalar | ArgKind::Operand))
        };
        match value {
            Value::None => key.push(0),
            Value::Generator(_) => key.push(1),
            Value::Int(_) if at_run_time() => key.push(2),
            Value::Float(_) if at_run_time() => key.push(2 | 1 << 8),
            Value::Bool(value) => key.push(8 | usize::from(*value && !at_run_time()) << 8),
            Value::Int(value) => key.extend_from_slice(&[3, *value as usize]),
            Value::Float(value) => key.extend_from_slice(&[4, value.to_bits() as usize]),
            Value::DType(dtype) => key.extend_from_slice(&[5, *dtype as usize]),
            Value::Ints(values) => {
                key.extend_from_slice(&[6, values.len()]);
                key.extend(values.iter().map(|&value| value as usize));
            }
            Value::Tensor(view) => write_view(key, view),
        }
    }
    outputs.iter().for_each(|view| write_view(key, view));
}

#[inline]
fn write_view(key: &mut Key, view: &View<'_>) {
    let alignment = if view.data.is_null() { 0 } else { alignment_of(view.data.addr()) };
    let tag = 7 | (view.dtype as usize) << 8 | alignment << 16;
    key.extend_from_slice(&[tag, std::ptr::from_ref(view.device.0).addr(), view.shape.len(), view.strides.len()]);
    key.extend_from_slice(view.shape);
    key.extend(view.strides.iter().map(|&stride| stride as usize));
}

/// Two generations: when the young one fills, the old one is dropped. A plan in use is copied forward.
#[derive(Default)]
pub(crate) struct PlanCache(RwLock<Generations>);

#[derive(Default)]
struct Generations {
    young: HashMap<Box<[usize]>, Arc<Plan>>,
    old: HashMap<Box<[usize]>, Arc<Plan>>,
}

impl PlanCache {
    #[inline]
    pub(crate) fn of(device: Device) -> &'static Self {
        static CACHES: PerDevice<PlanCache> = PerDevice::new();
        CACHES.get_or_init(device, Self::default)
    }

    #[inline]
    pub(crate) fn get(&self, key: &[usize]) -> Option<Arc<Plan>> {
        let generations = self.0.read();
        if let Some(plan) = generations.young.get(key) {
            return Some(plan.clone());
        }
        let plan = generations.old.get(key)?.clone();
        drop(generations);
        self.insert(key, plan.clone());
        Some(plan)
    }

    pub(crate) fn insert(&self, key: &[usize], plan: Arc<Plan>) {
        let mut generations = self.0.write();
        generations.young.insert(key.into(), plan);
        if generations.young.len() >= GENERATION_SIZE {
            let young = std::mem::take(&mut generations.young);
            let expired = std::mem::replace(&mut generations.old, young);
            drop(generations);
            drop(expired);
        }
    }
}
