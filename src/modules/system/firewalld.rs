use super::program::Program;
use crate::host::Output;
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
/// The exit status of `firewall-cmd`, whatever it was asked.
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
    let subject = Subject::of(args, setting, matches!(state, "enabled" | "present"))?;
    let is_permanent = args.flag("permanent");
    let ask = async |tool| host.probe(subject.question(tool).0).await;
    // The tools are slow to start, so the first question also finds out whether firewalld is running.
    let first = ask(if is_permanent { Tool::Stored } else { Tool::Running }).await?;
    let is_running = first.status != NOT_RUNNING;
    let is_immediate = !is_permanent || args.flag("immediate") && (is_running || !args.flag("offline"));
    if is_immediate && !is_running {
        return Err(Failure::new("firewalld is not running; start it, or set `permanent` and `offline`"));
    }
    if is_immediate && !matches!(subject.kind, Kind::Setting { .. }) {
        return Err(Failure::invalid("a zone or its target changes only with `permanent`, and without `immediate`"));
    }
    let answers = match (is_permanent, is_immediate) {
        (false, _) => vec![(Tool::Running, first)],
        (true, true) => vec![(Tool::Stored, first), (Tool::Running, ask(Tool::Running).await?)],
        (true, false) if is_running => vec![(Tool::Stored, first)],
        (true, false) => vec![(Tool::Offline, ask(Tool::Offline).await?)],
    };
    for (tool, answer) in answers {
        if let Some(change) = subject.change(tool, answer)? {
            change.apply(call).await?;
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

/// Which configuration is read or changed, and how.
#[derive(Clone, Copy, PartialEq)]
enum Tool {
    Running,
    Stored,
    Offline,
}

enum Kind<'a> {
    Zone(&'a str),
    Target(&'a str),
    /// The name is as the options spell it. The value is `=VALUE`, or nothing for a switch.
    Setting {
        name: String,
        value: String,
    },
}

struct Subject<'a> {
    kind: Kind<'a>,
    is_wanted: bool,
    args: &'a Arguments,
}

impl<'a> Subject<'a> {
    fn of(args: &'a Arguments, setting: Option<&str>, mut is_wanted: bool) -> Result<Self, Failure> {
        let kind = match setting {
            None => Kind::Zone(args.required_text("zone")?),
            Some("target") => Kind::Target(args.required_text("target")?.trim_matches('%')),
            Some("port_forward") => Kind::Setting { name: "forward-port".into(), value: forwarding(args)? },
            Some(name) => {
                let value = args.text(name).map(|value| format!("={}", value.trim()));
                if value.is_none() {
                    is_wanted = args.flag(name) == is_wanted;
                }
                Kind::Setting { name: name.replace('_', "-"), value: value.unwrap_or_default() }
            }
        };
        Ok(Self { kind, is_wanted, args })
    }

    fn command(&self, tool: Tool, option: String) -> Program {
        let program = Program::new(match tool {
            Tool::Running => &["firewall-cmd"],
            Tool::Stored => &["firewall-cmd", "--permanent"],
            Tool::Offline => &["firewall-offline-cmd"],
        });
        let zone = self.args.text("zone").filter(|_| !matches!(self.kind, Kind::Zone(_)));
        program.words(zone.map(|zone| format!("--zone={zone}"))).words([option])
    }

    fn question(&self, tool: Tool) -> Program {
        let option = match &self.kind {
            Kind::Zone(_) => "--get-zones".into(),
            Kind::Target(_) => "--get-target".into(),
            Kind::Setting { name, value } => format!("--query-{name}{value}"),
        };
        self.command(tool, option)
    }

    /// What is still to do, after this answer to the question.
    fn change(&self, tool: Tool, answer: Output) -> Result<Option<Program>, Failure> {
        let (question, is_wanted) = (self.question(tool), self.is_wanted);
        let (is_there, option) = match &self.kind {
            Kind::Zone(zone) => (
                question.checked(answer)?.stdout_text().split_whitespace().any(|other| other == *zone),
                format!("--{}-zone={zone}", if is_wanted { "new" } else { "delete" }),
            ),
            Kind::Target(target) => {
                let printed = question.checked(answer)?.stdout_text();
                let (current, next) =
                    (last_line(&printed).trim_matches('%'), if is_wanted { target } else { "default" });
                if current == next {
                    return Ok(None);
                }
                (current == *target, format!("--set-target={next}"))
            }
            Kind::Setting { name, value } => {
                let is_there = match last_line(&answer.stdout_text()) {
                    "yes" => true,
                    "no" => false,
                    _ if answer.status == UNKNOWN_SERVICE => false,
                    _ => return Err(question.failure(&answer)),
                };
                let option = match (is_wanted, name.as_str()) {
                    // It leaves the zone that it was in.
                    (true, "interface") => format!("--change-interface{value}"),
                    (true, _) => format!("--add-{name}{value}"),
                    (false, "service") if tool == Tool::Offline => format!("--remove-service-from-zone{value}"),
                    (false, _) => format!("--remove-{name}{value}"),
                };
                (is_there, option)
            }
        };
        let may_expire = tool == Tool::Running && option.starts_with("--add-");
        let timeout = self.args.int("timeout").filter(|seconds| may_expire && *seconds > 0);
        let change = self.command(tool, option).words(timeout.map(|seconds| format!("--timeout={seconds}")));
        Ok((is_there != is_wanted).then_some(change))
    }
}
