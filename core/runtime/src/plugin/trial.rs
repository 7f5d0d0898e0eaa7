//! Loads a plugin in a child process first, so that one which dies while loading is an error like any other.

use std::io::{Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitStatus;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::types::error::{Error, Result};

static IS_ON: AtomicBool = AtomicBool::new(false);

/// Turns the trial on. It is for the command: a library must not fork its host.
///
/// # Safety
/// Whenever a plugin loads, no other thread holds a lock that loading takes, since the child would inherit it.
pub unsafe fn try_in_a_child_first() {
    IS_ON.store(true, Ordering::Relaxed);
}

/// Fails if `load` would end the process.
pub(super) fn survives(load: impl FnOnce()) -> Result<()> {
    if !IS_ON.load(Ordering::Relaxed) {
        return Ok(());
    }
    let failed = |error| Error::registration(format!("cannot try it in a child process: {error}"));
    let (mut reader, mut writer) = std::io::pipe().map_err(failed)?;
    // SAFETY: see `try_in_a_child_first`. The child never returns, and runs none of our exit handlers.
    let child = unsafe { libc::fork() };
    match child {
        -1 => return Err(failed(std::io::Error::last_os_error())),
        // SAFETY: as above. Standard output is the command's result, so what the plugin prints goes to standard error.
        0 => unsafe {
            libc::dup2(libc::STDERR_FILENO, libc::STDOUT_FILENO);
            let _ = catch_unwind(AssertUnwindSafe(load));
            // A plugin may exit with any status, so that cannot be the sign that it loaded.
            let _ = writer.write_all(&[1]);
            libc::_exit(0)
        },
        _ => drop(writer),
    }
    let mut status = 0;
    // SAFETY: the pointer is valid, and the child is ours.
    unsafe { libc::waitpid(child, &mut status, 0) };
    let died = |_| Error::registration(format!("it died while loading ({})", ExitStatus::from_raw(status)));
    reader.read_exact(&mut [0]).map_err(died)
}
