//! A lab that several accounts use. Only root can take on their ids.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::process::{Child, Command};
use std::time::Duration;

use crate::lab::{Lab, binary, finish};

pub const ADA: u32 = 61001;
pub const BOB: u32 = 61002;
/// Both belong to it, and it is neither's first group.
pub const TEAM: u32 = 61000;

/// Killed when it goes out of scope, so that a failed test leaves nothing running.
pub struct Running(pub Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[track_caller]
pub fn wait_until(mut is_so: impl FnMut() -> bool) {
    for _ in 0..3000 {
        if is_so() {
            return;
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    panic!("it never happened");
}

impl Lab {
    /// Everybody may write it, and it has its own copy of the binary, since the build may be in a private folder.
    pub fn open_to_all() -> Self {
        let lab = Self::new();
        assert_eq!(finish(lab.program("cp").arg(binary()).arg("rsilab")).code, Some(0));
        lab.shell("chmod -R a+rX . && chmod 1777 .");
        lab
    }

    #[track_caller]
    pub fn shell(&self, script: &str) -> String {
        let ran = finish(self.program("bash").args(["-ec", script]));
        assert_eq!(ran.code, Some(0), "{script}\n{}{}", ran.stdout, ran.stderr);
        ran.stdout
    }

    pub fn shell_as(&self, user: u32, script: &str) -> Command {
        let mut command = self.program("setpriv");
        command.args([format!("--reuid={user}"), format!("--regid={user}"), format!("--groups={TEAM}")]);
        command.args(["bash", "-ec", script]);
        command
    }

    #[track_caller]
    pub fn text_as(&self, user: u32, script: &str) -> String {
        let ran = finish(&mut self.shell_as(user, script));
        assert_eq!(ran.code, Some(0), "{script}\n{}{}", ran.stdout, ran.stderr);
        ran.stdout
    }

    pub fn mode(&self, name: &str) -> u32 {
        fs::metadata(self.path(name)).unwrap().mode() & 0o7777
    }

    pub fn set_mode(&self, name: &str, mode: u32) {
        fs::set_permissions(self.path(name), Permissions::from_mode(mode)).unwrap();
    }
}
