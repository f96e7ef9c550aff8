//! A pull-request reviewer that verifies its findings and accounts for every file.

pub mod agent;
pub mod checks;
pub mod context;
pub mod github;
pub mod model;
pub mod plan;
pub mod render;
pub mod repo;
pub mod report;
pub mod review;
pub mod secrets;
pub mod settings;
pub mod store;
pub mod template;
pub mod trace;
