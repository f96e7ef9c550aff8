//! From the name that a user wrote to a service, an id, limits and prices.

use super::catalog::{CATALOG, CatalogEntry, LongPrompt, Prices, Quirks, is_old_claude, plain_id};
use super::service::is_on;
use super::{Service, Tokens};
use crate::settings::{Effort, ModelFacts, Settings, variable};

const EFFORTS: [Effort; 5] =
    [Effort::Low, Effort::Medium, Effort::High, Effort::Xhigh, Effort::Max];

#[derive(Debug, Clone, PartialEq)]
pub struct Model {
    /// The name as the user wrote it.
    pub name: String,
    pub service: Service,
    /// The name that the service knows.
    pub id: String,
    pub context_window: u32,
    pub max_output: u32,
    pub(super) quirks: Quirks,
    efforts: Vec<Effort>,
    prices: Option<Prices>,
    long: Option<LongPrompt>,
}

impl Model {
    pub fn named(name: &str, settings: &Settings) -> Self {
        let (service, id) = Service::of_model(name, is_on);
        let id = if service.serves_claude() { CATALOG.unalias(id) } else { id };
        let mut model = Self::listed(name, service, id, CATALOG.entry(id));
        let premium = regional_premium(service, &model.id);
        model.scale_prices(premium, premium);
        let spellings = [name, id, plain_id(id)];
        let described = spellings.into_iter().find_map(|spelling| {
            settings
                .models
                .iter()
                .find(|(key, _)| key.eq_ignore_ascii_case(spelling))
                .map(|(_, facts)| facts)
        });
        if let Some(facts) = described {
            model.apply(facts);
        }
        model
    }

    /// `None` when the price is unknown. Otherwise what the service says it charged comes first.
    pub fn cost(&self, tokens: &Tokens) -> Option<f64> {
        let long = self.long.filter(|long| tokens.prompt() > long.above).map(|long| long.prices);
        let prices = long.or(self.prices)?;
        Some(tokens.charged_usd().unwrap_or_else(|| prices.cost(tokens)))
    }

    /// The highest level up to `wanted` that the model takes. `None` when it takes none.
    pub fn nearest_effort(&self, wanted: Effort) -> Option<Effort> {
        self.efforts.iter().copied().filter(|level| *level <= wanted).max()
    }

    /// The name of the model to ask when this one refuses, on the same service and in the same
    /// region. The account may have no access to it.
    pub(crate) fn refusal_fallback(&self) -> Option<String> {
        // On Foundry a name is that of the user's own deployment, which we cannot guess.
        if !self.service.serves_claude() || self.service == Service::Foundry {
            return None;
        }
        let fallback = CATALOG.refusal_fallback(&self.id)?;
        let (profile, _) = self.id.split_once(plain_id(&self.id))?;
        let prefix =
            self.name.split_once('/').filter(|(prefix, _)| prefix.parse::<Service>().is_ok());
        let prefix = prefix.map(|(prefix, _)| format!("{prefix}/")).unwrap_or_default();
        Some(format!("{prefix}{profile}{fallback}"))
    }

    fn listed(name: &str, service: Service, id: &str, entry: Option<&CatalogEntry>) -> Self {
        let (assumed_window, assumed_output, assumed_efforts) = assumed(service, id);
        let quirks = entry.map(|entry| entry.quirks.clone()).unwrap_or_default();
        let id = match service {
            // Older models have their date and a revision in their ids.
            Service::Bedrock
                if id.starts_with("claude-") && entry.is_none() && is_old_claude(id) =>
            {
                let revision = if id.contains(':') { "" } else { "-v1:0" };
                format!("global.anthropic.{id}{revision}")
            }
            Service::Bedrock if id.starts_with("claude-") => {
                format!("global.anthropic.{}{}", plain_id(id), quirks.bedrock_suffix)
            }
            _ => id.to_owned(),
        };
        let context_window = entry.map_or(assumed_window, |entry| entry.context_window);
        // A compatible server has its own prices and effort levels, even for a model that we know.
        let at_home = entry.filter(|_| service != Service::Compatible);
        // OpenRouter charges list prices, and says what it charged.
        let is_on_openrouter =
            variable("OPENAI_BASE_URL").is_some_and(|url| url.contains("openrouter"));
        let priced = entry.filter(|_| at_home.is_some() || is_on_openrouter);
        Self {
            name: name.to_owned(),
            service,
            id,
            context_window,
            max_output: entry
                .map_or(assumed_output, |entry| entry.max_output)
                .min(context_window / 3),
            quirks,
            efforts: at_home
                .map_or(assumed_efforts, |entry| entry.efforts.as_deref().unwrap_or(&EFFORTS))
                .to_vec(),
            prices: priced.map(|entry| entry.prices),
            long: priced.and_then(|entry| entry.long),
        }
    }

