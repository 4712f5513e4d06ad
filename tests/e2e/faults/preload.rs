//! Stand-ins for functions of the C library, which make a fault that needs luck happen for certain.

use std::process::Command;

use crate::support::{Outcome, Project};

pub struct Preload<'a> {
    project: &'a Project,
    folder: tempfile::TempDir,
}

impl<'a> Preload<'a> {
    pub fn build(project: &'a Project, source: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("preload.c"), source).unwrap();
        let arguments = ["-shared", "-fPIC", "-o", "preload.so", "preload.c", "-ldl"];
        Outcome::of(Command::new("cc").args(arguments).current_dir(folder.path())).success();
        Self { project, folder }
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.project.command(arguments);
        command.env("LD_PRELOAD", self.folder.path().join("preload.so"));
        command
    }

    #[track_caller]
    pub fn succeeds(&self, arguments: &[&str]) {
        Outcome::of(&mut self.command(arguments)).success();
    }
}
