//! The command line's grammar.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use gemcut::{DType, Device};

/// Fast, exact tensor ops on CPUs, GPUs and plugin devices.
#[derive(Parser)]
#[command(name = "gemcut", bin_name = "gemcut", version)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub global: Global,
}

#[derive(Args)]
#[command(next_help_heading = "Options for every command")]
pub(crate) struct Global {
    /// Such as cpu, nvidia:0 or sim:1 [default: GEMCUT_DEVICE, else the first real accelerator, else cpu]
    #[arg(long, global = true)]
    pub device: Option<String>,
    /// A backend in a dynamic library, which is trusted code
    #[arg(long, global = true, value_name = "FILE")]
    pub plugin: Vec<PathBuf>,
    /// A YAML file of speed choices that goes above the built-in ones
    #[arg(long, global = true, value_name = "FILE")]
    pub heuristics: Vec<PathBuf>,
    /// Print JSON for a script to read
    #[arg(long, global = true)]
    pub json: bool,
}

impl Global {
    pub(crate) fn device(&self) -> gemcut::Result<Device> {
        let device = self.device.as_deref().map_or_else(Device::preferred, Device::named)?;
        gemcut_runtime::registry::check_named_plugins()?;
        Ok(device)
    }
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// List the devices
    Devices,
    /// List the ops, and how the device runs each
    Ops,
    /// Run an op on .npy, .npz or .safetensors files
    Run(Run),
    /// Show which implementation and which YAML rules a call gets
    ///
    /// In place of a file, a tensor may be given as a shape: --arg x1=4096,128. With no arguments at all, the op's
    /// first benchmark is explained.
    Explain(Explain),
    /// Test a device against the f64 reference
    Conform(Conform),
    /// Check and time ops on a device
    Bench(Bench),
    /// Search for faster block sizes on a device, and save them for later runs
    Tune(Tune),
    /// Write a crate for a new backend, which passes conformance on a simulated device
    NewBackend(NewBackend),
    /// Say what was found and what was not, with remedies
    Doctor,
}

#[derive(Args)]
pub(crate) struct Call {
    /// The op's name; `gemcut ops` lists them
    pub op: String,
    /// Its tensors, in order. A .npz or .safetensors file of several is matched by name, and FILE:NAME picks one
    pub files: Vec<PathBuf>,
    /// Any other argument, as in p=1, dim=-1 or size=1000,3
    #[arg(long = "arg", value_name = "NAME=VALUE")]
    pub args: Vec<String>,
    /// The seed of a random op
    #[arg(long, default_value_t = 0, value_name = "N")]
    pub seed: u64,
    /// Convert the tensors to this dtype; for an op that makes a tensor, make this dtype
    #[arg(long)]
    pub dtype: Option<DType>,
}

#[derive(Args)]
pub(crate) struct Explain {
    #[command(flatten)]
    pub call: Call,
    /// Print instead all that the compiler is given for the call's first kernel, or for the one with this name
    #[arg(long, value_name = "KERNEL", num_args = 0..=1, require_equals = true, conflicts_with = "json")]
    pub source: Option<Option<String>>,
}

#[derive(Args)]
pub(crate) struct Run {
    #[command(flatten)]
    pub call: Call,
    /// Write the result to a .npy, .npz or .safetensors file instead of summarising it; `-` prints all of it as JSON
    #[arg(long, value_name = "FILE")]
    pub out: Option<PathBuf>,
}

#[derive(Args)]
pub(crate) struct Conform {
    /// Only this op; may be repeated
    #[arg(long, value_name = "NAME")]
    pub op: Vec<String>,
    /// Only the ops of this family, such as reduction, or `driver` for memory and streams; may be repeated
    #[arg(long, value_name = "NAME")]
    pub family: Vec<String>,
    /// Only the case with this id; may be repeated
    #[arg(long, value_name = "ID")]
    pub case: Vec<String>,
    /// Only a few cases of each kind, which still launch every kernel
    #[arg(long, conflicts_with = "large")]
    pub quick: bool,
    /// Add tensors past 2^31 and 2^32 elements, where memory allows
    #[arg(long)]
    pub large: bool,
    /// Fail a case that takes longer than this
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = clap::value_parser!(u32).range(1..))]
    pub timeout: u32,
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
}

#[derive(Args)]
pub(crate) struct NewBackend {
    /// The backend's name: a-z, 0-9 and _
    pub name: String,
    /// A new or empty folder [default: gemcut-NAME]
    #[arg(long)]
    pub dir: Option<PathBuf>,
    /// For a chip that cannot compile SIMT kernels, and supplies a few primitive ops instead
    #[arg(long)]
    pub no_compiler: bool,
    /// Gemcut's source, for the crate to depend on [default: the folder that this command was built in]
    #[arg(long, value_name = "FOLDER_OR_GIT_URL")]
    pub source: Option<String>,
}

#[derive(Args)]
pub(crate) struct Bench {
    /// The ops to time [default: all]
    pub ops: Vec<String>,
    /// Only the workloads whose group, op or name holds this text; A|B is either
    #[arg(long, value_name = "TEXT")]
    pub only: Option<String>,
    /// Where to write the table, the JSON and the chart [default: gemcut-bench, or with --json nowhere]
    #[arg(long, value_name = "FOLDER")]
    pub out: Option<PathBuf>,
    /// For `python -m gemcut.bench`: describe the workloads in JSON
    #[arg(long, hide = true)]
    pub list: bool,
}

#[derive(Args)]
pub(crate) struct Tune {
    /// The ops to tune [default: all]
    pub ops: Vec<String>,
    /// Tune the calls that `gemcut.record` wrote, in place of the benchmark's
    #[arg(long, value_name = "FILE")]
    pub from: Option<PathBuf>,
    /// Only the benchmark's workloads whose group, op or name holds this text; A|B is either
    #[arg(long, value_name = "TEXT", conflicts_with = "from")]
    pub only: Option<String>,
    /// Try no more calls or candidates after this long
    #[arg(long, value_name = "SECONDS", default_value_t = 300, value_parser = clap::value_parser!(u32).range(1..))]
    pub budget: u32,
}
