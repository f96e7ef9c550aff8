//! The repository of a code host's stand-in, and fetching from it over HTTP.

use std::io::{Read, Seek, Write};
use std::path::PathBuf;

use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use itertools::Itertools;

use crate::support::Repo;
use crate::support::cli::isolated;

pub struct Git {
    root: PathBuf,
    home: PathBuf,
}

impl Git {
    pub fn of(repo: &Repo) -> Self {
        Self { root: repo.root(), home: repo.home() }
    }

    pub fn run(&self, args: &[&str]) -> String {
        let output = isolated("git", &self.root, &self.home).args(args).output().unwrap();
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    pub fn commit(&self, name: &str) -> String {
        self.run(&["rev-parse", name]).trim().to_owned()
    }

    /// Git's smart protocol, for a private repository. `credentials` are `USER:TOKEN`.
    pub fn serve(
        &self,
        credentials: &str,
        service: &str,
        headers: &HeaderMap,
        body: &[u8],
    ) -> Response {
        let expected = format!("Basic {}", BASE64_STANDARD.encode(credentials));
        match headers.get_all("authorization").iter().at_most_one() {
            Ok(Some(given)) if *given == expected => {}
            Ok(_) => return StatusCode::UNAUTHORIZED.into_response(),
            Err(_) => return (StatusCode::BAD_REQUEST, "Duplicate header").into_response(),
        }
        let mut request = body.to_vec();
        if headers.contains_key("content-encoding") {
            request.clear();
            flate2::read::GzDecoder::new(body).read_to_end(&mut request).unwrap();
        }
        let mut input = tempfile::tempfile().unwrap();
        input.write_all(&request).and_then(|()| input.rewind()).unwrap();

        let advertises = service == "info/refs";
        let mut git = isolated("git", &self.root, &self.home);
        git.args(["upload-pack", "--stateless-rpc"]).args(advertises.then_some("--advertise-refs"));
        let output = git.arg(".").env("GIT_PROTOCOL", "version=2").stdin(input).output().unwrap();
        let kind = if advertises { "advertisement" } else { "result" };
        ([("content-type", format!("application/x-git-upload-pack-{kind}"))], output.stdout)
            .into_response()
    }
}
