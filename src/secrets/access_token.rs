//! The token that keeps other programs on this machine away from one of our loopback servers.

use aws_lc_rs::constant_time::verify_slices_are_equal;

#[derive(Clone)]
pub struct AccessToken(String);

impl AccessToken {
    pub fn random() -> anyhow::Result<Self> {
        let mut random = [0; 32];
        aws_lc_rs::rand::fill(&mut random)
            .map_err(|_| anyhow::anyhow!("the system gave no random numbers"))?;
        Ok(Self(hex::encode(random)))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// How long this takes says nothing about how much of `given` is right.
    pub fn admits(&self, given: &str) -> bool {
        verify_slices_are_equal(given.as_bytes(), self.0.as_bytes()).is_ok()
    }
}
