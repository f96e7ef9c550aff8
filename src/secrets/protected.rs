//! The files that hold secrets by their very name.

use bstr::ByteSlice;

use super::is_credential_variable;

const NAMES: &[&str] = &[
    ".netrc",
    "_netrc",
    ".pgpass",
    ".git-credentials",
    ".htpasswd",
    ".pypirc",
    ".dockercfg",
    ".s3cfg",
];
const ENDINGS: &[&str] = &[
    ".pem",
    ".key",
    ".p8",
    ".p12",
    ".pfx",
    ".ppk",
    ".jks",
    ".keystore",
    ".kdbx",
    ".tfstate",
    ".tfstate.backup",
];
const PATHS: &[&str] = &["/.aws/credentials", "/.docker/config.json", "/.kube/config"];
const SSH_KEYS: &[&str] = &["id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"];
/// Words that mark an environment file as a pattern to copy.
const TEMPLATES: &[&str] =
    &["example", "sample", "template", "tmpl", "tpl", "dist", "defaults", "schema"];

pub fn holds_secrets(path: &str) -> bool {
    let path = format!("/{}", path.to_ascii_lowercase());
    let name = path.rsplit('/').next().unwrap_or_default();
    is_environment_file(name)
        || is_ssh_key(name)
        || NAMES.contains(&name)
        || ENDINGS.iter().chain(PATHS).any(|ending| path.ends_with(ending))
}

/// What a protected file gives away, when it holds no secret of a known form. A public
/// certificate and an environment file of plain settings give away nothing.
pub fn leak_in_protected(path: &str, content: &[u8]) -> Option<&'static str> {
    let path = path.to_ascii_lowercase();
    let name = path.rsplit('/').next().unwrap_or_default();
    let mut settings = content.lines().filter_map(|line| line.trim().split_once_str("="));
    // Android publishes the password of its debug key.
    if content.trim().is_empty() || name == "debug.keystore" {
        None
    } else if name == ".env" || name.ends_with(".local") && is_environment_file(name) {
        settings
            .any(|(key, value)| !key.starts_with(b"#") && !value.is_empty())
            .then_some("environment file")
    } else if is_environment_file(name) {
        let is_credential = |key: &[u8]| {
            !key.starts_with(b"#") && is_credential_variable(&key.trim().to_str_lossy())
        };
        settings
            .any(|(key, value)| is_credential(key) && value.len() >= 8)
            .then_some("environment file")
    } else if name.ends_with(".pem") || name.ends_with(".key") {
        content.contains_str("PRIVATE KEY").then_some("private key")
    } else {
        holds_secrets(&path).then_some("credentials file")
    }
}

fn is_environment_file(name: &str) -> bool {
    let named_so = name.ends_with(".env")
        || name.strip_prefix(".env").is_some_and(|rest| rest.starts_with(['.', '-', '_', '~']));
    named_so && !name.split(['.', '-', '_']).any(|word| TEMPLATES.contains(&word))
}

/// `id_rsa` and `id_rsa_deploy.bak`, but neither `id_rsa.pub` nor `id_rsa_parser.go`.
fn is_ssh_key(name: &str) -> bool {
    let (stem, extension) = name.split_once('.').unwrap_or((name, ""));
    SSH_KEYS.iter().any(|key| stem.starts_with(key))
        && matches!(extension, "" | "bak" | "old" | "txt")
}
