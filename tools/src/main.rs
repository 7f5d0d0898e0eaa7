//! The `gemcut` command.

fn main() -> std::process::ExitCode {
    gemcut_cli::main(std::env::args_os()).into()
}
