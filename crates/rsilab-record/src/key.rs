//! Ed25519 signatures. A signature says who sealed a record; only replay says that it is true.

use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};
use serde::{Deserialize, Serialize};

use crate::canonical_json;

pub struct SecretKey(SigningKey);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct PublicKey(#[serde(with = "hex::serde")] pub [u8; 32]);

impl SecretKey {
    pub fn from_bytes(secret: &[u8; 32]) -> Self {
        Self(SigningKey::from_bytes(secret))
    }

    pub fn to_bytes(&self) -> [u8; 32] {
        self.0.to_bytes()
    }

    pub fn public(&self) -> PublicKey {
        PublicKey(self.0.verifying_key().to_bytes())
    }

    pub fn sign(&self, message: &[u8]) -> [u8; 64] {
        self.0.sign(message).to_bytes()
    }
}

impl PublicKey {
    /// Strict verification: keys and signature points of small order are refused.
    pub fn verifies(&self, message: &[u8], signature: &[u8; 64]) -> bool {
        VerifyingKey::from_bytes(&self.0)
            .is_ok_and(|key| key.verify_strict(message, &Signature::from_bytes(signature)).is_ok())
    }
}

impl std::fmt::Display for PublicKey {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

/// A value with a signature over its canonical JSON.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Signed<T> {
    pub body: T,
    pub key: PublicKey,
    #[serde(with = "hex::serde")]
    pub signature: [u8; 64],
}

impl<T: Serialize> Signed<T> {
    pub fn new(body: T, key: &SecretKey) -> serde_json::Result<Self> {
        let signature = key.sign(&canonical_json(&body)?);
        Ok(Self { body, key: key.public(), signature })
    }

    pub fn is_valid(&self) -> bool {
        canonical_json(&self.body).is_ok_and(|message| self.key.verifies(&message, &self.signature))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signature_covers_the_body_and_the_key() {
        let signed = Signed::new(vec![1, 2], &SecretKey::from_bytes(&[1; 32])).unwrap();
        assert!(signed.is_valid());
        assert!(!Signed { body: vec![1, 3], ..signed.clone() }.is_valid());
        assert!(!Signed { key: SecretKey::from_bytes(&[2; 32]).public(), ..signed }.is_valid());
    }
}
