//! Markers left over from a merge. `=======` alone is a heading's underline, so it never counts.

use super::{Fault, is_test_material};
use crate::repo::{ChangedFile, DiffLine};
use crate::report::{Category, Severity};

pub fn find(file: &ChangedFile, added: &[&DiffLine]) -> Vec<Fault> {
    let is_prose =
        [".md", ".mdx", ".rst", ".adoc", ".txt"].iter().any(|ending| file.path.ends_with(ending));
    let is_sample =
        [".patch", ".diff", ".rej", ".snap"].iter().any(|ending| file.path.ends_with(ending))
            || file.path.split('/').any(|folder| matches!(folder, "testdata" | "fixtures"));
    if is_sample {
        return Vec::new();
    }
    let (mut faults, mut in_conflict, mut in_fence) = (Vec::new(), false, false);
    for line in added {
        in_fence ^=
            (is_prose || is_test_material(&file.path)) && line.text.trim_start().starts_with("```");
        let (opens, closes) = (is_marker(&line.text, "<<<<<<<"), is_marker(&line.text, ">>>>>>>"));
        // A lone `>>>>>>>` in prose is a deep quotation.
        let stray = closes && !in_conflict && !is_prose;
        in_conflict = opens || (in_conflict && !closes);
        if let Some(number) = line.new.filter(|_| (opens || stray) && !in_fence) {
            faults.push(Fault {
                lines: number..=number,
                severity: Severity::High,
                category: Category::Bug,
                title: "Unresolved merge conflict".to_owned(),
                body: "This line is a conflict marker that git wrote during a merge. Keep the right side of the conflict and delete its markers.".to_owned(),
            });
        }
    }
    faults
}

/// Git follows a marker with a space and the name of that side.
fn is_marker(line: &str, marker: &str) -> bool {
    line.strip_prefix(marker)
        .and_then(|rest| rest.strip_prefix(' '))
        .is_some_and(|side| !side.trim().is_empty() && !side.contains(marker))
}
