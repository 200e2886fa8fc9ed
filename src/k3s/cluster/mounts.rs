//! Which folders other machines may share.

use std::path::Path;

const NETWORKED: &[&str] = &[
    "9p", "afs", "autofs", "beegfs", "ceph", "cifs", "gfs2", "gpfs", "lustre", "nfs", "nfs4", "ocfs2", "smb3",
    "vboxsf", "virtiofs",
];

/// `table` is the text of `/proc/self/mounts`, and `path` is resolved.
pub fn is_networked(table: &str, path: &Path) -> bool {
    let escaped = ['\\', ' ', '\t', '\n'].iter().fold(path.display().to_string(), |path, special| {
        path.replace(*special, &format!("\\{:03o}", u32::from(*special)))
    });
    let mounts = table.lines().filter_map(|line| {
        let mut fields = line.split(' ').skip(1);
        fields.next().zip(fields.next())
    });
    // Of several on one folder, this gives the last, which hides the others.
    let holders = mounts.filter(|(point, _)| Path::new(&escaped).starts_with(point));
    let holder = holders.max_by_key(|(point, _)| point.len());
    // FUSE does not tell where its files are, and most of its kinds are remote.
    holder.is_some_and(|(_, kind)| {
        NETWORKED.contains(&kind) || kind.split('.').next() == Some("fuse") && kind != "fuse.fuse-overlayfs"
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_is_judged_by_the_mount_that_holds_it() {
        let table = "/dev/a / ext4 rw 0 0\nnas:/x /k3s/storage nfs4 rw 0 0\nb:/ /my\\040nas fuse.sshfs rw 0 0\n\
                     /dev/b /my\\040nas/local xfs rw 0 0\n";
        for (path, expected) in [
            ("/k3s/storage", true),
            ("/k3s/storage2", false),
            ("/k3s", false),
            ("/my nas/k3s/agent", true),
            ("/my nas/local/agent", false),
        ] {
            assert_eq!(is_networked(table, Path::new(path)), expected, "{path}");
        }
    }
}
