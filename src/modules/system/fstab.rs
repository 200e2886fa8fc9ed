//! The lines of `/etc/fstab`.

/// The six fields: source, mount point, type, options, dump and pass.
pub struct Entry<'a>(pub [&'a str; 6]);

/// `&` needs no escape, but Ansible writes one. The backslash must stay first.
const ESCAPES: [(&str, &str); 5] = [("\\", r"\134"), (" ", r"\040"), ("\t", r"\011"), ("\n", r"\012"), ("&", r"\046")];

fn escaped(field: &str) -> String {
    ESCAPES.iter().fold(field.into(), |field, (letter, code)| field.replace(letter, code))
}

/// The meaning of a field, here or in the kernel's list of mounts.
pub fn unescaped(field: &str) -> String {
    ESCAPES.iter().rfold(field.into(), |field, (letter, code)| field.replace(code, letter))
}

/// The fields that are left out are empty.
fn fields(line: &str) -> Option<[String; 6]> {
    let mut words = line.split_whitespace().take_while(|word| !word.starts_with('#'));
    let [source, path, kind] = [words.next()?, words.next()?, words.next()?];
    let [options, dump, pass] = [(); 3].map(|()| words.next().unwrap_or_default());
    Some([source, path, kind, options, dump, pass].map(unescaped))
}

/// Swap areas share the mount point `none`, so their source tells them apart.
fn is_for(line: &str, path: &str, source: Option<&str>) -> bool {
    fields(line).is_some_and(|[own_source, own_path, kind, ..]| {
        let is_other_swap = path == "none" && kind == "swap" && source.is_some_and(|source| source != own_source);
        own_path == path && !is_other_swap
    })
}

pub fn source_of(text: &str, path: &str) -> Option<String> {
    text.lines().rfind(|line| is_for(line, path, None)).and_then(fields).map(|[source, ..]| source)
}

pub fn with(text: &str, entry: &Entry<'_>) -> String {
    let new_line = entry.0.map(escaped).join(" ") + "\n";
    let is_meant = |line: &str| is_for(line, entry.0[1], Some(entry.0[0]));
    if !text.lines().any(is_meant) {
        return text.lines().flat_map(|line| [line, "\n"]).chain([&*new_line]).collect();
    }
    let is_outdated = |line: &str| is_meant(line) && fields(line).is_some_and(|fields| fields != entry.0);
    text.split_inclusive('\n').map(|line| if is_outdated(line) { &new_line } else { line }).collect()
}

pub fn without(text: &str, path: &str, source: Option<&str>) -> String {
    text.split_inclusive('\n').filter(|line| !is_for(line, path, source)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_known_by_its_meaning() {
        let entry = Entry([r"a\040", "/b&c d", "x", "ro", "0", "0"]);
        assert_eq!(with("", &entry), "a\\134040 /b\\046c\\040d x ro 0 0\n");
        for text in [r"a\134040 /b\046c\040d x ro 0 0", r"a\134040 /b&c\040d x ro 0 0"] {
            assert_eq!(with(text, &entry), text);
            assert_eq!(without(text, "/b&c d", None), "");
        }
    }

    #[test]
    fn only_a_line_that_means_something_else_is_rewritten() {
        let text = "# a /m\na\t/m  x defaults 0 0 # why\n/s none swap sw 0 0";
        for (entry, expected) in [
            (["a", "/m", "x", "defaults", "0", "0"], text.to_owned()),
            (["b c", "/m", "x", "ro", "0", "0"], "# a /m\nb\\040c /m x ro 0 0\n/s none swap sw 0 0".into()),
            (["/t", "none", "swap", "sw", "0", "0"], format!("{text}\n/t none swap sw 0 0\n")),
        ] {
            assert_eq!(with(text, &Entry(entry)), expected);
        }
        assert_eq!(without(text, "none", Some("/t")), text);
        assert_eq!(without(text, "/m", Some("other")), "# a /m\n/s none swap sw 0 0");
    }
}
