//! The lines of code that an agent's opening shows, so that none of them is paid for twice.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::listing;
use crate::model::Part;

/// Leaving out fewer lines saves less than it breaks up the code.
const MIN_LINES_LEFT_OUT: usize = 6;

/// For each path as a prompt writes it, the number and text of its lines on the new side.
#[derive(Default)]
pub struct ShownLines(HashMap<String, HashSet<(u32, String)>>);

impl ShownLines {
    /// It reads the prompt as it was rendered, so it stays true when a template is replaced.
    pub fn in_prompt(parts: &[Part]) -> Self {
        let (mut shown, mut path) = (Self::default(), None);
        for line in parts.iter().flat_map(|part| part.text.lines()) {
            if line.starts_with("<file-") || line.starts_with("</file-") {
                path = line.split('"').nth(1);
            } else if let Some((path, (number, text))) = path.zip(numbered(line)) {
                shown.0.entry(path.to_owned()).or_default().insert((number, text.to_owned()));
            }
        }
        shown
    }

    pub fn has(&self, path: &str, number: u32, text: &str) -> bool {
        self.0.get(&listing::path(path)).is_some_and(|it| it.contains(&(number, text.to_owned())))
    }

    /// The numbered `listing` of the file `path`, with a pointer in place of what was shown.
    pub fn leave_out(&self, path: &str, listing: &str) -> String {
        let lines = listing.split('\n').map(|line| {
            (line, numbered(line).filter(|(number, text)| self.has(path, *number, text)))
        });
        let lines = lines.collect_vec();
        let mut runs = lines.chunk_by(|a, b| a.1.is_some() == b.1.is_some()).map(|run| match run {
            [(_, Some((first, _))), .., (_, Some((last, _)))]
                if run.len() >= MIN_LINES_LEFT_OUT =>
            {
                format!("[Lines {first} to {last} are in the first message.]")
            }
            _ => run.iter().map(|(line, _)| line).join("\n"),
        });
        runs.join("\n")
    }
}

fn numbered(line: &str) -> Option<(u32, &str)> {
    let (number, text) = line.split_once([' ', '+'])?;
    Some((number.parse().ok()?, text))
}
