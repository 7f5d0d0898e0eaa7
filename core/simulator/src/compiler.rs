//! Turns a kernel into a shared library whose every access calls back into the simulator.

use std::process::{Command, Stdio};
use std::sync::LazyLock;

use gemcut_runtime::{Error, ErrorKind, Result};

const CUDA: &str = include_str!("cuda.cuh");
/// Compiling and linking are separate, because only the first may know of the sanitizers.
const COMPILE: &str = "-std=c++17 -O1 -w -pipe -fPIC -fvisibility=hidden -fno-exceptions -fno-strict-aliasing \
    -fno-math-errno -fno-asynchronous-unwind-tables -fsanitize=thread,bounds,alignment -c kernel.cpp -o kernel.o";
const LINK: &str = "-shared -nostdlib kernel.o -o kernel.so -lm -lc -lgcc";

/// GCC, because Clang lowers whole-struct copies to calls that are not checked here.
const COMPILER: &str = "g++";

fn failure(problem: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Compile, problem.to_string())
}

fn run(command: &mut Command) -> Result<String> {
    let missing = |error| {
        failure(format!(
            "the simulator needs g++, which did not start ({error}); install it, as with `apt install g++`"
        ))
    };
    let output = command.stdin(Stdio::null()).output().map_err(missing)?;
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        false => Err(failure(format!("g++ failed:\n{:.4000}", String::from_utf8_lossy(&output.stderr)))),
    }
}

pub(crate) fn identity() -> Result<String> {
    static IDENTITY: LazyLock<Result<String>> = LazyLock::new(|| {
        let version = run(Command::new(COMPILER).arg("--version"))?;
        // Any change to what we add to a kernel must change the key of its cached binary.
        let bytes = [CUDA, COMPILE, LINK].into_iter().flat_map(str::bytes);
        let setup =
            bytes.fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
        Ok(format!("{} for {} (setup {setup:x})", version.lines().next().unwrap_or("g++"), std::env::consts::ARCH))
    });
    IDENTITY.clone()
}

pub(crate) fn compile(source: &str) -> Result<Vec<u8>> {
    let scratch = |error| failure(format!("the simulator cannot use its temporary folder: {error}"));
    let folder = tempfile::tempdir().map_err(scratch)?;
    std::fs::write(folder.path().join("kernel.cpp"), [CUDA, source].concat()).map_err(scratch)?;
    for arguments in [COMPILE, LINK] {
        run(Command::new(COMPILER).args(arguments.split_whitespace()).current_dir(folder.path()))?;
    }
    std::fs::read(folder.path().join("kernel.so")).map_err(scratch)
}
