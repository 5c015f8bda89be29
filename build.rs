//! Has the linker follow `code-layout.ld`.

use std::env::var;

fn main() {
    println!("cargo::rerun-if-changed=code-layout.ld");
    // Cargo would not notice a file that is added to the console.
    println!("cargo::rerun-if-changed=src/hub/console/assets");
    // Only for this target's own linker: mold and gold take no such script.
    let has_own_linker =
        var("RUSTC_LINKER").is_err() && !var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default().contains("link");
    if has_own_linker && var("TARGET").unwrap() == "x86_64-unknown-linux-gnu" && var("PROFILE").unwrap() == "release" {
        println!("cargo::rustc-link-arg-bins=-T{}/code-layout.ld", env!("CARGO_MANIFEST_DIR"));
    }
}
