//! The recipes that vplan's vectorization plans are made of.
