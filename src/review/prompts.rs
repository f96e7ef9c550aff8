//! Fills the prompt templates. An opening has three parts, from the most shared to the least:
//! the overview (every agent), the material (a finder, and often its verifier) and the role.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use itertools::Itertools;
use serde_json::{Value, json};

use super::markup::{attribute, escape_prompt_tags, first_that_fit};
use super::reviewer::Reviewer;
use crate::agent::listing;
use crate::code::Survey;
use crate::lock_files;
use crate::model::{Model, Part, Tokens};
use crate::plan::{FileDecision, Piece, Plan, Task, allowance, in_scope};
use crate::repo::{ChangeKind, Hunk, Side};
use crate::rules::Rule;
use crate::text::clipped;

const OUTLINE_TOKENS: u32 = 3_000;
const DESCRIPTION_TOKENS: u32 = 1_000;
const BACKGROUND_TOKENS: u32 = 1_500;
const LOCK_FILE_TOKENS: u32 = 600;
const NAMES_IN_OUTLINE: usize = 6;
const UNTRACKED_NAMED: usize = 30;
/// The tools and the system text.
const PREFIX_TOKENS: u64 = 2_000;
const ROLE_TOKENS: u64 = 450;

/// What every agent of a run is told about the change.
pub struct Overview {
    pub text: String,
    has_diffs: bool,
    /// The sources of the rules that it holds.
    rules: HashSet<String>,
}

impl Overview {
    /// The tokens that all agents share.
    pub fn shared_tokens(&self) -> u64 {
        PREFIX_TOKENS + Tokens::in_bytes(self.text.len())
    }

    /// About how many more tokens the first request of `task` has, without building it.
    pub fn own_tokens(&self, reviewer: &Reviewer, task: &Task) -> u64 {
        let paths = task.paths(&reviewer.change);
        let names: usize = paths.iter().map(|path| path.len() + 20).sum();
        let rules: usize = rules_beyond(reviewer, paths, self).map(|rule| rule.text.len()).sum();
        let diff = if self.has_diffs { 0 } else { Tokens::in_bytes(task.bytes() + names) };
        let has_briefing = reviewer.change.has_old_side();
        let briefing =
            if has_briefing { diff.min(reviewer.settings.briefing_tokens.into()) } else { 0 };
        ROLE_TOKENS + Tokens::in_bytes(names + rules) + diff + briefing
    }
}

/// The overview of every file, whatever was reviewed before. A change that one agent would
/// review comes with that agent's material.
pub fn whole_overview(reviewer: &Reviewer) -> Result<String> {
    let plan = reviewer.reusing(Vec::new()).plan(&Default::default());
    let overview = overview(reviewer, &plan, false)?;
    let [only] = &plan.tasks[..] else { return Ok(overview.text) };
    let material = material(reviewer, only, &overview, Some(&plan.survey))?;
    Ok(overview.text + &material)
}

/// A `lean` overview leaves out all that an agent can do without, for a prompt that was too long.
pub fn overview(reviewer: &Reviewer, plan: &Plan, lean: bool) -> Result<Overview> {
    let model = Model::named(&reviewer.settings.model, &reviewer.settings);
    let room = |tokens: u32| if lean { 0 } else { allowance(tokens, &model) };
    let files = reviewer.change.files.iter().zip(&plan.decisions);
    let reviewed = files
        .filter(|(_, decision)| matches!(decision, FileDecision::Review { .. }))
        .map(|(file, _)| file)
        .collect_vec();

    let audit = !reviewer.change.has_old_side();
    let tasks = plan.tasks.iter().filter(|task| task.reviewer.is_none()).collect_vec();
    let pieces =
        tasks.iter().flat_map(|task| &task.pieces).sorted_by_key(|piece| piece.file).collect_vec();
    let bytes: usize = pieces.iter().map(|piece| piece.bytes).sum();
    let has_diffs = !audit
        && !lean
        && pieces.iter().all(|piece| piece.is_whole())
        && bytes <= room(reviewer.settings.shared_diff_tokens);
    let briefing_room = room(reviewer.settings.briefing_tokens) * tasks.len();
    let (diffs, related) =
        code(reviewer, if has_diffs { &pieces } else { &[] }, Some(&plan.survey), briefing_room);

    let mut everywhere =
        reviewed.first().map(|file| reviewer.rules.for_path(&file.path)).unwrap_or_default();
    for file in &reviewed {
        let here: HashSet<&str> =
            reviewer.rules.for_path(&file.path).into_iter().map(|rule| &*rule.source).collect();
        everywhere.retain(|rule| here.contains(&*rule.source));
    }
    let (outline, unlisted) =
        outline(reviewer, plan, has_diffs, if audit { 0 } else { room(OUTLINE_TOKENS) });
    let description = reviewer.change.description.iter().unique().join("\n\n");
    let description = reviewer.change.snapshot.secrets().mask(description.trim());
    let skills = reviewer
        .rules
        .skills()
        .iter()
        .map(|skill| escape_prompt_tags(&format!("{}: {}", skill.name, skill.description)));
    let untracked = reviewer
        .change
        .untracked
        .iter()
        .filter(|path| !reviewer.change.snapshot.is_protected(path));
    let untracked =
        untracked.take(if lean { 0 } else { UNTRACKED_NAMED }).map(|path| attribute(path));
    let repeated_edits = reviewer.condensed.repeated_edits.iter().map(|edit| {
        json!({ "text": escape_prompt_tags(&edit.text), "files": edit.files, "shown_in": attribute(&edit.shown_in) })
    });
    let data = json!({
        "audit": audit,
        "rules": everywhere.iter().map(|rule| rule_data(rule)).collect_vec(),
        "skills": skills.collect_vec(),
        "description": escape_prompt_tags(clipped(&description, room(DESCRIPTION_TOKENS))),
        "description_is_cut": description.len() > room(DESCRIPTION_TOKENS),
        "untracked": untracked.collect_vec(),
        "lock_files": lock_digests(reviewer, if audit { 0 } else { room(LOCK_FILE_TOKENS) }),
        "repeated_edits": repeated_edits.collect_vec(),
        "related": related,
        "unlisted": unlisted,
        "outline": outline,
        "diffs": diffs,
    });
    let rules = everywhere.iter().map(|rule| rule.source.clone()).collect();
    let background =
        reviewer.background.text(&reviewer.templates, &reviewer.change, room(BACKGROUND_TOKENS))?;
    let text = reviewer.templates.render("prompts/overview", &data)? + background.trim();
    Ok(Overview { text, has_diffs, rules })
}

