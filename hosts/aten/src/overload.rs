//! An overload that we can serve, and the builder with which the table describes several at once.

use std::sync::Arc;

use crate::call::{Adaptation, Adapted, AtenCall, Scratch};
use crate::variants::Variant;

type Adapter = dyn for<'a> Fn(&AtenCall<'a>, &'a mut Scratch) -> Adaptation<'a> + Send + Sync;

/// One overload that we can serve.
pub struct Overload {
    /// As in `add.Tensor` or `neg`.
    pub name: String,
    /// The `torch` function that reaches it, as PyTorch's OpInfo spells it. Users may name that instead.
    pub function: &'static str,
    /// The ops that it may become. It returns their first outputs.
    pub ops: Vec<&'static str>,
    /// The family of those ops.
    pub family: &'static str,
    /// Declines whatever PyTorch would answer differently.
    pub adapt: Arc<Adapter>,
    /// Whether it is ATen's. The others are the kernels behind `torch.ops.gemcut`.
    pub is_aten: bool,
    /// Whether it is served only on the `gemcut` device, and never in place of one of PyTorch's kernels.
    pub own_device_only: bool,
    /// Whether the last of `ops` is for the `gemcut` device alone.
    has_own_device_op: bool,
}

impl Overload {
    /// Whether it may be served in place of PyTorch's own kernel.
    pub fn overrides_aten(&self) -> bool {
        self.is_aten && !self.own_device_only
    }

    /// The ops that it may become then.
    pub fn overriding_ops(&self) -> &[&'static str] {
        if self.overrides_aten() { &self.ops[..self.ops.len() - usize::from(self.has_own_device_op)] } else { &[] }
    }
}

/// Overloads that share an adapter.
pub(crate) struct Overloads {
    base: &'static str,
    names: Vec<String>,
    function: &'static str,
    pub ops: Vec<&'static str>,
    pub adapter: Arc<Adapter>,
    is_aten: bool,
    own_device_only: bool,
    has_own_device_op: bool,
}

/// These overloads of `base`. Unless more is said, the op and the function have that name, and the same arguments.
pub(crate) fn aten(base: &'static str, variants: &[Variant]) -> Overloads {
    let adapter: Arc<Adapter> = Arc::new(|call, _| Ok(Adapted::new(call.args)));
    let overloads = Overloads {
        base,
        names: Vec::new(),
        function: base,
        ops: vec![base],
        adapter,
        is_aten: true,
        own_device_only: false,
        has_own_device_op: false,
    };
    overloads.and(variants)
}

/// The kernel of `torch.ops.gemcut.<op>`, whose arguments are the op's.
pub(crate) fn own(op: &'static str) -> Overloads {
    Overloads { is_aten: false, ..aten(op, &[Variant::Functional("")]) }
}

impl Overloads {
    /// Adds overloads of the same base name.
    pub(crate) fn and(self, variants: &[Variant]) -> Self {
        let base = self.base;
        self.alias(base, variants)
    }

    /// Adds overloads of another base name.
    pub(crate) fn alias(mut self, base: &str, variants: &[Variant]) -> Self {
        self.names.extend(variants.iter().map(|variant| variant.name(base)));
        self
    }

    pub(crate) fn op(self, op: &'static str) -> Self {
        self.ops(&[op])
    }

    /// The adapter chooses among these.
    pub(crate) fn ops(self, ops: &[&'static str]) -> Self {
        Self { ops: ops.to_vec(), ..self }
    }

    pub(crate) fn own_device_only(self) -> Self {
        Self { own_device_only: true, ..self }
    }

    /// Adds a last op, which the adapter chooses on the `gemcut` device.
    pub(crate) fn own_device_op(mut self, op: &'static str) -> Self {
        self.ops.push(op);
        Self { has_own_device_op: true, ..self }
    }

    pub(crate) fn function(self, function: &'static str) -> Self {
        Self { function, ..self }
    }

    pub(crate) fn adapt(
        self,
        adapter: impl for<'a> Fn(&AtenCall<'a>, &'a mut Scratch) -> Adaptation<'a> + Send + Sync + 'static,
    ) -> Self {
        Self { adapter: Arc::new(adapter), ..self }
    }

    pub(crate) fn expand(self, family: &'static str) -> impl Iterator<Item = Overload> {
        let Self { names, function, ops, adapter, is_aten, own_device_only, has_own_device_op, .. } = self;
        names.into_iter().map(move |name| Overload {
            name,
            function,
            ops: ops.clone(),
            family,
            adapt: adapter.clone(),
            is_aten,
            own_device_only,
            has_own_device_op,
        })
    }
}
