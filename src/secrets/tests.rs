use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE};

use super::*;

/// Made at run time, so that no scanner takes this repository for a leak.
fn random(length: usize) -> String {
    let mut random = fastrand::Rng::with_seed(length as u64);
    (0..length).map(|at| if at % 5 == 0 { random.digit(10) } else { random.alphabetic() }).collect()
}

#[test]
fn each_format_is_masked_and_named() {
    let upper = |length| random(length).to_uppercase();
    let cases = [
        ("AKIA", upper(16), Some("AWS access key")),
        ("AWS_SECRET_ACCESS_KEY: ", random(40), Some("AWS secret key")),
        ("os.environ[\"AWS_SECRET_ACCESS_KEY\"] = \"", random(40), Some("AWS secret key")),
        ("const AWS_SECRET_ACCESS_KEY: &str = \"", random(40), Some("AWS secret key")),
        ("x\\nghs_", random(36), Some("GitHub token")),
        ("github_pat_", random(82), Some("GitHub token")),
        ("glpat-", random(20), Some("GitLab token")),
        ("sk-ant-api03-", random(95), Some("Anthropic API key")),
        ("sk-proj-", random(120), Some("OpenAI API key")),
        ("sk_live_", random(24), Some("Stripe key")),
        ("xoxb-", random(40), Some("Slack token")),
        ("https://hooks.slack.com/services/", random(44), Some("Slack webhook")),
        ("discord.com/api/webhooks/123456789012345678/", random(68), Some("Discord webhook")),
        ("key%3DAIza", random(35), Some("Google API key")),
        ("GOCSPX-", random(28), Some("Google OAuth secret")),
        (";AccountKey=", random(86) + "==", Some("Azure storage key")),
        ("npm_", random(36), Some("npm token")),
        ("pypi-AgE", random(80), Some("PyPI token")),
        ("hf_", random(34), Some("Hugging Face token")),
        ("SG.", format!("{}.{}", random(22), random(43)), Some("SendGrid key")),
        ("dop_v1_", hex::encode(random(32)), Some("DigitalOcean token")),
        ("shpat_", hex::encode(random(16)), Some("Shopify token")),
        ("dckr_pat_", random(27), Some("Docker Hub token")),
        ("AGE-SECRET-KEY-1", upper(58), Some("age secret key")),
        ("Bearer eyJ", format!("{}.eyJ{}.{}", random(20), random(30), random(43)), None),
        ("postgres://app:", random(14) + "@db/main", None),
        ("clientSecret = \"", random(32), None),
    ];
    for (start, secret, kind) in cases {
        let text = format!("é {start}{secret}\" end");
        let found = Secrets::default().find(&text);
        assert_eq!(found.iter().map(|secret| secret.kind).collect::<Vec<_>>(), [kind], "{start}");
        let masked = hide(&text, &found);
        assert!(!masked.contains(&secret[4..12]) && masked.ends_with("\" end"), "{masked}");
    }
}

#[test]
fn a_random_value_is_masked_however_it_is_assigned() {
    let forms = r#"const API_TOKEN: &'static str = "VALUE";
        const apiKey: string = "VALUE";
        var token string = `VALUE`
        token := `VALUE`
        char secret[] = "VALUE";
        password = VALUE
        password:    VALUE
        cfg["password"] = "VALUE"
        setenv("API_TOKEN", "VALUE")
        "Server=db;Password=VALUE;Pooling=true"
        token_url = "https://host/?token=VALUE&page=1"
        #define API_TOKEN "VALUE"
        ENV API_TOKEN VALUE
        <password>VALUE</password>
        "Authorization": "Bearer VALUE"
        "{\"token\": \"VALUE\"}"
        TOKEN2 = b'VALUE'
        SECRET_ACCESS_KEY=VALUE"#;
    for (form, length) in itertools::iproduct!(forms.lines(), [16, 28, 64]) {
        let text = form.replace("VALUE", &random(length));
        assert_eq!(Secrets::default().mask(&text), form.replace("VALUE", MASK));
    }
    let django = format!("SECRET_KEY = 'django-insecure-a${}(!#.'", random(44).to_lowercase());
    assert_eq!(Secrets::default().mask(&django), format!("SECRET_KEY = '{MASK}'"));
}

