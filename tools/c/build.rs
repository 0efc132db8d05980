//! Gives the shared library its soname. The Makefile installs it under the same name.

fn main() {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libringbus.so.0");
    println!("cargo::rerun-if-changed=build.rs");
}
