//! The convolution family's adapters.

use gemcut_ops::common::strides::is_channels_last;
use gemcut_runtime::{DType, Value, View};

use super::common::{layout_of, tensors, undefined_by};
use crate::call::Decline::{self, Unsupported};
use crate::call::{Adaptation, Adapted, AtenCall, Scratch, Setting};

/// PyTorch lays a result out as the library that it chooses does. `settings` are the arguments from `stride` on.
fn check_format(call: &AtenCall<'_>, [input, weight]: [View<'_>; 2], settings: &[Value<'_>]) -> Result<(), Decline> {
    if call.on_own_device {
        return Ok(());
    }
    if tensors(call.args).any(|tensor| tensor.shape.contains(&0)) {
        return Err(Unsupported("a tensor is empty"));
    }
    let [Value::Ints(stride), _, _, _, Value::Ints(output_padding), ..] = settings else {
        return Err(Unsupported("a setting is not a list"));
    };
    let is_last = [input, weight].iter().any(|tensor| is_channels_last(tensor.shape, tensor.strides));
    let is_known = match input.shape.len() {
        // PyTorch adds a dimension, after which a weight may count as channels-last.
        3 => layout_of(&weight)?.is_contiguous() && weight.strides.last() == Some(&1),
        rank if is_last => {
            let has_library = if call.on_gpu { input.dtype != DType::F64 } else { rank == 4 };
            let is_padded_far = output_padding.iter().max() >= stride.iter().min();
            has_library && !is_padded_far && (call.setting)(Setting::ChannelsLastConvolution)
        }
        _ => true,
    };
    if is_known { Ok(()) } else { Err(Unsupported("PyTorch's result may have another memory format")) }
}

pub(crate) fn forward<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Adaptation<'a> {
    check_format(call, [call.tensor(0)?, call.tensor(1)?], &call.args[3..])?;
    Ok(Adapted::new(call.args))
}

/// The bias's size, which PyTorch also passes, follows from the gradient's.
pub(crate) fn backward<'a>(call: &AtenCall<'a>, _: &'a mut Scratch) -> Adaptation<'a> {
    let Some(Value::Ints(mask)) = call.args.last() else { return Err(Unsupported("there is no mask")) };
    check_format(call, [call.tensor(1)?, call.tensor(2)?], &call.args[4..])?;
    let mut adapted = Adapted { undefined: undefined_by(mask), ..Adapted::new(call.args) };
    adapted.args.remove(3);
    Ok(adapted)
}