/// A line for each changed file whose diff the overview lacks, and how many there was no room for.
fn outline(reviewer: &Reviewer, plan: &Plan, has_diffs: bool, room: usize) -> (Vec<String>, usize) {
    let detailed = plan.tasks.len() > 1 && reviewer.change.files.len() * 150 <= room;
    let files = reviewer.change.files.iter().zip(&plan.decisions);
    let files = files
        .filter(|(_, it)| !has_diffs || !matches!(it, FileDecision::Review { .. }))
        .collect_vec();
    // A file that is changed along with many others tells other agents nothing.
    let (plain, telling): (Vec<_>, Vec<_>) = files.into_iter().partition(|(file, decision)| {
        matches!(decision, FileDecision::Review { .. })
            && file.kind == ChangeKind::Modified
            && reviewer.condensed.diff(file).has_repeats
    });
    let lines = telling.iter().map(|(file, decision)| {
        let links = plan.survey.file(&file.path).filter(|_| detailed);
        let touched = links.map_or(&[][..], |links| &links.touched);
        let more = if touched.len() > NAMES_IN_OUTLINE { " …" } else { "" };
        let remark = match decision {
            FileDecision::Review { .. } => touched.iter().take(NAMES_IN_OUTLINE).join(" ") + more,
            FileDecision::Unchanged { .. } => "(reviewed earlier)".to_owned(),
            FileDecision::Skip(reason) => format!("(skipped: {reason})"),
            FileDecision::Fail(_) => "(cannot be read)".to_owned(),
        };
        escape_prompt_tags(format!("{} {remark}", listing::headline(file)).trim_end())
    });
    let (lines, unlisted) = first_that_fit(lines, room);
    (lines, unlisted + plain.len())
}

/// What changed in each lock file. The files share `room` equally.
fn lock_digests(reviewer: &Reviewer, room: usize) -> Vec<Value> {
    let files = reviewer.change.files.iter();
    let files = files.filter(|file| room > 0 && in_scope(&file.path, &reviewer.settings));
    let digests =
        files.filter_map(|file| Some((file, lock_files::describe(&reviewer.change, file)?)));
    let digests = digests.filter(|(_, lines)| !lines.is_empty()).collect_vec();
    let digests = digests.iter().filter_map(|(file, lines)| {
        let lines = lines.iter().map(|line| escape_prompt_tags(line));
        let (lines, unlisted) = first_that_fit(lines, room / digests.len());
        (!lines.is_empty())
            .then(|| json!({ "path": attribute(&file.path), "lines": lines, "unlisted": unlisted }))
    });
    digests.collect()
}

/// A task's own diffs and rules and, given a survey, its briefing.
pub fn material(
    reviewer: &Reviewer,
    task: &Task,
    overview: &Overview,
    survey: Option<&Survey>,
) -> Result<String> {
    let room = allowance(
        reviewer.settings.briefing_tokens,
        &Model::named(&task.model, &reviewer.settings),
    );
    let pieces = task.pieces.iter().filter(|_| !overview.has_diffs).collect_vec();
    let (diffs, related) = code(reviewer, &pieces, survey, room);
    let rules = further_rules(reviewer, task.paths(&reviewer.change), overview);
    reviewer
        .templates
        .render("prompts/material", &json!({ "rules": rules, "diffs": diffs, "related": related }))
}

