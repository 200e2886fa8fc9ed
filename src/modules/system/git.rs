use std::path::Path;

use super::program::Program;
use crate::modules::files::Disk;
use crate::modules::process::words;
use crate::modules::{Arguments, Call, Change, Diff, Failure, Module, Parameter, Report, Type};

#[rustfmt::skip]
const PARAMETERS: &[Parameter] = &[
    Parameter::new("repo", Type::Text, "The repository's address.").aliases(&["name"]).required(),
    Parameter::new("dest", Type::Text, "The folder of the checkout. Required unless `clone` is false."),
    Parameter::new("version", Type::Text, "A branch, a tag or a commit. `HEAD` keeps a checkout on its branch.").default("HEAD"),
    Parameter::new("remote", Type::Text, "The name of the remote.").default("origin"),
    Parameter::new("refspec", Type::Text, "One more refspec to fetch."),
    Parameter::new("depth", Type::Int, "Fetch only this many commits."),
    Parameter::new("single_branch", Type::Bool, "Clone only the branch of `version`.").default("false"),
    Parameter::new("recursive", Type::Bool, "Check out submodules.").default("true"),
    Parameter::new("clone", Type::Bool, "Clone if there is no checkout.").default("true"),
    Parameter::new("update", Type::Bool, "Update a checkout that exists.").default("true"),
    Parameter::new("force", Type::Bool, "Discard changes to tracked files.").default("false"),
    Parameter::new("executable", Type::Text, "The program to run.").default("git"),
    Parameter::new("key_file", Type::Text, "A private SSH key on the host."),
    Parameter::new("ssh_opts", Type::Text, "More options for `ssh`."),
    Parameter::new("accept_hostkey", Type::Bool, "Accept any SSH host key.").default("false"),
    Parameter::new("accept_newhostkey", Type::Bool, "Accept the key of a host that is not known yet.").default("false"),
    Parameter::new("umask", Type::Any, "The umask to run with, in octal."),
    Parameter::unsupported("bare", Type::Bool).default("false"),
    Parameter::unsupported("track_submodules", Type::Bool).default("false"),
    Parameter::unsupported("verify_commit", Type::Bool).default("false"),
    Parameter::unsupported("gpg_allowlist", Type::List).default(""),
    Parameter::unsupported("reference", Type::Text),
    Parameter::unsupported("separate_git_dir", Type::Text),
    Parameter::unsupported("archive", Type::Text),
    Parameter::unsupported("archive_prefix", Type::Text),
];

pub static MODULE: Module =
    Module::new("ansible.builtin.git", "Checks out a version of a Git repository.", &[PARAMETERS], |call| {
        Box::pin(run(call))
    });

/// What `version` is, by the remote's account.
#[derive(Debug, PartialEq, Eq)]
enum Revision {
    Branch {
        name: String,
        commit: String,
    },
    Tag {
        name: String,
        commit: String,
    },
    /// Neither, so presumably a commit.
    Other(String),
}

/// Of a checkout that exists.
#[derive(Default)]
struct State {
    head: Option<String>,
    /// The one that is checked out, or else the remote's default as the checkout remembers it.
    branch: Option<String>,
    has_edits: bool,
    address: Option<String>,
}

