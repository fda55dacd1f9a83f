//! The product as its users meet it: the library's calls, files and the command.

mod command;
mod data;
mod files;
mod jobs;
mod metadata;
mod methods;
mod psfs;
mod scenes;
