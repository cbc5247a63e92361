//! A `.zst` file as a run of independent frames, so that reading can start at any of them.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Seek, SeekFrom, Write};

use zstd::zstd_safe::{DCtx, DParameter, InBuffer, OutBuffer};

use crate::compression::{EVENT_LEVEL, compress, describe, pad};

const FRAME_BYTES: usize = 1 << 20;
const BUFFER_BYTES: usize = 128 << 10;
/// 8 MiB, which is what `zstd -19` uses.
const MAX_WINDOW_LOG: u32 = 23;
/// Tighter than for artifacts, since every byte is parsed. Honest events shrink about nine times.
const MAX_EXPANSION: usize = 256;

/// A place in the plain bytes: an offset in the file where decoding can start, and how much to skip from there.
#[derive(Clone, Copy, Default)]
pub(super) struct Position {
    pub file_offset: u64,
    pub skip: u64,
}

pub(super) struct FrameWriter {
    file: File,
    pending: Vec<u8>,
}

impl FrameWriter {
    pub fn new(file: File) -> Self {
        Self { file, pending: Vec::new() }
    }
}

impl Write for FrameWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.pending.extend_from_slice(bytes);
        if self.pending.len() >= FRAME_BYTES {
            self.flush()?;
        }
        Ok(bytes.len())
    }

    /// Ends the frame. Nothing does so on drop.
    fn flush(&mut self) -> io::Result<()> {
        let mut frame = compress(&self.pending, &[], EVENT_LEVEL)?;
        pad(&mut frame, self.pending.len().div_ceil(MAX_EXPANSION));
        self.pending.clear();
        self.file.write_all(&frame)
    }
}

/// Bad contents give errors of the kind `InvalidData`.
pub(super) struct FrameReader {
    file: BufReader<File>,
    file_offset: u64,
    context: DCtx<'static>,
    is_between_frames: bool,
    plain: Vec<u8>,
    consumed: usize,
    position: Position,
    /// How many more plain bytes a file of this length may give.
    allowance: u64,
}

impl FrameReader {
    pub fn new(mut file: File, length: u64, start: Position) -> io::Result<Self> {
        file.seek(SeekFrom::Start(start.file_offset))?;
        let mut context = DCtx::create();
        context.set_parameter(DParameter::WindowLogMax(MAX_WINDOW_LOG)).map_err(|code| invalid(describe(code)))?;
        let mut reader = Self {
            file: BufReader::with_capacity(BUFFER_BYTES, file),
            file_offset: start.file_offset,
            context,
            is_between_frames: true,
            plain: Vec::with_capacity(BUFFER_BYTES),
            consumed: 0,
            position: Position { skip: 0, ..start },
            allowance: length.saturating_mul(MAX_EXPANSION as u64),
        };
        io::copy(&mut reader.by_ref().take(start.skip), &mut io::sink())?;
        Ok(reader)
    }

    pub fn position(&self) -> Position {
        self.position
    }

    /// Replaces `plain` with what comes next, which may be nothing yet. `false` at the end of the file.
    fn decode_more(&mut self) -> io::Result<bool> {
        let stored = self.file.fill_buf()?;
        let is_at_end = stored.is_empty();
        if self.is_between_frames {
            if is_at_end {
                return Ok(false);
            }
            self.position = Position { file_offset: self.file_offset, skip: 0 };
        }
        self.plain.clear();
        self.consumed = 0;
        let mut input = InBuffer::around(stored);
        let decoded = self.context.decompress_stream(&mut OutBuffer::around(&mut self.plain), &mut input);
        self.is_between_frames = decoded.map_err(|code| invalid(describe(code)))? == 0;
        let used = input.pos();
        self.file.consume(used);
        self.file_offset += used as u64;
        if is_at_end && self.plain.is_empty() && !self.is_between_frames {
            return Err(invalid("it is cut off in the middle of a frame; copy the bundle again".to_owned()));
        }
        self.allowance = self
            .allowance
            .checked_sub(self.plain.len() as u64)
            .ok_or_else(|| invalid(format!("it expands to over {MAX_EXPANSION} times its size")))?;
        Ok(true)
    }
}

fn invalid(cause: String) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, cause)
}

impl BufRead for FrameReader {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.consumed == self.plain.len() && self.decode_more()? {}
        Ok(&self.plain[self.consumed..])
    }

    fn consume(&mut self, amount: usize) {
        self.consumed += amount;
        self.position.skip += amount as u64;
    }
}

impl Read for FrameReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.fill_buf()?.read(buffer)?;
        self.consume(length);
        Ok(length)
    }
}
