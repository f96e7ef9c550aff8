//! `agent-review report`

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::config::work_tree_config;
use super::deliver::{deliver, deliver_posted};
use super::exit::Exit;
use crate::forge;
use crate::publish::Publisher;
use crate::report::Mode;
use crate::review::release_grave;
use crate::settings::Flags;
use crate::workflows::audit::{self, secrecy};
use crate::workflows::pull_request::LoadedPullRequest;
use crate::workflows::saved_reports::{self, merged};
use crate::workflows::{Finished, check_output};

#[derive(clap::Args)]
pub struct ReportArgs {
    /// Reports saved with --format json, or folders of them
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Post a review on its pull request, or publish an audit
    #[arg(long)]
    post: bool,
    /// The pull request to post on, if neither the report nor the workflow's event names it
    #[arg(long, value_name = "NUMBER|URL", requires = "post")]
    pr: Option<String>,
    #[command(flatten)]
    settings: Flags,
}

pub async fn run(args: ReportArgs) -> Result<Exit> {
    let invocation = args.settings.invocation()?;
    let mut settings = invocation.resolve(&work_tree_config()?)?;
    check_output(&settings)?;
    if !args.post {
        let mut report = merged(&args.files, secrecy::lasting_seal().as_ref(), &settings)?;
        saved_reports::add_folders(&mut settings, &report)?;
        release_grave(&mut report, &settings);
        let seal =
            if report.subject.mode == Mode::Audit { secrecy::log_seal(None).await } else { None };
        return Ok(deliver(&Finished::saved(secrecy::withhold(report, seal.as_ref()), &settings)));
    }
    if saved_reports::is_review(&args.files) {
        let report = merged(&args.files, None, &settings)?;
        let named = match args.pr {
            Some(named) => named,
            None => saved_reports::pull_request_of(&report).await?.to_string(),
        };
        let named = forge::connect_to_pull_request(&named, Path::new("."))?;
        let loaded = LoadedPullRequest::named(&named, &invocation, &[], None).await?;
        return Ok(deliver_posted(&saved_reports::post_review(loaded, report).await?));
    }
    ensure!(args.pr.is_none(), "--pr posts a review, and none of the files holds one");
    let forge = forge::connect(Path::new("."))?;
    let mut branch = audit::open_branch(Publisher::new(&*forge, &settings, None)?, None).await?;
    let report = merged(&args.files, branch.seal.as_ref(), &settings)?;
    saved_reports::add_folders(&mut branch.publisher.settings, &report)?;
    Ok(deliver(&audit::publish_saved(report, &branch).await?))
}
