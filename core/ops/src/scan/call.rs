//! A checked call of a scan.

use gemcut_runtime::{Args, DType, Error, Layout, Result, TensorArg, arguments};

use super::table::Scan;
use crate::common::lines::{Lines, dim_of};
use crate::common::require_float;

arguments! {
    pub(super) struct ScanArgs<'a> {
        input: TensorArg<'a>,
        dim: i64,
        dtype: Option<DType>,
    }

    pub(super) struct LogSumExpArgs<'a> {
        input: TensorArg<'a>,
        dim: i64,
    }
}

/// What a call scans, and how.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct ScanCall<'a> {
    pub scan: Scan,
    pub input: TensorArg<'a>,
    pub dim: i64,
    /// That of the result.
    pub dtype: DType,
}

impl<'a> ScanCall<'a> {
    /// Checks the arguments of the op named `op`.
    pub fn new(op: &str, args: &'a Args) -> Result<Self> {
        let scan = Scan::ALL.into_iter().find(|scan| scan.entry().name == op);
        let scan = scan.ok_or_else(|| Error::unsupported("it is no scan"))?;
        let ScanArgs { input, dim, dtype } = if scan == Scan::LogSumExp {
            let LogSumExpArgs { input, dim } = args.read();
            ScanArgs { input, dim, dtype: None }
        } else {
            args.read()
        };
        dim_of(&input, dim)?;
        if scan == Scan::LogSumExp {
            require_float("input", input.dtype())?;
        }
        if dtype == Some(DType::Bool) {
            return Err(Error::invalid("dtype", "must be a type of number, got bool"));
        }
        let promoted = if input.dtype().is_float() { input.dtype() } else { DType::I64 };
        Ok(Self { scan, input, dim, dtype: dtype.unwrap_or(promoted) })
    }

    /// The lines of the input and of `out`.
    pub fn lines(&self, out: &Layout) -> Result<Lines<2>> {
        Lines::new([&self.input, out], self.dim)
    }
}
