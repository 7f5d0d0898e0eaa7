//! Runs an op on candle's storage.

use candle_core::backend::BackendStorage;
use candle_core::op::BackpropOp;
use candle_core::{DType, Error, Layout, Result, Shape, Storage, Tensor, bail};
use gemcut::host::{Stream, Value, View};

const WORKSPACE_ALIGNMENT: usize = 16;

/// One device's kind of storage.
pub(crate) trait Memory: BackendStorage {
    /// Where the work is queued. Every tensor is ordered against it, whichever stream made the tensor.
    type Queue: 'static;
    /// Held until the work has been queued.
    type Guard<'a>
    where
        Self: 'a;

    fn device_and_stream(&self) -> Result<(gemcut::Device, Stream, Self::Queue)>;
    /// New storage on the same device.
    fn allocate(&self, dtype: DType, count: usize) -> Result<Self>;
    /// Its address, and the number of its elements.
    fn read<'a>(&'a self, queue: &'a Self::Queue) -> Result<(*mut u8, usize, Self::Guard<'a>)>;
    fn write<'a>(&'a mut self, queue: &'a Self::Queue) -> Result<(*mut u8, Self::Guard<'a>)>;
    fn into_storage(self) -> Storage;
}

/// Evaluates `$body` with `$variant` as each of the dtypes that Gemcut can hold.
macro_rules! for_dtype {
    ($value:expr, $enum:ident($held:pat) => $body:expr, $dtype:expr) => {
        for_dtype!(@arms $value, $enum, $held, $body, $dtype, F64 F32 F16 BF16 I64 I32 I16 U32 U8)
    };
    (@arms $value:expr, $enum:ident, $held:pat, $body:expr, $dtype:expr, $($variant:ident)*) => {
        match $value {
            $($enum::$variant($held) => Ok($body),)*
            _ => Err($crate::call::unsupported($dtype)),
        }
    };
}

/// Makes the variant of `$enum` for `$dtype`, holding `$body`.
macro_rules! of_dtype {
    ($dtype:expr, $enum:ident($body:expr)) => {
        of_dtype!(@arms $dtype, $enum, $body, F64 F32 F16 BF16 I64 I32 I16 U32 U8)
    };
    (@arms $dtype:expr, $enum:ident, $body:expr, $($variant:ident)*) => {
        match $dtype {
            $(DType::$variant => Ok($enum::$variant($body)),)*
            other => Err($crate::call::unsupported(other)),
        }
    };
}

pub(crate) use {for_dtype, of_dtype};

pub(crate) fn unsupported(dtype: DType) -> Error {
    Error::msg(format!("Gemcut has no {}", dtype.as_str()))
}

/// Only `select_scatter` takes integers, and it only moves them, so i32 can stand for u32.
fn our_dtype(dtype: DType) -> Result<gemcut::DType> {
    if dtype == DType::U32 { Ok(gemcut::DType::I32) } else { dtype.as_str().parse().map_err(|_| unsupported(dtype)) }
}

/// An argument, whose tensor is a `T`.
#[derive(Clone, Copy)]
pub(crate) enum Arg<T> {
    Tensor(T),
    Plain(Value<'static>),
}

impl<T> Arg<T> {
    fn tensor(&self) -> Option<&T> {
        if let Self::Tensor(tensor) = self { Some(tensor) } else { None }
    }

    fn try_map<'a, U>(&'a self, convert: impl FnOnce(&'a T) -> Result<U>) -> Result<Arg<U>> {
        match self {
            Self::Tensor(tensor) => convert(tensor).map(Arg::Tensor),
            Self::Plain(value) => Ok(Arg::Plain(*value)),
        }
    }
}

struct Lent<Guard> {
    data: *mut u8,
    layout: gemcut::host::Layout,
    _guard: Guard,
}

impl<Guard> Lent<Guard> {
    fn view(&self, device: gemcut::Device) -> View<'_> {
        View::new(device, self.data, self.layout.dtype(), self.layout.shape(), self.layout.strides())
    }
}

fn lend<'a, M: Memory>(op: &str, storage: &'a M, layout: &Layout, queue: &'a M::Queue) -> Result<Lent<M::Guard<'a>>> {
    let ((data, count, guard), dtype) = (storage.read(queue)?, our_dtype(storage.dtype())?);
    let strides: Vec<_> = layout.stride().iter().map(|&stride| stride.try_into().unwrap_or(isize::MAX)).collect();
    let ours = gemcut::host::Layout::new(op, dtype, layout.dims(), &strides).map_err(Error::wrap)?;
    // candle's safe API can give a tensor a shape that its storage does not fill.
    if ours.extent().len() / dtype.size() > count.saturating_sub(layout.start_offset()) {
        bail!("{op}: a tensor of shape {:?} reaches past its {count} elements", layout.dims())
    }
    Ok(Lent { data: data.wrapping_add(layout.start_offset().wrapping_mul(dtype.size())), layout: ours, _guard: guard })
}

