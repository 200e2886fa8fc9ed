use super::program::Program;
use crate::host::Observer;
use crate::modules::{Arguments, Call, Failure, Module, Parameter, Report, Type};

#[rustfmt::skip]
const PARAMETERS: &[Parameter] = &[
    Parameter::new("state", Type::Text, "`enabled` or `disabled` for a setting; `present` or `absent` for a zone.")
        .choices(&["absent", "disabled", "enabled", "present"]).required(),
    Parameter::new("zone", Type::Text, "The zone, if not the default one."),
    Parameter::new("permanent", Type::Bool, "Change the stored configuration.").default("false"),
    Parameter::new("immediate", Type::Bool, "Change the running firewall too, as always without `permanent`.").default("false"),
    Parameter::new("offline", Type::Bool, "Overlook `immediate` if firewalld is not running.").default("false"),
    Parameter::new("timeout", Type::Int, "Seconds for which the running firewall keeps the setting.").default("0"),
    Parameter::new("service", Type::Text, "A service to allow."),
    Parameter::new("port", Type::Text, "A port or range to allow, as `80/tcp`."),
    Parameter::new("protocol", Type::Text, "A protocol to allow."),
    Parameter::new("rich_rule", Type::Text, "A rule in firewalld's own language."),
    Parameter::new("source", Type::Text, "A network that belongs to the zone."),
    Parameter::new("interface", Type::Text, "An interface that belongs to the zone."),
    Parameter::new("icmp_block", Type::Text, "An ICMP type to block."),
    Parameter::new("icmp_block_inversion", Type::Bool, "Block all other ICMP types instead."),
    Parameter::new("masquerade", Type::Bool, "Masquerade what leaves by the zone."),
    Parameter::new("forward", Type::Bool, "Forward within the zone."),
    Parameter::new("target", Type::Text, "What becomes of other packets. Only with `permanent`.")
        .choices(&["default", "ACCEPT", "DROP", "%%REJECT%%"]),
    Parameter::new("port_forward", Type::List, "One port to forward, with `port`, `proto`, `toport` and perhaps `toaddr`."),
];

pub static MODULE: Module =
    Module::new("ansible.posix.firewalld", "Changes one setting or zone of firewalld.", &[PARAMETERS], |call| {
        Box::pin(run(call))
    });

const SETTINGS: &[&str] = &[
    "service",
    "port",
    "port_forward",
    "protocol",
    "rich_rule",
    "source",
    "interface",
    "icmp_block",
    "icmp_block_inversion",
    "masquerade",
    "forward",
    "target",
];
/// The exit status of `firewall-cmd --state`.
const NOT_RUNNING: i32 = 252;
/// The exit status of a query for a service that is not defined, and so is in no zone.
const UNKNOWN_SERVICE: i32 = 101;

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let (args, host) = (&call.args, call.host().await?);
    args.at_most_one_of(SETTINGS)?;
    let setting = SETTINGS.iter().copied().find(|name| args.get(name).is_some());
    let state = args.required_text("state")?;
    if matches!(state, "present" | "absent") && setting.is_some_and(|name| name != "target") {
        return Err(Failure::invalid("present and absent are for zones; use enabled or disabled"));
    }
    let is_wanted = matches!(state, "enabled" | "present");
    let is_permanent = args.flag("permanent");
    let is_running = host.probe(Program::new(&["firewall-cmd", "--state"]).0).await?.status != NOT_RUNNING;
    let is_immediate = !is_permanent || args.flag("immediate") && (is_running || !args.flag("offline"));
    if is_immediate && !is_running {
        return Err(Failure::new("firewalld is not running; start it, or set `permanent` and `offline`"));
    }
    let stored = Program::new(if is_running { &["firewall-cmd", "--permanent"] } else { &["firewall-offline-cmd"] });
    match setting {
        None | Some("target") if is_immediate => {
            return Err(Failure::invalid(
                "a zone or its target changes only with `permanent`, and without `immediate`",
            ));
        }
        None => zone(call, &host, stored, is_wanted).await?,
        Some("target") => target(call, &host, stored, is_wanted).await?,
        Some(name) => {
            let setting = Setting::of(args, name, is_wanted)?;
            if is_permanent {
                setting.converge(call, &host, stored, None).await?;
            }
            if is_immediate {
                let timeout = args.int("timeout").filter(|seconds| *seconds > 0);
                setting.converge(call, &host, Program::new(&["firewall-cmd"]), timeout).await?;
            }
        }
    }
    Ok(Report::message(if call.has_changed() {
        format!("Changed {} to {state}", setting.unwrap_or("zone"))
    } else {
        String::new()
    }))
}

