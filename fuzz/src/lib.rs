//! Generators and properties that test vplan.
