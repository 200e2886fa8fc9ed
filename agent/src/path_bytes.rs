//! Paths travel as bytes: serde's own form refuses names that are not UTF-8.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use serde::{Deserializer, Serializer};

pub fn serialize<S: Serializer>(path: &Path, out: S) -> Result<S::Ok, S::Error> {
    out.serialize_bytes(path.as_os_str().as_bytes())
}

pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<PathBuf, D::Error> {
    Ok(OsString::from_vec(serde_bytes::deserialize(input)?).into())
}

pub mod optional {
    use super::*;

    pub fn serialize<S: Serializer>(path: &Option<PathBuf>, out: S) -> Result<S::Ok, S::Error> {
        serde_bytes::serialize(&path.as_ref().map(|path| path.as_os_str().as_bytes()), out)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Option<PathBuf>, D::Error> {
        let bytes: Option<Vec<u8>> = serde_bytes::deserialize(input)?;
        Ok(bytes.map(|bytes| OsString::from_vec(bytes).into()))
    }
}

pub mod many {
    use super::*;

    pub fn serialize<S: Serializer>(paths: &[PathBuf], out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(paths.iter().map(|path| serde_bytes::Bytes::new(path.as_os_str().as_bytes())))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<PathBuf>, D::Error> {
        let paths: Vec<serde_bytes::ByteBuf> = serde::Deserialize::deserialize(input)?;
        Ok(paths.into_iter().map(|bytes| OsString::from_vec(bytes.into_vec()).into()).collect())
    }
}
