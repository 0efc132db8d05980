//! Turns text into UTF-8 as it is read, since Windows programs save it as UTF-16.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use encoding_rs::{Decoder, DecoderResult, UTF_8};

/// No UTF-8 has this byte.
const NOT_TEXT: u8 = 0xff;

/// Reads text in UTF-8, or in UTF-16 with a byte-order mark, as UTF-8.
///
/// UTF-8 passes unchanged and unchecked. Nothing is ever replaced: what is malformed in UTF-16 comes
/// out malformed, for the caller to refuse in its place.
pub struct Unicode<R> {
    input: BufReader<R>,
    form: Form,
    decoded: Cursor<Vec<u8>>,
}

enum Form {
    Unknown,
    Utf8,
    Marked(Decoder),
    Ended,
}

impl<R: Read> Unicode<R> {
    /// Reads nothing yet.
    pub fn new(input: R) -> Self {
        Self { input: BufReader::new(input), form: Form::Unknown, decoded: Cursor::default() }
    }
}

impl<R: Read> Read for Unicode<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        while self.decoded.fill_buf()?.is_empty() {
            match &mut self.form {
                Form::Unknown => {
                    self.form = match self.input.fill_buf()? {
                        [] => Form::Ended,
                        // This decoder takes the encoding from the mark.
                        [0xfe | 0xff, ..] => Form::Marked(UTF_8.new_decoder()),
                        _ => Form::Utf8,
                    }
                }
                Form::Utf8 => return self.input.read(into),
                Form::Marked(decoder) => {
                    let bytes = self.input.fill_buf()?;
                    let (is_last, mut text) = (bytes.is_empty(), vec![0; 2 * bytes.len() + 16]);
                    let (outcome, read, written) =
                        decoder.decode_to_utf8_without_replacement(bytes, &mut text, is_last);
                    self.input.consume(read);
                    text.truncate(written);
                    if let DecoderResult::Malformed(..) = outcome {
                        text.push(NOT_TEXT);
                    }
                    self.decoded = Cursor::new(text);
                    if is_last {
                        self.form = Form::Ended;
                    }
                }
                Form::Ended => break,
            }
        }
        self.decoded.read(into)
    }
}
