//! Zstandard frames, alone or as a delta against a base.
//!
//! Invariant: nothing expands beyond a fixed multiple of its stored size. The writer pads what would, so that a reader
//! can refuse a decompression bomb without ever refusing an honest record.

use std::cell::RefCell;
use std::io;

use zstd::zstd_safe::{self, CCtx, CParameter, DCtx};

/// The largest ratio of plain to stored bytes in an artifact or a block of events.
pub(crate) const MAX_EXPANSION: usize = 4096;
/// Events are mostly hex digits, in which higher levels find short matches that cost more than they save.
pub(crate) const EVENT_LEVEL: i32 = 2;
pub(crate) const ARTIFACT_LEVEL: i32 = 3;

/// Up to this size, a base and its artifact fit the window that zstd chooses by itself.
const SMALL_DELTA_BYTES: usize = 512 << 10;
const MAX_WINDOW_LOG: u32 = 31;
const SKIPPABLE_MAGIC: [u8; 4] = 0x184d_2a50_u32.to_le_bytes();
const DICTIONARY_MAGIC: [u8; 4] = 0xec30_a437_u32.to_le_bytes();

thread_local! {
    // Making a context costs more than compressing a small artifact.
    static COMPRESSOR: RefCell<CCtx<'static>> = RefCell::new(CCtx::create());
    static DECOMPRESSOR: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
}

/// zstd would parse such bytes as a trained dictionary, and not take them as plain content.
pub(crate) fn can_be_base(bytes: &[u8]) -> bool {
    !bytes.starts_with(&DICTIONARY_MAGIC)
}

/// An empty `base` gives an ordinary frame.
pub(crate) fn compress(bytes: &[u8], base: &[u8], level: i32) -> io::Result<Vec<u8>> {
    let mut frame = Vec::with_capacity(zstd_safe::compress_bound(bytes.len()));
    let written = if base.is_empty() || base.len() + bytes.len() <= SMALL_DELTA_BYTES {
        COMPRESSOR.with_borrow_mut(|context| context.compress_using_dict(&mut frame, bytes, base, level))
    } else {
        compress_large_delta(&mut frame, bytes, base, level)
    };
    written.map_err(|code| io::Error::other(zstd_safe::get_error_name(code)))?;
    pad(&mut frame, bytes.len().div_ceil(MAX_EXPANSION));
    frame.shrink_to_fit();
    Ok(frame)
}

/// As `zstd --patch-from` does: a window that reaches back over the whole base, and the search for long matches.
fn compress_large_delta(frame: &mut Vec<u8>, bytes: &[u8], base: &[u8], level: i32) -> zstd_safe::SafeResult {
    let window_log = (base.len() + bytes.len()).next_power_of_two().ilog2();
    let mut context = CCtx::create();
    context.set_parameter(CParameter::CompressionLevel(level))?;
    context.set_parameter(CParameter::WindowLog(window_log.min(MAX_WINDOW_LOG)))?;
    context.set_parameter(CParameter::EnableLongDistanceMatching(true))?;
    context.ref_prefix(base)?;
    context.compress2(frame, bytes)
}

/// Lengthens a frame to at least `length` with a skippable frame, which every zstd reader ignores.
pub(crate) fn pad(frame: &mut Vec<u8>, length: usize) {
    if frame.len() < length {
        let padding = length - frame.len();
        frame.extend(SKIPPABLE_MAGIC);
        frame.extend((padding as u32).to_le_bytes());
        frame.resize(frame.len() + padding, 0);
    }
}

/// The size that a frame declares, if it is believable.
pub(crate) fn plain_size(frame: &[u8], limit: u64) -> Result<u64, String> {
    let Ok(Some(size)) = zstd_safe::get_frame_content_size(frame) else {
        return Err("it is not a zstd frame that states its size".to_owned());
    };
    if size > limit {
        return Err(format!("it expands to over {limit} bytes"));
    }
    if size > frame.len().saturating_mul(MAX_EXPANSION) as u64 {
        return Err(format!("it expands to over {MAX_EXPANSION} times its stored size"));
    }
    if frame.len() > zstd_safe::compress_bound(size as usize) {
        return Err("it is longer than any frame of its size".to_owned());
    }
    Ok(size)
}

pub(crate) fn decompress(frame: &[u8], base: &[u8], limit: u64) -> Result<Vec<u8>, String> {
    let size = plain_size(frame, limit)? as usize;
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(size).map_err(|_| format!("its {size} bytes do not fit in memory"))?;
    DECOMPRESSOR.with_borrow_mut(|context| context.decompress_using_dict(&mut bytes, frame, base)).map_err(describe)?;
    Ok(bytes)
}

pub(crate) fn describe(code: zstd_safe::ErrorCode) -> String {
    format!("it cannot be decompressed ({})", zstd_safe::get_error_name(code))
}
