//! The product as its users meet it: the library's calls, files and the command.

mod bindings;
#[path = "../shared/camera.rs"]
mod camera;
mod command;
mod data;
#[path = "../shared/driver.rs"]
mod driver;
mod estimates;
mod faults;
mod fields;
mod files;
mod fits;
mod folder;
mod frames;
mod jobs;
mod metadata;
mod methods;
mod pipeline;
mod psfs;
mod raw;
mod saved;
mod scenes;
mod stacks;
mod tiffs;
mod training;
mod varying;
mod volumes;
mod wgsl;