/// Runs `name` into new contiguous outputs. The first argument is a tensor, and all of the tensors are on its device.
pub(crate) fn on_storage<M: Memory>(name: &str, args: &[Arg<(&M, &Layout)>]) -> Result<Vec<(M, Shape)>> {
    let Some(&(first, _)) = args.first().and_then(Arg::tensor) else { bail!("{name} needs a tensor") };
    let (op, (device, stream, queue)) = (gemcut::host::op(name).map_err(Error::wrap)?, first.device_and_stream()?);
    let lent = args.iter().map(|arg| arg.try_map(|&(storage, layout)| lend(name, storage, layout, &queue)));
    let lent = lent.collect::<Result<Vec<_>>>()?;
    let values: Vec<_> = (lent.iter())
        .map(|arg| match arg {
            Arg::Tensor(tensor) => Value::Tensor(tensor.view(device)),
            Arg::Plain(value) => *value,
        })
        .collect();

    let (_, layouts) = op.check(device, &values).map_err(Error::wrap)?;
    let allocate = |layout: &gemcut::host::Layout| {
        let dtype = if layout.dtype() == gemcut::DType::I64 { DType::I64 } else { first.dtype() };
        Ok((first.allocate(dtype, layout.numel())?, Shape::from_dims(layout.shape())))
    };
    let mut outputs = layouts.iter().map(allocate).collect::<Result<Vec<_>>>()?;
    let written = outputs.iter_mut().map(|(storage, shape)| {
        let layout = gemcut::host::Layout::contiguous(name, our_dtype(storage.dtype())?, shape.dims());
        let (data, guard) = storage.write(&queue)?;
        Ok(Lent { data, layout: layout.map_err(Error::wrap)?, _guard: guard })
    });
    let written = written.collect::<Result<Vec<_>>>()?;
    let views: Vec<_> = written.iter().map(|output| output.view(device)).collect();
    let plan = op.plan_into(device, &values, &views).map_err(Error::wrap)?;

    let mut workspace = first.allocate(DType::U8, plan.workspace() + WORKSPACE_ALIGNMENT)?;
    let (scratch, _guard) = workspace.write(&queue)?;
    let scratch = scratch.map_addr(|address| address.next_multiple_of(WORKSPACE_ALIGNMENT));
    let addresses: Vec<_> = views.iter().map(|view| view.data).collect();
    // SAFETY: these are the planned tensors, each within its storage. The CPU has finished on return, and candle frees
    // CUDA memory in the order of this stream.
    unsafe { plan.run(&values, &addresses, scratch, stream) }.map_err(Error::wrap)?;
    drop(written);
    Ok(outputs)
}

/// A tensor that autograd does not follow.
pub(crate) fn tensor_of<M: Memory>((storage, shape): (M, Shape)) -> Tensor {
    Tensor::from_storage(storage.into_storage(), shape, BackpropOp::none(), false)
}

/// For an op with more tensors than candle's custom ops may have.
pub(crate) fn on_tensors(name: &str, args: &[Arg<&Tensor>]) -> Result<Vec<Tensor>> {
    fn on<M: Memory>(
        name: &str,
        args: &[Arg<(candle_core::StorageRef<'_>, &Layout)>],
        own: fn(&Storage) -> Option<&M>,
    ) -> Result<Vec<Tensor>> {
        let elsewhere = || Error::msg(format!("{name}: the tensors must all be on the CPU, or on one CUDA device"));
        let args = args.iter().map(|arg| arg.try_map(|(held, layout)| Ok((own(held).ok_or_else(elsewhere)?, *layout))));
        Ok(on_storage(name, &args.collect::<Result<Vec<_>>>()?)?.into_iter().map(tensor_of).collect())
    }
    let held = args.iter().map(|arg| arg.try_map(|tensor| Ok(tensor.storage_and_layout())));
    let held = held.collect::<Result<Vec<_>>>()?;
    #[cfg(feature = "cuda")]
    if args.iter().filter_map(Arg::tensor).any(|tensor| tensor.device().is_cuda()) {
        return on(name, &held, |storage| if let Storage::Cuda(own) = storage { Some(own) } else { None });
    }
    on(name, &held, |storage| if let Storage::Cpu(own) = storage { Some(own) } else { None })
}
