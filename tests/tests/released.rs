//! What released programs and stored files rely on.
//!
//! With `UPDATE=1`, this records the new ops, and writes docs/ops.md from the registry.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use gemcut::host::{ArgSpec, Op, Value, ops};
use gemcut_aten::Overload;
use gemcut_runtime::registry;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

fn updates() -> bool {
    std::env::var_os("UPDATE").is_some()
}

#[test]
fn no_released_op_has_changed() {
    let line = |op: Op, count: usize| {
        let schema = op.schema();
        let args: Vec<_> = schema.args[..count].iter().map(|arg| format!("{:?} {}", arg.kind, arg.name)).collect();
        format!("{}({}) -> {} in {}", schema.name, args.join(", "), schema.outputs.join(", "), schema.family)
    };
    let path = format!("{ROOT}/tests/tests/released/ops.txt");
    let now = BTreeSet::from_iter(ops().into_iter().map(|op| line(op, op.schema().args.len())));
    let released: BTreeSet<_> = std::fs::read_to_string(&path).unwrap().lines().map(str::to_owned).collect();
    // An op may gain last arguments that have defaults.
    let forms = |op: Op| {
        let args = &op.schema().args;
        (0..=args.len())
            .filter(|&count| args[count..].iter().all(|arg| !arg.required))
            .map(move |count| line(op, count))
    };
    let kept = BTreeSet::from_iter(ops().into_iter().flat_map(forms));
    assert!(released.is_subset(&kept), "these were released, and have changed: {:#?}", released.difference(&kept));
    if updates() {
        return std::fs::write(path, now.iter().map(|line| format!("{line}\n")).collect::<String>()).unwrap();
    }
    assert!(now == released, "run this with UPDATE=1 to record {:#?}", now.difference(&released));
}

#[test]
fn released_heuristics_files_still_load() {
    for file in ["heuristics-1.yaml", "heuristics-1-names.yaml"] {
        gemcut::load_heuristics(format!("{ROOT}/tests/tests/released/{file}")).unwrap();
    }
}

fn signature(op: Op) -> String {
    let shown = |spec: &ArgSpec| match spec.default {
        _ if spec.kind.is_list() => format!("{}...", spec.name),
        Value::None if spec.required => spec.name.to_owned(),
        Value::Int(value) if !spec.choices.is_empty() => format!("{}={}", spec.name, spec.choices[value as usize]),
        Value::Int(value) => format!("{}={value}", spec.name),
        Value::Float(value) => format!("{}={value:?}", spec.name),
        Value::Bool(value) => format!("{}={value}", spec.name),
        Value::Ints(values) => format!("{}={values:?}", spec.name),
        Value::DType(dtype) => format!("{}={dtype}", spec.name),
        _ => format!("{}=none", spec.name),
    };
    let schema = op.schema();
    let outputs = if schema.outputs.len() > 1 { format!(" -> {}", schema.outputs.join(", ")) } else { String::new() };
    format!("{}({}){outputs}", schema.name, schema.args.iter().map(shown).collect::<Vec<_>>().join(", "))
}

#[test]
fn the_table_of_ops_is_the_registrys() {
    let overloads: Vec<_> = gemcut_aten::overloads().iter().filter(|overload| overload.is_aten).collect();
    let named = |wanted: &dyn Fn(&str) -> bool| {
        let found = overloads.iter().filter(|overload| overload.ops.iter().any(|op| wanted(op)));
        let mark = |overload: &Overload| if overload.overriding_ops().iter().any(|op| wanted(op)) { "" } else { "†" };
        found.map(|overload| format!("`{}`{}", overload.name, mark(overload))).collect::<Vec<_>>().join(" ")
    };
    let mut page = format!(
        "# The ops\n\n<!-- Made from the registry by `UPDATE=1 cargo test -p gemcut-conformance --test released`. -->\n\n\
         {} ops serve {} ATen overloads. [Numerics](numerics.md) says how exact each is. † marks those that an op\n\
         serves only on [the `gemcut` device](device.md).\n",
        ops().len(),
        overloads.len()
    );
    let mut families = BTreeMap::<_, Vec<_>>::new();
    ops().into_iter().for_each(|op| families.entry(op.schema().family).or_default().push(op));
    for (family, ops) in families {
        write!(page, "\n## {family}\n\n| Op | ATen overloads |\n|---|---|\n").unwrap();
        ops.iter()
            .for_each(|&op| writeln!(page, "| `{}` | {} |", signature(op), named(&|name| name == op.name())).unwrap());
        if family == "random" {
            writeln!(page, "| On PyTorch's own stream | {} |", named(&|name| name.starts_with("aten_"))).unwrap();
        }
    }
    page += "\n## Kernels\n\nWhat [heuristics](heuristics.md) may name. A range means its powers of two.\n\n";
    page += "| Kernel | Family | Inputs | Parameters |\n|---|---|---|---|\n";
    for kernel in registry::kernels() {
        let shown = |param: &gemcut_runtime::ParamSpec| match &param.legal[..] {
            [first, _, .., last] if param.legal.windows(2).all(|pair| pair[1] == 2 * pair[0]) => {
                format!("`{}` {first}–{last}", param.name)
            }
            legal => format!("`{}` {}", param.name, legal.iter().map(i64::to_string).collect::<Vec<_>>().join("/")),
        };
        let params: Vec<_> = kernel.params.iter().map(shown).collect();
        writeln!(
            page,
            "| `{}` | {} | `{}` | {} |",
            kernel.name,
            kernel.family,
            kernel.inputs.join(" "),
            params.join(", ")
        )
        .unwrap();
    }
    let path = format!("{ROOT}/docs/ops.md");
    if updates() {
        std::fs::write(&path, &page).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == page, "docs/ops.md is out of date; run this with UPDATE=1");
}
