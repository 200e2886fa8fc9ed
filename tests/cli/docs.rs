//! The manual's examples. Sessions that start in the demo are run, in a copy, and must print what they show.

use std::path::{Path, PathBuf};

use fancy_regex::Regex;

use crate::project::Project;

fn pages() -> impl Iterator<Item = (PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let docs = root.join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let all = docs.chain(["README.md", "CONTRIBUTING.md"].map(|name| root.join(name)));
    all.filter(|path| path.extension().is_some_and(|ending| ending == "md")).map(|path| {
        let text = std::fs::read_to_string(&path).unwrap();
        (path, text)
    })
}

pub fn blocks<'a>(page: &'a str, language: &str) -> impl Iterator<Item = &'a str> {
    page.split("```").skip(1).step_by(2).filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

/// A line of three dots stands for any lines. Times and the padding of banners may differ.
fn matches(shown: &str, printed: &str) -> bool {
    let loose = Regex::new(r"(?m)(?<=in )[\d.]+ s| \*+$| +$").unwrap();
    let [shown, printed] = [shown, printed].map(|text| format!("{}\n", loose.replace_all(text, "").trim_matches('\n')));
    let parts: Vec<_> = shown.split("...\n").map(|part| fancy_regex::escape(part).into_owned()).collect();
    Regex::new(&format!(r"(?s)\A{}\z", parts.join(".*"))).unwrap().is_match(&printed).unwrap()
}

#[test]
fn sessions_print_what_the_pages_show() {
    let mut count = 0;
    for (path, page) in pages().filter(|(_, page)| page.contains("$ cd examples/demo")) {
        let project = Project::new(&[
            ("examples/demo/hosts", include_str!("../../examples/demo/hosts")),
            ("examples/demo/roll.yml", include_str!("../../examples/demo/roll.yml")),
        ]);
        let mut folder = ".".to_owned();
        for step in blocks(&page, "console").flat_map(|block| block.strip_prefix("$ ").unwrap().split("\n$ ")) {
            let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
            let printed = project.run(&format!("cd {folder} && exec 2>&1; {command}\npwd")).stdout;
            let (printed, now) = printed.trim_end().rsplit_once('\n').unwrap_or(("", printed.trim_end()));
            let printed = printed.replace(project.path("").to_str().unwrap(), "/home/me/quorate/");
            assert!(matches(shown, &printed), "{}: $ {command}\n{printed}", path.display());
            (folder, count) = (now.to_owned(), count + 1);
        }
    }
    assert!(count >= 10, "only {count} commands were found");
}

/// These need hosts, or a project of the reader's. The arguments of `galaxy` are not ours to judge.
#[test]
fn other_commands_are_understood() {
    let project = Project::new(&[]);
    for (path, page) in pages() {
        let typed = blocks(&page, "console").flat_map(str::lines).filter_map(|line| line.strip_prefix("$ "));
        let lines = blocks(&page, "sh").flat_map(str::lines).chain(typed);
        for line in lines.filter(|line| line.starts_with("quorate ") && !line.starts_with("quorate galaxy")) {
            let words = line.split(' ').take_while(|word| !word.starts_with(['#', '>', '|', '\\', '<']));
            let outcome = project.run(&format!("{} --help", words.collect::<Vec<_>>().join(" ")));
            assert_eq!(outcome.code, 0, "{}: {line}\n{}", path.display(), outcome.stderr);
        }
    }
}

/// The other YAML is settings of k3s, which `tests/hosts/workflows.rs` previews on a cluster.
#[test]
fn playbooks_load_and_need_no_python() {
    let mut count = 0;
    for (path, page) in pages() {
        for playbook in blocks(&page, "yaml").filter(|block| block.starts_with("- ")) {
            let project = Project::new(&[("site.yml", playbook), ("hosts", "[web]\na\n[server]\nb")]);
            let needs = project.run("quorate check site.yml -i hosts").text();
            assert!(needs.contains(" 0 Python, 0 unsupported"), "{}: {needs}", path.display());
            count += 1;
        }
    }
    assert!(count >= 2, "only {count} playbooks were found");
}

#[test]
fn links_lead_somewhere() {
    let link = Regex::new(r"\]\((?!https?:)([^)#\s]*)(?:#([^)]+))?\)").unwrap();
    for (path, page) in pages() {
        let prose: String = page.split("```").step_by(2).collect();
        for found in link.captures_iter(prose.as_str()).map(Result::unwrap) {
            let target = if found[1].is_empty() { path.clone() } else { path.with_file_name(&found[1]) };
            assert!(target.exists(), "{}: {}", path.display(), &found[0]);
            if let Some(anchor) = found.get(2) {
                let slug = |line: &str| {
                    let title = line.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
                    title.replace(|character: char| !character.is_alphanumeric() && !"-_".contains(character), "")
                };
                let text = std::fs::read_to_string(&target).unwrap();
                let is_there = text.lines().any(|line| line.starts_with('#') && slug(line) == anchor.as_str());
                assert!(is_there, "{}: {}", path.display(), &found[0]);
            }
        }
    }
}