struct Checkout<'a> {
    disk: &'a Disk<'a>,
    args: &'a Arguments,
    /// Outside the checkout.
    program: Program,
    repo: String,
    remote: &'a str,
    dest: String,
}

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let disk = Disk::of(call).await?;
    let checkout = Checkout::of(&disk).await?;
    let exists = !checkout.dest.is_empty() && disk.host.stat(Path::new(&checkout.dest).join(".git")).await?.is_some();
    if exists && !call.args.flag("update") {
        let head = checkout.head().await?;
        return Ok(Report::default().with("before", head.clone()).with("after", head));
    }
    let state = async { if exists { checkout.state().await } else { Ok(State::default()) } };
    let version = call.args.required_text("version")?;
    let (State { head: before, branch, has_edits, address }, revision) =
        tokio::try_join!(state, checkout.ask_remote(version))?;
    let revision = match (branch.filter(|_| version == "HEAD"), &revision) {
        (Some(own), Revision::Branch { name, .. }) if own != *name && before.is_some() => checkout.tip_of(own).await?,
        _ => revision,
    };
    let mut report = Report::default().with("before", before.clone());
    let is_dry = call.check_mode() || !exists && !call.args.flag("clone");
    if exists {
        if has_edits {
            checkout.discard_edits().await?;
            if !is_dry {
                report = report.with("msg", checkout.edits_exist());
            }
        }
        report = report.with("remote_url_changed", checkout.point_remote(address).await?);
    }
    if !is_dry {
        if exists {
            checkout.fetch(&revision).await?
        } else {
            checkout.create(&revision).await?
        }
        checkout.switch(&revision).await?;
        if checkout.update_submodules().await? {
            report = report.with("submodules_changed", true);
        }
    }
    let after = match revision {
        _ if !is_dry => checkout.head().await?,
        Revision::Branch { commit, .. } | Revision::Tag { commit, .. } => Some(commit),
        Revision::Other(text) => before.clone().filter(|before| before.starts_with(&text)).or(Some(text)),
    };
    if before != after {
        let [from, to] =
            [&before, &after].map(|commit| commit.as_ref().map(|commit| format!("{commit}\n")).unwrap_or_default());
        call.apply(Change::default().showing(Diff::of_text(&checkout.dest, from, to))).await?;
    }
    Ok(report.with("after", after))
}

impl<'a> Checkout<'a> {
    async fn of(disk: &'a Disk<'a>) -> Result<Self, Failure> {
        let args = &disk.call.args;
        args.at_most_one_of(
            &["accept_hostkey", "accept_newhostkey"].into_iter().filter(|name| args.flag(name)).collect::<Vec<_>>(),
        )?;
        if let Some(name) = ["repo", "version", "remote", "refspec"]
            .iter()
            .find(|name| args.text(name).is_some_and(|text| text.starts_with('-')))
        {
            return Err(Failure::invalid(format!("{name} must not start with a minus")));
        }
        let dest = disk.optional_path("dest").await?.unwrap_or_default().display().to_string();
        if dest.is_empty() && args.flag("clone") {
            return Err(Failure::invalid("the destination directory must be specified unless clone=no"));
        }
        let given = args.required_text("repo")?;
        crate::secrets::password_in(given).into_iter().for_each(|password| disk.call.conceal(password));
        // Git ignores `depth` for a plain path.
        let repo = if given.starts_with(['/', '~']) {
            format!("file://{}", disk.host.expand(given).await?)
        } else {
            given.into()
        };
        let mut program = Program::under_umask(args)?.words([disk.path("executable").await?.to_string_lossy()]);
        program = program.variable("GIT_TERMINAL_PROMPT", "0").variable("GIT_OPTIONAL_LOCKS", "0");
        let ssh = Program::new(&["ssh"])
            .words(words::split(args.text("ssh_opts").unwrap_or_default())?)
            .option("-i", disk.optional_path("key_file").await?.as_ref().map(|path| path.display()))
            .option("-o", args.get("key_file").map(|_| "IdentitiesOnly=yes"))
            .switches(
                args,
                &[
                    ("accept_hostkey", "-oStrictHostKeyChecking=no"),
                    ("accept_newhostkey", "-oStrictHostKeyChecking=accept-new"),
                ],
            );
        if ssh.0.argv.len() > 1 {
            program = program.variable("GIT_SSH_COMMAND", &words::join(&ssh.words(["-oBatchMode=yes"]).0.argv)?);
        }
        Ok(Self { disk, args, program, repo, remote: args.required_text("remote")?, dest })
    }

    fn git(&self, words: &[&str]) -> Program {
        self.program.clone().words(["-C", &self.dest]).words(words.iter().copied())
    }

    async fn answer(&self, words: &[&str]) -> Result<Option<String>, Failure> {
        let output = self.disk.host.probe(self.git(words).0).await?;
        Ok(output.succeeded().then(|| output.stdout_text().trim().to_owned()))
    }

    async fn head(&self) -> Result<Option<String>, Failure> {
        self.answer(&["rev-parse", "--verify", "HEAD"]).await
    }