/// Advice about the default zone may come before the answer.
fn last_line(output: &str) -> &str {
    output.trim().lines().last().unwrap_or_default()
}

fn in_zone(tool: Program, args: &Arguments) -> Program {
    tool.words(args.text("zone").map(|zone| format!("--zone={zone}")))
}

async fn zone(call: &Call<'_>, host: &Observer, tool: Program, is_wanted: bool) -> Result<(), Failure> {
    let zone = call.args.required_text("zone")?;
    let zones = tool.clone().words(["--get-zones"]).read(host).await?;
    if zones.split_whitespace().any(|other| other == zone) == is_wanted {
        return Ok(());
    }
    tool.words([format!("--{}-zone={zone}", if is_wanted { "new" } else { "delete" })]).apply(call).await
}

async fn target(call: &Call<'_>, host: &Observer, tool: Program, is_wanted: bool) -> Result<(), Failure> {
    let (tool, target) = (in_zone(tool, &call.args), call.args.required_text("target")?.trim_matches('%'));
    let current = tool.clone().words(["--get-target"]).read(host).await?;
    let next = if is_wanted { target } else { "default" };
    let current = last_line(&current).trim_matches('%');
    if (current == target) == is_wanted || current == next {
        return Ok(());
    }
    tool.words([format!("--set-target={next}")]).apply(call).await
}

fn forwarding(args: &Arguments) -> Result<String, Failure> {
    let [entry] = args.list("port_forward") else {
        return Err(Failure::invalid("port_forward takes exactly one port"));
    };
    let part = |name| entry.get(name).filter(|value| value.is_truthy()).map(|value| format!("{name}={value}"));
    let required: Option<Vec<String>> = ["port", "proto", "toport"].into_iter().map(part).collect();
    let mut parts = required.ok_or_else(|| Failure::invalid("port_forward needs port, proto and toport"))?;
    parts.extend(part("toaddr"));
    Ok(format!("={}", parts.join(":")))
}

struct Setting {
    /// As the options spell it.
    name: String,
    /// `=VALUE`, or nothing for a switch.
    value: String,
    is_wanted: bool,
}

impl Setting {
    fn of(args: &Arguments, name: &str, is_wanted: bool) -> Result<Self, Failure> {
        if name == "port_forward" {
            return Ok(Self { name: "forward-port".into(), value: forwarding(args)?, is_wanted });
        }
        let (value, is_wanted) = match args.text(name) {
            Some(value) => (format!("={}", value.trim()), is_wanted),
            None => (String::new(), args.flag(name) == is_wanted),
        };
        Ok(Self { name: name.replace('_', "-"), value, is_wanted })
    }

    async fn converge(
        &self,
        call: &Call<'_>,
        host: &Observer,
        tool: Program,
        timeout: Option<i64>,
    ) -> Result<(), Failure> {
        let is_offline = tool.0.argv[0] != "firewall-cmd";
        let with = |verb: &str, suffix: &str| {
            in_zone(tool.clone(), &call.args).words([format!("--{verb}-{}{suffix}{}", self.name, self.value)])
        };
        let query = with("query", "");
        let answer = host.probe(query.0.clone()).await?;
        let is_there = match last_line(&answer.stdout_text()) {
            "yes" => true,
            "no" => false,
            _ if answer.status == UNKNOWN_SERVICE => false,
            _ => return Err(query.failure(&answer)),
        };
        let change = match (self.is_wanted, self.name.as_str()) {
            _ if is_there == self.is_wanted => return Ok(()),
            // It leaves the zone that it was in.
            (true, "interface") => with("change", ""),
            (true, _) => with("add", "").words(timeout.map(|seconds| format!("--timeout={seconds}"))),
            (false, "service") if is_offline => with("remove", "-from-zone"),
            (false, _) => with("remove", ""),
        };
        change.apply(call).await
    }
}
