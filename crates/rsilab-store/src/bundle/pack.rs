//! All of a bundle's artifacts in one file. `docs/evidence.md` gives its layout.
//!
//! Invariant: the file has no index that could disagree with its entries. The reader makes its own, so the artifacts
//! that can be looked up are exactly those that are listed, and hence verified.

use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use rsilab_record::ContentId;

use super::files;
use crate::Error;
use crate::delta::PackedArtifact;

const MAGIC: &[u8] = b"rsilab-pack\n";
const WHOLE: u8 = 0;
const DELTA: u8 = 1;
/// The id, the kind, the base's id and the frame's length.
const MAX_HEADER_BYTES: usize = 32 + 1 + 32 + 4;

pub(super) struct PackWriter(BufWriter<File>);

impl PackWriter {
    pub fn new(file: File) -> io::Result<Self> {
        let mut file = BufWriter::new(file);
        file.write_all(MAGIC)?;
        Ok(Self(file))
    }

    pub fn add(&mut self, artifact: &PackedArtifact) -> io::Result<()> {
        let length = u32::try_from(artifact.frame.len()).map_err(io::Error::other)?;
        self.0.write_all(&artifact.id.0)?;
        match artifact.base {
            None => self.0.write_all(&[WHOLE])?,
            Some(base) => {
                self.0.write_all(&[DELTA])?;
                self.0.write_all(&base.0)?;
            }
        }
        self.0.write_all(&length.to_le_bytes())?;
        self.0.write_all(&artifact.frame)
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

pub(super) struct Pack {
    path: PathBuf,
    file: File,
    length: u64,
    /// The hash of each id with its entry's offset, sorted. That is 16 bytes for an artifact, where ids would take 40.
    index: Vec<(u64, u64)>,
    /// Keyed at random, so that nobody can make up ids that collide.
    hasher: RandomState,
}

struct Entry {
    offset: u64,
    id: ContentId,
    base: Option<ContentId>,
    frame_start: u64,
    frame_end: u64,
}

impl Pack {
    pub fn open(path: PathBuf) -> Result<Self, Error> {
        let (file, length) = files::open(&path)?;
        let mut pack = Self { path, file, length, index: Vec::new(), hasher: RandomState::new() };
        if pack.read(0, length.min(MAGIC.len() as u64))? != MAGIC {
            return Err(pack.damaged("it does not start as a pack does"));
        }
        let keyed = pack.entries().map(|entry| match entry? {
            // Zeros read as such entries, and a copy that was broken off may end in gigabytes of them.
            entry if entry.frame_start == entry.frame_end => {
                Err(pack.damaged("it has an entry with nothing in it; copy the bundle again"))
            }
            entry => Ok((pack.hasher.hash_one(entry.id), entry.offset)),
        });
        pack.index = keyed.collect::<Result<_, _>>()?;
        pack.index.sort_unstable();
        for pair in pack.index.windows(2).filter(|pair| pair[0].0 == pair[1].0) {
            let id = pack.entry_at(pair[0].1)?.id;
            if id == pack.entry_at(pair[1].1)?.id {
                return Err(pack.damaged(&format!("it holds artifact {id} twice")));
            }
        }
        Ok(pack)
    }

    /// In the order of the file, where a base comes before its deltas and so is still cached.
    pub fn ids(&self) -> impl Iterator<Item = Result<ContentId, Error>> {
        self.entries().map(|entry| Ok(entry?.id))
    }

    pub fn contains(&self, id: ContentId) -> Result<bool, Error> {
        Ok(self.entry_of(id)?.is_some())
    }

    pub fn find(&self, id: ContentId) -> Result<Option<PackedArtifact>, Error> {
        let Some(entry) = self.entry_of(id)? else { return Ok(None) };
        let frame = self.read(entry.frame_start, entry.frame_end)?;
        Ok(Some(PackedArtifact { id, base: entry.base, version: 0, frame }))
    }

    fn entry_of(&self, id: ContentId) -> Result<Option<Entry>, Error> {
        let hash = self.hasher.hash_one(id);
        let first = self.index.partition_point(|(other, _)| *other < hash);
        for (_, offset) in self.index[first..].iter().take_while(|(other, _)| *other == hash) {
            let entry = self.entry_at(*offset)?;
            if entry.id == id {
                return Ok(Some(entry));
            }
        }
        Ok(None)
    }

    fn entries(&self) -> impl Iterator<Item = Result<Entry, Error>> {
        let mut next = Some(MAGIC.len() as u64);
        std::iter::from_fn(move || {
            let offset = next.take().filter(|offset| *offset < self.length)?;
            let entry = self.entry_at(offset);
            next = entry.as_ref().ok().map(|entry| entry.frame_end);
            Some(entry)
        })
    }

    fn entry_at(&self, offset: u64) -> Result<Entry, Error> {
        let header = self.read(offset, self.length.min(offset + MAX_HEADER_BYTES as u64))?;
        parse_header(&header, offset).filter(|entry| entry.frame_end <= self.length).ok_or_else(|| {
            self.damaged(&format!("the entry at byte {offset} is cut off or unreadable; copy the bundle again"))
        })
    }

    fn read(&self, start: u64, end: u64) -> Result<Vec<u8>, Error> {
        let length = (end - start) as usize;
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(length).map_err(|cause| Error::io(&self.path)(cause.into()))?;
        bytes.resize(length, 0);
        self.file.read_exact_at(&mut bytes, start).map_err(Error::io(&self.path))?;
        Ok(bytes)
    }

    fn damaged(&self, cause: &str) -> Error {
        Error::damaged(self.path.display(), cause)
    }
}

fn parse_header(header: &[u8], offset: u64) -> Option<Entry> {
    let (id, rest) = header.split_first_chunk()?;
    let (base, rest) = match rest.split_first()? {
        (&WHOLE, rest) => (None, rest),
        (&DELTA, rest) => rest.split_first_chunk().map(|(base, rest)| (Some(ContentId(*base)), rest))?,
        _ => return None,
    };
    let (length, rest) = rest.split_first_chunk()?;
    let frame_start = offset + (header.len() - rest.len()) as u64;
    let frame_end = frame_start + u64::from(u32::from_le_bytes(*length));
    Some(Entry { offset, id: ContentId(*id), base, frame_start, frame_end })
}
