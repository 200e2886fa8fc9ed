use std::time::Duration;

use futures_util::future::{BoxFuture, try_join_all};
use globset::{Glob, GlobSet};

use super::subsets::{self, Subset};
use super::{
    Gathered, Survey, account, distribution, hardware, local, managers, network, platform, python, security, storage,
    virtualization,
};
use crate::map;
use crate::modules::{Call, Effect, Failure, Module, Parameter, Report, Type};
use crate::value::Map;

pub static SETUP: Module =
    Module::new("ansible.builtin.setup", "Gathers facts about the host.", &[PARAMETERS], |call| Box::pin(run(call)));

pub(super) const PARAMETERS: &[Parameter] = &[
    Parameter::new("gather_subset", Type::List, "The subsets to gather; `!name` leaves one out.")
        .default("all")
        .unsupported_when(subsets::names_a_missing_one),
    Parameter::new("gather_timeout", Type::Int, "Seconds that one program or mount may take.").default("10"),
    Parameter::new("filter", Type::List, "Only the facts that match one of these shell patterns."),
    Parameter::new("fact_path", Type::Text, "The folder of the host's own `*.fact` files.")
        .default("/etc/ansible/facts.d"),
];

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let asked =
        Some(call.args.texts("gather_subset")).filter(|asked| !asked.is_empty()).unwrap_or_else(|| vec!["all".into()]);
    let (subsets, filter) = (subsets::select(&asked)?, filter(&call.args.texts("filter"))?);
    let host = call.host().await?;
    let survey =
        Survey { timeout: call.args.seconds("gather_timeout").max(Duration::from_secs(1)), ..Survey::of(&host) };

    let gathered = try_join_all(subsets.into_iter().map(|subset| gather(subset, &survey, call))).await?;
    let named = gathered.iter().flat_map(|facts| facts.iter());
    let mut facts: Map =
        named.map(|(name, value)| (format!("ansible_{}", name.to_string().replace('-', "_")), value)).collect();
    facts.entries_mut().sort_by(|a, _, b, _| a.as_str().cmp(&b.as_str()));
    facts.update(&map! { "gather_subset" => asked, "module_setup" => true });
    if !filter.is_empty() {
        facts.entries_mut().retain(|name, _| name.as_str().is_some_and(|name| filter.is_match(name)));
    }
    facts.update(&python::discovered(&survey));
    Ok(Report::default().with("ansible_facts", facts.clone()).causing(Effect::Facts(facts)))
}

fn gather<'a>(subset: Subset, survey: &'a Survey, call: &'a Call) -> BoxFuture<'a, Gathered> {
    match subset {
        Subset::Apparmor => Box::pin(security::apparmor(survey)),
        Subset::Capabilities => Box::pin(security::capabilities(survey)),
        Subset::Chroot => Box::pin(virtualization::chroot(survey)),
        Subset::CommandLine => Box::pin(platform::command_line(survey)),
        Subset::DateTime => Box::pin(platform::date_time(survey)),
        Subset::Distribution => Box::pin(distribution::gather(survey)),
        Subset::Dns => Box::pin(network::dns(survey)),
        Subset::Environment => Box::pin(account::environment(survey)),
        Subset::FibreChannel => Box::pin(storage::fibre_channel(survey)),
        Subset::Fips => Box::pin(security::fips(survey)),
        Subset::Hardware => Box::pin(hardware::gather(survey, call)),
        Subset::HostKeys => Box::pin(security::host_keys(survey)),
        Subset::Iscsi => Box::pin(storage::iscsi(survey)),
        Subset::Load => Box::pin(hardware::load(survey)),
        Subset::Local => Box::pin(local::gather(survey, call)),
        Subset::Lsb => Box::pin(distribution::lsb(survey)),
        Subset::Network => Box::pin(network::gather(survey)),
        Subset::Nvme => Box::pin(storage::nvme(survey)),
        Subset::PackageManager => {
            Box::pin(async { Ok(map! { "pkg_mgr" => managers::package_manager(survey).await? }) })
        }
        Subset::Platform => Box::pin(platform::gather(survey, call)),
        Subset::Python => Box::pin(python::gather(survey, call)),
        Subset::Selinux => Box::pin(security::selinux(survey)),
        Subset::ServiceManager => {
            Box::pin(async { Ok(map! { "service_mgr" => managers::service_manager(survey).await? }) })
        }
        Subset::Systemd => Box::pin(managers::systemd(survey)),
        Subset::User => Box::pin(account::user(survey)),
        Subset::Virtual => Box::pin(virtualization::gather(survey)),
    }
}

/// A pattern may leave out the `ansible_`.
fn filter(patterns: &[String]) -> Result<GlobSet, Failure> {
    let patterns = patterns.iter().filter(|pattern| !pattern.is_empty());
    let globs = patterns.flat_map(|pattern| [Glob::new(pattern), Glob::new(&format!("ansible_{pattern}"))]);
    let built = globs.collect::<Result<Vec<_>, _>>().and_then(GlobSet::new);
    built.map_err(|error| Failure::invalid(format!("'filter' of setup: {error}")))
}
