//! File tests, end-to-end runs, the benchmark and the cost table tool of vplan.
