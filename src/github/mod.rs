//! GitHub: reading events and pull requests, and publishing reviews. See docs/action.md.

mod client;
mod error;
mod host;
pub mod marker;

pub use client::{BODY_LIMIT, Client};
pub use error::{Error, Permission};
pub use host::{Host, variable};
