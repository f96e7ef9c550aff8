//! What the review of a file depends on. While none of it changes, the review stands.

use crate::code::Survey;
use crate::repo::{Change, ChangeKind, ChangedFile};
use crate::report::{Fingerprint, digest};
use crate::rules::Rules;
use crate::settings::Settings;

/// A fingerprint begins with this many digits of its patch's hash.
const PATCH_DIGITS: usize = 6;

/// It leaves out line numbers, the date, the branch and how files were packed.
pub fn fingerprint(
    change: &Change,
    file: &ChangedFile,
    survey: &Survey,
    rules: &Rules,
    settings: &Settings,
    prompts_digest: &str,
) -> Fingerprint {
    let (patch, effort) = (patch_digest(change, file), settings.effort_for(&file.path).to_string());
    let related = survey.file(&file.path).map_or("", |links| &links.digest);
    let verify_model = settings.verify_model.as_deref().unwrap_or_default();
    let mut parts = vec![
        &patch,
        related,
        settings.model_for(&file.path),
        verify_model,
        &effort,
        &settings.language,
        prompts_digest,
    ];
    parts.extend(rules.for_path(&file.path).into_iter().map(|rule| &*rule.text));
    for reviewer in settings.reviewers_for(&file.path) {
        parts.extend([&reviewer.instructions, reviewer.model.as_deref().unwrap_or_default()]);
    }
    Fingerprint(format!("{}{}", &patch[..PATCH_DIGITS], &digest(parts)[PATCH_DIGITS..]))
}

/// Another fingerprint of the same patch, for a review that also depends on `more`.
pub fn depending_on(fingerprint: &Fingerprint, more: &str) -> Fingerprint {
    let rest = &digest([fingerprint, more])[PATCH_DIGITS..];
    Fingerprint(format!("{}{rest}", &fingerprint[..PATCH_DIGITS]))
}

/// Whether `earlier` is of the file as it is now, so that only the model, a prompt or a rule differs.
pub fn has_same_patch(change: &Change, file: &ChangedFile, earlier: &Fingerprint) -> bool {
    earlier.starts_with(&patch_digest(change, file)[..PATCH_DIGITS])
}

/// A hash of a file's hunks without their line numbers.
fn patch_digest(change: &Change, file: &ChangedFile) -> String {
    if file.kind == ChangeKind::Added {
        return digest([&file.blob]);
    }
    let mut patch = file.old_path.clone().unwrap_or_default();
    for line in change.hunks(file).iter().flat_map(|hunk| &hunk.lines) {
        patch.extend(['\n', line.kind.sign()]);
        patch += &line.text;
    }
    digest([patch])
}
