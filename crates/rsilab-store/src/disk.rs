//! Whether a folder is on this machine's own disk.

use std::path::Path;

/// The types that `statfs` gives for ext2 to ext4, XFS, Btrfs, ZFS, F2FS, bcachefs, tmpfs and overlays.
const LOCAL_TYPES: [u32; 8] =
    [0xef53, 0x5846_5342, 0x9123_683e, 0x2fc1_2fc1, 0xf2f5_2010, 0xca45_1a4e, 0x0102_1994, 0x794c_7630];

/// An unknown file system counts as one that other machines may use: that mistake only costs time.
pub(crate) fn is_local(folder: &Path) -> bool {
    rustix::fs::statfs(folder).is_ok_and(|found| LOCAL_TYPES.contains(&(found.f_type as u32)))
}
