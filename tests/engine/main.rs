//! The kernels and the networks, natively and on every tier that the adapter offers.

mod dice;
mod golden;
mod harness;
mod ops;
mod plain;
mod row;
mod shaders;
