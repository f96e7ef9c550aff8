//! Reads what linters and compilers found, from SARIF or from reviewdog's format.
//!
//! <https://docs.oasis-open.org/sarif/sarif/v2.1.0/sarif-v2.1.0.html>
//! <https://github.com/reviewdog/reviewdog/tree/master/proto/rdf>

use std::cmp::Reverse;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::background::PlacedRemark;
use crate::paths::is_installed;
use crate::repo::{Change, LineKind, Side};
use crate::report::Quotation;
use crate::settings::read_text;

const MAX_MIB: u64 = 256;
const MAX_BASES: usize = 8;

/// The diagnostics in the changed files. Those on changed lines come first.
pub fn load(files: &[PathBuf], change: &Change) -> Result<Vec<PlacedRemark>> {
    let mut all = Vec::new();
    for file in files {
        let cannot =
            || format!("cannot use {}. --diagnostics takes SARIF or rdjsonl", file.display());
        all.extend(read(file).with_context(cannot)?);
    }
    if all.is_empty() {
        return Ok(all);
    }
    let mut kept = Vec::new();
    let by_path = all.into_iter().into_group_map_by(|it| it.path.clone());
    let tracked: HashSet<&str> =
        change.snapshot.paths(Side::New).iter().map(String::as_str).collect();
    for (written, remarks) in by_path.into_iter().sorted_by(|a, b| a.0.cmp(&b.0)) {
        let Some(file) = tracked_path(&written, &tracked).and_then(|path| change.file(&path))
        else {
            continue;
        };
        let hunks = change.hunks(file);
        let added =
            hunks.iter().flat_map(|hunk| &hunk.lines).filter(|it| it.kind == LineKind::Added);
        let added: HashSet<u32> = added.filter_map(|line| line.new).collect();
        kept.extend(remarks.into_iter().map(|remark| {
            let is_new = remark.lines.as_ref().is_some_and(|lines| added.contains(lines.start()));
            (is_new, PlacedRemark { path: file.path.clone(), ..remark })
        }));
    }
    Ok(kept.into_iter().sorted_by_key(|(is_new, _)| Reverse(*is_new)).map(|(_, it)| it).collect())
}

/// A tool often names a file by its absolute path on another machine. The longest end of that path
/// that the repository has is the file.
fn tracked_path(written: &str, tracked: &HashSet<&str>) -> Option<String> {
    let path = written.replace('\\', "/");
    let path = path.trim_start_matches("./");
    let is_absolute = path.starts_with('/') || path.contains(":/");
    let ends = path.match_indices('/').map(|(at, _)| &path[at + 1..]).filter(|_| is_absolute);
    // An installed package has files with everyday names too.
    let ends = ends.filter(|end| !is_installed(&path[..path.len() - end.len()]));
    [path].into_iter().chain(ends).find(|end| tracked.contains(end)).map(str::to_owned)
}

fn read(file: &Path) -> Result<Vec<PlacedRemark>> {
    let (text, mut all) = (read_text(file, MAX_MIB)?, Vec::new());
    for value in serde_json::Deserializer::from_str(&text).into_iter::<Value>() {
        let value = value?;
        if value["runs"].is_array() {
            all.extend(items(&value["runs"]).flat_map(of_sarif_run));
        } else if value["diagnostics"].is_array() {
            all.extend(items(&value["diagnostics"]).filter_map(|it| of_reviewdog(it, &value)));
        } else if value["message"].is_string() && value["location"].is_object() {
            all.extend(of_reviewdog(&value, &value));
        } else {
            bail!("it is JSON of another kind");
        }
    }
    Ok(all)
}

fn of_sarif_run(run: &Value) -> impl Iterator<Item = PlacedRemark> {
    let standing = items(&run["results"])
        .filter(|it| items(&it["suppressions"]).next().is_none() && it["kind"] != "pass");
    standing.filter_map(|result| {
        let location = &result["locations"][0]["physicalLocation"];
        let artifact = &location["artifactLocation"];
        let listed =
            || run["artifacts"][artifact["index"].as_u64()? as usize]["location"]["uri"].as_str();
        let uri = with_base(artifact["uri"].as_str().or_else(listed)?, &artifact["uriBaseId"], run);
        let path = percent_decode_str(&uri).decode_utf8_lossy();
        let lines = [&location["region"]["startLine"], &location["region"]["endLine"]];
        remark(
            &run["tool"]["driver"]["name"],
            &result["ruleId"],
            &result["message"]["text"],
            &path,
            lines,
        )
    })
}

/// `uri` below the folder that the run calls `base`, which may itself lie below another.
fn with_base(uri: &str, base: &Value, run: &Value) -> String {
    let named = |id: &Value| run["originalUriBaseIds"].get(id.as_str()?);
    let folders =
        std::iter::successors(named(base), |folder| named(&folder["uriBaseId"])).take(MAX_BASES);
    folders
        .filter_map(|folder| folder["uri"].as_str())
        .fold(uri.to_owned(), |path, folder| format!("{}/{path}", folder.trim_end_matches('/')))
}

/// `parent` may name the tool for all its diagnostics.
fn of_reviewdog(diagnostic: &Value, parent: &Value) -> Option<PlacedRemark> {
    let tool = &diagnostic.get("source").unwrap_or(&parent["source"])["name"];
    let (path, range) =
        (diagnostic["location"]["path"].as_str()?, &diagnostic["location"]["range"]);
    let lines = [&range["start"]["line"], &range["end"]["line"]];
    remark(tool, &diagnostic["code"]["value"], &diagnostic["message"], path, lines)
}

fn remark(
    tool: &Value,
    rule: &Value,
    message: &Value,
    path: &str,
    lines: [&Value; 2],
) -> Option<PlacedRemark> {
    let text = [rule, message].into_iter().filter_map(Value::as_str).join(": ");
    let [first, last] = lines.map(|line| u32::try_from(line.as_u64()?).ok());
    (!text.is_empty()).then(|| PlacedRemark {
        quotation: Quotation {
            by: tool.as_str().unwrap_or("a linter").to_owned(),
            text,
            ..Quotation::default()
        },
        path: path.to_owned(),
        lines: first.map(|first| first..=last.unwrap_or(first).max(first)),
    })
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
