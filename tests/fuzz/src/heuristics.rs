//! Heuristics files, tuned files and expressions.

use std::sync::LazyLock;

use gemcut_heuristics::{Catalog, KernelSpec, Layer, ServeSpec, Situation, Winner, choose, search};

const FILE: &str = "fuzz.yaml";
const FACTS: [&str; 6] =
    ["dtype", "itemsize", "device.units", "device.warp_size", "device.max_threads", "device.shared_memory"];
const SIZES: [i64; 6] = [0, 1, 7, 4096, 1 << 56, i64::MAX];

fn catalog() -> Catalog<'static> {
    static KERNELS: LazyLock<Vec<&KernelSpec>> =
        LazyLock::new(|| gemcut_runtime::registry::kernels().leak().iter().collect());
    static SERVED: LazyLock<[ServeSpec; 1]> =
        LazyLock::new(|| [ServeSpec { op: "cdist", family: "distance", inputs: vec!["M", "N", "K"] }]);
    Catalog {
        kernels: &KERNELS,
        served: &*SERVED,
        facts: &FACTS,
        symbols: &[("f64", 0), ("f32", 1), ("f16", 2), ("bf16", 3)],
        former_names: &[("OLD", Some("N")), ("GONE", None)],
    }
}

/// Whatever a layer says, a kernel gets legal values or an error.
fn evaluate(layer: &Layer, kernel: &KernelSpec) {
    for first in 0..SIZES.len() {
        let inputs: Vec<_> = SIZES.into_iter().cycle().skip(first).take(kernel.inputs.len()).collect();
        for free in 0..=kernel.params.len() {
            // With the others forced, one parameter's rule is reached even if the file has none for them.
            let others = (0..kernel.params.len()).filter(|&param| param != free && free < kernel.params.len());
            let forced: Vec<_> = others.map(|param| (param, kernel.params[param].legal[0])).collect();
            let situation = Situation { inputs: &inputs, facts: &[1, 4, 132, 32, 1024, 49152], forced: &forced };
            let chosen = choose(kernel, &[layer], situation).unwrap_or_default();
            assert!(chosen.iter().zip(&kernel.params).all(|(chosen, param)| param.legal.contains(&chosen.value)));
            let space = search(kernel, &[layer], situation).space;
            assert!(
                space.iter().zip(&kernel.params).all(|(values, param)| values.iter().all(|v| param.legal.contains(v)))
            );
        }
    }
}

/// A whole file, read as the user's and as the tuner's.
pub fn heuristics(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let named =
        || catalog().kernels.iter().filter(|kernel| text.contains(&*kernel.name) || text.contains(&*kernel.family));
    match Layer::parse(FILE, &text, catalog()) {
        Ok(layer) => named().for_each(|kernel| evaluate(&layer, kernel)),
        Err(error) => assert!(error.to_string().starts_with(FILE), "{error}"),
    }
    let (tuned, _) = Layer::parse_tuned(FILE, &text, catalog());
    named().for_each(|kernel| evaluate(&tuned, kernel));

    // However damaged the file, a winner that is saved to it is then in force.
    let kernel = catalog().kernels.iter().find(|kernel| kernel.name == "randn").expect("it is built in");
    let (kernel_version, params) = (kernel.version, vec![("BLOCK".into(), 64)]);
    let winner = Winner { kernel: "randn".into(), kernel_version, when: "N == 5".into(), params };
    if let Ok(saved) = winner.added_to(&text, &text) {
        let others: Vec<_> = kernel.params.iter().enumerate().skip(1).map(|(at, param)| (at, param.legal[0])).collect();
        let situation = Situation { inputs: &[5], facts: &[1; 6], forced: &others };
        let layer = Layer::parse_tuned(FILE, &saved, catalog()).0;
        assert_eq!(choose(kernel, &[&layer], situation).map(|chosen| chosen[0].value).ok(), Some(64), "{saved}");
    }
}

/// One expression, as a rule's condition and its value.
pub fn expressions(bytes: &[u8]) {
    let quoted: String = String::from_utf8_lossy(bytes).chars().map(|c| format!("\\U{:08x}", c as u32)).collect();
    let rule = format!("[{{when: \"{quoted}\", then: 32}}, \"{quoted}\"]");
    let text = format!("version: 1\nconsts: {{C: 12}}\nkernels: {{cdist: {{params: {{TILE: {rule}}}}}}}\n");
    let kernel = catalog().kernels.iter().find(|kernel| kernel.name == "cdist").expect("it is built in");
    match Layer::parse(FILE, &text, catalog()) {
        Ok(layer) => evaluate(&layer, kernel),
        Err(error) => assert_eq!(error.location.map(|at| at.line), Some(3), "{}", error.message),
    }
}
