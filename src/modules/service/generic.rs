//! `service`: finds out what runs the host's services, and hands over to it.

use super::scripts::{self, Flavour};
use super::{WISHES, systemd};
use crate::modules::facts::{Survey, known, service_manager};
use crate::modules::{Call, Failure, Module, Parameter, Report, Type};

pub static SERVICE: Module = Module::new(
    "ansible.builtin.service",
    "Manages a service under systemd, OpenRC or init scripts.",
    &[WISHES, systemd::PARAMETERS, PARAMETERS],
    |call| Box::pin(run(call)),
);

const PARAMETERS: &[Parameter] = &[
    Parameter::new("use", Type::Text, "The service manager, if it is not to be detected.").default("auto"),
    Parameter::new("arguments", Type::Text, "Further arguments for an init script.").aliases(&["args"]),
    Parameter::new("pattern", Type::Text, "The service runs if a process's command line holds this text."),
    Parameter::new("runlevel", Type::Text, "OpenRC's runlevel; `default` unless given."),
    Parameter::new("sleep", Type::Int, "Seconds between the stop and the start of a restart."),
];

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let asked = call.args.required_text("use")?.to_lowercase();
    let manager = match asked.trim_start_matches("ansible.builtin.").trim_start_matches("ansible.legacy.") {
        "auto" | "service" => detect(call).await?,
        named @ ("systemd" | "systemd_service" | "openrc" | "sysvinit") => named.to_owned(),
        _ => return call.forward(Module::foreign(SERVICE.name), &[]).await,
    };
    if !manager.starts_with("systemd") {
        let mut for_systemd = ["masked", "daemon_reload", "daemon_reexec", "force", "no_block"].into_iter();
        if let Some(name) = for_systemd.find(|name| call.args.get(name).is_some()) {
            return Err(Failure::invalid(format!("'{name}' of service needs systemd, which does not run this host")));
        }
        return scripts::run(call, if manager == "openrc" { Flavour::OpenRc } else { Flavour::SystemV }).await;
    }
    for parameter in
        PARAMETERS.iter().filter(|parameter| parameter.name != "use" && call.args.get(parameter.name).is_some())
    {
        call.warn(format!("Ignoring \"{}\" as it is not used in \"systemd\"", parameter.name));
    }
    call.forward(&systemd::SYSTEMD_SERVICE, PARAMETERS).await
}

async fn detect(call: &Call<'_>) -> Result<String, Failure> {
    let host = call.host().await?;
    // The facts, or else one question, settle it on most hosts.
    if known::fact(call, "service_mgr")?.as_deref() == Some("systemd")
        || host.stat("/run/systemd/system").await?.is_some()
    {
        return Ok("systemd".into());
    }
    Ok(service_manager(&Survey::of(&host)).await?)
}
