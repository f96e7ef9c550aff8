//! The web page, as one document: with a run inside it for `--format html`, or empty for `ui` to feed.

mod prose;
mod view;

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use regex::Regex;
use sha2::{Digest, Sha256};

pub use prose::{Prose, prose};
pub use view::{Card, Phase, Revision, RunView, edit_diffs};

use super::{plain, safe_json};

macro_rules! page_files {
    ($($name:literal),+) => { concat!($(include_str!(concat!("page/", $name))),+) };
}

pub const COLOURS: &str = page_files!("colours.css");

/// A browser hashes inline text after turning CRLF into LF, and a checkout may have CRLF.
static STYLE: LazyLock<String> =
    LazyLock::new(|| [COLOURS, page_files!("base.css", "layout.css")].concat().replace('\r', ""));

/// The page's modules, joined. Each comes after those that it imports, so imports are removed.
static SCRIPT: LazyLock<String> = LazyLock::new(|| {
    #[rustfmt::skip]
    let modules = page_files!(
        "dom.js", "format.js", "address.js", "scroll.js", "keys.js", "copy.js", "code.js", "prose.js",
        "activity.js", "call.js", "card.js", "filter.js", "findings.js", "lines.js", "file.js", "diff.js",
        "timeline.js", "details.js", "banner.js", "navigation.js", "view.js", "api.js", "drafts.js",
        "command.js", "decide.js", "chat.js", "session.js", "main.js"
    );
    let import = Regex::new(r"(?m)^import [^;]+;").expect("a valid pattern");
    import.replace_all(modules, "").replace('\r', "")
});

/// A self-contained page that shows `run`.
pub fn saved_page(run: &RunView) -> String {
    // Escape `<`, so that the data cannot close its script element or open a comment.
    let data = safe_json(run, false).replace('<', "\\u003c");
    page(&policy("'none'"), &handlebars::html_escape(&plain(&run.headline)), &data)
}

/// The page that `ui` serves, and the content security policy to send with it.
pub fn live_page() -> (String, String) {
    let policy = policy("'self'");
    (page(&policy, "agent-review", "null"), policy + "; frame-ancestors 'none'")
}

fn policy(connect_to: &str) -> String {
    let hash = |text: &str| format!("'sha256-{}'", BASE64_STANDARD.encode(Sha256::digest(text)));
    format!(
        "default-src 'none'; script-src {}; style-src {}; connect-src {connect_to}; img-src data:; \
         base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'",
        hash(&SCRIPT),
        hash(&STYLE),
    )
}

fn page(policy: &str, title: &str, data: &str) -> String {
    let (style, body, script) =
        (&*STYLE, include_str!("page/body.html").replace('\r', ""), &*SCRIPT);
    format!(
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<title>{title}</title>
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<style>{style}</style>
<body>
<noscript><p>{title}</p><p>The rest of this page needs JavaScript.</p></noscript>
{body}<script id="data" type="application/json">{data}</script>
<script type="module">{script}</script>
</body>
</html>
"#
    )
}
