//! Reads the small files that people write: settings, tokens, certificates and bookmarks.
//!
//! They may hold secrets, so no error here shows any of their content.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::error::{Result, error};
use crate::message::unicode::Unicode;
use crate::wire::Token;

const MAX_FILE_BYTES: u64 = 4 << 20;

/// The text of a file, without its byte-order mark. `what` says what the file is for.
pub(crate) fn read_text(what: &str, path: &Path) -> Result<String> {
    let refuse = |cause: &dyn std::fmt::Display| {
        error!(InvalidInput, "cannot read the {what} {path:?}: {cause}")
    };
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| Unicode::new(file).take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|cause| refuse(&cause))?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(refuse(&format_args!("it is over the limit of {} MiB", MAX_FILE_BYTES >> 20)));
    }
    let text = str::from_utf8(&bytes).map_err(|cause| {
        let line = bytes[..cause.valid_up_to()].split(|byte| *byte == b'\n').count();
        refuse(&format_args!("line {line} is not Unicode text; save the file as UTF-8"))
    })?;
    if text.contains('\0') {
        return Err(refuse(
            &"it has zero bytes, as UTF-16 with no byte-order mark does; save it as UTF-8",
        ));
    }
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

impl Token {
    /// Takes a token as it was typed or pasted: one line of at most 1,024 bytes, without the white
    /// space around it.
    pub fn parse(text: &str) -> Result<Self> {
        const MAX_BYTES: usize = 1024;

        match text.trim_start_matches('\u{feff}').trim() {
            "" => Err(error!(InvalidInput, "the token is empty")),
            secret if secret.contains(char::is_control) => Err(error!(
                InvalidInput,
                "the token has several lines, or a control character; it must be one line of UTF-8"
            )),
            secret if secret.len() > MAX_BYTES => {
                Err(error!(InvalidInput, "the token is over the limit of {MAX_BYTES} bytes"))
            }
            secret => Ok(Self::new(secret)),
        }
    }

    /// Reads a file that holds a token and nothing else.
    pub fn read(file: impl AsRef<Path>) -> Result<Self> {
        let file = file.as_ref();
        Self::parse(&read_text("token file", file)?)
            .map_err(|error| error.about(format_args!("{file:?}")))
    }
}

/// The text of a PEM file, without what pasting it or joining several has put around its lines.
#[cfg(feature = "tls")]
pub(crate) fn read_pem(what: &str, path: &Path) -> Result<String> {
    let text = read_text(what, path)?.replace("----------", "-----\n-----");
    Ok(text.split(['\r', '\n', '\u{feff}']).flat_map(|line| [line.trim(), "\n"]).collect())
}

/// The certificates in a PEM file, of which there is at least one.
#[cfg(feature = "tls")]
pub(crate) fn read_certificates(
    path: &Path,
) -> Result<Vec<rustls::pki_types::CertificateDer<'static>>> {
    use rustls::pki_types::pem::PemObject;

    PemObject::pem_slice_iter(read_pem("certificate file", path)?.as_bytes())
        .collect::<std::result::Result<Vec<_>, _>>()
        .ok()
        .filter(|certificates| !certificates.is_empty())
        .ok_or_else(|| error!(InvalidInput, "{path:?} holds no certificate in PEM form"))
}
