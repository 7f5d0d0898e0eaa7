//! Matrix products by cuBLASLt, which is found at run time. Planning chooses the algorithm; a run only adds addresses.

#[allow(missing_docs)]
pub mod api;
mod describe;
mod problem;

use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::{Mutex, PoisonError};

use gemcut_runtime::{DType, Error, Invocation, KernelSpec, Memory, Planner, Result};

use self::api::{Api, Candidate, Handle};
use self::describe::{Descriptors, Operands};
pub(crate) use self::problem::{Addend, Problem};
use crate::context::{on, outside_capture};

/// What cuBLASLt needs of a workspace, which is more than a plan promises.
const WORKSPACE_ALIGNMENT: usize = 256;

pub(crate) fn kernel_spec() -> KernelSpec {
    KernelSpec::new("cublaslt", "matmul", &["BATCH", "M", "N", "K"])
        .param("GEMV", &[0, 1])
        .param("UNALIGNED", &[0, 1])
        .param("WORKSPACE_MIB", &[0, 1, 4, 32])
}

/// A problem with its algorithm. A run changes nothing in it, so any number of threads may run it at once.
pub(crate) struct Gemm {
    api: &'static Api,
    handle: usize,
    descriptors: Descriptors,
    chosen: Candidate,
    workspace: Option<Memory>,
    /// Of A, B and D.
    memory: [Memory; 3],
    addend: Addend,
    is_f64: bool,
}

impl Gemm {
    /// Chooses an algorithm and reserves its workspace. It declines if there is no GPU, library or algorithm.
    /// A failure that may pass is an error instead, since the slower plan that follows a decline is cached.
    pub(crate) fn plan(planner: &mut Planner<'_>, problem: &Problem) -> Result<Self> {
        let (operands, ordinal) = (Operands::new(problem)?, planner.ordinal);
        let [batches, rows, columns, depth] = problem.sizes;
        let sizes = [("BATCH", batches), ("M", rows), ("N", columns), ("K", depth)];
        let [mebibytes] = planner.choose("cublaslt", &sizes, ["WORKSPACE_MIB"])?;
        let decline = |error: Error| Error::unsupported(error.to_string());
        let prepare = || {
            let api = Api::get().map_err(decline)?;
            let handle = handle(api, ordinal)?;
            let descriptors = operands.describe(api, problem)?;
            let preference = operands.preference(api, mebibytes << 20)?;
            let reads_c = matches!(problem.addend, Addend::Scaled(_));
            Ok((api, handle, choose(api, handle, &descriptors, &preference, reads_c)?, descriptors))
        };
        let prepared = on(ordinal, || Ok(outside_capture(prepare))).map_err(decline)?;
        let (api, handle, chosen, descriptors) = prepared?;
        let workspace = (chosen.workspace > 0).then(|| planner.workspace(chosen.workspace + WORKSPACE_ALIGNMENT));
        Ok(Self {
            api,
            handle,
            descriptors,
            chosen,
            workspace: workspace.transpose()?,
            memory: [problem.right.memory, problem.left.memory, problem.out.memory],
            addend: problem.addend,
            is_f64: problem.factors == DType::F64,
        })
    }

