//! The file readers, on files as people have them.

mod delimited;
mod files;
mod fixed_width;
mod fuzz;
mod groups;
mod json;
mod public_data;
mod restart;
mod steps;
mod support;
mod values;
mod xml;
