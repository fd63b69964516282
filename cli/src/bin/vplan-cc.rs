//! `vplan cc` as one word, for tools that take the name of a compiler and no arguments. Under a name that ends in `++`,
//! it is `vplan c++`.

use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

fn main() -> ExitCode {
    let mut arguments = std::env::args_os();
    let is_cxx = arguments.next().is_some_and(|name| name.to_string_lossy().ends_with("++"));
    let vplan =
        std::env::current_exe().and_then(|path| path.canonicalize()).unwrap_or_default().with_file_name("vplan");
    let error = Command::new(&vplan).arg(if is_cxx { "c++" } else { "cc" }).args(arguments).exec();
    eprintln!("vplan: error: cannot run {}: {error}", vplan.display());
    ExitCode::FAILURE
}