    /// Multiplies the prices of the prompt by one factor, and those of the reply by another.
    fn scale_prices(&mut self, prompt: f64, output: f64) {
        for prices in self.prices.iter_mut().chain(self.long.as_mut().map(|long| &mut long.prices))
        {
            prices.scale(prompt, output);
        }
    }

    /// A cache or long-prompt price that the user leaves out keeps its ratio to the prices given.
    fn apply(&mut self, facts: &ModelFacts) {
        self.context_window = facts.context_window.map_or(self.context_window, u32::from);
        self.max_output =
            facts.max_output.map_or(self.max_output.min(self.context_window / 3), u32::from).max(1);

        let [input, output, cache_read, cache_write, cache_write_1h] =
            [facts.input, facts.output, facts.cache_read, facts.cache_write, facts.cache_write_1h]
                .map(|price| price.map(|dollars| dollars.0));
        if let Some(listed) = self.prices {
            let ratio = |given: Option<f64>, listed: f64| given.map_or(1.0, |given| given / listed);
            self.scale_prices(ratio(input, listed.input), ratio(output, listed.output));
        } else if let Some((input, output)) = input.zip(output) {
            // Assume the usual surcharges for cache writes, so that the budget errs on the safe side.
            let (cache_write, cache_write_1h) = (Some(input * 1.25), Some(input * 2.0));
            self.prices = Some(Prices { input, output, cache_read, cache_write, cache_write_1h });
        }
        if let Some(prices) = &mut self.prices {
            prices.cache_read = cache_read.or(prices.cache_read);
            prices.cache_write = cache_write.or(prices.cache_write);
            prices.cache_write_1h = cache_write_1h.or(prices.cache_write_1h);
        }
    }
}

/// The context window, output limit and effort levels of a model that the catalog does not list.
fn assumed(service: Service, id: &str) -> (u32, u32, &'static [Effort]) {
    match service {
        Service::Compatible if id.contains("gemini") => (1_000_000, 64_000, &[]),
        // The names on DeepSeek's own service, whose models think at length by default.
        // <https://api-docs.deepseek.com/api/create-chat-completion>
        Service::Compatible if ["deepseek-flash", "deepseek-v4-pro"].contains(&id) => {
            (384_000, 64_000, &[])
        }
        Service::Compatible => (32_768, 16_000, &[]),
        Service::OpenAi if id.starts_with("gpt-4") => (128_000, 16_000, &[]),
        Service::OpenAi => (128_000, 16_000, &EFFORTS[..3]),
        _ if id.contains("claude-3-") && !id.contains("claude-3-7") => (200_000, 4096, &[]),
        _ if is_old_claude(id) => (200_000, 32_000, &[]),
        _ => (200_000, 32_000, &EFFORTS),
    }
}

