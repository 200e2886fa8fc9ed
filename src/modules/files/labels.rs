//! SELinux labels and `chattr` flags, which the host's own tools read and set.

use std::path::Path;

use super::Disk;
use super::disk::command_on;
use crate::map;
use crate::modules::Failure;

const LABEL_PARTS: [&str; 4] = ["seuser", "serole", "setype", "selevel"];

pub async fn enforce(disk: &Disk<'_>, path: &Path) -> Result<(), Failure> {
    let wanted = LABEL_PARTS.map(|part| disk.call.args.text(part));
    if wanted.iter().any(Option::is_some) {
        enforce_label(disk, path, wanted).await?;
    }
    let Some(wanted) = disk.call.args.text("attributes") else { return Ok(()) };
    let listing = disk.ask(&["lsattr", "-d"], path).await?.unwrap_or_default();
    let current = listing.split_whitespace().next().unwrap_or_default().replace('-', "");
    let Some(change) = flag_change(&current, wanted) else { return Ok(()) };
    disk.call.run_checked(command_on(&["chattr", &change], path)).await?;
    disk.change_properties(Vec::new(), path, [current, change].map(|flags| map! { "attributes" => flags })).await
}

/// Whether a file may need anything done after it has taken its place.
pub async fn are_in_use(disk: &Disk<'_>) -> Result<bool, Failure> {
    Ok(disk.call.args.get("attributes").is_some() || disk.has_selinux().await?)
}

/// Gives a new file the label that the policy has for its path, which need not be its folder's.
pub async fn follow_policy(disk: &Disk<'_>, path: &Path) -> Result<(), Failure> {
    if disk.call.check_mode() || !disk.has_selinux().await? {
        return Ok(());
    }
    // A path that the policy does not know, or a file system without labels, keeps what it has.
    let by_policy = policy_label(disk, path).await?.filter(|label| label.len() == LABEL_PARTS.len());
    if let Some(label) = by_policy {
        disk.call.run_unrecorded(command_on(&["chcon", "-h", "--", &label.join(":")], path)).await?;
    }
    Ok(())
}

async fn policy_label(disk: &Disk<'_>, path: &Path) -> Result<Option<Vec<String>>, Failure> {
    Ok(disk.ask(&["matchpathcon", "-n"], &disk.host.resolve(path).await?).await?.as_deref().map(split_label))
}

/// The four parts of the label; `None` where SELinux is off or nothing is at `path`.
pub async fn label(disk: &Disk<'_>, path: &Path) -> Result<Option<Vec<String>>, Failure> {
    if !disk.has_selinux().await? {
        return Ok(None);
    }
    Ok(disk.ask(&["stat", "-c", "%C"], path).await?.as_deref().map(split_label))
}

async fn enforce_label(disk: &Disk<'_>, path: &Path, wanted: [Option<&str>; 4]) -> Result<(), Failure> {
    let Some(current) = label(disk, path).await? else { return Ok(()) };
    let mut by_policy = Vec::new();
    if wanted.contains(&Some("_default")) {
        let answer = policy_label(disk, path).await?;
        by_policy = answer.ok_or_else(|| Failure::new("`_default` needs `matchpathcon` on the host"))?;
    }
    let parts = current.iter().zip(wanted).enumerate().map(|(index, (current, wanted))| match wanted {
        Some("_default") => by_policy.get(index).unwrap_or(current),
        other => other.unwrap_or(current),
    });
    let label = parts.collect::<Vec<&str>>().join(":");
    if label != current.join(":") {
        disk.call.run_checked(command_on(&["chcon", "-h", "--", &label], path)).await?;
    }
    Ok(())
}

fn split_label(label: &str) -> Vec<String> {
    label.trim().splitn(LABEL_PARTS.len(), ':').map(String::from).collect()
}

/// The argument for `chattr`, unless the flags are right already.
fn flag_change(current: &str, wanted: &str) -> Option<String> {
    let flags = wanted.trim_start_matches(['+', '-', '=']);
    let has_all = flags.chars().all(|flag| current.contains(flag));
    let (operator, is_right) = match wanted.chars().next() {
        Some('+') => ('+', has_all),
        Some('-') => ('-', !flags.chars().any(|flag| current.contains(flag))),
        // The file system owns `e`, the flag for extents.
        _ => ('=', has_all && current.chars().all(|flag| flag == 'e' || flags.contains(flag))),
    };
    (!is_right).then(|| format!("{operator}{flags}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_change_only_when_they_differ() {
        for (current, wanted, change) in [
            ("e", "+i", Some("+i")),
            ("ie", "+i", None),
            ("ie", "-i", Some("-i")),
            ("e", "-i", None),
            ("ie", "i", None),
            ("iae", "i", Some("=i")),
        ] {
            assert_eq!(flag_change(current, wanted).as_deref(), change, "{current} {wanted}");
        }
    }
}
