//! Makes text safe to paste into a public bug report. It hides more than a review's masking does,
//! because garbling a word costs nothing here.

use std::cmp::Reverse;
use std::sync::{Arc, LazyLock};

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use itertools::Itertools;
use percent_encoding::percent_decode_str;
use regex::Regex;
use url::Url;

use crate::agent::mcp;
use crate::render::plain;
use crate::review::secrets_of;
use crate::secrets::{MASK, Secrets, credentials_in_env};
use crate::settings::Settings;

/// Hiding a shorter value would hide common words and numbers.
const MIN_SECRET_BYTES: usize = 6;
/// An error that was cut short may end in the first part of a secret.
const TELLING_PREFIX: usize = 12;
/// Some services put the key in the URL's path.
const MIN_SECRET_SEGMENT_BYTES: usize = 20;
const MAX_TEXT_BYTES: usize = 1_000;

/// Patterns that are private whatever their value, and what replaces each.
static PRIVATE_SHAPES: LazyLock<[(Regex, &str); 4]> = LazyLock::new(|| {
    [
        // The user and password of a URL.
        (r"://[^\s/]*@", "://"),
        // The query of a URL or of a bare path.
        (r#"(/[^\s?]*)\?\S*[^\s).,;:"'`]"#, "$1?…"),
        // Parsers quote the source around an error, behind a gutter such as `12 |`.
        (r"(?m)\n *\d* *\|.*$", ""),
        // serde quotes a value that has the wrong type.
        (r#"string "(?:[^"\\]|\\.)*""#, "a string"),
    ]
    .map(|(pattern, replacement)| (Regex::new(pattern).expect("a valid pattern"), replacement))
});

#[derive(Clone)]
pub struct Redactor {
    secrets: Arc<Secrets>,
    /// Each value to hide and what replaces it, the longest first.
    values: Vec<(String, &'static str)>,
}

impl Redactor {
    pub fn new(settings: Option<&Settings>) -> Self {
        let servers = settings.iter().flat_map(|it| it.mcp_servers.values()).collect_vec();
        let of_servers = servers
            .iter()
            .flat_map(|server| server.env.values().chain(server.headers.values()))
            .filter_map(|value| mcp::expand(value).ok())
            .flat_map(|value| value.split_whitespace().map(str::to_owned).collect_vec());
        let variables = std::env::vars_os().filter_map(|(_, value)| value.into_string().ok());
        let urls = variables.chain(servers.iter().filter_map(|server| server.url.clone()));
        let of_urls = urls.filter_map(|text| Url::parse(&text).ok()).flat_map(private_parts);

        let credentials = credentials_in_env().into_iter().chain(of_servers).chain(of_urls);
        let credentials = credentials
            .map(|value| value.trim().to_owned())
            .filter(|value| value.len() >= MIN_SECRET_BYTES);
        let values = credentials.map(|value| (value, MASK)).chain(homes().map(|home| (home, "~")));
        let secrets = settings.and_then(|settings| secrets_of(settings).ok());
        Self {
            secrets: secrets
                .or_else(|| Secrets::new(&[], credentials_in_env()).ok().map(Arc::new))
                .unwrap_or_default(),
            values: values.sorted_by_key(|(value, _)| Reverse(value.len())).collect(),
        }
    }

    /// `text` as one line with no secret, no home folder, and nothing that a terminal obeys.
    pub fn clean(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for (value, replacement) in &self.values {
            text = text.replace(value, replacement);
        }
        for (value, _) in self.values.iter().filter(|(_, replacement)| *replacement == MASK) {
            for (end, _) in value.char_indices().rev().filter(|(end, _)| *end >= TELLING_PREFIX) {
                text = text.replace(&value[..end], MASK);
            }
        }
        for (shape, replacement) in &*PRIVATE_SHAPES {
            text = shape.replace_all(&text, *replacement).into_owned();
        }
        let line = self.secrets.mask(&text).split_whitespace().join(" ");
        plain(&shortened(&line))
    }
}

/// The middle is left out, since a message ends with its remedy.
fn shortened(line: &str) -> String {
    if line.len() <= MAX_TEXT_BYTES {
        return line.to_owned();
    }
    let head = line.floor_char_boundary(MAX_TEXT_BYTES / 2);
    let tail = line.ceil_char_boundary(line.len() - MAX_TEXT_BYTES / 2);
    format!("{} … {}", &line[..head], &line[tail..])
}

/// What a service could echo of `url` outside the URL itself, as written and decoded.
fn private_parts(url: Url) -> Vec<String> {
    if !url.has_host() {
        return Vec::new();
    }
    let decoded = |part: &str| percent_decode_str(part).decode_utf8_lossy().into_owned();
    let (user, password) = (url.username(), url.password().unwrap_or_default());
    let pairs = url.query().unwrap_or_default().split('&');
    let values = pairs.filter_map(|pair| pair.splitn(2, '=').last());
    let segments = url.path().split('/').filter(|it| it.len() >= MIN_SECRET_SEGMENT_BYTES);
    let parts = [user, password].into_iter().chain(values).chain(segments);
    let basic = BASE64_STANDARD_NO_PAD.encode(decoded(&format!("{user}:{password}")));
    parts.flat_map(|part| [part.to_owned(), decoded(part)]).chain([basic]).collect()
}

/// The home folder as it is named, with its links resolved, and as a quoted Windows path shows it.
fn homes() -> impl Iterator<Item = String> {
    let home = std::env::home_dir().filter(|home| home.parent().is_some());
    let resolved = home.as_ref().and_then(|home| home.canonicalize().ok());
    home.into_iter().chain(resolved).flat_map(|home| {
        let home = home.to_string_lossy().trim_end_matches(['/', '\\']).to_owned();
        [home.replace('\\', r"\\"), home]
    })
}
