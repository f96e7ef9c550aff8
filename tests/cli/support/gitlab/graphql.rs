//! GraphQL. An answer holds only the fields that the query selects.

use apollo_compiler::ast::{Definition, Document, Selection};
use itertools::Itertools;
use serde_json::{Map, Value, json};

use super::PROJECT;
use super::lab::{Lab, MergeRequest, Note};
use super::rest::{state, user};

const PAGE: usize = 100;
const DENIED: &str = "The resource that you are attempting to access does not exist or you don't \
    have permission to perform this action";

impl Lab {
    pub(super) fn graphql(&mut self, request: &Value, has_token: bool) -> Value {
        let document = Document::parse(request["query"].as_str().unwrap(), "query").unwrap();
        let operation = document.definitions[0].as_operation_definition().unwrap();
        let (name, given) = (operation.name.as_deref().unwrap_or_default(), &request["variables"]);
        let all = match name {
            _ if !has_token => json!({ "currentUser": null, "project": null }),
            _ if operation.operation_type.is_mutation() => match self.mutate(name, given) {
                Some(field) => json!({ field: { "errors": [] } }),
                None => {
                    return json!({ "data": { "result": null }, "errors": [{ "message": DENIED }] });
                }
            },
            _ => {
                let project = (given["path"] == PROJECT).then(|| self.project(name, given));
                json!({ "currentUser": user(self.identity), "project": project })
            }
        };
        json!({ "data": self.select(&document, &operation.selection_set, &all) })
    }

    fn project(&self, operation: &str, given: &Value) -> Value {
        let number = given["number"].as_str().and_then(|number| number.parse::<u64>().ok());
        let after = &given["after"];
        match operation {
            "MergeRequest" => {
                let found = self.merge_requests.iter().find(|it| Some(it.iid) == number);
                json!({ "mergeRequest": found.map(|it| self.merge_request(it, after)) })
            }
            "RecentMergeRequests" => {
                let newest_first = self.merge_requests.iter().rev().collect_vec();
                let node = |it: &&MergeRequest| self.merge_request(it, &Value::Null);
                json!({ "mergeRequests": connection(&newest_first, 40, after, node) })
            }
            "IssueNotes" => {
                let found = number.and_then(|number| self.issues.get(number as usize - 1));
                let notes =
                    found.map(|it| json!({ "notes": connection(&it.notes, PAGE, after, note) }));
                json!({ "issue": notes })
            }
            _ => json!({}),
        }
    }

    fn merge_request(&self, it: &MergeRequest, after: &Value) -> Value {
        let pipeline = self.head_pipeline(&it.latest().head).map(|pipeline| {
            let id = format!("gid://gitlab/Ci::Pipeline/{}", pipeline.id);
            json!({ "id": id, "sha": pipeline.commit, "project": { "fullPath": PROJECT } })
        });
        json!({
            "iid": it.iid.to_string(),
            "title": "Add lookups",
            "description": Some(&it.description).filter(|text| !text.is_empty()),
            "state": state(it.is_closed),
            "draft": it.is_draft,
            "author": user("author"),
            "labels": { "nodes": [{ "title": "backend" }] },
            "targetBranch": "main",
            "createdAt": (jiff::Timestamp::now() - jiff::SignedDuration::from_hours(1)).to_string(),
            "updatedAt": jiff::Timestamp::now().to_string(),
            "diffRefs": { "headSha": it.latest().head, "startSha": it.latest().start },
            "headPipeline": pipeline,
            "notes": connection(&it.notes, PAGE, after, note),
        })
    }

    /// Returns the name of the mutation's field, unless it is denied.
    fn mutate(&mut self, operation: &str, given: &Value) -> Option<&'static str> {
        let (body, by) = (self.accept_text(&given["body"]), Some(self.identity.to_owned()));
        let id = given["id"].as_str().filter(|_| self.scopes.contains(&"api"))?;
        let mut notes = self.merge_requests.iter_mut().flat_map(|it| &mut it.notes);
        let is_named = |note: &&mut Note| id == format!("gid://gitlab/Note/{}", note.id);
        match operation {
            "Edit" => {
                let note = notes.find(is_named).filter(|it| Some(&it.author) == by.as_ref())?;
                if note.body != body {
                    (note.body, note.edited_by) = (body, by);
                }
                Some("updateNote")
            }
            "React" => notes.find(is_named).map(|_| "awardEmojiAdd"),
            "Resolve" => {
                let thread = notes.filter(|note| id == discussion_id(note)).collect_vec();
                let field = thread.first().map(|_| "discussionToggleResolve");
                thread.into_iter().for_each(|note| note.resolved_by.clone_from(&by));
                field
            }
            _ => None,
        }
    }

    fn select(&mut self, document: &Document, selections: &[Selection], all: &Value) -> Value {
        match all {
            Value::Array(items) => {
                return items.iter().map(|it| self.select(document, selections, it)).collect();
            }
            Value::Object(_) => {}
            leaf => return leaf.clone(),
        }
        let mut selected = Map::new();
        for selection in selections {
            if let Selection::Field(field) = selection {
                let name = field.name.as_str();
                let lacks = all.get(name).is_none();
                self.violations.extend(lacks.then(|| format!("the stand-in has no field {name}")));
                let value = self.select(document, &field.selection_set, &all[name]);
                selected.insert(field.alias.as_deref().unwrap_or(name).to_owned(), value);
            } else {
                let name = &selection.as_fragment_spread().unwrap().fragment_name;
                let mut all_fragments =
                    document.definitions.iter().filter_map(Definition::as_fragment_definition);
                let fragment = all_fragments.find(|it| it.name == *name).unwrap();
                let fields = self.select(document, &fragment.selection_set, all);
                selected.extend(fields.as_object().unwrap().clone());
            }
        }
        selected.into()
    }
}

fn connection<T>(items: &[T], size: usize, after: &Value, node: impl Fn(&T) -> Value) -> Value {
    let start = after.as_str().map_or(0, |cursor| cursor.parse().unwrap());
    let end = items.len().min(start + size);
    json!({
        "pageInfo": { "hasNextPage": end < items.len(), "endCursor": end.to_string() },
        "nodes": items[start..end].iter().map(node).collect_vec(),
    })
}

fn discussion_id(note: &Note) -> String {
    let class = if note.position.is_null() { "IndividualNoteDiscussion" } else { "DiffDiscussion" };
    format!("gid://gitlab/{class}/{}", note.discussion)
}

fn note(note: &Note) -> Value {
    let position = note.position.as_object().map(|it| {
        let refs = json!({ "headSha": it["head_sha"] });
        json!({ "filePath": it["new_path"], "newLine": it.get("new_line"), "diffRefs": refs })
    });
    json!({
        "id": format!("gid://gitlab/{}/{}", if position.is_some() { "DiffNote" } else { "Note" }, note.id),
        "body": note.body,
        "system": note.is_system,
        "internal": note.is_internal,
        "author": user(&note.author),
        "lastEditedBy": note.edited_by.as_deref().map(user),
        "discussion": { "id": discussion_id(note) },
        "position": position,
        "resolved": note.resolved_by.is_some(),
        "resolvedBy": note.resolved_by.as_deref().map(user),
        "userPermissions": { "resolveNote": true },
    })
}
