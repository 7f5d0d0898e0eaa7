//! What released heuristics files and plugins rely on. Lines are only ever added to `released/`.

use gemcut::host::op;

#[test]
fn every_released_kernel_parameter_input_and_value_still_loads() {
    gemcut::load_heuristics(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/released/heuristics-1.yaml")).unwrap();
}

#[test]
fn no_released_op_has_changed() {
    for line in include_str!("released/ops.txt").lines() {
        let schema = op(line.split('(').next().unwrap()).unwrap().schema();
        let args: Vec<_> = schema.args.iter().map(|arg| format!("{:?} {}", arg.kind, arg.name)).collect();
        assert_eq!(
            format!("{}({}) -> {} in {}", schema.name, args.join(", "), schema.outputs.join(", "), schema.family),
            line
        );
    }
}
