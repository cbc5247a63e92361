//! Which key may go to which address.
//!
//! Invariant: a variable is read only for its own provider's host, or for an address that the user paired it with on
//! the command line. A scenario can name a variable, but cannot allow it.

use std::collections::BTreeSet;

use rsilab_record::{Access, Endpoint, KeyPermission};
use ureq::http::Uri;

/// Each provider's host, with its own variables.
const PROVIDERS: [(&str, &[&str]); 12] = [
    ("api.openai.com", &["OPENAI_API_KEY"]),
    ("api.anthropic.com", &["ANTHROPIC_API_KEY"]),
    ("generativelanguage.googleapis.com", &["GEMINI_API_KEY", "GOOGLE_API_KEY"]),
    ("api.deepseek.com", &["DEEPSEEK_API_KEY"]),
    ("openrouter.ai", &["OPENROUTER_API_KEY"]),
    ("api.mistral.ai", &["MISTRAL_API_KEY"]),
    ("api.groq.com", &["GROQ_API_KEY"]),
    ("api.x.ai", &["XAI_API_KEY"]),
    ("api.together.xyz", &["TOGETHER_API_KEY"]),
    ("api.together.ai", &["TOGETHER_API_KEY"]),
    ("api.fireworks.ai", &["FIREWORKS_API_KEY"]),
    ("api.cerebras.ai", &["CEREBRAS_API_KEY"]),
];

#[derive(Debug, PartialEq)]
pub enum KeySource<'a> {
    Allowed(&'a str),
    /// The endpoint names this variable, and nobody allowed it for that address.
    Withheld(&'a str),
}

impl<'a> KeySource<'a> {
    pub fn of(endpoint: &'a Endpoint, permissions: &'a [KeyPermission]) -> Self {
        let named = endpoint.key_variable.as_str();
        let is_for_it = |permission: &&KeyPermission| permission.url == endpoint.url && permission.named == named;
        let own = provider_variables(&endpoint.url);
        // A default such as OPENAI_API_KEY follows a model that is moved to another provider. A user's own name does
        // not give way to the provider's, which may bill another account.
        let is_default = PROVIDERS.iter().any(|(_, variables)| variables.contains(&named));
        match (permissions.iter().find(is_for_it), own.first()) {
            (Some(permission), _) => Self::Allowed(&permission.variable),
            _ if own.contains(&named) => Self::Allowed(named),
            (None, Some(variable)) if is_default => Self::Allowed(variable),
            _ => Self::Withheld(named),
        }
    }

    /// `variable` reads the environment.
    pub(crate) fn key(&self, variable: impl Fn(&str) -> Option<String>) -> Option<String> {
        let Self::Allowed(name) = self else { return None };
        variable(name).map(|key| key.trim().to_owned()).filter(|key| !key.is_empty())
    }

    pub(crate) fn describe(&self, is_set: bool) -> String {
        match self {
            Self::Allowed(name) if is_set => format!("The key comes from ${name}"),
            Self::Allowed(name) => format!("No key is sent, since ${name} is not set"),
            Self::Withheld(name) => format!("No key is sent: ${name} goes there only with --key-variable {name}"),
        }
    }
}

fn provider_variables(url: &str) -> &'static [&'static str] {
    let Ok(uri) = url.parse::<Uri>() else { return &[] };
    let is_encrypted = uri.scheme_str() == Some("https") && uri.port_u16().is_none_or(|port| port == 443);
    let provider = PROVIDERS.iter().find(|(host, _)| uri.host().is_some_and(|found| found.eq_ignore_ascii_case(host)));
    provider.filter(|_| is_encrypted).map_or(&[], |(_, variables)| variables)
}

/// Pairs each variable of `--key-variable` with the addresses that it is for, in place of their earlier pairs.
pub fn permit_keys(access: &mut Access, variables: &[String]) -> Result<(), String> {
    let mut given = Vec::new();
    for variable in variables {
        for endpoint in endpoints_for(variable, &access.endpoints)? {
            let Endpoint { url, key_variable, .. } = endpoint.clone();
            given.push(KeyPermission { variable: variable.clone(), url, named: key_variable });
        }
    }
    let is_replaced = |old: &KeyPermission| given.iter().any(|new| new.url == old.url && new.named == old.named);
    access.key_permissions.retain(|earlier| !is_replaced(earlier));
    access.key_permissions.extend(given);
    Ok(())
}

