use futures_util::future::try_join_all;

use super::program::Program;
use crate::host::Observer;
use crate::modules::{Arguments, Call, Change, Failure, Module, Parameter, Report, Type};

#[rustfmt::skip]
const PARAMETERS: &[Parameter] = &[
    Parameter::new("state", Type::Text, "What to do with the firewall as a whole.").choices(&["disabled", "enabled", "reloaded", "reset"]),
    Parameter::new("default", Type::Text, "The policy for `direction`.").aliases(&["policy"]).choices(&["allow", "deny", "reject"]),
    Parameter::new("logging", Type::Text, "How much to log.").choices(&["on", "off", "low", "medium", "high", "full"]),
    Parameter::new("rule", Type::Text, "What a rule does.").choices(&["allow", "deny", "limit", "reject"]),
    Parameter::new("direction", Type::Text, "The direction of the rule or policy.").choices(&["in", "incoming", "out", "outgoing", "routed"]),
    Parameter::new("delete", Type::Bool, "Remove the rule.").default("false"),
    Parameter::new("route", Type::Bool, "The rule is for forwarded packets.").default("false"),
    Parameter::new("insert", Type::Int, "The position of a new rule."),
    Parameter::new("insert_relative_to", Type::Text, "Where that counts from.")
        .choices(&["first-ipv4", "first-ipv6", "last-ipv4", "last-ipv6", "zero"]).default("zero"),
    Parameter::new("interface", Type::Text, "The interface, for `direction`.").aliases(&["if"]),
    Parameter::new("interface_in", Type::Text, "The interface that packets come by.").aliases(&["if_in"]),
    Parameter::new("interface_out", Type::Text, "The interface that they leave by.").aliases(&["if_out"]),
    Parameter::new("log", Type::Bool, "Log new connections that match.").default("false"),
    Parameter::new("from_ip", Type::Text, "The source address.").aliases(&["from", "src"]).default("any"),
    Parameter::new("from_port", Type::Text, "The source port."),
    Parameter::new("to_ip", Type::Text, "The destination address.").aliases(&["dest", "to"]).default("any"),
    Parameter::new("to_port", Type::Text, "The destination port.").aliases(&["port"]),
    Parameter::new("proto", Type::Text, "The protocol.").aliases(&["protocol"])
        .choices(&["any", "tcp", "udp", "ipv6", "esp", "ah", "gre", "igmp", "vrrp"]),
    Parameter::new("name", Type::Text, "An application's profile, instead of a port.").aliases(&["app"]),
    Parameter::new("comment", Type::Text, "A comment on the rule."),
];

pub static MODULE: Module =
    Module::new("community.general.ufw", "Manages the firewall ufw.", &[PARAMETERS], |call| Box::pin(run(call)));

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let (args, host) = (&call.args, call.host().await?);
    args.at_most_one_of(&["name", "proto", "logging"])?;
    args.at_most_one_of(&["direction", "interface_in"])?;
    args.at_most_one_of(&["direction", "interface_out"])?;
    if ["state", "default", "rule", "logging"].iter().all(|name| args.get(name).is_none()) {
        return Err(Failure::invalid("one of the following is required: state, default, rule, logging"));
    }
    let before = Firewall::read(&host).await?;
    let mut steps = Vec::new();
    steps.extend(args.text("state").map(|state| before.switch(state)));
    steps.extend(args.text("default").map(|policy| before.policy(policy, args.text("direction"))).transpose()?);
    if args.get("rule").is_some() {
        let words = rule(args, position(args, &host).await?)?;
        let is_change = call.check_mode() && before.would_change(&host, &words).await?;
        steps.push(Step { words, is_change, is_rule: true });
    }
    steps.extend(args.text("logging").map(|level| before.logging(level)));

    // Each run of ufw starts Python, and most reload the firewall. After a reset, nothing that was read holds.
    let is_reset = args.text("state") == Some("reset");
    steps.retain(|step| step.is_change || step.is_rule || is_reset);
    for step in &steps {
        Program::new(&["ufw"]).words(&step.words).prepare(call).await?;
    }
    let is_settled = call.check_mode()
        || steps.iter().all(|step| step.is_rule) && (steps.is_empty() || stored_rules(&host).await? == before.rules);
    let after = if is_settled { before.clone() } else { Firewall::read(&host).await? };
    if after != before || steps.iter().any(|step| step.is_change) {
        call.apply(Change::default()).await?;
    }
    let commands: Vec<String> = steps.iter().map(|step| format!("ufw {}", step.words.join(" "))).collect();
    let report = if call.check_mode() { Report::default() } else { Report::message(after.status.trim_end()) };
    Ok(report.with("commands", commands))
}

struct Step {
    words: Vec<String>,
    /// As far as can be told beforehand.
    is_change: bool,
    is_rule: bool,
}

impl Step {
    fn new(words: &[&str], is_change: bool) -> Self {
        Self { words: words.iter().map(|word| word.to_string()).collect(), is_change, is_rule: false }
    }
}

#[derive(Clone, PartialEq)]
struct Firewall {
    status: String,
    rules: Vec<String>,
    /// The files that hold the policies and the log level, which `status` leaves out while ufw is off.
    settings: String,
}

impl Firewall {
    async fn read(host: &Observer) -> Result<Self, Failure> {
        let status = Program::new(&["ufw", "status", "verbose"]);
        let (status, rules, settings) = tokio::try_join!(
            status.read(host),
            stored_rules(host),
            joined(host, &["/etc/default/ufw", "/etc/ufw/ufw.conf"]),
        )?;
        Ok(Self { status, rules, settings })
    }

