//! What released programs, files and plugins rely on. Lines are only ever added to `released/`.
//!
//! With `UPDATE=1`, this adds the new ones, and writes docs/ops.md from the registry.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::path::Path;

use gemcut::host::{ArgKind, ArgSpec, Op, Value, ops};
use gemcut_runtime::registry;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

fn updates() -> bool {
    std::env::var_os("UPDATE").is_some()
}

/// `file` has every one of `lines`, and `holds` is true of every line that it has.
fn check_record(file: &str, lines: BTreeSet<String>, holds: impl Fn(&str, &BTreeSet<String>) -> bool) {
    let path = format!("{ROOT}/tests/tests/released/{file}");
    let text = std::fs::read_to_string(&path).unwrap_or_default();
    let recorded: BTreeSet<_> = text.lines().map(str::to_owned).collect();
    let broken: Vec<_> = recorded.iter().filter(|line| !holds(line, &lines)).collect();
    assert!(broken.is_empty(), "these were released, and no longer hold: {broken:#?}");
    if updates() {
        return std::fs::write(path, recorded.union(&lines).map(|line| format!("{line}\n")).collect::<String>())
            .unwrap();
    }
    assert!(lines.is_subset(&recorded), "run this with UPDATE=1 to record {:#?}", lines.difference(&recorded));
}

#[test]
fn no_released_op_has_changed() {
    let line = |op: &Op| {
        let schema = op.schema();
        let args: Vec<_> = schema.args.iter().map(|arg| format!("{:?} {}", arg.kind, arg.name)).collect();
        format!("{}({}) -> {} in {}", schema.name, args.join(", "), schema.outputs.join(", "), schema.family)
    };
    check_record("ops.txt", ops().iter().map(line).collect(), |line, now| now.contains(line));
}

/// A line's name, and the words after its colon.
fn parts(line: &str) -> (&str, BTreeSet<&str>) {
    line.split_once(':').map(|(name, words)| (name, words.split_whitespace().collect())).unwrap()
}

#[test]
fn no_kernel_has_lost_an_input_a_parameter_or_a_value() {
    let mut lines = BTreeSet::new();
    for kernel in registry::kernels() {
        lines.insert(format!("{} in {}: {}", kernel.name, kernel.family, kernel.inputs.join(" ")));
        for param in &kernel.params {
            let values: Vec<_> = param.legal.iter().map(i64::to_string).collect();
            lines.insert(format!("{}.{}: {}", kernel.name, param.name, values.join(" ")));
        }
    }
    check_record("kernels.txt", lines, |line, now| {
        let (name, words) = parts(line);
        now.iter().map(|line| parts(line)).any(|current| current.0 == name && current.1.is_superset(&words))
    });
}

fn heuristics_under(folder: &Path) -> Vec<serde_json::Value> {
    let read = |path: &Path| match path.extension() {
        _ if path.is_dir() => heuristics_under(path),
        Some(extension) if extension == "yaml" => {
            vec![serde_saphyr::from_str(&std::fs::read_to_string(path).unwrap()).unwrap()]
        }
        _ => Vec::new(),
    };
    folder.read_dir().unwrap().flat_map(|entry| read(&entry.unwrap().path())).collect()
}

/// A user's rule may read the other way, and the two would then make a cycle.
#[test]
fn no_released_parameter_has_started_to_read_another() {
    let files = ["core/ops", "backends"].map(|folder| heuristics_under(&Path::new(ROOT).join(folder))).concat();
    let mut lines = BTreeSet::new();
    for kernel in registry::kernels() {
        for param in &kernel.params {
            let sections =
                files.iter().flat_map(|file| [&file["kernels"][&*kernel.name], &file["families"][&*kernel.family]]);
            let rules: String = sections.map(|section| section["params"][&*param.name].to_string()).collect();
            let words: BTreeSet<_> =
                rules.split(|letter: char| !letter.is_ascii_uppercase() && letter != '_').collect();
            let read = kernel.params.iter().filter(|other| other.name != param.name && words.contains(&*other.name));
            let names: String = read.flat_map(|other| [" ", &other.name]).collect();
            lines.insert(format!("{}.{}:{names}", kernel.name, param.name));
        }
    }
    check_record("reads.txt", lines, |line, now| {
        let (name, allowed) = parts(line);
        now.iter().map(|line| parts(line)).all(|current| current.0 != name || current.1.is_subset(&allowed))
    });
}

#[test]
fn a_released_heuristics_file_still_loads() {
    gemcut::load_heuristics(format!("{ROOT}/tests/tests/released/heuristics-1.yaml")).unwrap();
}

fn signature(op: Op) -> String {
    let shown = |spec: &ArgSpec| match spec.default {
        _ if spec.kind == ArgKind::Tensors => format!("{}...", spec.name),
        Value::None if spec.required => spec.name.to_owned(),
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
    let overloads: Vec<_> = gemcut_ops::aten::overloads().iter().filter(|overload| overload.is_aten).collect();
    let named = |wanted: &dyn Fn(&str) -> bool| {
        let found = overloads.iter().filter(|overload| overload.ops.iter().any(|op| wanted(op)));
        found.map(|overload| format!("`{}`", overload.name)).collect::<Vec<_>>().join(" ")
    };
    let mut page = format!(
        "# The ops\n\n<!-- Made from the registry by `UPDATE=1 cargo test -p gemcut-conformance --test released`. -->\n\n\
         {} ops serve {} ATen overloads. [Numerics](numerics.md) says how exact each is.\n",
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