/// Material with the rules for `paths`, and no code.
pub fn rules_alone(reviewer: &Reviewer, paths: Vec<&str>, overview: &Overview) -> Result<String> {
    let rules = further_rules(reviewer, paths, overview);
    reviewer
        .templates
        .render("prompts/material", &json!({ "rules": rules, "diffs": [], "related": [] }))
}

fn further_rules(reviewer: &Reviewer, paths: Vec<&str>, overview: &Overview) -> Vec<Value> {
    rules_beyond(reviewer, paths, overview).map(rule_data).collect()
}

/// The rules for `paths` that `overview` lacks.
fn rules_beyond<'a>(
    reviewer: &'a Reviewer,
    paths: Vec<&'a str>,
    overview: &'a Overview,
) -> impl Iterator<Item = &'a Rule> {
    let rules = paths.into_iter().flat_map(|path| reviewer.rules.for_path(path));
    rules.filter(|rule| !overview.rules.contains(&rule.source)).unique_by(|rule| &rule.source)
}

/// The diffs of `pieces`, and the lines of other files that their briefing has.
fn code(
    reviewer: &Reviewer,
    pieces: &[&Piece],
    survey: Option<&Survey>,
    room: usize,
) -> (Vec<Value>, Vec<Value>) {
    let files = pieces.iter().map(|piece| &reviewer.change.files[piece.file]);
    let diffs = files.map(|file| (file, reviewer.condensed.diff(file))).collect_vec();
    let shown = pieces.iter().zip(&diffs).map(|(piece, (file, diff))| {
        let lines = diff.hunks.iter().flat_map(|hunk| &hunk.lines).take(piece.positions.end);
        (file.path.as_str(), lines.skip(piece.positions.start).collect_vec())
    });
    let mut briefing = survey.map(|it| it.briefing(&shown.collect_vec(), room)).unwrap_or_default();
    briefing.retain(|path, _| !reviewer.settings.excludes(path));

    // Code reads best in one piece, so a file's own further lines go between its hunks.
    let diffs = pieces.iter().zip(&diffs).filter_map(|(piece, (file, diff))| {
        let further = briefing.remove(&file.path).unwrap_or_default();
        let mut notes = diff.notes.clone();
        if file.additions + file.deletions == 0 {
            notes.push("Some code still mentions the old name.".to_owned());
        }
        let lines = listing::diff(&diff.hunks, piece.positions.clone(), &further);
        let notes = notes.iter().map(|note| format!("@@ {}", listing::path(note)));
        let text = notes
            .chain(Some(with_ending(reviewer, &file.path, lines)).filter(|it| !it.is_empty()))
            .join("\n");
        let status = listing::status(file);
        (!diff.has_repeats || !text.is_empty() || !status.is_empty()).then(|| {
            json!({
                "path": attribute(&file.path),
                "status": escape_prompt_tags(status.trim()),
                "text": escape_prompt_tags(&text),
                "partial": !piece.is_whole(),
            })
        })
    });
    let diffs = diffs.collect_vec();
    (diffs, briefing.iter().map(|(path, lines)| file_lines(reviewer, path, &[], lines)).collect())
}

/// Some `hunks` and `further` lines of a file, for a template.
pub fn file_lines(
    reviewer: &Reviewer,
    path: &str,
    hunks: &[Hunk],
    further: &BTreeMap<u32, String>,
) -> Value {
    let text = with_ending(reviewer, path, listing::diff(hunks, Piece::WHOLE, further));
    json!({ "path": attribute(path), "text": escape_prompt_tags(&text) })
}

/// Marks a gap after the `listed` lines, unless they end where the file does.
fn with_ending(reviewer: &Reviewer, path: &str, listed: String) -> String {
    let last =
        listed.lines().rev().find_map(|line| line.split([' ', '+']).next()?.parse::<u32>().ok());
    let text = reviewer.change.snapshot.read(Side::New, path).ok();
    if last.zip(text).is_some_and(|(last, text)| last < text.line_count()) {
        listed + "\n@@"
    } else {
        listed
    }
}

pub fn finder_role(
    reviewer: &Reviewer,
    task: &Task,
    has_company: bool,
    summarize: bool,
    describe: bool,
) -> Result<String> {
    let extra = task.reviewer.map(|index| &reviewer.settings.reviewers[index]);
    let data = json!({
        "audit": reviewer.change.subject.mode,
        "paths": task.paths(&reviewer.change).into_iter().map(attribute).collect_vec(),
        "others": has_company,
        "summarize": summarize,
        "describe": describe,
        "reviewer": extra.map(|extra| json!({ "name": extra.name, "instructions": extra.instructions })),
    });
    reviewer.templates.render("prompts/finder", &data)
}

/// An opening from its texts. A template may render nothing, and the service refuses an empty block.
pub fn parts(shared: &[&str]) -> Vec<Part> {
    shared.iter().filter(|text| !text.trim().is_empty()).map(|text| Part::shared(*text)).collect()
}

pub fn rule_data(rule: &Rule) -> Value {
    json!({ "source": attribute(&rule.source), "text": escape_prompt_tags(rule.text.trim()) })
}
