//! The kernels and the networks, natively and on every tier that the adapter offers.

mod dice;
#[path = "../shared/driver.rs"]
mod driver;
mod golden;
mod harness;
mod ops;
mod plain;
mod row;
mod shaders;
