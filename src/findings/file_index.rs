//! What is looked up in a file for its findings. A file is indexed once for all of them.

use std::collections::{HashMap, HashSet};
use std::ops::{Range, RangeInclusive};
use std::sync::{Arc, OnceLock};

use itertools::Itertools;
use parking_lot::Mutex;

use super::quote_index::{
    IndexOnDemand, QuoteIndex, line_hash, small_hash, squeeze, without_layout, words,
};
use crate::repo::{Change, ChangeKind, Hunk, Side, Text};
use crate::report::PartialDigest;

/// The cache is emptied when the text of its files exceeds this. Their indexes take several times as much.
const MAX_CACHED_BYTES: usize = 8 << 20;
/// However large they are, this many files are kept, since one finding may cite them all.
const FILES_KEPT: usize = 32;

/// Clones share what has been indexed.
#[derive(Clone, Default)]
pub struct FileIndexes(Arc<Mutex<IndexCache>>);

#[derive(Default)]
struct IndexCache {
    by_path: HashMap<String, Arc<FileIndex>>,
    bytes: usize,
}

pub struct FileIndex {
    /// The new file, or the old one if it was deleted.
    pub text: Option<Arc<Text>>,
    pub is_deleted: bool,
    pub present: QuoteIndex,
    pub removed: QuoteIndex,
    /// The new lines of each hunk, in order.
    hunks: Vec<Range<u32>>,
    without_layout: OnceLock<QuoteIndex>,
    line_hashes: OnceLock<HashSet<String>>,
    lines_by_word: IndexOnDemand<HashMap<String, Vec<u32>>>,
    digest: OnceLock<PartialDigest>,
    /// For each number of lines from the top, their rolling hash and how many are not blank.
    rolling: OnceLock<Vec<(u32, u32)>>,
}

impl FileIndexes {
    pub fn get(&self, change: &Change, path: &str) -> Arc<FileIndex> {
        if let Some(index) = self.0.lock().by_path.get(path) {
            return index.clone();
        }
        let index = Arc::new(FileIndex::of(change, path));
        let mut kept = self.0.lock();
        if kept.bytes > MAX_CACHED_BYTES && kept.by_path.len() >= FILES_KEPT {
            *kept = IndexCache::default();
        }
        kept.bytes += index.text.as_ref().map_or(0, |text| text.as_str().len());
        kept.by_path.insert(path.to_owned(), index.clone());
        index
    }
}

impl FileIndex {
    fn of(change: &Change, path: &str) -> Self {
        let file = change.file(path);
        let is_deleted = file.is_some_and(|file| file.kind == ChangeKind::Deleted);
        let hunks = file.filter(|_| !is_deleted).map(|file| change.hunks(file)).unwrap_or_default();
        let text = change.snapshot.read(if is_deleted { Side::Old } else { Side::New }, path).ok();
        Self {
            present: text.as_deref().map(|text| QuoteIndex::of(text, squeeze)).unwrap_or_default(),
            removed: QuoteIndex::removed(&hunks),
            hunks: hunks.iter().map(Hunk::new_range).collect(),
            text,
            is_deleted,
            without_layout: OnceLock::new(),
            line_hashes: OnceLock::new(),
            lines_by_word: IndexOnDemand::default(),
            digest: OnceLock::new(),
            rolling: OnceLock::new(),
        }
    }

    /// The new file, if there is one that can be read.
    pub fn new_text(&self) -> Option<&Text> {
        self.text.as_deref().filter(|_| !self.is_deleted)
    }

    /// The lines of each copy of `code` in the new file, also after a formatter has been over it.
    pub fn copies(&self, code: &str) -> Vec<RangeInclusive<u32>> {
        let Some(text) = self.new_text() else { return Vec::new() };
        let whole_lines = |index: &QuoteIndex, normalize: fn(&str) -> String| {
            let wanted = normalize(code);
            let found = index.find(&wanted).into_iter();
            found.filter(|lines| normalize(&text.lines(lines.clone())) == wanted).collect_vec()
        };
        let exact = whole_lines(&self.present, squeeze);
        let index = self.without_layout.get_or_init(|| QuoteIndex::of(text, without_layout));
        let reformatted = whole_lines(index, without_layout)
            .into_iter()
            .filter(|lines| !exact.iter().any(|same| same.contains(lines.start())));
        reformatted.chain(exact.clone()).collect()
    }

    /// Whether some line of the new file has this [`line_hash`].
    pub fn has_line(&self, hash: &str) -> bool {
        self.line_hashes.get_or_init(|| self.lines().map(line_hash).collect()).contains(hash)
    }

    /// The first `count` lines of the new file that have one of `names` as a word and are `wanted`.
    pub fn lines_with(
        &self,
        names: &[String],
        count: usize,
        wanted: impl Fn(&u32) -> bool,
    ) -> Vec<u32> {
        let numbered = || (1..).zip(self.lines());
        let index = self.lines_by_word.get(|| {
            let all = numbered().flat_map(|(at, line)| words(line).map(move |word| (word, at)));
            all.into_group_map().into_iter().map(|(word, at)| (word.to_owned(), at)).collect()
        });
        if let Some(index) = index {
            let lines = names.iter().filter_map(|name| index.get(name)).kmerge().dedup();
            return lines.copied().filter(wanted).take(count).collect();
        }
        let has_name = |line: &str| {
            names.iter().any(|name| line.contains(name) && words(line).contains(&&**name))
        };
        let lines = numbered().filter(|(_, line)| has_name(line)).map(|(at, _)| at);
        lines.filter(wanted).take(count).collect()
    }

    /// A digest whose first part is the new file.
    pub fn begin_digest(&self) -> PartialDigest {
        let text = self.new_text().map_or("", Text::as_str);
        self.digest.get_or_init(|| PartialDigest::default().with(text)).clone()
    }

    /// A hash of the new file as it would be without `lines`. Blank lines do not count.
    pub fn hash_without(&self, lines: Range<u32>) -> u32 {
        const FACTOR: u32 = 16_777_619;
        let rolling = self.rolling.get_or_init(|| {
            let running = self.lines().scan((0_u32, 0), |(hash, count), line| {
                if !line.trim().is_empty() {
                    (*hash, *count) =
                        (hash.wrapping_mul(FACTOR).wrapping_add(small_hash(line)), *count + 1);
                }
                Some((*hash, *count))
            });
            [(0, 0)].into_iter().chain(running).collect()
        });
        let above = |line: u32| rolling[(line.saturating_sub(1) as usize).min(rolling.len() - 1)];
        let [(before, _), (through, counted), (whole, all)] =
            [lines.start, lines.end, u32::MAX].map(above);
        whole.wrapping_add(
            before.wrapping_sub(through).wrapping_mul(FACTOR.wrapping_pow(all - counted)),
        )
    }

    fn lines(&self) -> impl Iterator<Item = &str> {
        self.new_text().into_iter().flat_map(|text| text.as_str().lines())
    }

    pub fn in_diff(&self, line: u32) -> bool {
        self.hunks
            .get(self.hunks.partition_point(|hunk| hunk.end <= line))
            .is_some_and(|hunk| hunk.contains(&line))
    }
}
