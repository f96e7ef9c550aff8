//! What an agent passes on when another takes over its conversation.

use std::num::NonZeroU32;

use super::opening::Remark;
use crate::report::Usage;
use crate::settings::Settings;

/// The default is that of a new conversation.
#[derive(Default)]
pub struct Handover {
    pub(super) said: Vec<Remark>,
    pub(super) spent: Usage,
}

impl Handover {
    pub(super) fn add(&mut self, question: &str, answer: &str) {
        let remarks = [("the developer", question), ("you", answer)];
        self.said.extend(
            remarks.map(|(author, text)| Remark { author: author.into(), text: text.into() }),
        );
    }

    /// The whole conversation has one budget, however many agents it takes.
    pub(super) fn deduct_from(&self, settings: &mut Settings) {
        match self.spent.cost_usd {
            Some(dollars) => settings.max_cost.0 = (settings.max_cost.0 - dollars).max(0.0),
            None => {
                let used = self.spent.prompt_tokens() + self.spent.output_tokens;
                let used = u32::try_from(used).unwrap_or(u32::MAX);
                let left = settings.max_unpriced_tokens.get().saturating_sub(used);
                settings.max_unpriced_tokens = NonZeroU32::new(left).unwrap_or(NonZeroU32::MIN);
            }
        }
    }
}