    async fn state(&self) -> Result<State, Failure> {
        let status = self.git(&["status", "--porcelain", "--untracked-files=no"]);
        let setting = ["config", "--get", &format!("remote.{}.url", self.remote)];
        let (head, branch, edits, address) =
            tokio::try_join!(self.head(), self.branch(), status.read(&self.disk.host), self.answer(&setting))?;
        Ok(State { head, branch, has_edits: !edits.is_empty(), address })
    }

    async fn branch(&self) -> Result<Option<String>, Failure> {
        let tracked = format!("refs/remotes/{}/", self.remote);
        for (link, prefix) in [("HEAD", "refs/heads/"), (&format!("{tracked}HEAD"), &tracked)] {
            if let Some(target) = self.answer(&["symbolic-ref", "--quiet", link]).await? {
                return Ok(target.strip_prefix(prefix).map(String::from));
            }
        }
        Ok(None)
    }

    /// A branch that the remote has dropped stays where it was last seen.
    async fn tip_of(&self, name: String) -> Result<Revision, Failure> {
        if let found @ Revision::Branch { .. } = self.ask_remote(&name).await? {
            return Ok(found);
        }
        let problem = format!("{} is on the branch {name}, which the remote lacks; give a version", self.dest);
        let last_seen =
            self.answer(&["rev-parse", "--verify", &format!("refs/remotes/{}/{name}", self.remote)]).await?;
        let commit = last_seen.ok_or_else(|| Failure::new(&problem))?;
        self.disk.call.warn(problem);
        Ok(Revision::Branch { name, commit })
    }

    async fn ask_remote(&self, version: &str) -> Result<Revision, Failure> {
        let patterns = [version.into(), format!("{version}^{{}}")];
        let listing = self
            .program
            .clone()
            .words(["ls-remote", "--symref", &self.repo])
            .words(patterns)
            .read(&self.disk.host)
            .await?;
        Ok(revision(&listing, version))
    }

    fn edits_exist(&self) -> String {
        format!("Local modifications exist in the destination: {}", self.dest)
    }

    async fn discard_edits(&self) -> Result<(), Failure> {
        if !self.args.flag("force") {
            return Err(Failure::new(format!("{} (force=no).", self.edits_exist())));
        }
        self.git(&["reset", "--hard", "HEAD"]).apply(self.disk.call).await
    }

    /// Returns whether the remote had another address.
    async fn point_remote(&self, current: Option<String>) -> Result<bool, Failure> {
        let bare = |address| str::trim_start_matches(address, "file://");
        if current.as_deref().map(bare) == Some(bare(&self.repo)) {
            return Ok(false);
        }
        let verb = if current.is_some() { "set-url" } else { "add" };
        self.git(&["remote", verb, self.remote, &self.repo]).apply(self.disk.call).await.map(|()| true)
    }

    /// A bare commit can be found only in the whole history, unless a refspec leads to it.
    fn depth(&self, revision: &Revision) -> Option<i64> {
        let is_reachable = !matches!(revision, Revision::Other(_)) || self.args.get("refspec").is_some();
        if !is_reachable && self.args.get("depth").is_some() {
            self.disk.call.warn("depth is ignored, because version is neither a branch nor a tag");
        }
        self.args.int("depth").filter(|depth| is_reachable && *depth > 0)
    }

    async fn create(&self, revision: &Revision) -> Result<(), Failure> {
        let depth = self.depth(revision);
        let name = match revision {
            Revision::Branch { name, .. } | Revision::Tag { name, .. } => Some(name),
            Revision::Other(_) => None,
        };
        let program = self.program.clone().words(["clone", "--origin", self.remote]).option("--depth", depth);
        let program = program.option("--branch", name.filter(|_| depth.is_some() || self.args.flag("single_branch")));
        program
            .switches(self.args, &[("single_branch", "--single-branch")])
            .operands([&self.repo, &self.dest])
            .apply(self.disk.call)
            .await?;
        match self.args.text("refspec") {
            Some(refspec) => {
                self.git(&["fetch"])
                    .option("--depth", depth)
                    .words([self.remote, refspec])
                    .prepare(self.disk.call)
                    .await
            }
            None => Ok(()),
        }
    }

