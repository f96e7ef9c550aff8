//! The services that host models, and the environment variables that configure each.

use crate::settings::{parse_switch, variable};

/// A model's name selects one with a prefix, as in `bedrock/sonnet`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Service {
    Anthropic,
    Bedrock,
    Vertex,
    Foundry,
    OpenAi,
    /// Any server that speaks OpenAI's Chat Completions.
    Compatible,
}

impl Service {
    /// The service of the model `name`, and the name without its prefix. Without a prefix, it is
    /// the cloud whose variable, such as `CLAUDE_CODE_USE_BEDROCK`, `is_on`.
    pub fn of_model(name: &str, is_on: impl Fn(&str) -> bool) -> (Self, &str) {
        let prefixed =
            name.split_once('/').and_then(|(prefix, id)| Some((prefix.parse().ok()?, id)));
        prefixed.unwrap_or_else(|| {
            let mut clouds = [Self::Bedrock, Self::Vertex, Self::Foundry].into_iter();
            let cloud = clouds.find(|cloud| cloud.claude_code_switch().is_some_and(&is_on));
            (cloud.unwrap_or(Self::Anthropic), name)
        })
    }

    /// The variable that sends Claude Code to this cloud.
    pub fn claude_code_switch(self) -> Option<&'static str> {
        match self {
            Self::Bedrock => Some("CLAUDE_CODE_USE_BEDROCK"),
            Self::Vertex => Some("CLAUDE_CODE_USE_VERTEX"),
            Self::Foundry => Some("CLAUDE_CODE_USE_FOUNDRY"),
            Self::Anthropic | Self::OpenAi | Self::Compatible => None,
        }
    }

    pub fn serves_claude(self) -> bool {
        !matches!(self, Self::OpenAi | Self::Compatible)
    }

    pub(super) fn title(self) -> &'static str {
        match self {
            Self::Anthropic => "the Anthropic API",
            Self::Bedrock => "Amazon Bedrock",
            Self::Vertex => "Vertex AI",
            Self::Foundry => "Microsoft Foundry",
            Self::OpenAi => "the OpenAI API",
            Self::Compatible => "the model server",
        }
    }

    pub(super) fn base_url_variable(self) -> &'static str {
        match self {
            Self::Anthropic => "ANTHROPIC_BASE_URL",
            Self::Bedrock => "ANTHROPIC_BEDROCK_BASE_URL",
            Self::Vertex => "ANTHROPIC_VERTEX_BASE_URL",
            Self::Foundry => "ANTHROPIC_FOUNDRY_BASE_URL",
            Self::OpenAi | Self::Compatible => "OPENAI_BASE_URL",
        }
    }

    /// What the user should check when the service refuses the credentials.
    pub(super) fn credentials(self) -> &'static str {
        match self {
            Self::Anthropic if !is_set("ANTHROPIC_API_KEY") && is_set("ANTHROPIC_AUTH_TOKEN") => {
                "ANTHROPIC_AUTH_TOKEN"
            }
            Self::Anthropic
                if !is_set("ANTHROPIC_API_KEY") && is_set("ANTHROPIC_FEDERATION_RULE_ID") =>
            {
                "the federation rule that ANTHROPIC_FEDERATION_RULE_ID names"
            }
            Self::Anthropic => "ANTHROPIC_API_KEY",
            Self::Bedrock => "the AWS credentials and AWS_REGION",
            Self::Vertex => "the Google credentials and ANTHROPIC_VERTEX_PROJECT_ID",
            Self::Foundry if is_set("ANTHROPIC_FOUNDRY_AUTH_TOKEN") => {
                "ANTHROPIC_FOUNDRY_AUTH_TOKEN, which may have expired"
            }
            Self::Foundry => "ANTHROPIC_FOUNDRY_API_KEY",
            Self::OpenAi | Self::Compatible => "OPENAI_API_KEY",
        }
    }

    /// Whether the user has set this service up. On a cloud machine the credentials may be in no
    /// variable, so a region or a project counts too.
    pub fn is_set_up(self) -> bool {
        let any = |names: &[&str]| names.iter().any(|name| is_set(name));
        let at_home =
            |path: &str| std::env::home_dir().is_some_and(|home| home.join(path).exists());
        match self {
            Self::Anthropic => {
                let identity = [
                    "ANTHROPIC_IDENTITY_TOKEN",
                    "ANTHROPIC_IDENTITY_TOKEN_FILE",
                    "ACTIONS_ID_TOKEN_REQUEST_URL",
                ];
                any(&["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_PROFILE"])
                    || is_set("ANTHROPIC_FEDERATION_RULE_ID") && any(&identity)
            }
            Self::Bedrock => {
                let is_unsigned =
                    is_set("AWS_BEARER_TOKEN_BEDROCK") || is_on("CLAUDE_CODE_SKIP_BEDROCK_AUTH");
                any(&["AWS_REGION", "AWS_DEFAULT_REGION", "AWS_PROFILE", "AWS_CONFIG_FILE"])
                    || at_home(".aws/config")
                    || is_unsigned && is_set(self.base_url_variable())
            }
            Self::Vertex => any(&[
                "ANTHROPIC_VERTEX_PROJECT_ID",
                "GOOGLE_CLOUD_PROJECT",
                "GCLOUD_PROJECT",
                "GOOGLE_APPLICATION_CREDENTIALS",
            ]),
            Self::Foundry => {
                let is_signed_in =
                    any(&["ANTHROPIC_FOUNDRY_API_KEY", "ANTHROPIC_FOUNDRY_AUTH_TOKEN"])
                        || is_on("CLAUDE_CODE_SKIP_FOUNDRY_AUTH");
                is_signed_in && any(&["ANTHROPIC_FOUNDRY_RESOURCE", self.base_url_variable()])
            }
            Self::OpenAi => is_set("OPENAI_API_KEY"),
            Self::Compatible => is_set("OPENAI_BASE_URL"),
        }
    }

    /// The next step when [`Self::is_set_up`] is false.
    pub fn how_to_set_up(self) -> &'static str {
        match self {
            Self::Anthropic if is_set("ANTHROPIC_FEDERATION_RULE_ID") => {
                "grant the job `id-token: write` for federation, or set ANTHROPIC_API_KEY"
            }
            Self::Anthropic => "set ANTHROPIC_API_KEY",
            Self::Bedrock => "set AWS_REGION and sign in to AWS",
            Self::Vertex => "set ANTHROPIC_VERTEX_PROJECT_ID and sign in to Google Cloud",
            Self::Foundry => "set ANTHROPIC_FOUNDRY_API_KEY and ANTHROPIC_FOUNDRY_RESOURCE",
            Self::OpenAi => "set OPENAI_API_KEY",
            Self::Compatible => {
                "set OPENAI_BASE_URL to the server's address, such as http://localhost:8080/v1"
            }
        }
    }
}

pub(super) fn is_set(name: &str) -> bool {
    variable(name).is_some()
}

pub(super) fn is_on(name: &str) -> bool {
    variable(name).and_then(|value| parse_switch(&value)) == Some(true)
}
