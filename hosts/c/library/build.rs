//! Our threads outlive any `dlclose`, so the library must too.

fn main() {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete,-soname,libgemcut.so");
}
