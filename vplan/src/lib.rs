//! Vectorization plans: a CFG of recipes that can be cloned, transformed and costed.
