//! Mounted disks and network shares, with their sizes.

use futures_util::future::try_join_all;
use tokio::time::timeout;

use super::{Gathered, Survey, unless_refused};
use crate::host::{Entry, HostError};
use crate::map;
use crate::modules::Call;
use crate::value::Map;

#[derive(Debug, PartialEq)]
struct Mount {
    device: String,
    path: String,
    kind: String,
    options: String,
}

pub async fn gather(survey: &Survey<'_>, call: &Call<'_>) -> Gathered {
    let (table, details, uuids) = tokio::try_join!(
        survey.text("/proc/self/mounts"),
        survey.text("/proc/self/mountinfo"),
        survey.list("/dev/disk/by-uuid"),
    )?;
    let mounts = parse(&table, &details).into_iter().map(|mount| describe(survey, call, mount, &uuids));
    Ok(map! { "mounts" => try_join_all(mounts).await? })
}

async fn describe(survey: &Survey<'_>, call: &Call<'_>, mount: Mount, uuids: &[Entry]) -> Result<Map, HostError> {
    // A share whose server is gone never answers, and the source of another mount may lie in it.
    let (space, device) = tokio::join!(
        timeout(survey.timeout, survey.host.space(&mount.path)),
        timeout(survey.timeout, survey.host.resolve(&mount.device)),
    );
    let space = space.ok().map(unless_refused).transpose()?;
    let device = device.ok().map(unless_refused).transpose()?.flatten();
    let leads_here = |link: &&Entry| {
        link.stat
            .link_target
            .as_ref()
            .zip(device.as_ref())
            .is_some_and(|(target, device)| target.file_name() == device.file_name())
    };
    let uuid = uuids.iter().find(leads_here).map_or("N/A".into(), |link| link.path.to_string_lossy());
    let mut facts = map! {
        "mount" => &mount.path,
        "device" => mount.device,
        "fstype" => mount.kind,
        "options" => mount.options,
        "dump" => 0,
        "passno" => 0,
        "uuid" => &*uuid,
    };
    match space {
        None => call.warn(format!("the size of {} is not known: it did not answer in time", mount.path)),
        Some(None) => {}
        Some(Some(space)) => facts.update(&map! {
            "size_total" => space.block_size.saturating_mul(space.blocks),
            "size_available" => space.block_size.saturating_mul(space.blocks_available),
            "block_size" => space.block_size,
            "block_total" => space.blocks,
            "block_available" => space.blocks_available,
            "block_used" => space.blocks.saturating_sub(space.blocks_available),
            "inode_total" => space.inodes,
            "inode_available" => space.inodes_available,
            "inode_used" => space.inodes.saturating_sub(space.inodes_available),
        }),
    }
    Ok(facts)
}

fn parse(table: &str, details: &str) -> Vec<Mount> {
    let bound: std::collections::HashSet<&str> = details
        .lines()
        .filter_map(|line| line.split(' ').nth(3).zip(line.split(' ').nth(4)))
        .filter_map(|(root, path)| (root != "/").then_some(path))
        .collect();
    let unescape =
        |text: &str| text.replace("\\040", " ").replace("\\011", "\t").replace("\\012", "\n").replace("\\134", "\\");
    let mount = |line: &str| {
        let [device, path, kind, options, ..] = line.split(' ').collect::<Vec<_>>()[..] else { return None };
        (device.starts_with('/') || device.contains(":/")).then(|| Mount {
            device: unescape(device),
            path: unescape(path),
            kind: kind.into(),
            options: if bound.contains(path) { format!("{options},bind") } else { options.into() },
        })
    };
    table.lines().filter_map(mount).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_disks_and_shares_and_marks_binds() {
        let table = "proc /proc proc rw 0 0\n/dev/sda1 /a\\040b ext4 rw 0 0\nnas:/x /mnt nfs ro 0 0";
        let mounts = parse(table, "1 0 8:1 /sub /a\\040b rw - ext4 /dev/sda1 rw\n2 0 0:9 / /mnt ro - nfs nas:/x ro");
        let shown: Vec<_> = mounts.iter().map(|mount| (mount.path.as_str(), mount.options.as_str())).collect();
        assert_eq!(shown, [("/a b", "rw,bind"), ("/mnt", "ro")]);
    }
}
