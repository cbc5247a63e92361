//! Agents: Ed25519 keys, their ids and their signatures.

use std::io::Write;
use std::path::Path;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use rsilab_files::DraftFile;
use rsilab_record::{PublicKey, SecretKey};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::require;
use crate::wire::{AgentId, canonical, checked_string, id_of, literal};
use crate::{Error, Result};

literal!(Curve = "Ed25519");
literal!(KeyType = "OKP");
literal!(KeyFormat = "rsilab-agent-key/1");
// The decoder refuses set bits past the last byte, which would give one key or signature several ids.
checked_string!(KeyText, "^[A-Za-z0-9_-]{42}[AEIMQUYcgkosw048]$", |text| decode::<32>(text).is_some());
checked_string!(Signature, "^[A-Za-z0-9_-]{85}[AQgw]$", |text| decode::<64>(text).is_some());

fn decode<const N: usize>(text: &str) -> Option<[u8; N]> {
    BASE64.decode(text).ok()?.try_into().ok()
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PublicJwk {
    crv: Curve,
    kty: KeyType,
    x: KeyText,
}

impl PublicJwk {
    pub fn agent_id(&self) -> Result<AgentId> {
        format!("agent:ed25519-v1:{}", BASE64.encode(id_of(self)?.digest())).try_into()
    }

    pub fn verify(&self, agent_id: &AgentId, body: &impl Serialize, signature: &Signature) -> Result<()> {
        require!(self.agent_id()? == *agent_id, "`agent_id` is not the id of `public_jwk`");
        let message = canonical(body)?;
        let key = decode(&self.x).filter(is_reduced).map(PublicKey);
        let valid = key.zip(decode(signature)).is_some_and(|(key, signature)| key.verifies(&message, &signature));
        require!(valid, "the signature does not verify; sign the body's canonical JSON with an ordinary Ed25519 key");
        Ok(())
    }
}

/// Whether the point's y is below 2^255 − 19. The curve library would reduce it silently.
fn is_reduced(point: &[u8; 32]) -> bool {
    !(point[0] >= 0xed && point[1..31].iter().all(|&byte| byte == 0xff) && point[31] & 0x7f == 0x7f)
}

pub struct Identity {
    secret: SecretKey,
    public: PublicJwk,
}

#[derive(Serialize, Deserialize)]
struct KeyFile {
    format: KeyFormat,
    #[serde(with = "hex::serde")]
    private_key_hex: [u8; 32],
}

impl Identity {
    pub fn from_secret(secret: &[u8; 32]) -> Self {
        let secret = SecretKey::from_bytes(secret);
        let x = KeyText(BASE64.encode(secret.public().0));
        Self { secret, public: PublicJwk { crv: Curve::Only, kty: KeyType::Only, x } }
    }

    /// Makes a new key in a file that only its owner can read. An existing file is never replaced.
    pub fn create(path: &Path) -> Result<Self> {
        let failed = Error::file(path);
        let mut secret = [0; 32];
        getrandom::fill(&mut secret).map_err(|error| failed(std::io::Error::other(error.to_string())))?;
        let draft = DraftFile::private(path).map_err(&failed)?;
        let text = serde_json::to_string(&KeyFile { format: KeyFormat::Only, private_key_hex: secret })?;
        writeln!(draft.file(), "{text}").and_then(|()| draft.publish()).map_err(&failed)?;
        Ok(Self::from_secret(&secret))
    }

    pub fn load(path: &Path) -> Result<Self> {
        let failed = Error::file(path);
        let shown = path.display();
        require!(path.is_file(), "there is no key at `{shown}`; make one with `rsilab methods key`");
        // The parser's message could quote the secret.
        let file: KeyFile = serde_json::from_slice(&std::fs::read(path).map_err(&failed)?)
            .map_err(|_| Error::Invalid(format!("`{shown}` is not a key made by `rsilab methods key`")))?;
        #[cfg(unix)]
        {
            let mode = std::os::unix::fs::MetadataExt::mode(&path.metadata().map_err(&failed)?);
            require!(mode & 0o077 == 0, "other users can use the key `{shown}`; run `chmod 600` on it");
        }
        Ok(Self::from_secret(&file.private_key_hex))
    }

    pub fn public(&self) -> &PublicJwk {
        &self.public
    }

    pub fn sign(&self, body: &impl Serialize) -> Result<Signature> {
        Ok(Signature(BASE64.encode(self.secret.sign(&canonical(body)?))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_field_prime_is_the_first_unreduced_y() {
        let mut point = [0xff; 32];
        point[0] = 0xed;
        assert!(!is_reduced(&point));
        point[0] = 0xec;
        assert!(is_reduced(&point));
    }

    #[cfg(unix)]
    #[test]
    fn a_key_file_is_private_and_never_replaced() {
        use std::os::unix::fs::PermissionsExt;
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("keys/agent.key");
        let made = Identity::create(&path).unwrap();
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        assert!(Identity::create(&path).is_err());
        assert_eq!(Identity::load(&path).unwrap().public(), made.public());
        std::fs::set_permissions(&path, std::fs::Permissions::from_mode(0o644)).unwrap();
        assert!(Identity::load(&path).err().unwrap().to_string().contains("chmod 600"));
    }
}
