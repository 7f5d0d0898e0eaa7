//! The cases of a run, under their ids.

use gemcut_runtime::{Case, CaseArg, DType, Forced, Op, Value};

/// A case of an op, with some heuristic values perhaps set outright.
#[derive(Clone)]
#[allow(missing_docs)]
pub struct Test {
    pub op: Op,
    pub case: Case,
    pub forced: Vec<Forced>,
}

impl Test {
    /// Every case that `op` declares.
    pub fn all(op: Op) -> Vec<Self> {
        op.operator().cases().into_iter().map(|case| Self { op, case, forced: Vec::new() }).collect()
    }

    /// The op and the case, then `@kernel.PARAM=value` for each forced value.
    pub fn id(&self) -> String {
        let forced = self.forced.iter().map(|Forced { kernel, param, value }| format!("@{kernel}.{param}={value}"));
        [format!("{}/{}", self.op.name(), self.case.name)].into_iter().chain(forced).collect()
    }

    /// The one of `tests` that `id` names, with the values that it forces.
    pub fn find(tests: &[Self], id: &str) -> Option<Self> {
        let mut parts = id.split('@');
        let (op, case) = parts.next()?.split_once('/')?;
        let force = |part: &str| {
            let ((kernel, param), value) =
                part.split_once('=').and_then(|(name, value)| Some((name.split_once('.')?, value)))?;
            Some(Forced { kernel: kernel.into(), param: param.into(), value: value.parse().ok()? })
        };
        let test = tests.iter().find(|test| test.op.name() == op && test.case.name == case)?;
        Some(Self { forced: parts.map(force).collect::<Option<_>>()?, ..test.clone() })
    }

    /// Seeds the data. Forced values do not change it.
    pub(crate) fn seed(&self) -> u64 {
        self.op.name().bytes().chain(self.case.name.bytes()).fold(0, |seed, byte| mix(seed ^ u64::from(byte)))
    }

    /// The elements of its tensors.
    pub(crate) fn elements(&self) -> usize {
        let count = |arg: &CaseArg| if let CaseArg::Tensor(input) = arg { input.shape.iter().product() } else { 0 };
        self.case.args.iter().map(count).fold(0, usize::saturating_add)
    }

    /// The dtypes among its arguments; the first is the column that it is reported under.
    pub(crate) fn dtypes(&self) -> impl Iterator<Item = DType> {
        self.case.args.iter().filter_map(|arg| match arg {
            CaseArg::Tensor(input) => Some(input.dtype),
            CaseArg::Plain(Value::DType(dtype)) => Some(*dtype),
            _ => None,
        })
    }
}

/// SplitMix64's output function.
pub(crate) fn mix(state: u64) -> u64 {
    let z = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let z = (z ^ z >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ z >> 31
}
