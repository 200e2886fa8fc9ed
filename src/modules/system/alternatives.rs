use std::collections::{BTreeMap, BTreeSet};

use super::program::{Program, one_line};
use crate::modules::files::Disk;
use crate::modules::{Arguments, Call, Change, Diff, Failure, Module, Parameter, Report, Type};

#[rustfmt::skip]
const PARAMETERS: &[Parameter] = &[
    Parameter::new("name", Type::Text, "The group, such as `editor`.").required(),
    Parameter::new("path", Type::Text, "The program that is one of its alternatives.").required(),
    Parameter::new("link", Type::Text, "The link that leads to the chosen one. A new group needs it."),
    Parameter::new("priority", Type::Int, "Its priority; 50 for a new one."),
    Parameter::new("state", Type::Text, "`selected` also chooses it, and `auto` lets priorities choose.")
        .choices(&["present", "selected", "auto", "absent"]).default("selected"),
    Parameter::new("subcommands", Type::List, "Links that follow it, each with `name`, `link` and `path`.").aliases(&["slaves"]),
    Parameter::unsupported("family", Type::Text),
];

pub static MODULE: Module = Module::new(
    "community.general.alternatives",
    "Chooses among programs that do the same job.",
    &[PARAMETERS],
    |call| Box::pin(run(call)),
);

const DEFAULT_PRIORITY: i64 = 50;

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let (args, disk) = (&call.args, Disk::of(call).await?);
    let (name, path) = (one_line(args, "name")?, &*disk.host.expand(one_line(args, "path")?).await?);
    let state = args.required_text("state")?;
    let tool = |words: &[&str]| Program::new(&["update-alternatives"]).words(words.iter().copied());
    let display = disk.host.probe(tool(&["--display", name]).0).await?.stdout_text();
    let group = Group::parse(&display, path);
    let mut steps = Vec::new();
    if state == "absent" {
        let removal = (tool(&["--remove", name, path]), format!("Remove alternative '{path}' from '{name}'."));
        steps.extend(group.priority.map(|_| removal));
    } else {
        let (priority, followers) = (args.int("priority").or(group.priority), followers(args)?);
        let has_followers = group.has_followers(&followers);
        if group.priority.is_none() || priority != group.priority || args.get("subcommands").is_some() && !has_followers
        {
            if disk.host.stat(path).await?.is_none() {
                return Err(Failure::new(format!("Specified path {path} does not exist")));
            }
            let link =
                args.text("link").or(group.link).ok_or_else(|| Failure::new(format!("'{name}' needs a link")))?;
            let install = tool(&["--install", link, name, path, &priority.unwrap_or(DEFAULT_PRIORITY).to_string()]);
            let install = followers.iter().fold(install, |install, words| install.words(["--slave"]).words(words));
            steps.push((install, format!("Install alternative '{path}' for '{name}'.")));
        }
        if state == "selected" && group.current != Some(path) {
            steps.push((tool(&["--set", name, path]), format!("Set alternative '{path}' for '{name}'.")));
        }
        if state == "auto" && group.is_manual {
            steps.push((tool(&["--auto", name]), format!("Set alternative to auto for '{name}'.")));
        }
    }
    for (program, message) in &steps {
        program.prepare(call).await?;
        call.apply(Change::default().showing(Diff::note(name, message))).await?;
    }
    Ok(Report::message(steps.into_iter().map(|(_, message)| message).collect::<Vec<_>>().join(" ")))
}

/// The link, name and path of each, as `--slave` takes them.
fn followers(args: &Arguments) -> Result<Vec<[String; 3]>, Failure> {
    let all = args.list("subcommands").iter().map(|entry| {
        Some([entry.get("link")?.to_string(), entry.get("name")?.to_string(), entry.get("path")?.to_string()])
    });
    all.collect::<Option<_>>().ok_or_else(|| Failure::invalid("each of subcommands needs a name, a link and a path"))
}

/// What `--display` says of a group and one of its alternatives, on Debian or Red Hat.
#[derive(Debug, Default, PartialEq)]
struct Group<'a> {
    is_manual: bool,
    current: Option<&'a str>,
    link: Option<&'a str>,
    /// `None` if the alternative is not installed.
    priority: Option<i64>,
    followers: BTreeSet<(&'a str, &'a str)>,
    /// By name. Red Hat does not show them.
    follower_links: BTreeMap<&'a str, &'a str>,
}

impl<'a> Group<'a> {
    fn parse(display: &'a str, path: &str) -> Self {
        let (mut group, mut is_within) = (Self::default(), false);
        for line in display.lines().map(str::trim) {
            if let Some((other, rest)) = line.split_once(" - ") {
                group.is_manual |= matches!(rest, "manual mode" | "status is manual.");
                is_within = other == path;
                if is_within {
                    group.priority = rest.rsplit(' ').next().and_then(|priority| priority.parse().ok());
                }
            } else if let Some(current) = line.strip_prefix("link currently points to ") {
                group.current = Some(current);
            } else if let Some(rest) = line.strip_prefix("link ").filter(|rest| !rest.starts_with("best version")) {
                group.link = rest.split_once(" is ").map(|(_, link)| link).or(group.link);
            } else if let Some(rest) = line.strip_prefix("slave ").or(line.strip_prefix("follower ")) {
                group.follower_links.extend(rest.split_once(" is "));
                group.followers.extend(rest.split_once(": ").filter(|(_, path)| is_within && *path != "(null)"));
            }
        }
        group
    }

    fn has_followers(&self, wanted: &[[String; 3]]) -> bool {
        wanted.iter().map(|[_, name, path]| (&**name, &**path)).collect::<BTreeSet<_>>() == self.followers
            && wanted.iter().all(|[link, name, _]| self.follower_links.get(&**name).is_none_or(|own| own == link))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_families_of_the_tool_are_read() {
        let debian = "x - manual mode\n  link best version is /b\n  link currently points to /a\n  link x is /l\n  \
                      slave y is /m\n/a - priority -5\n  slave y: /c\n/b - priority 9\n  slave y: /d\n";
        let red_hat =
            "x - status is manual.\n link currently points to /a\n/a - family f priority -5\n follower y: /c\n";
        let group = |link, follower_links| Group {
            is_manual: true,
            current: Some("/a"),
            link,
            priority: Some(-5),
            followers: [("y", "/c")].into(),
            follower_links,
        };
        assert_eq!(Group::parse(debian, "/a"), group(Some("/l"), [("y", "/m")].into()));
        assert_eq!(Group::parse(red_hat, "/a"), group(None, BTreeMap::new()));
    }
}
