//! Tests that drive the binary, on real git repositories and against stand-ins for its services.

#![allow(clippy::unwrap_used)]

#[cfg(target_os = "linux")]
mod act;
mod action;
mod arguments;
mod audit;
mod briefings;
mod browser;
mod callers;
mod changes;
mod chat;
mod claude_code;
mod completions;
mod condensing;
mod docs;
mod doctor;
mod editors;
mod eval;
mod failures;
#[cfg(unix)]
mod faults;
mod findings;
mod fix;
mod folders;
mod formats;
mod help;
mod hosts;
mod init;
mod layers;
#[cfg(target_os = "linux")]
mod limits;
mod lives;
mod mcp;
mod organisations;
mod planning;
mod providers;
mod pruning;
mod released;
#[cfg(target_os = "linux")]
mod releasing;
mod reruns;
mod rules;
mod settings;
mod snapshots;
mod spending;
mod stand_in;
mod stats;
pub mod support;
mod tools;
mod traces;
mod ui;