/// The clouds charge more to keep a request within a region.
/// <https://platform.claude.com/docs/en/build-with-claude/claude-on-vertex-ai>
fn regional_premium(service: Service, id: &str) -> f64 {
    match service {
        Service::Bedrock if id.contains("us-gov") => 1.2,
        Service::Bedrock if !id.contains("global.") => 1.1,
        Service::Vertex if variable("CLOUD_ML_REGION").is_some_and(|region| region != "global") => {
            1.1
        }
        _ => 1.0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn model(name: &str, described: &str) -> Model {
        let mut settings = Settings::default();
        settings.models = toml::from_str(described).unwrap();
        Model::named(name, &settings)
    }

    /// In millionths of a dollar, for 1,000 tokens of each kind.
    fn bill(name: &str, described: &str) -> Option<u64> {
        let tokens = Tokens {
            input: 1000,
            output: 1000,
            cache_read: 1000,
            cache_write_5m: 1000,
            cache_write_1h: 1000,
            charged_nanodollars: None,
        };
        model(name, described).cost(&tokens).map(|dollars| (dollars * 1e6).round() as u64)
    }

    #[test]
    fn every_spelling_of_a_model_has_its_price() {
        for (name, expected) in [
            ("anthropic/claude-sonnet-5-6", Some(18_600)),
            ("anthropic/Sonnet", Some(18_600)),
            ("foundry/opus", Some(37_200)),
            ("anthropic/claude-haiku-4-5-20251001", Some(9_350)),
            ("foundry/claude-haiku-4-5@20251001", Some(9_350)),
            ("bedrock/global.anthropic.claude-haiku-4-5-20251001-v1:0", Some(9_350)),
            ("bedrock/eu.anthropic.claude-sonnet-5-6", Some(20_460)),
            (
                "bedrock/arn:aws:bedrock:us-east-1:1:inference-profile/us.anthropic.claude-sonnet-5-6",
                Some(20_460),
            ),
            ("openai/gpt-6.2-sol-2026-11-03", Some(17_100)),
            ("anthropic/claude-sonnet-5-7", None),
            ("compatible/gpt-6.2-sol", None),
            ("compatible/é-é-é-é-é-é", None),
        ] {
            assert_eq!(bill(name, ""), expected, "{name}");
        }
    }

    #[test]
    fn a_long_prompt_raises_the_price_of_the_whole_request() {
        let haiku = model("anthropic/haiku", "");
        let cost = |input| {
            haiku
                .cost(&Tokens { input, cache_read: 100_000, output: 1000, ..Tokens::default() })
                .unwrap()
        };
        assert!((cost(0) - 0.0015).abs() < 1e-9 && (cost(1) - 0.007_500_5).abs() < 1e-9);
    }

    #[test]
    fn users_override_prices_and_sizes() {
        assert_eq!(
            bill("anthropic/sonnet", "claude-sonnet-5-6 = { input = 1, output = 5 }"),
            Some(9_300)
        );
        assert_eq!(
            bill("compatible/m", "m = { input = 1, output = 2, cache_read = 0.5 }"),
            Some(6_750)
        );
        assert_eq!(bill("compatible/m", "m = { input = 1 }"), None);
        let small = model("compatible/m", "'compatible/m' = { context_window = 6000 }");
        assert_eq!((small.context_window, small.max_output), (6000, 2000));
    }

    #[test]
    fn the_fallback_after_a_refusal_keeps_the_service_and_the_region() {
        for (name, expected) in [
            ("anthropic/sonnet", Some("anthropic/claude-sonnet-5")),
            ("vertex/claude-fable-5-2", Some("vertex/claude-opus-4-8")),
            ("bedrock/opus", Some("bedrock/global.anthropic.claude-opus-4-8")),
            (
                "bedrock/eu.anthropic.claude-sonnet-5-6",
                Some("bedrock/eu.anthropic.claude-sonnet-5"),
            ),
            ("anthropic/haiku", None),
            ("anthropic/claude-sonnet-5", None),
            ("foundry/sonnet", None),
            ("compatible/claude-sonnet-5-6", None),
        ] {
            assert_eq!(model(name, "").refusal_fallback().as_deref(), expected, "{name}");
        }
    }

    #[test]
    fn bedrock_ids_are_completed_and_efforts_lowered() {
        assert_eq!(model("bedrock/sonnet", "").id, "global.anthropic.claude-sonnet-5-6");
        assert_eq!(
            model("bedrock/claude-haiku-4-5", "").id,
            "global.anthropic.claude-haiku-4-5-20251001-v1:0"
        );
        assert_eq!(
            model("anthropic/claude-sonnet-4-6", "").nearest_effort(Effort::Xhigh),
            Some(Effort::High)
        );
        assert_eq!(model("anthropic/claude-haiku-4-5", "").nearest_effort(Effort::High), None);
    }
}