/// Those that name the variable. If none does, those at the one address that it can be meant for.
fn endpoints_for<'a>(variable: &str, endpoints: &'a [Endpoint]) -> Result<Vec<&'a Endpoint>, String> {
    let naming: Vec<&Endpoint> = endpoints.iter().filter(|endpoint| endpoint.key_variable == variable).collect();
    if !naming.is_empty() {
        return Ok(naming);
    }
    let is_keyless = |endpoint: &&Endpoint| matches!(KeySource::of(endpoint, &[]), KeySource::Withheld(_));
    let keyless: Vec<&Endpoint> = endpoints.iter().filter(is_keyless).collect();
    let candidates = if keyless.is_empty() { endpoints.iter().collect() } else { keyless };
    let addresses: BTreeSet<&str> = candidates.iter().map(|endpoint| endpoint.url.as_str()).collect();
    match addresses.len() {
        1 => Ok(candidates),
        0 => Err(format!("--key-variable {variable} has no address to go to: give --model and --model-url")),
        _ => Err(format!(
            "--key-variable {variable} could be meant for any of {}. Write `key_variable: {variable}` under the \
             scenario's models that it is for",
            Vec::from_iter(addresses).join(", ")
        )),
    }
}

#[cfg(test)]
mod tests {
    use rsilab_record::Api;

    use super::KeySource::{Allowed, Withheld};
    use super::*;

    fn endpoint(url: &str, variable: &str) -> Endpoint {
        Endpoint { url: url.into(), key_variable: variable.into(), ..Endpoint::usual(Api::Openai) }
    }

    #[test]
    fn a_providers_variable_goes_to_its_own_host_alone() {
        for (url, named, expected) in [
            ("https://api.openai.com/v1", "OPENAI_API_KEY", Allowed("OPENAI_API_KEY")),
            ("https://API.OpenAI.com:443/v1", "OPENAI_API_KEY", Allowed("OPENAI_API_KEY")),
            ("https://openrouter.ai/api/v1", "OPENAI_API_KEY", Allowed("OPENROUTER_API_KEY")),
            ("https://generativelanguage.googleapis.com/v1beta/openai", "GOOGLE_API_KEY", Allowed("GOOGLE_API_KEY")),
            ("https://api.openai.com/v1", "AWS_SECRET_ACCESS_KEY", Withheld("AWS_SECRET_ACCESS_KEY")),
            ("http://api.openai.com/v1", "OPENAI_API_KEY", Withheld("OPENAI_API_KEY")),
            ("https://api.openai.com:8443/v1", "OPENAI_API_KEY", Withheld("OPENAI_API_KEY")),
            ("https://api.openai.com.example/v1", "OPENAI_API_KEY", Withheld("OPENAI_API_KEY")),
            ("https://api.openai.com@other.example/v1", "OPENAI_API_KEY", Withheld("OPENAI_API_KEY")),
            ("https://other.example/api.openai.com", "OPENAI_API_KEY", Withheld("OPENAI_API_KEY")),
            ("http://127.0.0.1:8080/v1", "OPENAI_API_KEY", Withheld("OPENAI_API_KEY")),
        ] {
            assert_eq!(KeySource::of(&endpoint(url, named), &[]), expected, "{url}");
        }
    }

    #[test]
    fn a_permission_is_for_one_variable_and_one_address() {
        let hosted = endpoint("https://api.openai.com/v1", "OPENAI_API_KEY");
        let own = endpoint("https://own.example/v1", "OTHER_SECRET");
        let mut access = Access { endpoints: vec![hosted.clone(), own.clone()], ..Access::default() };
        permit_keys(&mut access, &["MINE".into()]).unwrap();
        assert_eq!(KeySource::of(&own, &access.key_permissions), Allowed("MINE"));
        assert_eq!(KeySource::of(&hosted, &access.key_permissions), Allowed("OPENAI_API_KEY"));

        let neighbour = endpoint(&own.url, "THIRD_SECRET");
        assert_eq!(KeySource::of(&neighbour, &access.key_permissions), Withheld("THIRD_SECRET"));
        let moved = endpoint("https://moved.example/v1", "MINE");
        assert_eq!(KeySource::of(&moved, &access.key_permissions), Withheld("MINE"));
        access.endpoints.push(moved);
        assert!(permit_keys(&mut access, &["THIRD".into()]).unwrap_err().contains("could be meant for any of"));
    }
}
