//! Both ends of a child process that runs cases.

use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use gemcut_runtime::{Device, registry};

use crate::catalog::Test;
use crate::protocol::{Outcome, Phase, Reply, Request, Verdict, WORKER_FLAG};
use crate::trial::launches_another;

/// If this process is a worker, runs cases until the supervisor leaves, and exits.
pub(crate) fn serve_if_worker() {
    if std::env::var_os(WORKER_FLAG).is_some() {
        std::process::exit(i32::from(serve().is_err()));
    }
}

fn serve() -> io::Result<()> {
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    // A panic's message goes into the case's result instead.
    std::panic::set_hook(Box::new(|_| {}));
    let (sender, requests) = mpsc::channel();
    let lines = BufReader::new(socket.try_clone()?).lines();
    // On its own thread, so that a worker which is stuck in a kernel still ends with its supervisor.
    std::thread::spawn(move || {
        lines.map_while(Result::ok).for_each(|line| _ = sender.send(line));
        std::process::exit(0);
    });
    let tests: Vec<_> = registry::ops().into_iter().flat_map(Test::all).collect();
    let mut loaded = None;
    let send = |reply: &Reply| (&socket).write_all((serde_json::to_string(reply)? + "\n").as_bytes());
    let enter = |phase| _ = send(&Reply::Entered(phase));
    for line in requests {
        let request: Request = serde_json::from_str(&line)?;
        let fail = |message| Some(Outcome::new(Verdict::Fail, message));
        let loaded = loaded.get_or_insert_with(|| crate::settings::load(&request.plugins, &request.heuristics)).clone();
        let outcome = match (loaded.and_then(|()| Device::named(&request.device)), Test::find(&tests, &request.id)) {
            (Ok(device), test) => {
                let is_wanted =
                    |test| request.launched.as_ref().is_none_or(|known| launches_another(test, device, known));
                let run = || match &test {
                    Some(test) => is_wanted(test).then(|| crate::trial::run(test, device, &enter)),
                    None => crate::driver::run(&request.id, device, &enter)
                        .or_else(|| fail("the worker process has no such case".into())),
                };
                catch_unwind(AssertUnwindSafe(run))
                    .unwrap_or_else(|panic| fail(format!("it panicked: {}", gemcut_runtime::panic_message(&*panic))))
            }
            (Err(error), _) => fail(format!("in the worker process: {error}")),
        };
        send(&Reply::Done(outcome))?;
    }
    Ok(())
}

/// This program again: the same test if this is a test's thread, else the same arguments.
pub(crate) fn own_arguments() -> Vec<std::ffi::OsString> {
    let is_test_binary =
        std::env::current_exe().is_ok_and(|path| path.parent().is_some_and(|folder| folder.ends_with("deps")));
    match std::thread::current().name() {
        Some(test) if test != "main" && is_test_binary => {
            [test, "--exact", "--include-ignored", "--nocapture"].map(Into::into).into()
        }
        _ => std::env::args_os().skip(1).collect(),
    }
}

pub(crate) struct Worker {
    child: Child,
    socket: BufReader<UnixStream>,
}

/// Why a worker gave no verdict.
pub(crate) enum Silence {
    Hung(Phase),
    Died(String),
}

impl Worker {
    pub(crate) fn start(arguments: &[std::ffi::OsString]) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        let mut command = Command::new(std::env::current_exe()?);
        // Keeps the name that we were started by, from which Python finds its virtual environment.
        std::env::args_os().next().map(|name| std::os::unix::process::CommandExt::arg0(&mut command, name));
        let child =
            command.args(arguments).env(WORKER_FLAG, "1").stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).spawn()?;
        Ok(Self { child, socket: BufReader::new(ours) })
    }

    pub(crate) fn ask(&mut self, request: &Request, timeout: Duration) -> Result<Option<Outcome>, Silence> {
        let (start, mut phase) = (Instant::now(), Phase::Preparing);
        let mut exchange = || -> io::Result<Option<Outcome>> {
            self.socket.get_ref().write_all((serde_json::to_string(request)? + "\n").as_bytes())?;
            loop {
                let (mut line, left) = (String::new(), timeout.saturating_sub(start.elapsed()));
                self.socket.get_ref().set_read_timeout(Some(left.max(Duration::from_millis(1))))?;
                self.socket.read_line(&mut line)?;
                match serde_json::from_str(&line).map_err(io::Error::other)? {
                    Reply::Entered(next) => phase = next,
                    Reply::Done(outcome) => return Ok(outcome),
                }
            }
        };
        exchange().map_err(|error| match error.kind() {
            ErrorKind::WouldBlock | ErrorKind::TimedOut => Silence::Hung(phase),
            _ => Silence::Died(self.end(Duration::from_secs(1))),
        })
    }

    /// Lets it exit by itself for a while, so that a sanitizer around it can report, and says how it ended.
    pub(crate) fn end(&mut self, patience: Duration) -> String {
        let _ = self.socket.get_ref().shutdown(std::net::Shutdown::Both);
        let start = Instant::now();
        while start.elapsed() < patience && matches!(self.child.try_wait(), Ok(None)) {
            std::thread::sleep(Duration::from_millis(2));
        }
        let _ = self.child.kill();
        self.child.wait().map_or_else(|error| error.to_string(), |status| status.to_string())
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.end(Duration::ZERO);
    }
}
