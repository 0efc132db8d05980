//! Builds C programs against the installed library, and runs them with a real server.
//!
//! The `ringbus` program comes from the same build, so run these with `cargo test --workspace`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use ringbus::{Connector, Event, Selection, Start, Value, Wait};
use tempfile::TempDir;

const PACKAGE: &str = env!("CARGO_MANIFEST_DIR");
const STRICT: &str = "-Wall -Wextra -Wpedantic -Wconversion -Wshadow -Werror -g";

/// A directory with the library installed under `prefix`, and a server in `realm`.
struct Site {
    directory: TempDir,
    server: Child,
}

/// Where Cargo has put this test and the libraries.
fn built() -> PathBuf {
    std::env::current_exe().unwrap().parent().unwrap().to_owned()
}

impl Site {
    fn new(config: &str) -> Self {
        let directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let path = |name| directory.path().join(name);
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        let key = identity.signing_key.serialize_pem();
        for (name, text) in
            [("ringbus.toml", config), ("server.pem", &identity.cert.pem()), ("server.key", &key)]
        {
            fs::write(path(name), text).unwrap();
            fs::set_permissions(path(name), fs::Permissions::from_mode(0o600)).unwrap();
        }
        let server = Command::new(built().join("../ringbus"))
            .args(
                "serve --dir realm --size 64KiB --listen 127.0.0.1:0 --config ringbus.toml"
                    .split(' '),
            )
            .env_clear()
            .env("RINGBUS_LOG", "error")
            .current_dir(&directory)
            .stdin(Stdio::null())
            .spawn()
            .expect("the ringbus program, which `cargo test --workspace` builds");
        let mut site = Self { directory, server };
        site.run(r#"make -s -C "$PACKAGE" install PREFIX="$PWD/prefix" BUILT="$BUILT" INSTALL_LIBRARY="ln -s""#);

        let deadline = Instant::now() + Duration::from_secs(60);
        while let Err(error) = site.realm() {
            assert!(site.server.try_wait().unwrap().is_none(), "the server has ended");
            assert!(Instant::now() < deadline, "{error}");
            std::thread::sleep(Duration::from_millis(5));
        }
        site
    }

    fn realm(&self) -> ringbus::Result<ringbus::Realm> {
        Connector::new().connect(self.directory.path().join("realm"))
    }

    /// Runs a shell command that must succeed, and returns its output.
    fn run(&self, script: &str) -> String {
        let libraries = self.directory.path().join("prefix/lib");
        let output = Command::new("sh")
            .args(["-ec", script])
            .current_dir(&self.directory)
            .envs([("PACKAGE", PACKAGE), ("STRICT", STRICT)])
            .env("BUILT", built())
            .env("PKG_CONFIG_PATH", libraries.join("pkgconfig"))
            .env("LD_LIBRARY_PATH", libraries)
            .output()
            .unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{script}: {}\n{errors}", output.status);
        String::from_utf8(output.stdout).unwrap()
    }

    /// Builds and runs one of the programs beside this file.
    fn check(&self, program: &str, arguments: &str) {
        self.run(&format!(
            r#"cc -std=c99 $STRICT "$PACKAGE/tests/{program}.c" $(pkg-config --cflags --libs ringbus) -o {program}
            ./{program} {arguments}"#
        ));
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}

#[test]
fn the_header_is_current() {
    let package = Path::new(PACKAGE);
    let config = cbindgen::Config::from_file(package.join("cbindgen.toml")).unwrap();
    let builder = cbindgen::Builder::new().with_config(config).with_src(package.join("src/lib.rs"));
    let mut header = Vec::new();
    builder.generate().unwrap().write(&mut header);
    let path = package.join("include/ringbus.h");
    if std::env::var_os("RINGBUS_WRITE_HEADER").is_some() {
        fs::write(&path, &header).unwrap();
    }
    assert!(fs::read(path).unwrap() == header, "run `make -C tools/c header`");
}

const FIRST_RUN: &str = "read 1 pick.CI.PAS: P 12:00:03.120\ntook 1 on try 1\n";

#[test]
fn the_example_runs_as_c_and_resumes_as_cpp() {
    let site = Site::new("");
    let printed = site.run(
        r#"cc -std=c99 $STRICT "$PACKAGE/examples/picks.c" $(pkg-config --cflags --libs ringbus) -o c
        c++ -std=c++11 $STRICT -x c++ "$PACKAGE/examples/picks.c" $(pkg-config --cflags --libs ringbus) -o cpp
        readelf -d c | grep -qF '[libringbus.so.0]'
        ./c realm bookmark
        ./cpp realm bookmark"#,
    );
    assert_eq!(
        printed,
        format!("{FIRST_RUN}read 2 pick.CI.PAS: P 12:00:03.120\ntook 2 on try 1\n")
    );

    let channel = site.realm().unwrap().channel("main").unwrap();
    let mut reader = channel.reader(Selection::all(), Start::Oldest).unwrap();
    let Event::Message(message) = reader.next(Wait::No).unwrap() else { panic!("no message") };
    assert_eq!(message.properties().get("mag"), Some(Value::Float(4.6)));
}

#[test]
fn the_example_is_clean_under_valgrind() {
    let printed = Site::new("").run(
        r#"cc -g "$PACKAGE/examples/picks.c" $(pkg-config --cflags --libs ringbus) -o c
        valgrind --quiet --error-exitcode=9 --leak-check=full --read-inline-info=no \
            --suppressions="$PACKAGE/valgrind.supp" ./c realm bookmark"#,
    );
    assert_eq!(printed, FIRST_RUN);
}

#[test]
fn the_static_library_links_with_what_pkg_config_names() {
    let printed = Site::new("").run(
        r#"rm prefix/lib/libringbus.so*
        cc "$PACKAGE/examples/picks.c" $(pkg-config --static --cflags --libs ringbus) -Wl,-S,--gc-sections -o static
        ./static realm bookmark"#,
    );
    assert_eq!(printed, FIRST_RUN);
}

#[test]
fn each_send_policy_is_read_back_and_loss_is_a_gap() {
    Site::new("").check("messages", "realm");
}

#[test]
fn subscribers_take_and_settle_as_the_delivery_options_say() {
    let site = Site::new("");
    site.check("subscribers", "realm");
    let channel = site.realm().unwrap().channel("dead-letters").unwrap();
    let mut reader = channel.reader(Selection::all(), Start::Oldest).unwrap();
    let Event::Message(message) = reader.next(Duration::from_secs(60)).unwrap() else {
        panic!("no dead letter")
    };
    assert!(message.properties().iter().any(|(_, value)| value == Value::String("hopeless")));
}

#[test]
fn a_background_publisher_that_is_left_open_is_flushed_at_exit() {
    let site = Site::new("");
    let realm = site.realm().unwrap();
    let address = realm.server().unwrap().listening[0].to_string();
    for (target, total) in [("realm", 10), (&address, 20)] {
        site.check("exit", target);
        let status = realm.channel("main").unwrap().status().unwrap();
        assert_eq!(status.ring.unwrap().messages, total);
    }
}

#[test]
fn bad_arguments_are_errors_with_messages() {
    Site::new("").check("arguments", "realm");
}

#[test]
fn a_remote_client_uses_tls_and_a_token_and_learns_what_is_unconfirmed() {
    let site = Site::new(
        r#"tls = { certificate = "server.pem", key = "server.key" }
        access = [{ token = "0123456789abcdef0123456789abcdef", rights = ["read", "publish"] }]"#,
    );
    let address = site.realm().unwrap().server().unwrap().listening[0];
    site.check("remote", &format!("{address} {}", site.server.id()));
}
