//! A pull-request reviewer that verifies its findings and accounts for every file.

pub mod github;
pub mod render;
pub mod model;
pub mod report;
pub mod secrets;
pub mod settings;
pub mod trace;
