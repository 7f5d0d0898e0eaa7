//! Runs a plan on tensors in host memory, on a device that has memory of its own.

use std::ops::Range;

use crate::call::value::{Value, View};
use crate::device::allocator::Allocator;
use crate::device::driver::{Direction, Stream};
use crate::device::handle::Device;
use crate::device::host_memory;
use crate::plan::run::Plan;
use crate::types::error::Result;
use crate::types::layout::{ALIGNMENT, Layout, extent};

/// Copies the tensors among `args` to the plan's device, runs the plan on the default stream, waits, and copies the
/// outputs back. Only their elements are written, and after a bad index none is.
///
/// # Safety
/// As for [`Plan::run`], but that every tensor is in host memory, whichever device its view names.
pub unsafe fn run_staged(plan: &Plan, args: &[Value<'_>], outputs: &[View<'_>]) -> Result<()> {
    let (device, stream) = (plan.device, Stream::DEFAULT);
    let inputs = || args.iter().filter_map(|arg| if let Value::Tensor(view) = arg { Some(view) } else { None });
    let mut stage = Stage { device, regions: Vec::new(), blocks: Vec::new() };
    // Tensors that overlap share a region, so they overlap on the device too.
    for range in merged(inputs().chain(outputs)) {
        // A tensor stays as aligned as it was planned.
        let skipped = range.start % ALIGNMENT;
        let data = stage.alloc(skipped + range.len())?.wrapping_add(skipped);
        stage.regions.push((range.start, data));
    }
    let workspace = stage.alloc(plan.workspace())?;
    for range in merged(inputs()) {
        let from = std::ptr::with_exposed_provenance(range.start);
        // SAFETY: the caller vouches for the host's side, and the range lies in one region.
        unsafe { device.copy(Direction::HostToDevice, stage.address(range.start), from, range.len(), stream) }?;
    }
    let moved = |view: &View<'_>| if bytes(view).is_empty() { view.data } else { stage.address(view.data.addr()) };
    let staged_args: Vec<_> = (args.iter())
        .map(
            |arg| if let Value::Tensor(view) = arg { Value::Tensor(View { data: moved(view), ..*view }) } else { *arg },
        )
        .collect();
    let staged_outputs: Vec<_> = outputs.iter().map(moved).collect();
    // SAFETY: each tensor has its copy on the device, which the stage keeps until the end.
    unsafe {
        plan.run_and_wait(&staged_args, &staged_outputs, workspace, stream)?;
        let mut results = plan.outputs().iter().zip(outputs).zip(staged_outputs);
        results.try_for_each(|((layout, output), staged)| download(device, layout, output.data, staged))
    }
}

/// Device memory that stands in for ranges of the host's.
struct Stage {
    device: Device,
    /// Where each range starts on the host and on the device, in the host's order.
    regions: Vec<(usize, *mut u8)>,
    blocks: Vec<*mut u8>,
}

impl Stage {
    fn alloc(&mut self, bytes: usize) -> Result<*mut u8> {
        // SAFETY: every device has the default stream.
        unsafe { Allocator::of(self.device).alloc(bytes, Stream::DEFAULT) }.inspect(|&block| self.blocks.push(block))
    }

    /// Where the byte at `host`, which is in a region, is on the device.
    fn address(&self, host: usize) -> *mut u8 {
        let (start, data) = self.regions[self.regions.partition_point(|region| region.0 <= host) - 1];
        data.wrapping_add(host - start)
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        // SAFETY: each came from this allocator, and was used only on its own stream.
        self.blocks.iter().for_each(|&block| unsafe { Allocator::of(self.device).free(block) });
    }
}

fn bytes(view: &View<'_>) -> Range<usize> {
    let (extent, address) = (extent(view.dtype, view.shape, view.strides), view.data.expose_provenance());
    address.wrapping_add_signed(extent.start)..address.wrapping_add_signed(extent.end)
}

/// The bytes that the views reach, as ranges in order that do not overlap.
fn merged<'a>(views: impl Iterator<Item = &'a View<'a>>) -> Vec<Range<usize>> {
    let mut ranges: Vec<_> = views.map(bytes).filter(|range| !range.is_empty()).collect();
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.dedup_by(|later, earlier| {
        let overlaps = later.start < earlier.end;
        if overlaps {
            earlier.end = earlier.end.max(later.end);
        }
        overlaps
    });
    ranges
}

/// # Safety
/// `layout` is valid at `to` on the host, and at `from` on the device.
unsafe fn download(device: Device, layout: &Layout, to: *mut u8, from: *const u8) -> Result<()> {
    let extent = layout.extent();
    let from = from.wrapping_offset(extent.start);
    // SAFETY: passed on from the caller. The vector holds the whole extent.
    unsafe {
        let copy = |to| device.copy(Direction::DeviceToHost, to, from, extent.len(), Stream::DEFAULT);
        if layout.is_dense() {
            return copy(to.wrapping_offset(extent.start));
        }
        // The gaps may be another thread's.
        let mut whole = host_memory::vec::<u8>(extent.len())?;
        copy(whole.as_mut_ptr())?;
        copy_elements(layout, &layout.order(), to, whole.as_ptr().offset(-extent.start));
    }
    Ok(())
}

/// Copies along the dimensions in `order`, which lists the innermost first.
///
/// # Safety
/// `layout` has elements, and is valid along those dimensions at both addresses.
unsafe fn copy_elements(layout: &Layout, order: &[usize], to: *mut u8, from: *const u8) {
    let size = layout.dtype().size();
    // SAFETY: passed on from the caller.
    unsafe {
        match *order {
            [] => to.copy_from_nonoverlapping(from, size),
            [dim] if layout.strides()[dim] == 1 => to.copy_from_nonoverlapping(from, size * layout.shape()[dim]),
            [ref inner @ .., dim] => (0..layout.shape()[dim] as isize).for_each(|index| {
                let offset = index * layout.strides()[dim] * size as isize;
                copy_elements(layout, inner, to.offset(offset), from.offset(offset));
            }),
        }
    }
}
