//! What a person may do in the repository.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use super::{Client, Error, Permission};

const ESCAPED_IN_LOGIN: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Reader,
    Writer,
    Admin,
}

impl Client {
    /// Asks GitHub about each person once. A comment's `author_association` would be free, but it
    /// hides private members and says nothing of write access.
    pub async fn role_of(&self, login: &str) -> Result<Role, Error> {
        if login.is_empty() || login.ends_with("[bot]") {
            return Ok(Role::Reader);
        }
        if let Some(known) = self.roles.lock().get(login) {
            return Ok(*known);
        }
        let path =
            format!("/collaborators/{}/permission", utf8_percent_encode(login, ESCAPED_IN_LOGIN));
        let role = match self.get::<Value>(&path, Permission::ReadContents).await {
            Ok(answer) if answer["permission"] == "admin" => Role::Admin,
            Ok(answer) if answer["permission"] == "write" => Role::Writer,
            Ok(_) | Err(Error::NotFound { .. }) => Role::Reader,
            Err(error) => return Err(error),
        };
        self.roles.lock().insert(login.to_owned(), role);
        Ok(role)
    }
}