    async fn fetch(&self, revision: &Revision) -> Result<(), Failure> {
        let depth = self.depth(revision);
        let branch = |name: &str| format!("+refs/heads/{name}:refs/remotes/{}/{name}", self.remote);
        let mut refspecs = match revision {
            Revision::Branch { name, .. } if depth.is_some() || self.args.flag("single_branch") => vec![branch(name)],
            Revision::Tag { name, .. } if depth.is_some() => vec![format!("+refs/tags/{name}:refs/tags/{name}")],
            Revision::Other(_) if depth.is_some() => Vec::new(),
            _ => vec![branch("*"), "--tags".into()],
        };
        refspecs.extend(self.args.text("refspec").map(String::from));
        let program = self.git(&["fetch"]).option("--depth", depth).switches(self.args, &[("force", "--force")]);
        program.words([self.remote]).words(refspecs).prepare(self.disk.call).await
    }

    async fn switch(&self, revision: &Revision) -> Result<(), Failure> {
        let target = match revision {
            Revision::Branch { name, .. } => {
                vec!["-B".into(), name.clone(), format!("refs/remotes/{}/{name}", self.remote)]
            }
            Revision::Tag { name, .. } => vec![format!("refs/tags/{name}")],
            Revision::Other(text) => vec![text.clone()],
        };
        self.git(&["checkout", "--force"]).words(target).words(["--"]).prepare(self.disk.call).await
    }

    /// Returns whether any of them moved.
    async fn update_submodules(&self) -> Result<bool, Failure> {
        let call = self.disk.call;
        if !self.args.flag("recursive")
            || self.disk.host.stat(Path::new(&self.dest).join(".gitmodules")).await?.is_none()
        {
            return Ok(false);
        }
        let before = self.answer(&["submodule", "status", "--recursive"]).await?;
        self.git(&["submodule", "sync", "--recursive"]).prepare(call).await?;
        self.git(&["submodule", "update", "--init", "--recursive"])
            .switches(self.args, &[("force", "--force")])
            .prepare(call)
            .await?;
        if before == self.answer(&["submodule", "status", "--recursive"]).await? {
            return Ok(false);
        }
        call.apply(Change::default()).await.map(|_| true)
    }
}

/// Reads what `git ls-remote --symref` printed. A branch wins over a tag of the same name.
fn revision(listing: &str, version: &str) -> Revision {
    let entries: Vec<(&str, &str)> = listing.lines().filter_map(|line| line.split_once('\t')).collect();
    let commit = |name: String| entries.iter().rfind(|(_, other)| *other == name).map(|(commit, _)| commit.to_string());
    let default_branch = entries
        .iter()
        .find(|(_, name)| *name == "HEAD")
        .and_then(|(target, _)| target.strip_prefix("ref: refs/heads/"));
    let branch = match version {
        "HEAD" => default_branch.zip(commit("HEAD".into())),
        _ => Some(version).zip(commit(format!("refs/heads/{version}"))),
    };
    match (branch, commit(format!("refs/tags/{version}^{{}}")).or_else(|| commit(format!("refs/tags/{version}")))) {
        (Some((name, commit)), _) => Revision::Branch { name: name.into(), commit },
        (None, Some(commit)) => Revision::Tag { name: version.into(), commit },
        (None, None) => Revision::Other(commit(version.into()).unwrap_or_else(|| version.into())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_is_a_branch_then_a_tag_then_a_commit() {
        let listing =
            "ref: refs/heads/main\tHEAD\n1\tHEAD\n2\trefs/heads/v\n3\trefs/tags/v\n4\trefs/tags/w\n5\trefs/tags/w^{}\n";
        assert_eq!(revision(listing, "HEAD"), Revision::Branch { name: "main".into(), commit: "1".into() });
        assert_eq!(revision(listing, "v"), Revision::Branch { name: "v".into(), commit: "2".into() });
        assert_eq!(revision(listing, "w"), Revision::Tag { name: "w".into(), commit: "5".into() });
        assert_eq!(revision(listing, "abc"), Revision::Other("abc".into()));
    }
}
