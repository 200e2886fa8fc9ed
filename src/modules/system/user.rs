use indexmap::IndexSet;

use super::accounts::{Accounts, Database, Record, has_only_busybox};
use super::program::{Program, comma_separated};
use super::{user_home, user_password};
use crate::map;
use crate::modules::files::Disk;
use crate::modules::{Call, Failure, Module, Parameter, Report, Type};

#[rustfmt::skip]
const PARAMETERS: &[Parameter] = &[
    Parameter::new("name", Type::Text, "The user.").aliases(&["user"]).required(),
    Parameter::new("state", Type::Text, "Whether it should exist.").choices(&["absent", "present"]).default("present"),
    Parameter::new("uid", Type::Int, "Its id."),
    Parameter::new("non_unique", Type::Bool, "Allow a `uid` that another user has.").default("false"),
    Parameter::new("uid_min", Type::Int, "The lowest id to choose."),
    Parameter::new("uid_max", Type::Int, "The highest id to choose."),
    Parameter::new("system", Type::Bool, "Create it as a system account.").default("false"),
    Parameter::new("group", Type::Text, "Its primary group."),
    Parameter::new("groups", Type::List, "Its other groups."),
    Parameter::new("append", Type::Bool, "Keep the groups that `groups` does not name.").default("false"),
    Parameter::new("comment", Type::Text, "Its description."),
    Parameter::new("shell", Type::Text, "Its login shell."),
    Parameter::new("home", Type::Text, "Its home folder."),
    Parameter::new("create_home", Type::Bool, "Create that if it is missing.").aliases(&["createhome"]).default("true"),
    Parameter::new("move_home", Type::Bool, "Move the old home to `home`.").default("false"),
    Parameter::new("skeleton", Type::Text, "The folder that a new home is copied from."),
    Parameter::new("umask", Type::Text, "The umask that a new home is made with."),
    Parameter::new("remove", Type::Bool, "`absent` removes the home too.").default("false"),
    Parameter::new("force", Type::Bool, "Remove a user who is logged in, or replace the SSH key.").default("false"),
    Parameter::unsupported("local", Type::Bool).default("false"),
    Parameter::unsupported("seuser", Type::Text),
    Parameter::unsupported("hidden", Type::Bool),
    Parameter::unsupported("login_class", Type::Text),
    Parameter::unsupported("authorization", Type::Text),
    Parameter::unsupported("profile", Type::Text),
    Parameter::unsupported("role", Type::Text),
];

pub static MODULE: Module = Module::new(
    "ansible.builtin.user",
    "Manages an account, with `useradd` and its kin.",
    &[PARAMETERS, user_password::PARAMETERS, user_home::KEY_PARAMETERS],
    |call| Box::pin(run(call)),
);

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let (args, disk) = (&call.args, &Disk::of(call).await?);
    let (name, state) = (args.required_text("name")?, args.required_text("state")?);
    if args.flag("append") && !call.is_given("groups") {
        return Err(Failure::invalid("append needs groups; give [] for none"));
    }
    let report = Report::default().with("name", name).with("state", state);
    let (user, is_busybox) =
        tokio::try_join!(disk.accounts.named(Database::Users, name), has_only_busybox(&disk.host))?;
    if is_busybox {
        return call.forward(Module::foreign(MODULE.name), &[]).await;
    }
    if state == "absent" {
        if user.is_none() {
            return Ok(report);
        }
        Program::new(&["userdel"])
            .switches(args, &[("force", "-f"), ("remove", "-r")])
            .operands([name])
            .apply(call)
            .await?;
        if call.check_mode() {
            return Ok(Report::default());
        }
        return Ok(report.with("force", args.flag("force")).with("remove", args.flag("remove")));
    }
    user_password::check(args)?;
    let is_new = user.is_none();
    let echoed = match &user {
        None => create(disk, name).await.map(|()| ["system", "create_home"]),
        Some(user) => modify(disk, user).await.map(|()| ["append", "move_home"]),
    };
    let mut report = echoed?.into_iter().fold(report, |report, name| report.with(name, args.flag(name)));
    let fresh = Accounts::of(&disk.host);
    let accounts = if call.has_changed() { &fresh } else { &disk.accounts };
    let Some(user) = accounts.named(Database::Users, name).await? else { return Ok(Report::default()) };
    user_password::enforce(disk, &user, is_new).await?;
    user_home::enforce(disk, &user).await?;
    report.values.update(&user_home::key(disk, &user).await?);
    report.values.update(&map! {
        "uid" => user.id(), "group" => user.group_id(), "comment" => user.field(4), "home" => user.home(), "shell" => user.field(6),
    });
    if args.get("password").is_some() {
        report = report.with("password", "NOT_LOGGING_PASSWORD");
    }
    Ok(report.with("groups", joined(memberships(accounts, name).await?)))
}

