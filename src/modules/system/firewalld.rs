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
    let (tool, answer) = match (is_permanent, is_running) {
        (false, _) => (Tool::Running, first),
        (true, true) => (Tool::Stored, first),
        (true, false) => (Tool::Offline, ask(Tool::Offline).await?),
    };
    let is_right = subject.is_right(tool, answer)?;
    if !is_right {
        subject.change(tool).apply(call).await?;
    }
    if is_permanent && is_immediate {
        // Adding what is there only gets a warning, so a task that has changed something need not ask.
        let may_skip_question = !is_right && subject.is_wanted && setting != Some("interface");
        if may_skip_question || !subject.is_right(Tool::Running, ask(Tool::Running).await?)? {
            subject.change(Tool::Running).apply(call).await?;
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

    /// By the answer to the question.
    fn is_right(&self, tool: Tool, answer: Output) -> Result<bool, Failure> {
        let (question, printed) = (self.question(tool), answer.stdout_text());
        let is_there = match (&self.kind, last_line(&printed).trim_matches('%')) {
            (Kind::Setting { .. }, "yes") => true,
            (Kind::Setting { .. }, "no") => false,
            (Kind::Setting { .. }, _) if answer.status == UNKNOWN_SERVICE => false,
            (Kind::Zone(zone), _) if answer.succeeded() => printed.split_whitespace().any(|other| other == *zone),
            (Kind::Target(_), "default") if answer.succeeded() && !self.is_wanted => false,
            (Kind::Target(target), current) if answer.succeeded() => current == *target,
            _ => return Err(question.failure(&answer)),
        };
        Ok(is_there == self.is_wanted)
    }

    fn change(&self, tool: Tool) -> Program {
        let option = match (&self.kind, self.is_wanted) {
            (Kind::Zone(zone), true) => format!("--new-zone={zone}"),
            (Kind::Zone(zone), false) => format!("--delete-zone={zone}"),
            (Kind::Target(target), true) => format!("--set-target={target}"),
            (Kind::Target(_), false) => "--set-target=default".into(),
            // It leaves the zone that it was in.
            (Kind::Setting { name, value }, true) if name == "interface" => format!("--change-interface{value}"),
            (Kind::Setting { name, value }, true) => format!("--add-{name}{value}"),
            (Kind::Setting { name, value }, false) if name == "service" && tool == Tool::Offline => {
                format!("--remove-service-from-zone{value}")
            }
            (Kind::Setting { name, value }, false) => format!("--remove-{name}{value}"),
        };
        let may_expire = tool == Tool::Running && option.starts_with("--add-");
        let timeout = self.args.int("timeout").filter(|seconds| may_expire && *seconds > 0);
        self.command(tool, option).words(timeout.map(|seconds| format!("--timeout={seconds}")))
    }
}
