use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

use quorate_agent::protocol::{Algorithm, Attributes, Content, FileKind, Read, RefusalKind, Reply, Write};
use rustix::fs::XattrFlags;

use crate::Place;

fn replace(path: &str, content: Content, attributes: Attributes) -> Write {
    Write::File { path: path.into(), content, attributes }
}

fn mode(place: &Place, name: &str) -> u32 {
    fs::metadata(place.path(name)).unwrap().mode() & 0o7777
}

fn walk(place: &Place, depth: Option<u32>, follow: bool) -> String {
    let Ok(Reply::Entries(entries)) = place.read(Read::Walk { path: ".".into(), depth, follow, checksum: None }) else {
        panic!("no entries")
    };
    entries.iter().map(|entry| entry.path.to_str().unwrap()).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_replaced_file_is_a_new_one_with_the_old_attributes() {
    let place = Place::new();
    place.put("file", "old");
    fs::hard_link(place.path("file"), place.path("old")).unwrap();
    // These two need root, and a file system with extended attributes.
    let _ = std::os::unix::fs::chown(place.path("file"), Some(12), Some(34));
    let _ = rustix::fs::setxattr(place.path("file"), "user.note", b"kept", XattrFlags::empty());
    fs::set_permissions(place.path("file"), fs::Permissions::from_mode(0o4750)).unwrap();

    place.write(replace("file", Content::Bytes(b"new".into()), Attributes::default())).unwrap();
    let attributes = |name| {
        let (metadata, mut note) = (fs::metadata(place.path(name)).unwrap(), [0; 4]);
        let _ = rustix::fs::getxattr(place.path(name), "user.note", &mut note);
        (metadata.uid(), metadata.gid(), metadata.mode(), note)
    };
    assert_eq!(attributes("file"), attributes("old"));
    assert_eq!([place.text("file"), place.text("old")], ["new", "old"]);
    assert_eq!(place.names(), ["file", "old"]);
}

#[test]
fn a_failed_write_leaves_the_old_file_and_nothing_else() {
    let place = Place::new();
    place.put("file", "old");
    place.put("folder/inside", "");
    let missing = place.write(replace("file", Content::CopyOf("missing".into()), Attributes::default()));
    assert_eq!(missing.unwrap_err().kind, RefusalKind::NotFound);
    place.write(replace("file", Content::CopyOf("folder".into()), Attributes::default())).unwrap_err();
    place.write(replace("folder", Content::Bytes(b"new".into()), Attributes::default())).unwrap_err();
    assert_eq!((place.text("file"), place.names()), ("old".into(), vec!["file".into(), "folder".into()]));
}

#[test]
fn staged_uploads_are_private_and_are_consumed_or_discarded() {
    let place = Place::new();
    place.put("folder/theirs", "log ");
    for (path, bytes) in [("used", "a"), ("used", "b"), ("abandoned", "c"), ("folder/theirs", "line")] {
        place.write(Write::Append { path: path.into(), bytes: bytes.into() }).unwrap();
    }
    assert_eq!(mode(&place, "used"), 0o600);
    place.write(replace("folder/file", Content::Staged("used".into()), Attributes::mode(0o640))).unwrap();
    place.machine.discard_staged();
    assert_eq!((place.text("folder/file"), mode(&place, "folder/file")), ("ab".into(), 0o640));
    assert_eq!((place.names(), place.text("folder/theirs")), (vec!["folder".into()], "log line".into()));
}

#[test]
fn only_new_folders_get_the_attributes() {
    let place = Place::new();
    place.put("old/file", "");
    let before = mode(&place, "old");
    place.write(Write::Directory { path: "old/a/b/".into(), attributes: Attributes::mode(0o2771) }).unwrap();
    assert_eq!(["old", "old/a", "old/a/b"].map(|name| mode(&place, name)), [before, 0o2771, 0o2771]);
    place.write(Write::Directory { path: "old/file".into(), attributes: Attributes::default() }).unwrap_err();
}

#[test]
fn removal_never_goes_through_a_link_or_an_empty_path() {
    let place = Place::new();
    place.put("folder/file", "kept");
    symlink("folder", place.path("link")).unwrap();
    for path in ["link/", "", "missing", "folder/file/below"] {
        place.write(Write::Remove { path: path.into() }).unwrap();
    }
    assert_eq!((place.names(), place.text("folder/file")), (vec!["folder".into()], "kept".into()));
}

#[test]
fn links_are_replaced_without_leftovers() {
    let place = Place::new();
    place.put("file", "text");
    for (path, target, hard) in
        [("soft", "x", false), ("soft", "file", false), ("hard", "file", true), ("hard", "file", true)]
    {
        place.write(Write::Link { path: path.into(), target: target.into(), hard }).unwrap();
    }
    assert_eq!(place.names(), ["file", "hard", "soft"]);
    assert_eq!((place.text("soft"), fs::metadata(place.path("hard")).unwrap().nlink()), ("text".into(), 2));
}

#[test]
fn a_walk_is_sorted_and_survives_loops_and_dangling_links() {
    let place = Place::new();
    place.put("b/c/file", "");
    for (target, name) in [("..", "b/up"), ("nowhere", "a"), ("b/c", "d"), ("e", "e")] {
        symlink(target, place.path(name)).unwrap();
    }
    assert_eq!(walk(&place, Some(1), false), "a b d e");
    assert_eq!(walk(&place, None, false), "a b b/c b/c/file b/up d e");
    assert_eq!(walk(&place, None, true), "a b b/c b/c/file b/up d d/file e");
}

#[test]
fn links_resolve_as_far_as_they_exist() {
    let place = Place::new();
    place.put("real/deep/file", "");
    for (target, name) in [("real/deep", "link"), ("link/../new", "dangling"), ("loop", "loop")] {
        symlink(target, place.path(name)).unwrap();
    }
    let Ok(Reply::Path(resolved)) = place.read(Read::Resolve { path: "dangling/x".into() }) else { panic!("no path") };
    assert_eq!(resolved, place.path("real").canonicalize().unwrap().join("new/x"));
    place.read(Read::Resolve { path: "loop".into() }).unwrap_err();
}

#[test]
fn stat_and_read_answer_for_parts_of_files() {
    let place = Place::new();
    place.put("file", "abc");
    let stat = |path: &str| match place.read(Read::Stat {
        path: path.into(),
        follow: true,
        checksum: Some(Algorithm::Sha1),
    }) {
        Ok(Reply::Stat(stat)) => stat.map(|stat| (stat.kind, stat.checksum)),
        other => panic!("{other:?}"),
    };
    assert_eq!(stat("file"), Some((FileKind::File, Some("a9993e364706816aba3e25717850c26c9cd0d89d".into()))));
    assert_eq!((stat("."), stat("file/below")), (Some((FileKind::Directory, None)), None));
    let part = place.read(Read::File { path: "file".into(), offset: 1, limit: 1 });
    assert!(matches!(part, Ok(Reply::Bytes(bytes)) if bytes == b"b"));
}

#[test]
fn an_access_list_is_kept_under_the_new_mode() {
    const NAME: &str = "system.posix_acl_access";
    // The kernel's form of: user::rw-, user:12:rw-, group::---, mask, other::---.
    let list = |mask: u8| {
        let entries =
            [(0x01, 6, u32::MAX), (0x02, 6, 12), (0x04, 0, u32::MAX), (0x10, mask, u32::MAX), (0x20, 0, u32::MAX)];
        let entries = entries.map(|(tag, permissions, id)| [[tag, 0, permissions, 0], id.to_le_bytes()].concat());
        [vec![2, 0, 0, 0], entries.concat()].concat()
    };
    let place = Place::new();
    place.put("file", "old");
    rustix::fs::setxattr(place.path("file"), NAME, &list(6), XattrFlags::empty()).unwrap();
    for (attributes, mask) in [(Attributes::default(), 6), (Attributes::mode(0o640), 4)] {
        place.write(replace("file", Content::Bytes(b"new".into()), attributes)).unwrap();
        let mut kept = list(0);
        rustix::fs::getxattr(place.path("file"), NAME, &mut kept[..]).unwrap();
        assert_eq!(kept, list(mask));
    }
}
