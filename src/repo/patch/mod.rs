//! A patch file as a change. Inside a repository the patch is fitted to the work tree, applied
//! or not, so that whole files can be read. Elsewhere a file is the lines that the patch shows.

mod apply;
mod history;
mod names;
mod parse;

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use git2::Oid;

use super::compare::Pair;
use super::listing::{Entry, Listing, REGULAR};
use super::sides::{About, Sides};
use super::{Hunk, scope, text};
use crate::secrets::Secrets;

/// Begins a line of an excerpt that the patch does not show.
pub const GAP: &str = "\x1fnot shown ";

pub struct Excerpt {
    pub bytes: Vec<u8>,
    /// The patch's hunk headings, each with the number of old lines before it.
    headings: Vec<(usize, String)>,
}

impl Excerpt {
    pub fn add_headings(&self, hunks: &mut [Hunk], secrets: &Secrets) {
        for hunk in hunks {
            let before =
                self.headings.partition_point(|(offset, _)| *offset < hunk.old_start as usize);
            let heading = self.headings[..before].last().map_or("", |(_, heading)| heading);
            // Git cuts a heading at 80 bytes, and half a token would not be recognised.
            let whole = if heading.len() < 80 {
                heading
            } else {
                heading.rsplit_once(' ').map_or("", |cut| cut.0)
            };
            hunk.heading = secrets.mask_fragment(whole).into_owned();
        }
    }
}

/// Fills in the old and new listings of `sides`.
pub fn load(bytes: &[u8], dir: &Path, sides: &mut Sides) -> anyhow::Result<About> {
    // PowerShell's `>` writes UTF-16.
    let from_utf16 = text::is_utf16(bytes).then(|| text::decode(bytes).0);
    let bytes = from_utf16
        .as_ref()
        .map_or(bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(bytes), |text| text.as_bytes());
    let parsed = parse::parse(bytes)?;
    let tracked =
        sides.checkout.as_ref().map(|checkout| checkout.tracked.clone()).unwrap_or_default();
    let git = sides.git.as_ref();
    let folder = git.and_then(|git| scope::relative(git.root(), dir, Path::new("")));
    let folder =
        folder.filter(|folder| !folder.is_empty()).map_or(String::new(), |name| name + "/");
    let histories = history::histories(parsed.files)?;
    // `git diff --relative` names all of its files from the current folder.
    let evidence_for = |folder| -> usize {
        histories.iter().map(|history| history.evidence_for(folder, git, &tracked)).sum()
    };
    let is_relative = !folder.is_empty() && evidence_for(&folder) > evidence_for("");

    let (mut pairs, mut touched, mut unshown) = (Vec::new(), HashSet::new(), 0);
    let mut aliases: HashMap<String, Vec<String>> = HashMap::new();
    for mut history in histories {
        for path in [&mut history.old_path, &mut history.new_path] {
            if is_relative {
                path.insert_str(0, &folder);
            }
            let names = history.patches.iter().flat_map(|patch| names::aliases(patch, &folder));
            aliases.entry(path.clone()).or_default().extend(names);
        }
        let (old, new) = history.sources(git, &tracked, &mut unshown)?;
        let (first, last) = (&history.patches[0], &history.patches[history.patches.len() - 1]);
        let entry = |path: &String, mode: Option<u32>, source| Entry {
            path: path.clone(),
            mode: mode.unwrap_or(REGULAR),
            id: Oid::ZERO_SHA1,
            source,
        };
        let old = entry(&history.old_path, first.old_mode, old);
        let new = entry(&history.new_path, last.new_mode.or(first.old_mode), new);
        match (first.is_added, last.is_deleted) {
            (true, true) => {}
            (true, false) => pairs.push(Pair::Right(new)),
            (false, true) => pairs.push(Pair::Left(old)),
            (false, false) => pairs.push(Pair::Both(old, new)),
        }
        touched.extend((!first.is_copy).then(|| history.old_path.clone()));
        touched.insert(history.new_path);
    }
    let side = |pick: fn(Pair) -> Option<Entry>| {
        let untouched =
            tracked.entries().iter().filter(|entry| !touched.contains(&entry.path)).cloned();
        Arc::new(Listing::new(pairs.iter().cloned().filter_map(pick).chain(untouched).collect()))
    };
    (sides.old, sides.new) = (side(Pair::left), side(Pair::right));

    let mut about = About {
        messages: parsed.messages.into_iter().rev().take(20).collect(),
        aliases,
        ..About::default()
    };
    about.subject.label = "patch".to_owned();
    if unshown > 0 {
        about.notes.push(
            "Some of the patch's files are not here, so only the lines that it shows were read."
                .into(),
        );
    }
    about.pairs = Some(pairs);
    Ok(about)
}
