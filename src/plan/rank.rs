//! How much a defect in a file would matter. A budget that runs short is spent in this order.

use crate::code::Survey;
use crate::paths::{is_prose, is_sensitive, is_test_or_example};
use crate::repo::{ChangeKind, ChangedFile};

pub fn risk(file: &ChangedFile, survey: &Survey) -> f64 {
    let kind = if is_prose(&file.path) {
        0.0
    } else if is_test_or_example(&file.path) || matches!(file.kind, ChangeKind::Deleted) {
        10.0
    } else if is_sensitive(&file.path) {
        30.0
    } else {
        20.0
    };
    let reach = survey.file(&file.path).map_or(0, |links| links.reach);
    kind + f64::from(file.changed_lines()).ln_1p().min(6.0) + (reach as f64).ln_1p().min(4.0)
}