async fn memberships(accounts: &Accounts, user: &str) -> Result<IndexSet<String>, Failure> {
    let groups = accounts.local(Database::Groups).await?;
    Ok(groups
        .filter(|group| group.field(3).split(',').any(|member| member == user))
        .map(|group| group.name().into())
        .collect())
}

/// A group that the task names. In check mode, an earlier task may be about to create it.
async fn group(disk: &Disk<'_>, key: &str) -> Result<Option<Record>, Failure> {
    match disk.accounts.find(Database::Groups, key).await? {
        None if !disk.call.check_mode() => Err(Failure::new(format!("Group {key} does not exist"))),
        group => Ok(group),
    }
}

/// By name, whether the task gives names or ids.
async fn other_groups(disk: &Disk<'_>) -> Result<IndexSet<String>, Failure> {
    let mut names = IndexSet::new();
    for key in comma_separated(&disk.call.args, "groups") {
        names.insert(group(disk, &key).await?.map_or(key, |group| group.name().into()));
    }
    Ok(names)
}

fn joined(names: IndexSet<String>) -> String {
    Vec::from_iter(names).join(",")
}

async fn expanded(disk: &Disk<'_>, name: &str) -> Result<Option<String>, Failure> {
    let Some(path) = disk.call.args.text(name) else { return Ok(None) };
    Ok(Some(disk.host.expand(path).await?))
}

async fn create(disk: &Disk<'_>, name: &str) -> Result<(), Failure> {
    let args = &disk.call.args;
    let mut program = Program::new(&["useradd"]).option("-u", args.int("uid")).option("-g", args.text("group"));
    match args.text("group") {
        Some(key) => drop(group(disk, key).await?),
        // useradd would fail to create the user's own group.
        None => program = program.words(disk.accounts.named(Database::Groups, name).await?.map(|_| "-N")),
    }
    program = program
        .words((args.flag("non_unique") && args.get("uid").is_some()).then_some("-o"))
        .option("-G", Some(joined(other_groups(disk).await?)).filter(|groups| !groups.is_empty()))
        .option("-c", args.text("comment"))
        .option("-d", expanded(disk, "home").await?.filter(|home| !home.is_empty()))
        .option("-s", expanded(disk, "shell").await?)
        .option("-k", expanded(disk, "skeleton").await?.filter(|_| args.flag("create_home")))
        .words([if args.flag("create_home") { "-m" } else { "-M" }])
        .switches(args, &[("system", "-r")])
        .overrides(args, &["uid_min", "uid_max", "umask"]);
    program.operands([name]).apply(disk.call).await
}

async fn modify(disk: &Disk<'_>, user: &Record) -> Result<(), Failure> {
    let args = &disk.call.args;
    let uid = args.int("uid").filter(|uid| Some(*uid) != user.id().map(i64::from));
    let home = expanded(disk, "home").await?.filter(|home| !home.is_empty() && home != user.home());
    let mut program = Program::new(&["usermod"])
        .option("-u", uid)
        .words((uid.is_some() && args.flag("non_unique")).then_some("-o"))
        .option("-c", args.text("comment").filter(|comment| *comment != user.field(4)))
        .option("-s", expanded(disk, "shell").await?.filter(|shell| shell != user.field(6)))
        .words((home.is_some() && args.flag("move_home")).then_some("-m"))
        .option("-d", home);
    if let Some(key) = args.text("group")
        && group(disk, key).await?.and_then(|group| group.id()) != user.group_id()
    {
        program = program.words(["-g", key]);
    }
    if args.get("groups").is_some() {
        let current = memberships(&disk.accounts, user.name()).await?;
        let wanted = other_groups(disk).await?;
        let is_right = if args.flag("append") { wanted.is_subset(&current) } else { wanted == current };
        if !is_right {
            program = program.switches(args, &[("append", "-a")]).option("-G", Some(joined(wanted)));
        }
    }
    if program.0.argv.len() == 1 {
        return Ok(());
    }
    program.operands([user.name()]).apply(disk.call).await
}
