//! Delivers by SMTP, with one mail for each message.
//!
//! Sender and recipients come from the configuration alone. A refusal before any mail is named,
//! at the greeting or the login, says nothing about a message, and so is never permanent.

use std::time::Duration;

use lettre::Message;
use lettre::message::header::{ContentTransferEncoding, ContentType, HeaderName, HeaderValue};
use lettre::message::{Attachment, Body, Mailbox, MultiPart, SinglePart};
use lettre::transport::smtp::Error as SmtpError;
use lettre::transport::smtp::authentication::{Credentials, DEFAULT_MECHANISMS};
use lettre::transport::smtp::client::{
    Certificate, CertificateStore, SmtpConnection, TlsParameters,
};
use lettre::transport::smtp::commands::{Data, Mail, Rcpt, Rset};
use lettre::transport::smtp::extension::ClientId;
use lettre::transport::smtp::response::{Response, Severity};

use super::courier::{Attempt, Courier, Depot, Down, Leash};
use super::parcel::Parcel;
use super::subject::Subject;
use super::trust::{Trust, is_loopback};
use crate::client::Outcome;
use crate::error::{Result, error};
use crate::wire::Token;

/// As many as every server must take (RFC 5321, 4.5.3.1.8).
const MAX_RECIPIENTS: usize = 100;
/// The server is closing the connection.
const CLOSING: u16 = 421;
/// The server wants a login or TLS first.
const NOT_ADMITTED: u16 = 530;
/// Said of a recipient, it may mean only that there are too many (RFC 5321, 4.5.3.1.10).
const NO_ROOM: u16 = 552;

/// A mail server, and the mail that it is given for each message.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Email {
    /// The server's name or address.
    pub host: String,
    /// By default 587 for STARTTLS, 465 for TLS and 25 for neither.
    pub port: Option<u16>,
    /// STARTTLS by default.
    pub security: Security,
    /// A user and a password. Beyond loopback they need TLS.
    pub login: Option<(String, Token)>,
    /// Who may vouch for the server.
    pub trust: Trust,
    /// The sender, as `ops@example.org` or `Name <ops@example.org>`.
    pub from: String,
    /// From 1 to 100 recipients, in the same form.
    pub to: Vec<String>,
    /// A template such as `M{prop.mag} at {time}`; `{type}` by default.
    pub subject: String,
}

/// How the connection to a mail server is protected.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Security {
    /// TLS after the greeting. A server that does not offer it gets no mail.
    #[default]
    StartTls,
    /// TLS from the first byte.
    Tls,
    /// None.
    Plain,
}

impl Email {
    /// Mail through this server, with the defaults.
    pub fn new(host: &str, from: &str, to: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            host: host.into(),
            port: None,
            security: Security::default(),
            login: None,
            trust: Trust::default(),
            from: from.into(),
            to: to.into_iter().map(Into::into).collect(),
            subject: "{type}".into(),
        }
    }

    pub(super) fn prepare(&self, patience: Duration) -> Result<Relay> {
        let (host, count) = (&self.host, self.to.len());
        if rustls::pki_types::ServerName::try_from(host.as_str()).is_err() {
            // It is not repeated, since it may be a URL with a password.
            return Err(error!(InvalidInput, "invalid host: expected a name or address alone"));
        }
        if !(1..=MAX_RECIPIENTS).contains(&count) {
            return Err(error!(
                InvalidInput,
                "{count} recipients: a mail may have from 1 to {MAX_RECIPIENTS}"
            ));
        }
        if self.login.is_some() && self.security == Security::Plain && !is_loopback(host) {
            return Err(error!(
                InvalidInput,
                "the password would go to {host} in clear; use starttls or tls"
            ));
        }
        let tls = (self.security != Security::Plain).then(|| self.tls()).transpose();
        Ok(Relay {
            email: self.clone(),
            tls: tls.map_err(|cause| error!(InvalidInput, "cannot set up TLS: {cause}"))?,
            from: mailbox(&self.from)?,
            to: self.to.iter().map(|to| mailbox(to)).collect::<Result<_>>()?,
            subject: Subject::parse(&self.subject)?,
            patience,
        })
    }

    fn tls(&self) -> std::result::Result<TlsParameters, SmtpError> {
        let mut tls = TlsParameters::builder(self.host.clone());
        for root in self.trust.0.iter().flatten() {
            let root = Certificate::from_der(root.to_vec())?;
            tls = tls.certificate_store(CertificateStore::None).add_root_certificate(root);
        }
        tls.build_rustls()
    }
}

/// With ASCII addresses every mail is 7-bit, and so needs no extension of the server.
pub fn mailbox(text: &str) -> Result<Mailbox> {
    let mailbox = text.trim().parse().ok().filter(|it: &Mailbox| it.email.to_string().is_ascii());
    mailbox.ok_or_else(|| {
        error!(
            InvalidInput,
            "invalid mail address {text:?}: expected one in ASCII, such as ops@example.org or \
             \"Name <ops@example.org>\""
        )
    })
}

pub struct Relay {
    email: Email,
    tls: Option<TlsParameters>,
    from: Mailbox,
    to: Vec<Mailbox>,
    subject: Subject,
    patience: Duration,
}

impl Depot for Relay {
    fn courier<'a>(&'a self, _: &'a Leash) -> Courier<'a> {
        let mut open = None;
        Box::new(move |parcel| {
            let mail = match self.compose(parcel) {
                Ok(mail) => mail.formatted(),
                Err(cause) => return Ok(Outcome::Reject(format!("cannot make a mail: {cause}"))),
            };
            let mut session = open.take().map_or_else(|| self.connect(), Ok)?;
            let outcome = self.send(&mut session.0, &mail)?;
            // A refusal leaves a mail half made, and some servers hang up after one.
            if outcome == Outcome::Ack || session.0.command(Rset).is_ok() {
                open = Some(session);
            }
            Ok(outcome)
        })
    }
}

