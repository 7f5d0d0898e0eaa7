//! The command, as a user types it.

mod common;

use common::{ROOT, TestDir, little, npy, run};
use serde_json::json;

fn dir() -> TestDir {
    let dir = TestDir::new();
    dir.write("x.npy", npy("'<f4'", false, "(2, 3)", &little(&[0.0, 0.0, 0.0, 2.0, 3.0, 6.0])));
    dir
}

fn first(dir: &TestDir, line: &str) -> serde_json::Value {
    dir.gemcut(&format!("run {line} --json")).json()["outputs"][0]["first"].take()
}

#[test]
fn the_digits_have_the_right_distances() {
    let dir = TestDir::new();
    dir.write("d.npy", std::fs::read(format!("{ROOT}/data/digits.npy")).unwrap());
    assert!(dir.gemcut("run cdist d.npy d.npy").ok().contains("min 0.0000, max 77.0389, mean 48.3246"));
    dir.gemcut("run cdist d.npy d.npy --out out.npy").ok();
    let floats = |name, count: usize| -> Vec<f32> {
        let bytes = dir.read(name);
        bytes[bytes.len() - 4 * count..].chunks(4).map(|word| f32::from_le_bytes(word.try_into().unwrap())).collect()
    };
    let (digits, distances) = (floats("d.npy", 1797 * 64), floats("out.npy", 1797 * 1797));
    for (pair, distance) in distances.into_iter().enumerate().step_by(7) {
        // Pixels are small integers, so the sum is exact and the root correctly rounded.
        let sum: f32 = (0..64).map(|k| (digits[pair / 1797 * 64 + k] - digits[pair % 1797 * 64 + k]).powi(2)).sum();
        assert_eq!(distance, sum.sqrt());
    }
}

#[test]
fn every_ordinary_npy_file_reads() {
    let dir = dir();
    let big_endian: Vec<u8> = [0f64, 0.0, 0.0, 2.0, 3.0, 6.0].iter().flat_map(|value| value.to_be_bytes()).collect();
    dir.write("big.npy", npy("'>f8'", false, "(2, 3)", &big_endian));
    dir.write("fortran.npy", npy("'<f4'", true, "(2, 3)", &little(&[0.0, 2.0, 0.0, 3.0, 0.0, 6.0])));
    dir.write("bytes.npy", npy("'|u1'", false, "(2, 3)", &[0, 0, 0, 2, 3, 6]));
    for file in ["big.npy", "fortran.npy", "bytes.npy"] {
        assert_eq!(first(&dir, &format!("cdist {file} x.npy --dtype f32")), json!([0.0, 7.0, 7.0, 0.0]), "{file}");
    }
    assert_eq!(first(&dir, "cdist x.npy x.npy --arg p=inf"), json!([0.0, 6.0, 6.0, 0.0]));
    dir.write("empty.npy", npy("'<f4'", false, "(0, 3)", &[]));
    assert!(dir.gemcut("run cdist empty.npy x.npy").ok().contains("f32[0, 2]"));
    dir.write("row.npy", npy("'|b1'", false, "(3,)", &[0, 0, 9]));
    dir.write("scalar.npy", npy("'<i2'", false, "()", &[0, 1]));
    assert_eq!(first(&dir, "select_scatter row.npy scalar.npy --arg dim=0 --arg index=-3"), json!([1, 0, 1]));
}

#[test]
fn every_spelling_of_a_header_that_numpy_takes_reads() {
    let dir = dir();
    for descr in ["'=f4'", "'f4'", "'|f4'", "\"<f4\"", "'float32'", "'<f'"] {
        dir.write("h.npy", npy(descr, false, "(1L, 2L)", &little(&[1.5, -2.0])));
        assert_eq!(first(&dir, "neg h.npy"), json!([-1.5, 2.0]), "{descr}");
    }
}

