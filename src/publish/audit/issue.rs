//! Finds, reads and writes the tracking issue. Its marker holds a second copy of the audit's
//! findings, which unlike a CI cache is never evicted.

use itertools::Itertools;

use super::branch::AuditedBranch;
use super::page::IssuePage;
use crate::findings::{Delta, Dismissal, ReviewState, Seal, codec, merge_states};
use crate::forge::{Comment, EditTarget, ForgeError, Issue, Post, Role};
use crate::publish::command::{CommentCommand, meant_by_dismiss};
use crate::publish::once::post_once;
use crate::publish::publisher::Notice;
use crate::report::{FindingId, FindingState, Report, digest};
use crate::text::clipped;

const REASON_BYTES: usize = 200;
/// The marker's share of an issue's 65,536 bytes.
const PAYLOAD_BYTES: usize = 42_000;

/// The issue as it was read. The default is one that does not exist yet.
#[derive(Default)]
pub struct AuditIssue {
    pub state: ReviewState,
    /// The ticks and commands of people with write access.
    pub dismissals: Vec<Dismissal>,
    /// The first is kept. Any others come from first audits that overlapped, and are to be closed.
    issues: Vec<Issue>,
    comments: Vec<Comment>,
}

impl AuditIssue {
    /// `seal` opens an issue that was written while the repository was public.
    pub async fn read(
        branch: &AuditedBranch<'_>,
        seal: impl Fn() -> Option<Seal>,
    ) -> Result<Self, ForgeError> {
        let mut read = Self::default();
        for issue in find(branch).await? {
            let payload = branch.marker("audit").payload(&issue.body);
            let state = payload
                .and_then(|it| codec::from_payload(it, || branch.seal.clone().or_else(&seal)));
            let state = state.unwrap_or_else(ReviewState::lost);
            let comments = branch.publisher.forge.issue_comments(issue.number).await?;
            read.dismissals.extend(dismissals(branch, &issue, &state, &comments).await?);
            match read.issues.is_empty() {
                true => (read.state, read.comments) = (state, comments),
                false => merge_states(&mut read.state, &state, &issue.number.to_string()),
            }
            read.issues.push(issue);
        }
        Ok(read)
    }

    /// Shows and stores `self.state`. Only a new finding adds a comment, or reopens the issue.
    pub async fn write(
        &self,
        branch: &AuditedBranch<'_>,
        report: &Report,
        delta: &Delta,
    ) -> Result<(), ForgeError> {
        let (forge, page) =
            (branch.publisher.forge, IssuePage { branch, report, state: &self.state, delta });
        let payload = codec::to_payload(&self.state, PAYLOAD_BYTES, branch.seal.as_ref());
        let body = &branch.marker("audit").append_within(&page.issue(payload.len()), &payload);
        let Some((&Issue { number, open, .. }, extras)) = self.issues.split_first() else {
            let name =
                if branch.name.is_empty() { String::new() } else { format!(" ({})", branch.name) };
            let post = Post::Issue { title: &format!("Audit findings{name}"), body };
            return post_once(forge, post, async || Ok(!find(branch).await?.is_empty())).await;
        };
        // Comment first, because a rerun would not announce a finding that the issue already holds.
        let has_news = !delta.opened.is_empty();
        if has_news {
            self.announce(number, &page).await?;
        }
        forge
            .edit(EditTarget::Issue { number, open: (has_news && !open).then_some(true) }, body)
            .await?;
        for extra in extras {
            let notice = branch.publisher.words(&Notice::ExtraIssue { number });
            forge
                .edit(EditTarget::Issue { number: extra.number, open: Some(false) }, &notice)
                .await?;
        }
        Ok(())
    }

    /// The comment's marker holds a hash of the new findings, so that a rerun does not post it again.
    /// A hidden finding's id must stay out of that hash, so such a finding may be announced twice.
    async fn announce(&self, issue: u64, page: &IssuePage<'_>) -> Result<(), ForgeError> {
        let (branch, forge) = (page.branch, page.branch.publisher.forge);
        let new = self.state.open().filter(|finding| page.delta.opened.contains(&finding.id));
        let ids =
            new.map(|finding| if branch.hides(finding) { "" } else { &*finding.id }).collect_vec();
        let (marker, stamp) =
            (branch.marker("audit-news"), digest(ids.iter().chain([&&**page.commit()])));
        let is_posted = |comments: &[Comment]| {
            comments.iter().any(|it| marker.payload(&it.body) == Some(&stamp))
        };
        if is_posted(&self.comments) && !ids.contains(&"") {
            return Ok(());
        }
        let exists = async || {
            let now = forge.issue_comments(issue).await?;
            Ok(is_posted(now.get(self.comments.len()..).unwrap_or_default()))
        };
        let body = &marker.append_within(&page.comment(), &stamp);
        post_once(forge, Post::IssueComment { issue, body }, exists).await
    }
}

/// Our open issues, oldest first, or else the oldest closed one. Anyone can paste our marker, so
/// the author must be this token, the CI's own or a maintainer.
async fn find(branch: &AuditedBranch<'_>) -> Result<Vec<Issue>, ForgeError> {
    let (publisher, marker) = (&branch.publisher, branch.marker("audit"));
    let viewer = publisher.forge.viewer().await?;
    let mut ours = Vec::new();
    // The second list finds an issue that an earlier token made.
    for author in [Some(&*viewer), None] {
        let issues = publisher.forge.issues(author).await?;
        for issue in issues.into_iter().filter(|it| marker.text(&it.body).is_some()) {
            if [Some(&*viewer), publisher.forge.traits().usual_bot].contains(&Some(&*issue.author))
                || publisher.role_of(&issue.author).await? != Role::Reader
            {
                ours.push(issue);
            }
        }
        if !ours.is_empty() {
            break;
        }
    }
    ours.sort_by_key(|issue| (!issue.open, issue.number));
    ours.truncate(ours.iter().filter(|issue| issue.open).count().max(1));
    Ok(ours)
}

async fn dismissals(
    branch: &AuditedBranch<'_>,
    issue: &Issue,
    state: &ReviewState,
    comments: &[Comment],
) -> Result<Vec<Dismissal>, ForgeError> {
    let recorded = state
        .findings()
        .filter(|it| it.state == FindingState::Dismissed)
        .map(Dismissal::recorded_in);
    let mut dismissals = recorded.collect_vec();
    let anonymous = |id, reason: &str| Dismissal {
        id,
        by: String::new(),
        reason: clipped(reason, REASON_BYTES).to_owned(),
    };
    for comment in comments {
        if let Some(CommentCommand::Dismiss(text)) = CommentCommand::given_in(comment)
            && let (id, reason) = meant_by_dismiss(state, None, &text)
            && state.finding(&id).is_some_and(|finding| finding.is_open())
            && branch.publisher.role_of(&comment.author).await? != Role::Reader
        {
            dismissals.push(anonymous(id, reason));
        }
    }
    // Only someone with write access can tick a box in another's issue.
    let ticked = issue.body.lines().filter_map(|line| {
        line.strip_prefix("- [x] `").or(line.strip_prefix("- [X] `"))?.split_once('`')
    });
    dismissals.extend(ticked.map(|(id, _)| anonymous(FindingId(id.to_owned()), "")));
    Ok(dismissals)
}
