//! Base64, hashes, passwords and the vault.

use base64::Engine;
use base64::alphabet::{BCRYPT, CRYPT, STANDARD};
use base64::engine::general_purpose::NO_PAD;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use md5::Md5;
use sha1::Sha1;
use sha2::Digest;

use super::{Filters, or_in_python};
use crate::template::arguments::Args;
use crate::template::fault::{Fault, Result, fail, fault};
use crate::template::object::{Python, Value, View};
use crate::template::python::encodings;
use crate::template::python::random::Random;
use crate::value::{bytes_from_text, text_from_bytes, uuid};
use crate::vault::{self, Identity, Keyring};

pub const FILTERS: Filters = &[
    ("b64encode", b64encode),
    ("b64decode", b64decode),
    ("hash", |value, args| or_in_python("hash", hash, value, args)),
    ("sha1 checksum", |value, args| args.none(digest(value, "sha1")?)),
    ("md5", |value, args| args.none(digest(value, "md5")?)),
    ("to_uuid", to_uuid),
    ("password_hash", |value, args| or_in_python("password_hash", password_hash, value, args)),
    ("vault", encrypt),
    ("unvault", decrypt),
];

const BASE64: GeneralPurpose =
    GeneralPurpose::new(&STANDARD, GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true));
const ANSIBLE_NAMESPACE: &str = "361E6D51-FAEC-444A-9079-341386DA8E2E";
const SALT_ALPHABET: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789./";

fn bytes_of(value: &Value) -> Result<Vec<u8>> {
    match value.view() {
        View::Bytes(bytes) => Ok(bytes.to_vec()),
        _ => Ok(bytes_from_text(&value.text()?)),
    }
}

fn b64encode(value: &Value, args: Args) -> Result<Value> {
    let (scope, [encoding, url_safe]) = (args.scope, args.bind(["encoding", "urlsafe"])?);
    let text = BASE64.encode(match value.view() {
        View::Bytes(bytes) => bytes.to_vec(),
        _ => encodings::encode(scope, &value.text()?, &encoding.string_or("utf-8")?)?,
    });
    Ok(if url_safe.flag() { text.replace('+', "-").replace('/', "_") } else { text }.into())
}

/// As in Python, whatever is outside the alphabet is passed over, and so is surplus padding.
fn b64decode(value: &Value, args: Args) -> Result<Value> {
    let (scope, [encoding, url_safe]) = (args.scope, args.bind(["encoding", "urlsafe"])?);
    let text = if url_safe.flag() { value.text()?.replace('-', "+").replace('_', "/") } else { value.text()? };
    let symbols: String = text.chars().filter(|it| it.is_ascii_alphanumeric() || "+/=".contains(*it)).collect();
    let needed = symbols.find('=').unwrap_or(symbols.len()).next_multiple_of(4);
    let bytes = BASE64.decode(symbols.get(..needed).unwrap_or(&symbols));
    let bytes = bytes.map_err(|_| Fault::new("the text is not Base64, or its padding is wrong"))?;
    Ok(encodings::decode(scope, &bytes, &encoding.string_or("utf-8")?, encodings::KEEP)?.into())
}

type Hash = fn(&[u8]) -> String;

const HASHES: &[(&str, Hash)] = &[
    ("md5", hex_digest::<Md5>),
    ("sha1", hex_digest::<Sha1>),
    ("sha224", hex_digest::<sha2::Sha224>),
    ("sha256", hex_digest::<sha2::Sha256>),
    ("sha384", hex_digest::<sha2::Sha384>),
    ("sha512", hex_digest::<sha2::Sha512>),
    ("sha512_224", hex_digest::<sha2::Sha512_224>),
    ("sha512_256", hex_digest::<sha2::Sha512_256>),
    ("sha3_224", hex_digest::<sha3::Sha3_224>),
    ("sha3_256", hex_digest::<sha3::Sha3_256>),
    ("sha3_384", hex_digest::<sha3::Sha3_384>),
    ("sha3_512", hex_digest::<sha3::Sha3_512>),
    ("blake2b", hex_digest::<blake2::Blake2b512>),
    ("blake2s", hex_digest::<blake2::Blake2s256>),
];

fn hex_digest<D: Digest>(bytes: &[u8]) -> String {
    hex::encode(D::digest(bytes))
}

fn hash(value: &Value, args: Args) -> Result<Value> {
    digest(value, &args.bind(["hashtype"])?[0].string_or("sha1")?)
}

fn digest(value: &Value, algorithm: &str) -> Result<Value> {
    let wanted = algorithm.to_lowercase();
    let is_it = |name: &str| name == wanted.replace('-', "_") || name == wanted.replace('-', "");
    match HASHES.iter().find(|(name, _)| is_it(name)) {
        Some((_, hash)) => Ok(hash(&bytes_of(value)?).into()),
        None => {
            let native = Vec::from_iter(HASHES.iter().map(|(name, _)| *name)).join(", ");
            Err(Fault::lacking(format!("'{algorithm}' is not one of {native}")))
        }
    }
}

/// A version 5 UUID.
fn to_uuid(value: &Value, args: Args) -> Result<Value> {
    let [namespace] = args.bind(["namespace"])?;
    let namespace = namespace.string_or(ANSIBLE_NAMESPACE)?;
    let Some(seed) =
        hex::decode(namespace.trim_start_matches("urn:").trim_start_matches("uuid:").replace(['-', '{', '}'], ""))
            .ok()
            .filter(|bytes| bytes.len() == 16)
    else {
        fail!("the namespace '{namespace}' is not a UUID");
    };
    Ok(uuid(5, &Sha1::digest([seed, bytes_of(value)?].concat())).into())
}