#[test]
fn wide_unsigned_integers_are_converted() {
    let dir = dir();
    dir.write("u16.npy", npy("'>u2'", false, "(1,)", &[0xff, 0xfe]));
    dir.write("u32.npy", npy("'<u4'", false, "(1,)", &[0xff; 4]));
    dir.write("u64.npy", npy("'<u8'", false, "(1,)", &[0xff; 8]));
    let header = br#"{"x":{"dtype":"U16","shape":[1],"data_offsets":[0,2]}}"#;
    dir.write("u16.safetensors", [&(header.len() as u64).to_le_bytes()[..], header, &[0xfe, 0xff]].concat());
    for (file, value) in
        [("u16.npy", 65534.0), ("u16.safetensors", 65534.0), ("u32.npy", 4294967295.0), ("u64.npy", 2f64.powi(64))]
    {
        assert_eq!(first(&dir, &format!("abs {file} --dtype f64")), json!([value]), "{file}");
        dir.gemcut(&format!("run abs {file}")).fails(1, "convert it with --dtype");
    }
    dir.write("index.npy", npy("'<u4'", false, "(1,)", &[1, 0, 0, 0]));
    assert_eq!(first(&dir, "index_select x.npy index.npy --arg dim=0"), json!([2.0, 3.0, 6.0]));
}

#[test]
fn npz_is_matched_by_name() {
    let dir = dir();
    // From `numpy.savez_compressed`: x2 is [[3, 4], [6, 8]] in Fortran order, x1 is [[0, 0]], and labels is text.
    let points = include_bytes!("points.npz");
    dir.write("p.npz", points);
    assert_eq!(first(&dir, "cdist p.npz"), json!([5.0, 10.0]));
    assert_eq!(first(&dir, "neg p.npz:x2 --dtype i32"), json!([-3, -4, -6, -8]));
    dir.gemcut("run neg p.npz").fails(1, "it holds [\"x2\", \"x1\", \"labels\"]. Pick one with FILE:NAME");
    dir.gemcut("run neg p.npz:x3").fails(1, "there is no tensor \"x3\"");
    dir.gemcut("run neg p.npz:labels").fails(1, "the dtype <U1 is not one of");
    dir.write("cut.npz", &points[..points.len() - 30]);
    dir.gemcut("run cdist cut.npz").fails(1, "cut.npz: it is not a whole .npz file");

    dir.gemcut("run topk x.npy --arg k=1 --out best.npz").ok();
    assert_eq!(first(&dir, "neg best.npz:values"), json!([-0.0, -6.0]));
    assert_eq!(first(&dir, "neg best.npz:indices"), json!([0, -2]));
    let mut flipped = dir.read("best.npz");
    let six = flipped.windows(4).position(|word| word == 6f32.to_le_bytes()).unwrap();
    flipped[six] ^= 1;
    dir.write("flipped.npz", flipped);
    dir.gemcut("run neg flipped.npz:values").fails(1, "checksum");
}

#[test]
fn a_pipe_gets_every_value_of_every_output() {
    let dir = dir();
    dir.write("line.npy", npy("'<f4'", false, "(50, 1)", &little(&Vec::from_iter((0..50u8).map(f32::from)))));
    let found = dir.gemcut("run knn line.npy line.npy --arg k=2 --out -").json();
    let nearest = Vec::from_iter((0..50).flat_map(|point| [point, if point == 0 { 1 } else { point - 1 }]));
    assert_eq!(found["indices"], json!({"dtype": "i64", "shape": [50, 2], "values": nearest}));
    assert_eq!(found["distances"]["values"], json!([0.0, 1.0].repeat(50)));
    assert!(!dir.path("-").exists());
    let largest = dir.gemcut("run knn line.npy line.npy --arg k=1 --arg metric=Inner_Product --out -").json();
    assert_eq!(largest["distances"]["values"], json!(Vec::from_iter((0..50).map(|point| f64::from(49 * point)))));
    dir.gemcut("run knn line.npy line.npy --arg k=1 --arg metric=dot")
        .fails(2, "one of minkowski, cosine, inner_product");
}

#[test]
fn explain_reads_only_a_files_header() {
    let dir = dir();
    dir.write("vast.npy", npy("'<u2'", true, "(1000000, 2000000)", &[]));
    let output = dir.gemcut("explain neg vast.npy --dtype f16 --json").json()["outputs"][0].take();
    assert_eq!(json!([output["dtype"], output["strides"]]), json!(["f16", [1, 1_000_000]]));
}

