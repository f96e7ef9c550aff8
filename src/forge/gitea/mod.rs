//! Gitea, and Forgejo, which has the same API and the same CI.

mod api;
mod client;
mod compare;
mod event;
mod grants;
mod kind;
mod reviews;
mod signature;
mod wire;

pub use kind::GiteaKind;
