//! Running the command in a folder of its own.

use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use unsmear::Image;
use unsmear::io::{Depth, Document, Picture};

use crate::scenes::*;

/// A folder that holds `sharp.png`.
pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        Document::from(Picture::new(mapped(&photo(SIDE, SIDE), |v| 255.0 * v), Depth::U8))
            .write(&folder.path("sharp.png"))
            .unwrap();
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> Image {
        mapped(&Document::read(&self.path(name)).unwrap().pages[0].image, |v| v / 255.0)
    }

    pub fn bytes(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    fn contents(&self) -> std::collections::BTreeMap<PathBuf, Option<Vec<u8>>> {
        self.0
            .path()
            .read_dir()
            .unwrap()
            .flatten()
            .map(|entry| (entry.path(), std::fs::read(entry.path()).ok()))
            .collect()
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_unsmear"));
        command.args(line.split(' ')).current_dir(self.0.path());
        command
    }

    /// Runs a command that must succeed, and returns its standard output.
    pub fn run(&self, line: &str) -> String {
        let output = self.command(line).output().unwrap();
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn json(&self, line: &str) -> Vec<Value> {
        self.run(&format!("{line} --json")).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub fn assert_refuses(&self, command: &mut Command, status: i32, cause: &str) {
        let (before, output) = (self.contents(), command.output().unwrap());
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(status) && message.contains(cause),
            "{command:?}: {}: {message}",
            output.status
        );
        assert!(output.stdout.is_empty() && self.contents() == before, "{command:?} left something behind");
    }
}