#[test]
fn what_is_written_reads_back() {
    let dir = dir();
    for file in ["r.npy", "r.safetensors"] {
        dir.gemcut(&format!("run randn --arg size=2,3 --seed 7 --dtype f16 --out {file}")).ok();
    }
    assert_eq!(first(&dir, "cdist r.npy r.safetensors --arg p=0"), json!([0.0, 3.0, 3.0, 0.0]));
    dir.gemcut("run cdist x.npy x.npy --out d.npy").ok();
    let backward = "run cdist_backward d.npy x.npy x.npy d.npy --arg p=1 --out";
    dir.gemcut(&format!("{backward} g.npy")).fails(2, "several outputs");
    dir.gemcut(&format!("{backward} g.safetensors")).ok();
    dir.gemcut("run cdist g.safetensors x.npy").fails(1, "it holds [\"grad_x1\", \"grad_x2\"]");
    assert_eq!(first(&dir, "cdist g.safetensors:grad_x2 x.npy --arg p=1"), json!([21.0, 32.0, 21.0, 10.0]));
}

#[test]
fn a_damaged_file_is_named_and_the_output_is_left_alone() {
    let dir = dir();
    let tensors = br#"{"x":{"dtype":"F32","shape":[1000000000,3],"data_offsets":[0,12000000000]}}"#;
    for (name, bytes, problem) in [
        (
            "cut.npy",
            npy("'<f4'", false, "(2, 3)", &[0; 23]),
            "the file is truncated: f32[2, 3] needs 24 bytes, but 23 are left",
        ),
        ("vast.npy", npy("'<f4'", false, "(1000000000000, 3)", &[]), "the file is truncated"),
        ("overflow.npy", npy("'<f4'", false, "(4294967296, 4294967296, 9)", &[]), "`shape` is too large"),
        ("header.npy", b"\x93NUMPY\x02\x00\xff\xff\xff\xff".to_vec(), "the header claims 4294967295 bytes"),
        ("nested.npy", npy(&"[".repeat(4000), false, "(1,)", &[]), "the header is not that of a plain array"),
        ("complex.npy", npy("'<c8'", false, "(0,)", &[]), "the dtype <c8 is not one of"),
        ("text.npy", b"1,2,3\n4,5,6\n".to_vec(), "it is not a .npy file"),
        ("nothing.npy", Vec::new(), "the file is truncated"),
        ("header.safetensors", vec![0xff; 16], "the header claims"),
        ("cut.safetensors", [&(tensors.len() as u64).to_le_bytes()[..], tensors].concat(), "the file is truncated"),
    ] {
        dir.write(name, bytes);
        dir.write("out.npy", "precious");
        dir.gemcut(&format!("run cdist {name} x.npy --out out.npy")).fails(1, &format!("{name}: {problem}"));
        assert_eq!(dir.read("out.npy"), b"precious");
    }
}

#[test]
fn wrong_usage_exits_2_and_a_failure_exits_1() {
    let dir = dir();
    for (line, status, text) in [
        ("run cdsit", 2, "did you mean \"cdist\"?"),
        ("run cdist x.npy x.npy --device cpi", 2, "did you mean \"cpu\"?"),
        ("run cdist x.npy", 2, "`x2` needs a file"),
        ("run cdist x.npy x.npy x.npy", 2, "one file too many"),
        ("run cdist x.npy x.npy --arg p=two", 2, "`p` must be a number"),
        ("run randn --arg sise=3", 2, "did you mean \"size\"?"),
        ("run randn --arg size=3 --dtype bf16 --out r.npy", 2, ".npy has no bf16"),
        ("run randn --arg size=3 --out r.csv", 2, "must end in .npy, .npz or .safetensors"),
        ("run randn --arg size=3 --dtype bf16 --out r.npz", 2, "nor has .npz"),
        ("run neg x.csv", 2, "numpy.save(\"x.npy\", numpy.loadtxt(\"x.csv\", delimiter=\",\""),
        ("run neg x.pt", 2, "torch.load(\"x.pt\")"),
        ("run neg x.xlsx", 2, "numpy.save(\"x.npy\", array)"),
        ("run cdist x.npy x.npy --arg p=-1", 1, "`p` must be from 0 to infinity"),
        ("run cdist x.npy missing.npy", 1, "missing.npy: No such file"),
        ("run randn --arg size=1000000,1000000", 1, "out of memory"),
        ("run randn --arg size=3 --out no/such/folder.npy", 1, "cannot write"),
        ("conform --op cdsit", 2, "did you mean \"cdist\"?"),
    ] {
        dir.gemcut(line).fails(status, text);
    }
}

