//! Runs the Python tests on the library and the `ringbus` program that cargo has just built.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;
use std::{env, fs, iter};

#[test]
fn the_python_tests_pass() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR"));
    let this_test = env::current_exe().unwrap();
    let dependencies = this_test.parent().unwrap();
    let programs = dependencies.parent().unwrap();
    assert!(programs.join("ringbus").exists(), "no ringbus program: use `cargo test --workspace`");

    // The package, laid out as in the wheel.
    let site = tempfile::tempdir().unwrap();
    let package = site.path().join("ringbus");
    fs::create_dir(&package).unwrap();
    symlink(dependencies.join("libringbus_native.so"), package.join("_native.abi3.so")).unwrap();
    for entry in fs::read_dir(source.join("ringbus")).unwrap() {
        let path = entry.unwrap().path();
        if path.extension().is_some_and(|extension| extension == "py" || extension == "pyi") {
            symlink(&path, package.join(path.file_name().unwrap())).unwrap();
        }
    }

    let path = env::var_os("PATH").unwrap();
    let path = iter::once(programs.to_owned()).chain(env::split_paths(&path));
    let output = Command::new("python3")
        .args(["-B", "-m", "unittest", "--verbose"])
        .current_dir(source.join("tests"))
        .env("C_LIBRARY", dependencies.join("libringbus_c.so"))
        .env("PYTHONPATH", site.path())
        .env("PATH", env::join_paths(path).unwrap())
        .output()
        .expect("cannot run python3");
    let report = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && !report.contains("Ran 0 tests"), "{report}");
}
