//! The C API: called directly, beside the command, and from the examples in C and Python.

#[allow(unsafe_code, reason = "it calls the library as foreign code does")]
mod calls;
mod command;
mod examples;
mod header;
#[allow(unsafe_code, reason = "it calls the library as foreign code does")]
mod host;
