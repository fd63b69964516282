//! Tests of the `vplan` binary, run as a user runs it. Those of `cc` and `explain` need clang and opt.

mod advice;
mod builds;
mod cargo;
mod cc;
mod cc_pipeline;
mod cc_remarks;
mod check;
mod choices;
mod counts;
mod diff;
mod dump;
mod explain;
mod faults;
mod floats;
mod hints;
mod install;
mod manual;
mod openmp;
mod opt;
mod opt_files;
mod page;
mod pipelines;
mod reading_ahead;
mod report;
mod run;
mod sandbox;
