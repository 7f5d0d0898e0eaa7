//! Host memory, for the CPU and for devices that share it.

use std::alloc::Layout;

use crate::types::error::{Error, ErrorKind, Result};

const HUGE_PAGE: usize = 2 << 20;
/// Smaller requests do not pay for reading `/proc`.
const CHECKED_FROM: usize = 256 << 20;
/// glibc reuses freed blocks of up to this size, but maps new pages for every one that is aligned to a huge page.
const REUSED_UP_TO: usize = 32 << 20;

fn layout(bytes: usize) -> Option<Layout> {
    Layout::from_size_align(bytes.max(1), if bytes >= REUSED_UP_TO { HUGE_PAGE } else { 64 }).ok()
}

fn number_after(file: &str, label: &str) -> Option<usize> {
    let text = std::fs::read_to_string(file).ok()?;
    text.lines().find_map(|line| line.strip_prefix(label))?.split_whitespace().next()?.parse().ok()
}

/// The machine's memory in bytes, or 0 if it cannot be read.
pub fn total() -> usize {
    number_after("/proc/meminfo", "MemTotal:").unwrap_or(0) << 10
}

/// The bytes that can be filled before the system would kill the process.
pub fn available() -> usize {
    let machine = ["MemAvailable:", "SwapFree:"].map(|label| number_after("/proc/meminfo", label));
    let machine = machine[0].map_or(usize::MAX, |free| (free + machine[1].unwrap_or(0)) << 10);
    let used = number_after("/sys/fs/cgroup/memory.stat", "anon ").unwrap_or(0);
    number_after("/sys/fs/cgroup/memory.max", "").map_or(machine, |limit| machine.min(limit.saturating_sub(used)))
}

fn out_of_memory(bytes: usize) -> Error {
    Error::new(ErrorKind::OutOfMemory, format!("out of memory: the host cannot give {bytes} bytes"))
}

/// Linux grants more than it has and kills the process later, so a large request is checked first.
fn check(bytes: usize) -> Result<()> {
    if bytes >= CHECKED_FROM && bytes > available() { Err(out_of_memory(bytes)) } else { Ok(()) }
}

/// A vector of `count` default values, or an error where `vec!` would abort.
pub fn vec<T: Clone + Default>(count: usize) -> Result<Vec<T>> {
    let bytes = count.saturating_mul(size_of::<T>());
    check(bytes)?;
    let mut values = Vec::new();
    values.try_reserve_exact(count).map_err(|_| out_of_memory(bytes))?;
    values.resize(count, T::default());
    Ok(values)
}

/// What [`Driver::alloc`](crate::Driver::alloc) gives by default.
pub fn alloc(bytes: usize) -> Result<*mut u8> {
    check(bytes)?;
    let layout = layout(bytes).ok_or_else(|| out_of_memory(bytes))?;
    // SAFETY: the layout's size is not zero.
    let data = unsafe { std::alloc::alloc(layout) };
    if data.is_null() {
        return Err(out_of_memory(bytes));
    }
    prefer_huge_pages(data, bytes);
    Ok(data)
}

/// For new memory that is about to be filled: first touching small pages costs more than most ops do.
pub fn prefer_huge_pages(data: *mut u8, bytes: usize) {
    let skipped = data.align_offset(HUGE_PAGE);
    let whole = bytes.saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    #[cfg(target_os = "linux")]
    if whole > 0 {
        // SAFETY: this advice changes no contents, and fails harmlessly on memory that is not mapped.
        unsafe { libc::madvise(data.wrapping_add(skipped).cast(), whole, libc::MADV_HUGEPAGE) };
    }
}

/// Releases what [`alloc`] gave.
///
/// # Safety
/// `data` came from `alloc(bytes)`.
pub unsafe fn free(data: *mut u8, bytes: usize) {
    if let Some(layout) = layout(bytes) {
        // SAFETY: `alloc` used the same layout.
        unsafe { std::alloc::dealloc(data, layout) };
    }
}
