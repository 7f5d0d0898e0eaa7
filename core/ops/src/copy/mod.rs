//! Ops that move elements without arithmetic, and `arange`. Most are a [`Window`], and a line of `table.rs`.

mod arange;
mod cases;
mod cat;
mod cat_plan;
mod format;
mod select_scatter;
mod shapes;
mod table;
mod window;
mod window_cases;
mod window_plan;

pub use cat::Part;
pub use format::is_channels_last;
use gemcut_runtime::{DType, KernelSpec, Operator, Schema};
pub use select_scatter::Scatter;
pub use table::window_ops;
pub use window::{Axis, Background, Window};

pub(crate) const FAMILY: crate::Family = crate::Family { ops };

fn ops() -> Vec<Box<dyn Operator>> {
    let irregular: [Box<dyn Operator>; 3] =
        [Box::new(arange::Arange), Box::new(cat::Cat), Box::new(select_scatter::SelectScatter)];
    irregular.into_iter().chain(table::ENTRIES.iter().map(|entry| Box::new(entry) as _)).collect()
}

/// Declares a kernel, whose default heuristics are `yaml`, in the file of its name.
fn with_kernel(schema: Schema, name: &'static str, yaml: &str) -> Schema {
    schema
        .kernel(KernelSpec::new(name, "copy", &["N"]).pow2_param("BLOCK", 1, 1024).pow2_param("ITEMS", 1, 4))
        .heuristics(&format!("core/ops/src/copy/{name}.yaml"), yaml)
}

/// Without a conversion only the size matters, so one compiled kernel serves several dtypes.
fn word(dtype: DType) -> DType {
    [DType::U8, DType::I16, DType::I32, DType::I64][dtype.size().ilog2() as usize]
}