#[test]
fn names_calls_and_patterns_assigned_to_a_secret_are_left_alone() {
    let code = r#"token = oauth2client.x509cert
        token = self.sha256_base64_token;
        password: getUserPasswordByName,
        secret = toB64UrlV2Sha256X9(raw)
        TOKEN_PATTERN = "[a-zA-Z0-9]+[a-zA-Z0-9]"
        token: "${{secrets.K8S_E2E_TOKEN}}"
        region = "ASIAPACIFICREGIONONE"
        pem.replace("-----BEGIN PRIVATE KEY-----", "");
        spec = createPkcs8EncodedKeySpecFromBase64String(pem);
        // See https://github.com/golang/go/blob/master/src/crypto/x509/sec1.go"#;
    assert_eq!(Secrets::default().mask(code), code);
}

#[test]
fn a_protected_file_leaks_by_its_content_and_not_by_its_name() {
    let cases: [(&str, &[u8], bool); 7] = [
        (".env", b"PORT=3000\n# DB_PASS=old\nAPI_KEY=\"\"\n", false),
        (".env", b"NEXT_PUBLIC_API_KEY=pk_test_public\n", false),
        (".env", b"export DB_PASS=abc\n", true),
        (".env.local", b"DATABASE_URL=postgres://app:abc@db/main\n", true),
        (".env.test", b"DB_PASSWORD=test\n", false),
        ("cacerts.jks", b"\xfe\xed\xfe\xed\0\0\0\x02X.509", false),
        ("app.jks", b"\xfe\xed\xfe\xed\x06\x0a\x2b\x06\x01\x04\x01\x2a\x02\x11\x01\x01", true),
    ];
    for (path, content, leaks) in cases {
        assert_eq!(leak_in_protected(path, content).is_some(), leaks, "{path} {content:?}");
    }
}

#[test]
fn ordinary_code_is_left_alone() {
    let code = "token = next_token_from_the_scanner_v2\npassword: \"DATABASE_PASSWORD_FROM_ENV\"\n\
                url = 'postgres://user:password@localhost'\nif line == '-----BEGIN PRIVATE KEY-----':\n\
                return parseEverythingThatFollowsTheArmourLine(rest)\n";
    assert_eq!(Secrets::default().mask(code), code);
    let fragment = "src/main/java/io/netty/handler/codec/http2/websocketx/extensions/Compression\n\
                    void shouldRejectTheFrameWhenItsHeaderBlockIsLongerThanTheLimit() { find(\"-----END \") }";
    assert_eq!(Secrets::default().mask_fragment(fragment), fragment);
}

#[test]
fn a_key_in_a_string_literal_is_masked_to_its_last_characters() {
    let label = "EC PRIVATE KEY-----";
    let text = format!(
        "k = \"-----BEGIN {label}\\n\" +\n  \"{}\\n\" +\n  \"Zm9v8w==\\n-----END {label}\"\n",
        random(64)
    );
    let expected = format!(
        "k = \"-----BEGIN {label}\\n\" +\n  \"{MASK}\\n\" +\n  \"{MASK}\\n-----END {label}\"\n"
    );
    assert_eq!(Secrets::default().mask(&text), expected);
}

#[test]
fn a_credential_is_masked_at_every_offset_of_base64_and_keeps_its_lines() {
    let credential = format!("{}?>~\n{}", random(15), random(16));
    let secrets = Secrets::new(&[], vec![format!(" {credential}\n")]).unwrap();
    assert_eq!(secrets.mask(&format!("a{credential}b")), format!("a{MASK}\n{MASK}b"));
    for (prefix, alphabet) in
        itertools::iproduct!(["", "u", "u:"], [&BASE64_STANDARD, &BASE64_URL_SAFE])
    {
        let encoded = alphabet.encode(format!("{prefix}{credential}!"));
        let masked = secrets.mask(&encoded);
        assert!(masked.contains(MASK) && masked.len() < MASK.len() + 10, "{masked}");
    }
}

#[test]
fn protected_paths_spare_templates_and_source() {
    let secrets = Secrets::default();
    for path in [
        ".env",
        "a/.Env.local",
        "prod.env",
        "tls/server.key",
        ".ssh/id_ed25519",
        "home/.aws/credentials",
    ] {
        assert!(secrets.is_protected(path), "{path}");
    }
    for path in [
        ".env.example",
        "sample.env",
        ".envrc",
        "id_rsa.pub",
        "id_rsa_test.go",
        "env.py",
        "src/key.rs",
    ] {
        assert!(!secrets.is_protected(path), "{path}");
    }
}

#[test]
fn no_random_value_passes_for_the_name_of_an_algorithm() {
    let mut random = fastrand::Rng::with_seed(1);
    for base in [62, 36, 16] {
        for _ in 0..100_000 {
            let mut next = || if base == 62 { random.alphanumeric() } else { random.digit(base) };
            let value: String = (0..16).map(|_| next()).collect();
            assert!(!(looks_random(&value) && randomness::names_an_algorithm(&value)), "{value}");
        }
    }
}
