//! Tells whether a comment still says what its author wrote.
//!
//! Anyone with write access can edit any comment, and the API does not say who did. It gives the time
//! of the last change, which our own edits move too, as does a push that outdates a line. So each of
//! our comments ends in `<!-- agent-review-signature REPLY_TO CHECKSUM CODE… -->`.

use aws_lc_rs::hmac;
use itertools::Itertools;
use secrecy::{ExposeSecret, SecretString};

use super::wire::GiteaComment;
use crate::forge::{Comment, Marker};
use crate::report::digest;
use crate::settings::lasting_keys;

const OPENING: &str = "<!-- agent-review-signature ";
const UNKNOWN_EDITOR: &str = "Someone";
/// A shorter key could be guessed from a code.
const MIN_KEY_BYTES: usize = 32;

/// Where a text was written, so that it is not believed anywhere else.
#[derive(Clone, Copy, strum::Display)]
pub enum WrittenAt {
    /// A new comment has no id yet, so it names its pull request or issue.
    #[strum(to_string = "issue {0}")]
    Issue(u64),
    #[strum(to_string = "comment {0}")]
    Comment(u64),
}

/// How much proof the token's own comments need.
#[derive(Clone, Copy)]
pub enum Proof<'a> {
    /// Those of this login need a code that one of our keys made.
    CodeFrom(&'a str),
    /// Enough to notice an edit, but not a forgery. Others' comments can give no more.
    Checksum,
}

/// It has a code for each key, so that replacing the token or the model key alone loses nothing.
pub struct Signer {
    repository: String,
    keys: Vec<hmac::Key>,
}

impl Signer {
    pub fn new(repository: &str, token: &SecretString) -> Self {
        let secrets = lasting_keys().chain([token.expose_secret().to_owned()]);
        let keys = secrets
            .filter(|secret| secret.len() >= MIN_KEY_BYTES)
            .map(|secret| hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()));
        Self { repository: repository.to_lowercase(), keys: keys.collect() }
    }

    /// `reply_to` is the comment that began the thread, which the API has no field for.
    pub fn sign(&self, text: &str, at: WrittenAt, reply_to: Option<u64>) -> String {
        let (text, reply_to) = (text.trim(), reply_to.unwrap_or(0));
        let codes = self.codes(text, at, reply_to).join(" ");
        format!("{text}\n{OPENING}{reply_to} {} {codes} -->", digest([text]))
    }

    /// A comment on `issue` without its signature, and the thread that it says that it replies to.
    pub fn read(&self, json: &GiteaComment, issue: u64, proof: Proof) -> (Comment, Option<u64>) {
        let (text, fields) = split(&json.body);
        let mut fields = fields.split(' ');
        let reply_to = fields.next().and_then(|id| id.parse().ok()).unwrap_or(0);
        // A comment that ends in a marker is never a command, so a checksum cannot forge one.
        let is_intact = fields.next() == Some(&digest([text])) && Marker::ends(text);
        let is_signed = match proof {
            Proof::CodeFrom(login) if login == json.author() => {
                let places = [WrittenAt::Issue(issue), WrittenAt::Comment(json.id)];
                let ours = places.iter().flat_map(|at| self.codes(text, *at, reply_to));
                ours.cartesian_product(fields).any(|(ours, given)| ours == given)
            }
            _ => is_intact,
        };
        let is_altered = !is_signed && json.updated_at != json.created_at;
        let comment = Comment {
            id: json.id,
            body: text.to_owned(),
            author: json.author().to_owned(),
            altered_by: is_altered.then(|| UNKNOWN_EDITOR.to_owned()),
        };
        (comment, (is_intact && reply_to != 0).then_some(reply_to))
    }

    fn codes(&self, text: &str, at: WrittenAt, reply_to: u64) -> impl Iterator<Item = String> {
        let message = format!("{} {at} {reply_to}\n{text}", self.repository);
        let code = move |key| hex::encode(&hmac::sign(key, message.as_bytes()).as_ref()[..16]);
        self.keys.iter().map(code)
    }
}

/// The text of a comment, and the fields of its signature if it has one.
pub fn split(body: &str) -> (&str, &str) {
    let signed = body.trim_end().rsplit_once('\n').and_then(|(text, line)| {
        Some((text.trim(), line.strip_prefix(OPENING)?.strip_suffix(" -->")?))
    });
    signed.unwrap_or((body, ""))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn signer(repository: &str, letter: &str) -> Signer {
        Signer::new(repository, &letter.repeat(40).into())
    }

    /// Comment 5 on pull request 7, which has been edited.
    fn is_believed(body: &str, proof: Proof) -> bool {
        let edited = json!({
            "id": 5, "body": body, "user": { "login": "bot" },
            "created_at": "2027-01-01T00:00:00Z", "updated_at": "2027-01-02T00:00:00Z",
        });
        let json = serde_json::from_value(edited).unwrap();
        signer("a/b", "x").read(&json, 7, proof).0.altered_by.is_none()
    }

    proptest! {
        #[test]
        fn only_our_key_in_this_place_vouches_for_a_text(text in "[a-z/ \r\n<>!-]{0,40}") {
            let text = Marker::new("summary", "review").append(&text, "AAAA");
            let (own, here) = (Proof::CodeFrom("bot"), WrittenAt::Comment(5));
            let signed = signer("A/b", "x").sign(&text, here, None);
            prop_assert!(is_believed(&signed, own) && is_believed(&signed, Proof::Checksum));

            let edited = signed.replace("AAAA", "AAAB");
            prop_assert!(!is_believed(&edited, own) && !is_believed(&edited, Proof::Checksum));
            for forged in [
                signer("a/b", "y").sign(&text, here, None),
                signer("a/c", "x").sign(&text, here, None),
                signer("a/b", "x").sign(&text, WrittenAt::Comment(6), None),
                signer("a/b", "x").sign(&text, WrittenAt::Issue(5), None),
            ] {
                prop_assert!(!is_believed(&forged, own));
            }
        }
    }

    #[test]
    fn a_checksum_does_not_vouch_for_a_command() {
        let forged = signer("a/b", "y").sign("/agent-review pause", WrittenAt::Comment(5), None);
        assert!(!is_believed(&forged, Proof::CodeFrom("someone else")));
    }
}
