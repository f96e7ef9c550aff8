//! Which files no model reviews, and why. The rules are narrow, since a broad one hides real code.

use crate::paths::is_lock_file;
use crate::repo::{ChangeKind, ChangedFile, Content};
use crate::report::{Failure, FailureKind, Fingerprint};
use crate::settings::Settings;

#[derive(Debug, Clone, PartialEq)]
pub enum FileDecision {
    Review {
        fingerprint: Fingerprint,
    },
    /// An earlier review saw exactly this.
    Unchanged {
        fingerprint: Fingerprint,
    },
    Skip(&'static str),
    Fail(Failure),
}

/// Whether `include` and `exclude` let `path` into the review at all.
pub fn in_scope(path: &str, settings: &Settings) -> bool {
    settings.includes(path) && !settings.excludes(path)
}

/// Whether `file` has edits that a model may see.
pub fn is_reviewable(file: &ChangedFile, settings: &Settings) -> bool {
    rule_out(file, settings, false).is_none()
}

/// What happens to a file that will not reach a model.
pub(super) fn rule_out(
    file: &ChangedFile,
    settings: &Settings,
    old_name_is_used: bool,
) -> Option<FileDecision> {
    let reason = match &file.content {
        Content::Protected => "protected: it may hold secrets",
        _ if settings.excludes(&file.path) => "excluded by `exclude`",
        _ if !in_scope(&file.path, settings) => "not matched by `include`",
        _ if is_lock_file(&file.path) && file.old_path.as_deref().is_none_or(is_lock_file) => {
            "lock file"
        }
        _ if file.generated => "generated",
        Content::Binary => "binary",
        Content::Minified => "minified",
        Content::Lfs => "stored in Git LFS",
        Content::Symlink => "symlink",
        Content::Submodule => "submodule",
        Content::Oversized(why) => why,
        Content::Unreadable(why) => {
            return Some(FileDecision::Fail(Failure::new(FailureKind::Unreadable, why)));
        }
        Content::Text if file.changed_lines() > 0 || old_name_is_used => return None,
        Content::Text if matches!(file.kind, ChangeKind::Renamed) => "renamed without changes",
        Content::Text if file.mode_change.is_some() => "only its mode changed",
        Content::Text if matches!(file.kind, ChangeKind::Modified) => {
            "only its encoding or line endings changed"
        }
        Content::Text => "empty",
    };
    Some(FileDecision::Skip(reason))
}
