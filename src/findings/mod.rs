//! The life of a finding, from one run to the next. ARCHITECTURE.md has its state machine.
//!
//! Local reruns, pull requests and audits all keep a [`ReviewState`], change it only through
//! [`reconcile`], and store it with [`codec`].

mod adopt;
pub mod codec;
mod dismissal;
mod file_index;
pub mod identity;
mod locate;
mod nearby;
mod quote_index;
mod reconcile;
mod seal;
mod stamp;
mod state;
mod store;
mod watch;

pub use adopt::{adopt, merge_states, observations_of, reconcile_report, with_published};
pub use dismissal::{Dismissal, OwnWords};
pub use locate::Locator;
pub use nearby::{LineMap, PlaceIndex};
pub use quote_index::{place_at, resembling, squeeze};
pub use reconcile::{Delta, Fact, Observation, Observations, reconcile};
pub use seal::Seal;
pub use stamp::CodeStatus;
pub use state::{LastReview, RepliesCost, ReviewState, Spent};
pub use store::{Store, StoredViews, write_atomically};
