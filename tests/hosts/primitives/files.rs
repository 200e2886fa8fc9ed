use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::Path;

use quorate::host::{
    Algorithm, Attributes, Content, Edit, FileKind, FileTime, Read, RefusalKind, Reply, Request, Write,
};
use quorate_agent::{Cancel, Machine};
use rustix::fs::XattrFlags;

use super::{Carrier, Cases, Place};
use crate::lab::eventually;

pub const CASES: Cases = crate::cases![
    a_replaced_file_is_a_new_one_with_the_old_attributes,
    a_failed_write_leaves_the_old_file_and_nothing_else,
    files_written_together_are_each_whole_and_leave_nothing_else,
    staged_uploads_are_private_and_are_consumed_or_discarded,
    only_new_folders_get_the_attributes,
    removal_never_goes_through_a_link_or_an_empty_path,
    links_are_replaced_without_leftovers,
    a_walk_is_sorted_and_survives_loops_and_dangling_links,
    links_resolve_as_far_as_they_exist,
    stat_and_read_answer_for_parts_of_files,
    a_reader_of_a_replaced_file_keeps_the_old_content,
    an_access_list_is_kept_under_the_new_mode,
    odd_names_and_contents_stay_data,
    text_of_any_length_stays_data,
    attributes_are_set_exactly,
    temporary_files_are_private_and_can_be_overwritten_and_moved,
];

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

fn assert_walks_like_the_agent(place: &Place) {
    let expected = Machine::new(place.path(""));
    let walk = Read::Walk { path: ".".into(), depth: None, follow: false, checksum: Some(Algorithm::Sha256) };
    let describe = |reply| match reply {
        Ok(Reply::Entries(mut entries)) => {
            // Reading changes these.
            entries.iter_mut().for_each(|entry| entry.stat.accessed = entry.stat.modified);
            format!("{entries:#?}")
        }
        other => panic!("{other:?}"),
    };
    let expected = describe(expected.serve(Request::Read(walk.clone()), &Cancel::default()));
    assert_eq!(describe(place.read(walk)), expected);
}

