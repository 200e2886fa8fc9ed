use super::accounts::{Accounts, Database, has_only_busybox};
use super::program::Program;
use crate::modules::{Call, Failure, Module, Parameter, Report, Type};

const PARAMETERS: &[Parameter] = &[
    Parameter::new("name", Type::Text, "The group.").required(),
    Parameter::new("state", Type::Text, "Whether it should exist.").choices(&["absent", "present"]).default("present"),
    Parameter::new("gid", Type::Int, "Its id."),
    Parameter::new("non_unique", Type::Bool, "Allow a `gid` that another group has.").default("false"),
    Parameter::new("system", Type::Bool, "Create it as a system group.").default("false"),
    Parameter::new("gid_min", Type::Int, "The lowest id to choose."),
    Parameter::new("gid_max", Type::Int, "The highest id to choose."),
    Parameter::new("force", Type::Bool, "Remove it even if it is a user's primary group.").default("false"),
    Parameter::unsupported("local", Type::Bool).default("false"),
];

pub static MODULE: Module =
    Module::new("ansible.builtin.group", "Manages a group, with `groupadd` and its kin.", &[PARAMETERS], |call| {
        Box::pin(run(call))
    });

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let (args, host) = (&call.args, call.host().await?);
    let (name, state, gid) = (args.required_text("name")?, args.required_text("state")?, args.int("gid"));
    if args.flag("non_unique") && gid.is_none() {
        return Err(Failure::invalid("non_unique is True but all of the following are missing: gid"));
    }
    let with_id = |program| Program::new(&[program]).option("-g", gid).switches(args, &[("non_unique", "-o")]);
    let accounts = Accounts::of(&host);
    let (mut group, is_busybox) = tokio::try_join!(accounts.named(Database::Groups, name), has_only_busybox(&host))?;
    if is_busybox {
        return call.forward(Module::foreign(MODULE.name), &[]).await;
    }
    let program = match (state, &group) {
        ("absent", Some(_)) => Some(Program::new(&["groupdel"]).switches(args, &[("force", "-f")])),
        ("present", None) => {
            Some(with_id("groupadd").switches(args, &[("system", "-r")]).overrides(args, &["gid_min", "gid_max"]))
        }
        ("present", Some(group)) if gid.is_some() && gid != group.id().map(i64::from) => Some(with_id("groupmod")),
        _ => None,
    };
    if let Some(program) = program {
        program.operands([name]).apply(call).await?;
        if call.check_mode() && (state == "absent" || group.is_none()) {
            return Ok(Report::default());
        }
        group = Accounts::of(&host).named(Database::Groups, name).await?;
    }
    let report = Report::default().with("name", name).with("state", state);
    Ok(group
        .into_iter()
        .fold(report, |report, group| report.with("gid", group.id()).with("system", args.flag("system"))))
}