/// A connection that says goodbye.
struct Session(SmtpConnection);

impl Drop for Session {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl Relay {
    fn compose(&self, parcel: Parcel<'_>) -> std::result::Result<Message, lettre::error::Error> {
        let (id, payload) = (parcel.id(), parcel.message.payload());
        // It keeps holiday notices and the like from answering (RFC 3834).
        let automatic = HeaderName::new_from_ascii_str("Auto-Submitted");
        let domain = self.from.email.domain();
        let head = self.to.iter().cloned().fold(Message::builder(), |head, to| head.to(to));
        let head = head
            .from(self.from.clone())
            .subject(self.subject.fill(parcel))
            .message_id(Some(format!("<{id}-{}@{domain}>", parcel.origin.subscriber)))
            .raw_header(HeaderValue::new(automatic, "auto-generated".into()));
        match str::from_utf8(payload).ok().filter(|text| !text.contains('\0')) {
            Some(text) => {
                let body = encode(text.to_owned(), ContentTransferEncoding::QuotedPrintable);
                head.singlepart(SinglePart::builder().header(ContentType::TEXT_PLAIN).body(body))
            }
            None => {
                let body = encode(payload.to_vec(), ContentTransferEncoding::Base64);
                let kind = ContentType::parse("application/octet-stream").expect("it is a type");
                let attachment = Attachment::new(format!("{id}.bin")).body(body, kind);
                head.multipart(MultiPart::mixed().singlepart(attachment))
            }
        }
    }

    fn connect(&self) -> std::result::Result<Session, Down> {
        let Email { host, port, security, login, .. } = &self.email;
        let port = port.unwrap_or(match security {
            Security::StartTls => 587,
            Security::Tls => 465,
            Security::Plain => 25,
        });
        let (name, patience) = (ClientId::default(), Some(self.patience));
        let tls_for = |wanted| self.tls.as_ref().filter(|_| *security == wanted);
        let address = (host.as_str(), port);
        let connection =
            SmtpConnection::connect(address, patience, &name, tls_for(Security::Tls), None);
        let mut session = Session(connection.map_err(down)?);
        if let Some(tls) = tls_for(Security::StartTls) {
            session.0.starttls(tls, &name).map_err(down)?;
        }
        if let Some((user, password)) = login {
            let credentials = Credentials::new(user.clone(), password.0.clone());
            session.0.auth(DEFAULT_MECHANISMS, &credentials).map_err(|cause| {
                // The server's own words might repeat the password.
                match (cause.status(), cause.is_client()) {
                    (Some(code), _) => Down(format!("the mail server refused the login: {code}")),
                    (None, true) => down(cause),
                    (None, false) => Down("the mail server broke off the login".into()),
                }
            })?;
        }
        Ok(session)
    }

    /// A recipient that is refused fails the message, but keeps the mail from no other.
    fn send(&self, connection: &mut SmtpConnection, mail: &[u8]) -> Attempt {
        if let Err(cause) = connection.command(Mail::new(Some(self.from.email.clone()), vec![])) {
            return judge("the sender", cause);
        }
        let (mut outcome, mut has_recipient) = (Outcome::Ack, false);
        for Mailbox { email, .. } in &self.to {
            match connection.command(Rcpt::new(email.clone(), vec![])) {
                Ok(_) => has_recipient = true,
                Err(cause) if cause.status().map(u16::from) == Some(NO_ROOM) => {
                    outcome = graver(outcome, Outcome::Retry(refusal(email.as_ref(), &cause)));
                }
                Err(cause) => outcome = graver(outcome, judge(email.as_ref(), cause)?),
            }
        }
        if !has_recipient {
            return Ok(outcome);
        }
        let mut verdict = judge_step(connection.command(Data), Severity::PositiveIntermediate)?;
        if verdict == Outcome::Ack {
            verdict = judge_step(connection.message(mail), Severity::PositiveCompletion)?;
        }
        Ok(if verdict == Outcome::Ack { outcome } else { graver(outcome, verdict) })
    }
}

/// The library takes any 2xx or 3xx for success. But after the wrong one, the server would read
/// the mail's lines as commands, or has not taken it.
fn judge_step(answer: std::result::Result<Response, SmtpError>, wanted: Severity) -> Attempt {
    match answer.map(|response| response.code()) {
        Ok(code) if code.severity == wanted => Ok(Outcome::Ack),
        Ok(code) => Err(Down(format!("the mail server answered {code} out of turn"))),
        Err(cause) => judge("the mail", cause),
    }
}

fn encode(content: impl Into<lettre::message::MaybeString>, how: ContentTransferEncoding) -> Body {
    Body::new_with_encoding(content, how).expect("both encodings take any bytes")
}

/// While anyone may yet get the mail, it is tried again.
fn graver(earlier: Outcome, later: Outcome) -> Outcome {
    if matches!(earlier, Outcome::Retry(_)) { earlier } else { later }
}

fn refusal(what: &str, cause: &SmtpError) -> String {
    format!("the mail server refused {what}: {:?}", cause.to_string())
}

fn judge(what: &str, cause: SmtpError) -> Attempt {
    let reason = refusal(what, &cause);
    match cause.status().map(u16::from) {
        None | Some(CLOSING | NOT_ADMITTED) => Err(down(cause)),
        Some(500..) => Ok(Outcome::Reject(reason)),
        Some(_) => Ok(Outcome::Retry(reason)),
    }
}

fn down(cause: SmtpError) -> Down {
    Down(format!("cannot use the mail server: {:?}", cause.to_string()))
}
