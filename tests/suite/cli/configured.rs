//! A site whose server runs from a configuration file, and logs all that it can.

use std::fs::{self, File};
use std::process::Command;

use nix::sys::signal::Signal;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use ringbus::{Connector, Realm, Token};

use super::Ran;
use crate::harness::{Process, Site, wait_until};

/// Every token in these tests has this in it, and no output may.
pub const SECRET: &str = "s3cr3t-0123456789";
pub const LOOPBACK: &str = "size = '4MiB'\nlisten = ['127.0.0.1:0']\n";
pub const TLS: &str = "[tls]\ncertificate = 'server.pem'\nkey = 'server.key'\n";

pub fn token(name: &str) -> String {
    format!("{name}-{SECRET}")
}

/// A rule for the token of this name.
pub fn rule(name: &str, keys: &str) -> String {
    format!("[[access]]\ntoken = '{}'\n{keys}\n", token(name))
}

/// The same command, run through `wrapper`.
pub fn under(wrapper: &[&str], inner: &Command) -> Command {
    let mut command = Command::new("env");
    command.args(wrapper).arg(inner.get_program()).args(inner.get_args());
    command.env_clear().envs(inner.get_envs().filter_map(|(name, value)| Some((name, value?))));
    command.current_dir(inner.get_current_dir().unwrap());
    command
}

impl Site {
    pub fn configured(text: &str) -> Self {
        let mut site = Self::new();
        site.serve_file(&[], text);
        site
    }

    pub(super) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    pub fn serve_file(&mut self, wrapper: &[&str], text: &str) {
        self.write("ringbus.toml", text);
        let mut command = under(wrapper, &self.command(&["serve", "--config", "ringbus.toml"]));
        command.env("RINGBUS_LOG", "trace").stderr(File::create(self.path("server.log")).unwrap());
        let mut server = Process::spawn(&mut command);
        wait_until("the server to be ready", || {
            assert_eq!(server.0.try_wait().unwrap(), None, "{}", self.log());
            self.log().contains(" ready ")
        });
        self.server = Some(server);
    }

    /// Replaces the file, sends SIGHUP, and gives what the server logs of it.
    pub fn reload(&self, text: &str) -> String {
        let before = self.log().len();
        self.write("ringbus.toml", text);
        self.server.as_ref().unwrap().signal(Signal::SIGHUP);
        wait_until("the reload", || {
            let news = &self.log()[before..];
            news.ends_with('\n') && (news.contains(" reloaded\n") || news.contains("not reloaded"))
        });
        self.log().split_off(before)
    }

    pub(super) fn port(&self) -> u16 {
        ringbus::connect(self.dir()).unwrap().server().unwrap().listening[0].port()
    }

    pub(super) fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port())
    }

    /// Connects over TCP with the token of this name.
    pub(super) fn connect_as(&self, name: &str) -> ringbus::Result<Realm> {
        Connector::new().token(Token::new(token(name))).connect(self.address())
    }

    /// Runs the program with the token of this name.
    pub(super) fn run_as(&self, name: &str, arguments: &[&str]) -> Ran {
        let mut command = self.command(arguments);
        command.env("RINGBUS_TOKEN", token(name));
        let ran = Ran::new(command, b"");
        assert!(!ran.stderr.contains(SECRET), "{}", ran.stderr);
        ran
    }

    #[track_caller]
    pub fn assert_log_has_no_token(&self) {
        assert!(!self.log().contains(SECRET), "{}", self.log());
    }

    /// Makes a new authority in `ca.pem`, and `server.pem` and `server.key` for this host.
    pub fn certify(&self, host: &str) {
        self.certify_until(host, 4000);
    }

    pub(super) fn certify_until(&self, host: &str, year: i32) {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.distinguished_name.push(DnType::CommonName, "authority");
        let authority =
            CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
        let (mut server, key) =
            (CertificateParams::new([host.to_owned()]).unwrap(), KeyPair::generate().unwrap());
        server.not_after = rcgen::date_time_ymd(year, 1, 1);
        self.write("ca.pem", authority.pem());
        self.write("server.pem", server.signed_by(&key, &authority).unwrap().pem());
        self.write("server.key", key.serialize_pem());
    }
}
