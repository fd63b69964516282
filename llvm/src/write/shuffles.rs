//! Prints the mask of a shuffle.

use std::fmt::{self, Display};

use itertools::Itertools;

/// Displays the mask of a `shufflevector`, with its type.
pub fn shuffle_mask(lanes: &[Option<u32>]) -> impl Display {
    fmt::from_fn(move |f| {
        if lanes.iter().all(|&lane| lane == Some(0)) {
            return write!(f, "<{} x i32> zeroinitializer", lanes.len());
        }
        let mask = lanes.iter().format_with(", ", |lane, emit| match lane {
            Some(lane) => emit(&format_args!("i32 {lane}")),
            None => emit(&"i32 poison"),
        });
        write!(f, "<{} x i32> <{mask}>", lanes.len())
    })
}
