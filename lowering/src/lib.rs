//! Turns vplan's vectorization plans into IR.
