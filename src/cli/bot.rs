//! The flag that says whose comments on a pull request are believed.

use crate::forge::Forge;

#[derive(clap::Args)]
pub struct BotArgs {
    /// Whose reviews on pull requests to show and trust (on GitHub, by default github-actions[bot])
    #[arg(id = "bot", long = "bot", value_name = "LOGIN", env = "AGENT_REVIEW_BOT")]
    login: Option<String>,
}

impl BotArgs {
    pub fn on(&self, forge: &dyn Forge) -> Option<&str> {
        self.login.as_deref().filter(|login| !login.is_empty()).or(forge.traits().usual_bot)
    }
}