fn a_replaced_file_is_a_new_one_with_the_old_attributes(place: &Place) {
    place.put("file", "old");
    fs::hard_link(place.path("file"), place.path("old")).unwrap();
    // These two need root, and a file system with extended attributes.
    let _ = std::os::unix::fs::chown(place.path("file"), Some(12), Some(34));
    // With BusyBox, a file that has two names loses them, with a warning.
    if place.carrier != Carrier::BusyBox {
        let _ = rustix::fs::setxattr(place.path("file"), "user.note", b"kept", XattrFlags::empty());
    }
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

fn a_failed_write_leaves_the_old_file_and_nothing_else(place: &Place) {
    place.put("file", "old");
    place.put("folder/inside", "");
    let missing = place.write(replace("file", Content::CopyOf("missing".into()), Attributes::default()));
    assert_eq!(missing.unwrap_err().kind, RefusalKind::NotFound);
    place.write(replace("file", Content::CopyOf("folder".into()), Attributes::default())).unwrap_err();
    place.write(replace("folder", Content::Bytes(b"new".into()), Attributes::default())).unwrap_err();
    assert_eq!((place.text("file"), place.names()), ("old".into(), vec!["file".into(), "folder".into()]));
}

fn files_written_together_are_each_whole_and_leave_nothing_else(place: &Place) {
    place.put("source", "copied");
    place.put("folder/old", "old");
    fs::set_permissions(place.path("folder/old"), fs::Permissions::from_mode(0o604)).unwrap();
    let file = |path: &str, content, attributes| Edit { path: path.into(), content: Some(content), attributes };
    let private = Edit { path: "source".into(), content: None, attributes: Attributes::mode(0o600) };
    let new = || file("new", Content::Bytes(b"new".into()), Attributes::mode(0o640));
    let copy = |source: &str| file("folder/old", Content::CopyOf(source.into()), Attributes::default());

    let refusal = place.write(Write::Edits(vec![new(), copy("missing")])).unwrap_err();
    assert_eq!((refusal.kind, place.text("folder/old")), (RefusalKind::NotFound, "old".into()));
    place.write(Write::Edits(vec![new(), private, copy("source")])).unwrap();
    assert_eq!([place.text("new"), place.text("folder/old")], ["new", "copied"]);
    assert_eq!(["new", "folder/old", "source"].map(|name| mode(place, name)), [0o640, 0o604, 0o600]);
    assert_eq!(walk(place, None, false), "folder folder/old new source");
}

fn staged_uploads_are_private_and_are_consumed_or_discarded(place: &Place) {
    place.put("folder/theirs", "log ");
    for (path, bytes) in [("used", "a"), ("used", "b"), ("abandoned", "c"), ("folder/theirs", "line")] {
        place.write(Write::Append { path: path.into(), bytes: bytes.into() }).unwrap();
    }
    assert_eq!(mode(place, "used"), 0o600);
    place.write(replace("folder/file", Content::Staged("used".into()), Attributes::mode(0o640))).unwrap();
    let prefix = quorate_agent::protocol::SCRATCH_PREFIX.into();
    let scratch =
        place.write(Write::Temporary { parent: Some(".".into()), prefix, suffix: "".into(), directory: true });
    let Ok(Reply::Path(scratch)) = scratch else { panic!("no path") };
    fs::write(scratch.join("inside"), "").unwrap();
    place.close();
    eventually("the upload is discarded", || !place.path("abandoned").exists() && !scratch.exists());
    assert_eq!((place.text("folder/file"), mode(place, "folder/file")), ("ab".into(), 0o640));
    assert_eq!((place.names(), place.text("folder/theirs")), (vec!["folder".into()], "log line".into()));
}

fn only_new_folders_get_the_attributes(place: &Place) {
    place.put("old/file", "");
    let before = mode(place, "old");
    place.write(Write::Directory { path: "old/a/b/".into(), attributes: Attributes::mode(0o2771) }).unwrap();
    assert_eq!(["old", "old/a", "old/a/b"].map(|name| mode(place, name)), [before, 0o2771, 0o2771]);
    place.write(Write::Directory { path: "old/file".into(), attributes: Attributes::default() }).unwrap_err();
}

fn removal_never_goes_through_a_link_or_an_empty_path(place: &Place) {
    place.put("folder/file", "kept");
    symlink("folder", place.path("link")).unwrap();
    for path in ["link/", "", "missing", "folder/file/below"] {
        place.write(Write::Remove { path: path.into() }).unwrap();
    }
    assert_eq!((place.names(), place.text("folder/file")), (vec!["folder".into()], "kept".into()));
}

fn links_are_replaced_without_leftovers(place: &Place) {
    place.put("file", "text");
    for (path, target, hard) in
        [("soft", "x", false), ("soft", "file", false), ("hard", "file", true), ("hard", "file", true)]
    {
        place.write(Write::Link { path: path.into(), target: target.into(), hard }).unwrap();
    }
    assert_eq!(place.names(), ["file", "hard", "soft"]);
    assert_eq!((place.text("soft"), fs::metadata(place.path("hard")).unwrap().nlink()), ("text".into(), 2));
}

fn a_walk_is_sorted_and_survives_loops_and_dangling_links(place: &Place) {
    place.put("b/c/file", "");
    for (target, name) in [("..", "b/up"), ("nowhere", "a"), ("b/c", "d"), ("e", "e")] {
        symlink(target, place.path(name)).unwrap();
    }
    assert_eq!(walk(place, Some(1), false), "a b d e");
    assert_eq!(walk(place, None, false), "a b b/c b/c/file b/up d e");
    assert_eq!(walk(place, None, true), "a b b/c b/c/file b/up d d/file e");
    for path in ["a", "b/c/file"] {
        let refused = place.read(Read::Walk { path: path.into(), depth: None, follow: false, checksum: None });
        assert_eq!(refused.unwrap_err().kind, RefusalKind::NotFound);
    }
}

fn links_resolve_as_far_as_they_exist(place: &Place) {
    place.put("real/deep/file", "");
    for (target, name) in [("real/deep", "link"), ("link/../new", "dangling"), ("loop", "loop")] {
        symlink(target, place.path(name)).unwrap();
    }
    let Ok(Reply::Path(resolved)) = place.read(Read::Resolve { path: "dangling/x".into() }) else { panic!("no path") };
    assert_eq!(resolved, place.path("real").canonicalize().unwrap().join("new/x"));
    place.read(Read::Resolve { path: "loop".into() }).unwrap_err();
}

fn stat_and_read_answer_for_parts_of_files(place: &Place) {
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
    symlink("file", place.path("link")).unwrap();
    symlink("missing", place.path("dangling")).unwrap();
    let paths = ["file", "missing", "link", "dangling"].map(Into::into).into();
    let Ok(Reply::Stats(stats)) = place.read(Read::Stats { paths, follow: true, checksum: Some(Algorithm::Crc32) })
    else {
        panic!("no stats")
    };
    let file = || Some((FileKind::File, Some("352441c2".into())));
    let stats: Vec<_> = stats.into_iter().map(|stat| stat.map(|stat| (stat.kind, stat.checksum))).collect();
    assert_eq!(stats, [file(), None, file(), Some((FileKind::Link, None))]);
    let part = place.read(Read::File { path: "file".into(), offset: 1, limit: 1 });
    assert!(matches!(part, Ok(Reply::Bytes(bytes)) if bytes == b"b"));
}

fn a_reader_of_a_replaced_file_keeps_the_old_content(place: &Place) {
    place.put("file", "old");
    let reader = fs::File::open(place.path("file")).unwrap();
    place.write(replace("file", Content::Bytes(b"new".into()), Attributes::default())).unwrap();
    assert_eq!([place.text("file"), std::io::read_to_string(reader).unwrap()], ["new", "old"]);
}

fn an_access_list_is_kept_under_the_new_mode(place: &Place) {
    const NAME: &str = "system.posix_acl_access";
    // The kernel's form of: user::rw-, user:12:rw-, group::---, mask, other::---.
    let list = |mask: u8| {
        let entries =
            [(0x01, 6, u32::MAX), (0x02, 6, 12), (0x04, 0, u32::MAX), (0x10, mask, u32::MAX), (0x20, 0, u32::MAX)];
        let entries = entries.map(|(tag, permissions, id)| [[tag, 0, permissions, 0], id.to_le_bytes()].concat());
        [vec![2, 0, 0, 0], entries.concat()].concat()
    };
    place.put("file", "old");
    rustix::fs::setxattr(place.path("file"), NAME, &list(6), XattrFlags::empty()).unwrap();
    for (attributes, mask) in [(Attributes::default(), 6), (Attributes::mode(0o640), 4)] {
        place.write(replace("file", Content::Bytes(b"new".into()), attributes)).unwrap();
        let mut kept = list(0);
        rustix::fs::getxattr(place.path("file"), NAME, &mut kept[..]).unwrap();
        assert_eq!((kept, place.text("file"), place.names()), (list(mask), "new".into(), vec!["file".into()]));
    }
}

fn odd_names_and_contents_stay_data(place: &Place) {
    let bytes: Vec<u8> = (0..=255).cycle().take(70_000).collect();
    let names = [&b"-rf"[..], b"a b\n", b"'\"$(touch x)`\\", b"*", b".\xff\x81", b"..."].map(OsStr::from_bytes);
    for name in names {
        let (path, content) = (Path::new(name).join(name), Content::Bytes(bytes.clone()));
        place.write(Write::Directory { path: name.into(), attributes: Attributes::default() }).unwrap();
        place.write(Write::File { path, content, attributes: Attributes::default() }).unwrap();
        place.write(Write::Link { path: Path::new(name).join("\x01"), target: name.into(), hard: false }).unwrap();
        let read = place.read(Read::File { path: Path::new(name).join("\x01"), offset: 0, limit: u64::MAX });
        assert!(matches!(read, Ok(Reply::Bytes(read)) if read == bytes), "{name:?}");
    }
    assert_walks_like_the_agent(place);
    place.read(Read::File { path: "a\0b".into(), offset: 0, limit: 1 }).unwrap_err();
    for name in names {
        place.write(Write::Remove { path: name.into() }).unwrap();
    }
    assert_eq!(place.names(), [""; 0]);
}

/// The shell has cheaper ways for what is short and plain.
fn text_of_any_length_stays_data(place: &Place) {
    for length in [0, 1, 570, 1140, 1710, 1711, 4000] {
        let text: String = "-n '\"$(touch x)`\\c %s!\t*.\n".chars().cycle().take(length).collect();
        let name = format!(" {length} '*' ");
        place.write(replace(&name, Content::Bytes(text.clone().into()), Attributes::default())).unwrap();
        let read = place.runtime.block_on(place.host.observer().read_text(&name)).unwrap();
        assert_eq!((place.text(&name), read), (text.clone(), Some(text.clone())));
        symlink(format!("{}/", text.replace('\n', "")), place.path(&format!("link{length}"))).unwrap();
    }
    assert_walks_like_the_agent(place);
    place.runtime.block_on(place.host.observer().read(".")).unwrap_err();
}

fn attributes_are_set_exactly(place: &Place) {
    place.write(Write::Directory { path: "folder".into(), attributes: Attributes::mode(0o2775) }).unwrap();
    symlink("folder", place.path("link")).unwrap();
    let modified = Some(FileTime { seconds: 1_000_000_000, nanoseconds: 0 });
    for (mode, follow) in [(0o750, true), (0o700, false)] {
        let attributes = Attributes { modified, ..Attributes::mode(mode) };
        place.write(Write::Attributes { path: "link".into(), follow, attributes }).unwrap();
    }
    let times = ["folder", "link"].map(|name| fs::symlink_metadata(place.path(name)).unwrap().mtime());
    assert_eq!((mode(place, "folder"), times), (0o750, [1_000_000_000; 2]));
    let missing = Write::Attributes { path: "missing".into(), follow: true, attributes: Attributes::mode(0o600) };
    assert_eq!(place.write(missing).unwrap_err().kind, RefusalKind::NotFound);
}

fn temporary_files_are_private_and_can_be_overwritten_and_moved(place: &Place) {
    let temporary =
        Write::Temporary { parent: Some(".".into()), prefix: "-".into(), suffix: "".into(), directory: false };
    let Ok(Reply::Path(path)) = place.write(temporary) else { panic!("no path") };
    place.write(Write::Overwrite { path: path.clone(), bytes: b"text".into() }).unwrap();
    place.write(Write::Rename { from: path.clone(), to: "moved".into() }).unwrap();
    assert_eq!(place.write(Write::Overwrite { path, bytes: vec![] }).unwrap_err().kind, RefusalKind::NotFound);
    assert_eq!(
        (place.names(), place.text("moved"), mode(place, "moved")),
        (vec!["moved".into()], "text".into(), 0o600)
    );
    let space = place.read(Read::Space { path: ".".into() });
    assert!(
        matches!(space, Ok(Reply::Space(space)) if space.blocks == rustix::fs::statvfs(place.path("")).unwrap().f_blocks)
    );
}
