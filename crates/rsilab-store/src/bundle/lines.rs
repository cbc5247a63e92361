//! The lines of a plain or a compressed file, each of bounded length.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use super::files;
use super::frames::{FrameReader, Position};
use crate::evidence::MAX_LINE_BYTES;
use crate::{Error, Layout};

/// Gives each line with the place where it starts, and ends after the first error.
pub(super) struct Lines {
    path: PathBuf,
    source: Option<Source>,
}

enum Source {
    Plain { reader: BufReader<File>, offset: u64 },
    Compressed(FrameReader),
}

impl Lines {
    pub fn open(path: PathBuf, layout: Layout, start: Position) -> Result<Self, Error> {
        let (mut file, length) = files::open(&path)?;
        let source = match layout {
            Layout::Plain => file
                .seek(SeekFrom::Start(start.file_offset))
                .map(|offset| Source::Plain { reader: BufReader::with_capacity(1 << 16, file), offset }),
            Layout::Compressed => FrameReader::new(file, length, start).map(Source::Compressed),
        };
        let source = source.map_err(|cause| error(&path, cause))?;
        Ok(Self { path, source: Some(source) })
    }
}

impl Source {
    /// Returns where the line starts.
    fn read_line(&mut self, line: &mut Vec<u8>) -> io::Result<Position> {
        match self {
            Self::Plain { reader, offset } => {
                let start = Position { file_offset: *offset, skip: 0 };
                *offset += reader.take(MAX_LINE_BYTES).read_until(b'\n', line)? as u64;
                Ok(start)
            }
            Self::Compressed(reader) => {
                let start = reader.position();
                reader.take(MAX_LINE_BYTES).read_until(b'\n', line)?;
                Ok(start)
            }
        }
    }
}

impl Iterator for Lines {
    type Item = Result<(Position, Vec<u8>), Error>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut line = Vec::new();
        let failure = match self.source.as_mut()?.read_line(&mut line) {
            Ok(start) => match line.pop()? {
                b'\n' => return Some(Ok((start, line))),
                _ if line.len() as u64 + 1 == MAX_LINE_BYTES => {
                    let cause = format!("it has a line of over {} MiB; copy the bundle again", MAX_LINE_BYTES >> 20);
                    Error::damaged(self.path.display(), cause)
                }
                _ => {
                    Error::damaged(self.path.display(), "it is cut off in the middle of a line; copy the bundle again")
                }
            },
            Err(cause) => error(&self.path, cause),
        };
        self.source = None;
        Some(Err(failure))
    }
}

fn error(path: &Path, cause: io::Error) -> Error {
    if cause.kind() == ErrorKind::InvalidData { Error::damaged(path.display(), cause) } else { Error::io(path)(cause) }
}
