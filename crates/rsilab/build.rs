//! Tells the tests which bubblewrap is installed, so that the sandbox's tests run where they can, and are listed as
//! ignored elsewhere. Only tests read these flags: the binary looks for bubblewrap when it runs.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Each `cfg` flag, and the version that it needs. Terminal tasks need overlays.
const FLAGS: [(&str, (u32, u32)); 2] = [("bubblewrap", (0, 8)), ("bubblewrap_overlays", (0, 11))];

fn main() {
    let path = env::var_os("PATH").unwrap_or_default();
    let folders: Vec<PathBuf> = env::split_paths(&path).filter(|folder| folder.is_absolute()).collect();
    let bwrap = folders.iter().map(|folder| folder.join("bwrap")).find(|file| file.is_file());
    let version = bwrap.as_deref().and_then(version_of).unwrap_or_default();

    for (flag, needed) in FLAGS {
        println!("cargo::rustc-check-cfg=cfg({flag})");
        if version >= needed {
            println!("cargo::rustc-cfg={flag}");
        }
    }

    if let Some(bwrap) = bwrap
        && FLAGS.iter().all(|(_, needed)| version >= *needed)
    {
        println!("cargo::rerun-if-changed={}", bwrap.display());
        return;
    }
    // Cargo rebuilds every time if told to watch a missing file, so watch the folders where one could be installed.
    // Cargo scans them recursively, which rules out such entries as /mnt/c/Windows.
    println!("cargo::rerun-if-env-changed=PATH");
    for folder in folders.iter().filter(|folder| folder.ends_with("bin") && folder.is_dir()) {
        println!("cargo::rerun-if-changed={}", folder.display());
    }
}

fn version_of(bwrap: &Path) -> Option<(u32, u32)> {
    let printed = String::from_utf8(Command::new(bwrap).arg("--version").output().ok()?.stdout).ok()?;
    let mut numbers = printed.split_whitespace().nth(1)?.split('.').map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}
