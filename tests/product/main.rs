//! The product as its users meet it: the library's calls, files and the command.

mod command;
mod files;
mod jobs;
mod methods;
mod psfs;
mod scenes;
