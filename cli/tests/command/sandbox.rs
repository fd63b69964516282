//! A folder to run commands in, and the inputs that several tests share.

use std::fs;
use std::io::{Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

pub const VPLAN: &str = env!("CARGO_BIN_EXE_vplan");

/// A loop that is vectorized, at 2:3.
pub const ADD: &str = "void add(float *restrict a, const float *b, int n) {
  for (int i = 0; i < n; i++)
    a[i] += b[i];
}
";

/// A program that prints 1998 if [`ADD`] is right.
pub const MAIN: &str = r#"#include <stdio.h>
void add(float *restrict a, const float *b, int n);
float a[1000], b[1000];
int main(void) {
  for (int i = 0; i < 1000; i++) a[i] = b[i] = i;
  add(a, b, 1000);
  printf("%g\n", a[999]);
}
"#;

pub const TRIPLE: &str = "target triple = \"x86_64-unknown-linux-gnu\"\n";

/// A function in LLVM's text whose loop adds 1 to each element, and then does `extra`.
pub fn function(name: &str, extra: &str, latch_metadata: &str) -> String {
    format!(
        "define void @{name}(ptr noalias %a, i64 %n) {{
entry:
  br label %loop

loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %p = getelementptr inbounds i32, ptr %a, i64 %i
  %x = load i32, ptr %p, align 4
  %y = add i32 %x, 1
  store i32 %y, ptr %p, align 4{extra}
  %next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %next, %n
  br i1 %done, label %exit, label %loop{latch_metadata}

exit:
  ret void
}}
"
    )
}

/// A module with a loop that is vectorized in each of these functions.
pub fn module(names: &[&str]) -> String {
    names.iter().fold(TRIPLE.to_owned(), |text, name| text + &function(name, "", ""))
}

/// The `bin` folder of an LLVM release.
pub fn llvm_bin(version: u32) -> PathBuf {
    let clang = which::which(format!("clang-{version}"));
    let clang = clang.unwrap_or_else(|_| panic!("this test needs clang-{version} and llvm-{version}"));
    clang.canonicalize().unwrap().parent().unwrap().into()
}

pub fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap_or_else(|error| panic!("{error}: {line}"))).collect()
}

/// The functions that have a vectorized loop, by JSON remarks.
pub fn vectorized_functions(remarks: &str) -> Vec<String> {
    let vectorized = json_lines(remarks).into_iter().filter(|remark| remark["vectorized"] == true);
    vectorized.map(|remark| remark["function"].as_str().unwrap().into()).collect()
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

#[track_caller]
pub fn assert_lacks(text: &str, part: &str) {
    assert!(!text.contains(part), "{part:?} is in:\n{text}");
}

pub struct Sandbox(tempfile::TempDir);

impl Sandbox {
    pub fn new(files: &[(&str, &str)]) -> Self {
        let sandbox = Self(tempfile::tempdir().unwrap());
        fs::create_dir(sandbox.path("tmp")).unwrap();
        files.iter().for_each(|(name, text)| sandbox.write(name, text));
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn set_mode(&self, name: &str, mode: u32) {
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(mode)).unwrap();
    }

    #[track_caller]
    pub fn bytes(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        String::from_utf8(self.bytes(name)).unwrap()
    }

    /// The names in a folder, sorted.
    pub fn list(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// A command line, split as a shell would. `vplan` is the binary under test, and `NAME=value` sets a variable.
    pub fn command(&self, line: &str) -> Command {
        let words = shlex::split(line).unwrap();
        let (variables, words) = words.split_at(words.iter().take_while(|word| word.contains('=')).count());
        let mut command = Command::new(match words[0].as_str() {
            "vplan" => PathBuf::from(VPLAN),
            local if local.starts_with("./") => self.path(local),
            other => other.into(),
        });
        command.args(&words[1..]).current_dir(self.0.path()).env("TMPDIR", self.path("tmp"));
        command.env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
        for name in ["VPLAN_FLAGS", "LLVM_BIN", "CLICOLOR_FORCE", "MAKEFLAGS"] {
            command.env_remove(name);
        }
        command.envs(variables.iter().filter_map(|variable| variable.split_once('=')));
        command
    }

    pub fn run(&self, line: &str) -> Ran {
        self.feed(line, "")
    }

    /// Runs a command line with this standard input.
    pub fn feed(&self, line: &str, input: &str) -> Ran {
        let mut stdin = tempfile::tempfile().unwrap();
        stdin.write_all(input.as_bytes()).unwrap();
        stdin.rewind().unwrap();
        Ran::new(self.command(line).stdin(stdin))
    }
}

/// What a command did.
#[derive(Debug, PartialEq)]
#[must_use]
pub struct Ran {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn new(command: &mut Command) -> Self {
        let output =
            command.output().unwrap_or_else(|error| panic!("this test needs {:?}: {error}", command.get_program()));
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let (stdout, stderr) = (text(&output.stdout), text(&output.stderr));
        // The command gets over a fault of its own, and no test may.
        let is_planted = command.get_envs().any(|(name, _)| name == "VPLAN_PLANTED_FAULT");
        assert!(is_planted || !stderr.contains("a fault in vplan"), "{stderr}");
        Self { status: output.status.code(), stdout, stderr }
    }

    /// The standard error of a run that ended with this status.
    #[track_caller]
    pub fn exits(self, status: i32) -> String {
        assert_eq!(self.status, Some(status), "{}{}", self.stdout, self.stderr);
        self.stderr
    }

    /// The standard output of a run that succeeded with nothing on standard error.
    #[track_caller]
    pub fn quietly(self) -> String {
        assert_eq!((self.status, self.stderr.as_str()), (Some(0), ""));
        self.stdout
    }
}