    fn setting(&self, name: &str) -> String {
        let value = self.settings.lines().rev().find_map(|line| line.strip_prefix(name)?.strip_prefix('='));
        value.unwrap_or_default().trim_matches('"').to_lowercase()
    }

    fn switch(&self, state: &str) -> Step {
        let is_active = self.status.contains("Status: active");
        match state {
            "enabled" => Step::new(&["-f", "enable"], !is_active || self.setting("ENABLED") != "yes"),
            "disabled" => Step::new(&["-f", "disable"], is_active || self.setting("ENABLED") == "yes"),
            "reloaded" => Step::new(&["-f", "reload"], true),
            _ => Step::new(&["-f", "reset"], true),
        }
    }

    fn policy(&self, policy: &str, direction: Option<&str>) -> Result<Step, Failure> {
        let direction = direction.unwrap_or("incoming");
        let chain = match direction {
            "incoming" => "INPUT",
            "outgoing" => "OUTPUT",
            "routed" => "FORWARD",
            _ => return Err(Failure::invalid("the direction of a policy is incoming, outgoing or routed")),
        };
        let stored =
            self.setting(&format!("DEFAULT_{chain}_POLICY")).replace("accept", "allow").replace("drop", "deny");
        Ok(Step::new(&["default", policy, direction], stored != policy))
    }

    fn logging(&self, level: &str) -> Step {
        let stored = self.setting("LOGLEVEL");
        Step::new(&["logging", level], if level == "on" { stored == "off" } else { stored != level })
    }

    /// A dry run prints the rules as they would be, of each IP version that it does not skip.
    async fn would_change(&self, host: &Observer, rule: &[String]) -> Result<bool, Failure> {
        let trial = Program::new(&["ufw", "--dry-run"]).words(rule).read(host).await?;
        if !trial.contains("### RULES ###") {
            return Ok(false);
        }
        let is_v6 = |rule: &String| {
            rule.split(' ').skip(6).take(3).any(|word| word.contains("::") || word.matches(':').count() > 6)
        };
        let has_version =
            |rule: &&String| trial.contains(if is_v6(rule) { ":ufw6-user-input" } else { ":ufw-user-input" });
        Ok(!self.rules.iter().filter(has_version).eq(&rules_in(&trial)))
    }
}

async fn joined(host: &Observer, paths: &[&str]) -> Result<String, Failure> {
    Ok(try_join_all(paths.iter().map(|path| host.read_text(*path))).await?.into_iter().flatten().collect())
}

async fn stored_rules(host: &Observer) -> Result<Vec<String>, Failure> {
    let files = ["/etc/ufw/user.rules", "/etc/ufw/user6.rules", "/var/lib/ufw/user.rules", "/var/lib/ufw/user6.rules"];
    Ok(rules_in(&joined(host, &files).await?))
}

fn rules_in(text: &str) -> Vec<String> {
    text.lines().filter(|line| line.starts_with("### tuple")).map(String::from).collect()
}

/// Where to insert the rule; `None` to append it.
async fn position(args: &Arguments, host: &Observer) -> Result<Option<i64>, Failure> {
    let Some(offset) = args.int("insert").filter(|_| !args.flag("delete")) else { return Ok(None) };
    let origin = args.required_text("insert_relative_to")?;
    if origin == "zero" {
        return Ok(Some(offset));
    }
    Ok(relative_position(&Program::new(&["ufw", "status", "numbered"]).read(host).await?, origin, offset))
}

fn relative_position(numbered: &str, origin: &str, offset: i64) -> Option<i64> {
    let rules = numbered.lines().filter(|line| line.starts_with('['));
    let (all, v4) = (rules.clone().count() as i64, rules.filter(|line| !line.contains("(v6)")).count() as i64);
    let start = match origin {
        "first-ipv4" => 1,
        "last-ipv4" => v4.max(1),
        "first-ipv6" => v4 + 1,
        _ => all.max(v4 + 1),
    };
    Some(start.saturating_add(offset)).filter(|position| *position <= all)
}

fn rule(args: &Arguments, position: Option<i64>) -> Result<Vec<String>, Failure> {
    if !matches!(args.text("direction"), None | Some("in" | "out")) {
        return Err(Failure::invalid("the direction of a rule is in or out"));
    }
    if args.get("interface").is_some() && args.get("direction").is_none() {
        return Err(Failure::invalid("interface needs a direction"));
    }
    let given = |name| args.text(name).filter(|text| !text.is_empty());
    let words = Program::new(&[])
        .switches(args, &[("route", "route"), ("delete", "delete")])
        .option("insert", position)
        .words(given("rule").into_iter().chain(given("direction")))
        .option("on", given("interface"))
        .words(given("interface_in").into_iter().flat_map(|name| ["in", "on", name]))
        .words(given("interface_out").into_iter().flat_map(|name| ["out", "on", name]))
        .switches(args, &[("log", "log")]);
    let ends = [("from_ip", "from"), ("from_port", "port"), ("to_ip", "to"), ("to_port", "port")];
    let rest = [("proto", "proto"), ("name", "app"), ("comment", "comment")];
    Ok(ends.into_iter().chain(rest).fold(words, |words, (name, word)| words.option(word, given(name))).0.argv)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_position_past_the_last_rule_appends() {
        let numbered = "Status: active\n[ 1] a\n[ 2] b\n[ 3] a (v6)\n";
        for (origin, offset, expected) in
            [("first-ipv4", 0, Some(1)), ("last-ipv4", -1, Some(1)), ("first-ipv6", 0, Some(3)), ("last-ipv6", 1, None)]
        {
            assert_eq!(relative_position(numbered, origin, offset), expected);
        }
        assert_eq!(relative_position("Status: inactive", "first-ipv4", 0), None);
    }
}
