//! Flags, the environment and config files become one validated [`Settings`].

mod by_path;
mod environment;
mod files;
mod flags;
mod folder;
mod folder_files;
mod invocation;
mod key;
mod lasting_keys;
mod merge;
mod organisation;
mod sources;
mod table;
mod values;

pub use environment::{parse_switch, variable};
pub use files::{REPOSITORY_CONFIG, cache_dir, read_text, read_within};
pub use flags::Flags;
pub use folder::FolderSettings;
pub use folder_files::{FileTouch, FolderFile, check_folder_file};
pub use invocation::{Invocation, RepositoryConfig};
pub use key::{Key, Origin, did_you_mean, list_items};
pub use lasting_keys::lasting_keys;
pub use table::{KEYS, Settings};
pub use values::*;