#[test]
fn explain_names_the_rule_that_won() {
    let dir = dir();
    dir.write("my.yaml", "\u{feff}version: 1\r\nkernels:\r\n  cdist:\r\n    params:\r\n      TILE: 128\r\n");
    let line = "explain cdist --device sim:0 --arg x1=4096,64 --arg x2=4096,64";
    let tile = |command: &mut std::process::Command| {
        let choices = run(command.arg("--json")).json()["choices"].take();
        let choice = choices.as_array().unwrap().iter().find(|choice| choice["param"] == "TILE").unwrap();
        json!([choice["value"], choice["layer"], choice["file"], choice["line"]])
    };
    assert_eq!(tile(&mut dir.command(line)), json!([32, "vendor", "backends/sim/heuristics/sim.yaml", 6]));
    assert_eq!(tile(dir.command(line).args(["--heuristics", "my.yaml"])), json!([128, "user", "my.yaml", 5]));
    assert_eq!(tile(dir.command(line).env("GEMCUT_HEURISTICS", "my.yaml")), json!([128, "user", "my.yaml", 5]));
    assert!(dir.gemcut("explain randn --device cpu").ok().contains("implementation: cpu simd"));
    dir.write("my.yaml", "version: 1\nkernels:\n  cdist:\n    params:\n      TILE: 48\n");
    dir.gemcut(&format!("{line} --heuristics my.yaml"))
        .fails(1, "my.yaml:5:13: TILE of cdist cannot be 48; the legal values are [16, 32, 64, 128]");
}

#[test]
fn a_heuristics_file_says_whether_it_applies() {
    let dir = dir();
    let with = |selectors: &str, line: &str| {
        dir.write("my.yaml", format!("version: 1\n{selectors}\nkernels: {{randn: {{params: {{BLOCK: 32}}}}}}"));
        dir.gemcut(&format!("{line} --heuristics my.yaml"))
    };
    let architecture = gemcut::Device::named("sim:0").unwrap().info().architecture.to_uppercase();
    for (selectors, verdict, warning) in [
        ("backend: SIM", "applies", ""),
        (&format!("arch: [sm_80, {architecture}]"), "applies", ""),
        ("backend: [nvidia, amd]", "does not apply: its `backend` is nvidia or amd, not sim", ""),
        ("arch: sm_80", "does not apply: its `arch` is sm_80, not ", ""),
        ("backend: cuda", "does not apply", "my.yaml:2:10: unknown backend \"cuda\""),
        ("backend: [sim, acme]", "applies", "expected one of: amd, cpu, nvidia, sim"),
        ("arch: sm90", "does not apply", "unknown architecture \"sm90\" (did you mean \"sm_90\"?)"),
        ("backend: amd\narch: sm_90", "does not apply", "expected one of: gfx900, "),
    ] {
        let ran = with(selectors, "explain randn --arg size=1000 --device sim:0");
        assert!(ran.err.contains(warning) && ran.err.is_empty() == warning.is_empty(), "{selectors}: {}", ran.err);
        let text = ran.ok();
        assert!(text.contains(&format!("user file: my.yaml {verdict}")), "{selectors}: {text}");
        assert_eq!(text.contains("my.yaml:3"), verdict == "applies", "{selectors}: {text}");
    }
    let files = with("backend: cpu", "explain randn --device sim:0 --json").json()["files"].take();
    assert_eq!(json!([files[0]["file"], files[0]["applies"]]), json!(["my.yaml", false]));
    assert!(with("backend: Sim", "doctor --device cpu").ok().contains("my.yaml applies to sim:0, sim:1\n"));
    let doctor = with("backend: cuda", "doctor --device cpu").ok();
    assert!(doctor.contains("my.yaml applies to no device here") && doctor.contains("unknown backend"), "{doctor}");
}

#[test]
fn the_listings_and_the_benchmark_work() {
    let dir = dir();
    let devices = run(dir.command("devices --json").env("GEMCUT_DEVICE", "sim:1")).json();
    assert_eq!(
        json!([devices[0]["device"], devices[0]["default"], devices[0]["simulated"]]),
        json!(["sim:1", true, true])
    );
    assert!(dir.gemcut("ops").ok().contains("cdist(x1, x2, p=2)"));
    assert!(dir.gemcut("ops --device cpu").ok().contains("served by default under PyTorch: not MATMUL or TERMS <="));
    assert!(dir.gemcut("doctor --device cpu").ok().contains("cpu would be used, and it ran an op"));
    let table = dir.gemcut("bench --device sim:0").ok();
    assert!(table.contains("these times mean nothing") && table.contains("\nselect_scatter "), "{table}");
}
