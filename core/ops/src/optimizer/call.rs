//! Every op of the family, and a checked call.

use gemcut_runtime::{Args, Error, OperandArg, Result, ScalarArg, TensorArg, arguments};

use crate::common::{require_float, require_like};

arguments! {
    pub(super) struct AdamArgs<'a> {
        lr: OperandArg<'a>,
        weight_decay: ScalarArg = 0.0,
        maximize: bool = false,
        grad_scale: Option<TensorArg<'a>>,
        found_inf: Option<TensorArg<'a>>,
        beta1: ScalarArg = 0.9,
        beta2: f64 = 0.999,
        eps: ScalarArg = 1e-8,
        decoupled_weight_decay: bool = false,
    }

    pub(super) struct SgdArgs<'a> {
        lr: OperandArg<'a>,
        weight_decay: ScalarArg = 0.0,
        maximize: bool = false,
        grad_scale: Option<TensorArg<'a>>,
        found_inf: Option<TensorArg<'a>>,
        momentum: ScalarArg = 0.0,
        dampening: f64 = 0.0,
        nesterov: bool = false,
        is_first_step: bool = false,
    }
}

/// The arguments before the lists.
pub(super) const SETTINGS: usize = 9;

#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub name: &'static str,
    pub summary: &'static str,
    /// The lists that it updates. Adam's are followed by `step`, which counts this step too.
    pub lists: &'static [&'static str],
    pub is_adam: bool,
}

pub(super) const ENTRIES: [Entry; 4] = {
    const fn entry(name: &'static str, is_adam: bool, lists: &'static [&str], summary: &'static str) -> Entry {
        Entry { name, summary, lists, is_adam }
    }
    [
        entry("fused_adam", true, &["param", "grad", "exp_avg", "exp_avg_sq"], "A step of Adam or AdamW"),
        entry(
            "fused_amsgrad",
            true,
            &["param", "grad", "exp_avg", "exp_avg_sq", "max_exp_avg_sq"],
            "A step of AMSGrad",
        ),
        entry("fused_sgd", false, &["param", "grad"], "A step of SGD with no momentum"),
        entry("fused_sgd_momentum", false, &["param", "grad", "momentum_buffer"], "A step of SGD with momentum"),
    ]
};

#[derive(Clone, Copy)]
pub(super) enum Method<'a> {
    Adam(AdamArgs<'a>),
    Sgd(SgdArgs<'a>),
}

/// One parameter's tensors, in the order of the lists.
pub(super) struct Item<'a> {
    pub updated: Vec<TensorArg<'a>>,
    pub step: Option<TensorArg<'a>>,
    pub first_output: usize,
}

/// `grad` is divided by `grad_scale`, and nothing changes if `found_inf` is 1.
pub(super) struct Step<'a> {
    pub lr: OperandArg<'a>,
    pub weight_decay: ScalarArg,
    pub maximize: bool,
    pub grad_scale: Option<TensorArg<'a>>,
    pub found_inf: Option<TensorArg<'a>>,
    pub method: Method<'a>,
    pub items: Vec<Item<'a>>,
}

impl<'a> Step<'a> {
    pub(super) fn new(entry: Entry, args: &'a Args) -> Result<Self> {
        let method = if entry.is_adam { Method::Adam(args.read()) } else { Method::Sgd(args.read()) };
        let (Method::Adam(AdamArgs { lr, weight_decay, maximize, grad_scale, found_inf, .. })
        | Method::Sgd(SgdArgs { lr, weight_decay, maximize, grad_scale, found_inf, .. })) = method;
        if let Method::Adam(AdamArgs { beta2, .. }) = method
            && !(0.0..1.0).contains(&beta2)
        {
            return Err(Error::invalid("beta2", format!("must be from 0 to below 1, got {beta2}")));
        }
        let tensor = |name, position| TensorArg { name, position, layout: args.tensor(position) };
        let item = |(number, first): (usize, usize)| Item {
            updated: entry.lists.iter().zip(first..).map(|(name, position)| tensor(name, position)).collect(),
            step: entry.is_adam.then(|| tensor("step", first + entry.lists.len())),
            first_output: number * entry.lists.len(),
        };
        let firsts = (SETTINGS..args.count()).step_by(entry.lists.len() + usize::from(entry.is_adam));
        let items: Vec<_> = firsts.enumerate().map(item).collect();
        for Item { updated, .. } in &items {
            require_float("param", updated[0].dtype())?;
            updated.iter().try_for_each(|own| require_like(own.name, own, updated[0].dtype(), updated[0].shape()))?;
        }
        let lr_tensor = if let OperandArg::Tensor(lr) = lr { Some(lr) } else { None };
        for single in [lr_tensor, grad_scale, found_inf].into_iter().chain(items.iter().map(|item| item.step)).flatten()
        {
            require_float(single.name, single.dtype())?;
            if single.numel() != 1 {
                return Err(Error::invalid(single.name, format!("must have one element, got {:?}", single.shape())));
            }
        }
        Ok(Self { lr, weight_decay, maximize, grad_scale, found_inf, method, items })
    }
}