fn password_hash(password: &Value, args: Args) -> Result<Value> {
    let [scheme, salt, salt_size, rounds, ident] = args.bind(["hashtype", "salt", "salt_size", "rounds", "ident"])?;
    let scheme = Crypt::named(&scheme.string_or("sha512")?)?;
    if scheme != Crypt::Bcrypt && ident.given().is_some() {
        return Err(Fault::lacking("'ident' is native only for bcrypt"));
    }
    let salt = salt.optional_string()?.map_or_else(|| scheme.new_salt(salt_size.optional_integer()?), Ok)?;
    Ok(scheme.hash(&password.text()?, &salt, rounds.optional_integer()?, ident.optional_string()?.as_deref())?.into())
}

/// A scheme of crypt(3).
#[derive(Clone, Copy, PartialEq)]
pub enum Crypt {
    Md5,
    Sha256,
    Sha512,
    Bcrypt,
}

impl Crypt {
    pub fn named(name: &str) -> Result<Self> {
        Ok(match name.trim_end_matches("_crypt") {
            "md5" => Self::Md5,
            "sha256" => Self::Sha256,
            "sha512" => Self::Sha512,
            "bcrypt" | "blowfish" => Self::Bcrypt,
            _ => return Err(Fault::lacking(format!("'{name}' is not one of md5, sha256, sha512, bcrypt"))),
        })
    }

    fn salt_size(self) -> usize {
        match self {
            Self::Md5 => 8,
            Self::Sha256 | Self::Sha512 => 16,
            Self::Bcrypt => 22,
        }
    }

    pub fn new_salt(self, size: Option<i128>) -> Result<String> {
        let size = size.map_or(self.salt_size(), |size| size.clamp(0, 64) as usize);
        Random::new(None)?.text(SALT_ALPHABET, size)
    }

    /// Ansible hands the salt to libxcrypt as raw bytes, so the hash holds an encoding of it.
    fn derive_salt(self, salt: &str) -> Result<String> {
        let shortest = if self == Self::Bcrypt { self.salt_size() } else { 3 };
        if !(shortest..=self.salt_size()).contains(&salt.len()) || !salt.chars().all(|it| SALT_ALPHABET.contains(it)) {
            fail!("the salt must be {shortest} to {} letters, digits, '.' or '/'", self.salt_size());
        }
        if self == Self::Bcrypt {
            return Ok(GeneralPurpose::new(&BCRYPT, NO_PAD).encode(&salt[..16]));
        }
        // Each whole group of three bytes that is not at the very end, lowest bits first.
        let groups = salt.as_bytes()[..salt.len() - 1].as_chunks().0.iter().take(self.salt_size() / 4);
        let encoded = groups.map(|[a, b, c]| GeneralPurpose::new(&CRYPT, NO_PAD).encode([*c, *b, *a]));
        Ok(encoded.map(|group| group.chars().rev().collect::<String>()).collect())
    }

    #[expect(deprecated, reason = "the older schemes are what playbooks ask for")]
    pub fn hash(self, password: &str, salt: &str, rounds: Option<i128>, ident: Option<&str>) -> Result<String> {
        let salt = self.derive_salt(salt)?;
        let sha = |id, default| match rounds.unwrap_or(default).max(1000) {
            5000 => format!("${id}${salt}$"),
            rounds => format!("${id}$rounds={rounds}${salt}$"),
        };
        let password = bytes_from_text(password);
        match self {
            Self::Md5 => pwhash::md5_crypt::hash_with(format!("$1${salt}$").as_str(), password),
            Self::Sha256 => pwhash::sha256_crypt::hash_with(sha(5, 535_000).as_str(), password),
            Self::Sha512 => pwhash::sha512_crypt::hash_with(sha(6, 656_000).as_str(), password),
            Self::Bcrypt => {
                let setting = format!("${}${:02}${salt}", ident.unwrap_or("2b"), rounds.unwrap_or(12));
                pwhash::bcrypt::hash_with(setting.as_str(), password)
            }
        }
        .map_err(fault)
    }
}

fn encrypt(value: &Value, args: Args) -> Result<Value> {
    let [secret, salt, label, wrap] = args.bind(["secret", "salt", "vault_id", "wrap_object"])?;
    // With this, Ansible 2.21 yields the password in place of the value.
    if wrap.flag() {
        return Err(Fault::new("'wrap_object' is not supported").help("leave it out to get the vault's text"));
    }
    let identity = Identity::new(label.string_or("filter_default")?, secret.string()?);
    let salt = salt.optional_string()?;
    Ok(identity.encrypt(&bytes_from_text(value.string()?), salt.as_deref().map(str::as_bytes)).into())
}

fn decrypt(value: &Value, args: Args) -> Result<Value> {
    let [secret, label] = args.bind(["secret", "vault_id"])?;
    let envelope = value.string()?.as_bytes();
    if !vault::is_encrypted(envelope) {
        return Ok(value.clone());
    }
    let keyring = Keyring::new(vec![Identity::new(label.string_or("filter_default")?, secret.string()?)], false);
    Ok(text_from_bytes(&keyring.decrypt(envelope)?).into())
}