    /// Queues the product on the call's stream. `beta` counts only for [`Addend::Scaled`], which 0 leaves unread.
    ///
    /// # Safety
    /// `call` is a run of the plan that this was made for, and its memory is as the problem describes it.
    #[inline]
    pub(crate) unsafe fn run(&self, call: &Invocation<'_>, [alpha, beta]: [f64; 2]) -> Result<()> {
        let api = self.api;
        let [a_layout, b_layout, c_layout, d_layout] = &self.descriptors.layouts;
        let [a, b, d] = self.memory.map(|memory| call.address(memory).cast::<c_void>());
        let (c, beta) = match self.addend {
            Addend::Scaled(matrix) => (call.address(matrix.memory).cast(), beta),
            Addend::None | Addend::Bias(_) => (d, 0.0),
        };
        let in_f64 = [alpha, beta];
        let in_f32 = [alpha as f32, beta as f32];
        let scale = |i: usize| if self.is_f64 { (&raw const in_f64[i]).cast() } else { (&raw const in_f32[i]).cast() };
        let aligned = |memory| call.address(memory).map_addr(|at| at.next_multiple_of(WORKSPACE_ALIGNMENT));
        let queue = |operation: &api::Descriptor| {
            // SAFETY: the caller vouches for the memory and the stream. The library reads the descriptors and the
            // scales before it returns.
            api.check(unsafe {
                (api.cublasLtMatmul)(
                    self.handle as Handle,
                    operation.handle(),
                    scale(0),
                    a,
                    a_layout.handle(),
                    b,
                    b_layout.handle(),
                    scale(1),
                    c,
                    if c == d { d_layout } else { c_layout }.handle(),
                    d,
                    d_layout.handle(),
                    self.chosen.algorithm.as_ptr().cast(),
                    self.workspace.map_or(null_mut(), aligned).cast(),
                    self.chosen.workspace,
                    call.stream().0,
                )
            })
        };
        on(call.device(), || {
            let Addend::Bias(bias) = self.addend else { return queue(&self.descriptors.operation) };
            // The bias's address goes in the descriptor, so each run has its own copy.
            let mut operation = self.descriptors.operation;
            let setter = api.cublasLtMatmulDescSetAttribute;
            // SAFETY: it is an operation.
            unsafe { api.set(setter, &mut operation, api::CUBLASLT_MATMUL_DESC_BIAS_POINTER, call.address(bias)) }?;
            queue(&operation)
        })
    }
}

/// The handle of the device whose context is current. Threads may share it, and it is never destroyed.
fn handle(api: &Api, ordinal: usize) -> Result<usize> {
    static HANDLES: Mutex<BTreeMap<usize, usize>> = Mutex::new(BTreeMap::new());
    let mut handles = HANDLES.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(&handle) = handles.get(&ordinal) {
        return Ok(handle);
    }
    let mut handle = null_mut();
    // SAFETY: the pointer is valid.
    api.check(unsafe { (api.cublasLtCreate)(&mut handle) })?;
    handles.insert(ordinal, handle as usize);
    Ok(handle as usize)
}

/// The library's first choice, with no timing, so that it is the same in every process.
fn choose(
    api: &Api,
    handle: usize,
    descriptors: &Descriptors,
    preference: &api::Descriptor,
    reads_c: bool,
) -> Result<Candidate> {
    let (mut candidates, mut found) = ([Candidate::default(); 4], 0);
    let [a, b, c, d] = descriptors.layouts.each_ref().map(api::Descriptor::handle);
    // It is not told whether C will be apart from D, which not every algorithm allows, so we may need a later choice.
    let (c, wanted) = if reads_c { (c, candidates.len() as c_int) } else { (d, 1) };
    let ask = api.cublasLtMatmulAlgoGetHeuristic;
    let operation = descriptors.operation.handle();
    // SAFETY: the descriptors are initialised, and there is room for the candidates.
    api.check(unsafe {
        ask(
            handle as Handle,
            operation,
            a,
            b,
            c,
            d,
            preference.handle(),
            wanted,
            candidates.as_mut_ptr().cast(),
            &mut found,
        )
    })?;
    let usable = |candidate: &Candidate| {
        candidate.state == api::CUBLAS_STATUS_SUCCESS && (!reads_c || works_out_of_place(api, candidate))
    };
    candidates.into_iter().take(found as usize).find(usable).ok_or_else(|| Error::unsupported("it has no algorithm"))
}

fn works_out_of_place(api: &Api, candidate: &Candidate) -> bool {
    let ask = api.cublasLtMatmulAlgoCapGetAttribute;
    let attribute = api::CUBLASLT_ALGO_CAP_OUT_OF_PLACE_RESULT_SUPPORT;
    let algorithm = candidate.algorithm.as_ptr().cast();
    let mut answer = 0i32;
    let mut written = 0;
    // SAFETY: the algorithm came from the library, and the answer has the size that is claimed.
    let status = unsafe { ask(algorithm, attribute, (&raw mut answer).cast(), size_of::<i32>(), &mut written) };
    status == api::CUBLAS_STATUS_SUCCESS && answer != 0
}
