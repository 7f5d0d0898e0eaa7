//! Which ops a device lacks for a composition.

use std::collections::BTreeSet;

use crate::device::handle::Device;
use crate::op::operator::Op;
use crate::registry;

impl Op {
    /// Whether the device's backend has turned it off.
    pub fn is_turned_off(self, device: Device) -> bool {
        device.0.backend.disabled_ops.iter().any(|name| name == self.name())
    }

    /// Whether it has no composition, so that a device with no compiler must supply it.
    pub fn is_primitive(self) -> bool {
        self.schema().parts.is_empty()
    }

    /// What keeps `device` from running it: primitives that it has not supplied, and ops that it has turned off.
    pub fn missing(self, device: Device) -> BTreeSet<&'static str> {
        Search { device, callers: Vec::new(), present: BTreeSet::new() }.missing(self.name())
    }

    /// Whether it has a composition, and `device` has each op in that.
    pub(super) fn has_parts(self, device: Device) -> bool {
        !self.is_primitive() && self.missing_parts(device).is_empty()
    }

    pub(super) fn missing_parts(self, device: Device) -> BTreeSet<&'static str> {
        let mut search = Search { device, callers: vec![self.name()], present: BTreeSet::new() };
        self.schema().parts.iter().flat_map(|part| search.missing(part)).collect()
    }

    pub(super) fn why_absent(self, device: Device) -> String {
        match Vec::from_iter(self.missing(device)) {
            _ if self.is_turned_off(device) => "its backend has turned it off".into(),
            missing if self.is_primitive() || missing.is_empty() => "it has no implementation".into(),
            missing => format!("it has no implementation, and its composition needs {}", missing.join(", ")),
        }
    }
}

struct Search {
    device: Device,
    /// The compositions on the way here. One that needs itself cannot run.
    callers: Vec<&'static str>,
    present: BTreeSet<&'static str>,
}

impl Search {
    fn missing(&mut self, name: &'static str) -> BTreeSet<&'static str> {
        if self.present.contains(name) {
            return BTreeSet::new();
        }
        let missing = match registry::op(name).ok().filter(|op| !op.is_turned_off(self.device)) {
            Some(_) if self.device.info().runs_portable_kernels => BTreeSet::new(),
            Some(op) if !registry::overrides(op, self.device).is_empty() => BTreeSet::new(),
            Some(op) if !op.is_primitive() && !self.callers.contains(&name) => {
                self.callers.push(name);
                let missing = op.schema().parts.iter().flat_map(|part| self.missing(part)).collect();
                self.callers.pop();
                missing
            }
            _ => [name].into(),
        };
        self.present.extend(missing.is_empty().then_some(name));
        missing
    }
}
