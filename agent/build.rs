//! With the `embedded` feature, builds this crate's own program as a small static file.
//! The nested build runs without that feature, which ends the recursion.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use sha2::{Digest, Sha256};

/// Agents that were built elsewhere, one for each CPU, separated as in `PATH`.
const PREBUILT: &str = "QUORATE_AGENT_BINARY";
const PROFILE: &[&str] = &["opt-level='s'", "lto=true", "codegen-units=1", "panic='abort'", "strip=true"];

/// What Cargo tells this script. Passed on, it would make `check`, `clippy` and `build` redo each other's work.
const OUTER_PREFIXES: &[&str] = &["CARGO_CFG_", "CARGO_FEATURE_", "CARGO_MANIFEST_", "CARGO_PKG_", "CLIPPY_"];
const OUTER_NAMES: &[&str] =
    &["CARGO_BUILD_BUILD_DIR", "DEBUG", "OPT_LEVEL", "OUT_DIR", "PROFILE", "RUSTC_WORKSPACE_WRAPPER"];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-env-changed={PREBUILT}");
    if env::var_os("CARGO_FEATURE_EMBEDDED").is_none() {
        return Ok(());
    }
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let files: Vec<PathBuf> = if let Some(prebuilt) = env::var_os(PREBUILT) {
        env::split_paths(&prebuilt).inspect(|file| println!("cargo::rerun-if-changed={}", file.display())).collect()
    } else if env::var("CARGO_CFG_TARGET_OS")? == "linux" {
        println!("cargo::rerun-if-changed=src");
        println!("cargo::rerun-if-changed=Cargo.toml");
        vec![build(&out)?]
    } else {
        println!("cargo::warning=no agent is embedded: set {PREBUILT} to static Linux builds of quorate-agent");
        Vec::new()
    };
    let mut entries = String::new();
    for (number, file) in files.iter().enumerate() {
        let bytes = fs::read(file).map_err(|error| format!("the agent {}: {error}", file.display()))?;
        let (copy, sha256) = (format!("agent-{number}"), Sha256::digest(&bytes));
        entries += &format!(r#"Program {{ bytes: include_bytes!("{copy}"), sha256: "{sha256:x}" }},"#);
        fs::write(out.join(copy), bytes)?;
    }
    Ok(fs::write(out.join("programs.rs"), format!("&[{entries}]"))?)
}

fn build(out: &Path) -> Result<PathBuf, Box<dyn Error>> {
    let target = env::var("TARGET")?;
    // `out` is TARGET_FOLDER/PROFILE/build/PACKAGE/out. Every profile shares one nested build.
    let folder = out.ancestors().nth(4).unwrap_or(out).join("agent");
    let mut cargo = Command::new(env::var("CARGO")?);
    cargo.args(["build", "--release", "--package", "quorate-agent", "--bin", "quorate-agent"]);
    // With an explicit target, the flags do not reach build scripts and macros, which cannot be static.
    cargo.args(["--target", &target, "--target-dir"]).arg(&folder);
    cargo.env("CARGO_ENCODED_RUSTFLAGS", "-Ctarget-feature=+crt-static");
    cargo.args(PROFILE.iter().map(|setting| format!("--config=profile.release.{setting}")));
    for name in env::vars_os().filter_map(|(name, _)| name.into_string().ok()) {
        if OUTER_NAMES.contains(&name.as_str()) || OUTER_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) {
            cargo.env_remove(name);
        }
    }
    if !cargo.status()?.success() {
        return Err(format!("the agent did not build; to embed one built elsewhere, set {PREBUILT}").into());
    }
    Ok(folder.join(target).join("release/quorate-agent"))
}
