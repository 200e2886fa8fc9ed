//! The words of one iptables rule. Their order is Ansible's, because `iptables -C` finds a rule only by the same order of matches.

use crate::modules::{Arguments, Failure, Parameter, Type};
use crate::value::Value;

pub const RULE: &[Parameter] = &[
    Parameter::new("protocol", Type::Text, "The protocol. Here and below, a leading `!` negates."),
    Parameter::new("source", Type::Text, "The source address or network."),
    Parameter::new("destination", Type::Text, "The destination address or network."),
    Parameter::new("match", Type::List, "Extensions to load."),
    Parameter::new("tcp_flags", Type::Map, "`flags` to look at, and the `flags_set` among them."),
    Parameter::new("jump", Type::Text, "The target."),
    Parameter::new("goto", Type::Text, "A chain to continue in."),
    Parameter::new("gateway", Type::Text, "Where `TEE` sends its copy."),
    Parameter::new("log_prefix", Type::Text, "The start of each log line."),
    Parameter::new("log_level", Type::Text, "The level of the log lines."),
    Parameter::new("to_destination", Type::Text, "The new destination, for `DNAT`."),
    Parameter::new("to_source", Type::Text, "The new source, for `SNAT`."),
    Parameter::new("to_ports", Type::Text, "The new ports."),
    Parameter::new("in_interface", Type::Text, "The interface that the packet came by."),
    Parameter::new("out_interface", Type::Text, "The interface that it leaves by."),
    Parameter::unsupported("fragment", Type::Text),
    Parameter::unsupported("set_counters", Type::Text),
    Parameter::new("source_port", Type::Text, "A port, or `FIRST:LAST`."),
    Parameter::new("destination_port", Type::Text, "A port, or `FIRST:LAST`."),
    Parameter::new("destination_ports", Type::List, "Several of them."),
    Parameter::new("set_dscp_mark", Type::Text, "The DSCP mark to set."),
    Parameter::new("set_dscp_mark_class", Type::Text, "The DSCP class to set."),
    Parameter::new("syn", Type::Text, "Whether to match packets that open a connection.")
        .choices(&["ignore", "match", "negate"])
        .default("ignore"),
    Parameter::new("ctstate", Type::List, "States of the connection."),
    Parameter::new("src_range", Type::Text, "A range of source addresses."),
    Parameter::new("dst_range", Type::Text, "A range of destination addresses."),
    Parameter::new("match_set", Type::Text, "The name of an ipset."),
    Parameter::new("match_set_flags", Type::Text, "Which addresses to look for in it.")
        .choices(&["src", "dst", "src,dst", "dst,src", "dst,dst", "src,src"]),
    Parameter::new("limit", Type::Text, "The highest rate, such as `5/minute`."),
    Parameter::new("limit_burst", Type::Text, "How many may come at once."),
    Parameter::new("uid_owner", Type::Text, "The user of the sending process."),
    Parameter::new("gid_owner", Type::Text, "The group of the sending process."),
    Parameter::new("reject_with", Type::Text, "The answer of `REJECT`, which it implies."),
    Parameter::new("icmp_type", Type::Text, "The ICMP type."),
    Parameter::new("comment", Type::Text, "A comment on the rule."),
];

pub fn rule(args: &Arguments, ip_version: &str) -> Result<Vec<String>, Failure> {
    let mut rule = Rule { args, words: Vec::new() };
    let jump = args.text("jump").filter(|jump| !jump.is_empty());
    let is_logging = args.get("log_prefix").or(args.get("log_level")).is_some();
    rule.options(&[("protocol", "-p"), ("source", "-s"), ("destination", "-d")]);
    args.texts("match").iter().for_each(|extension| rule.push(&["-m", extension]));
    if let Some(flags) = args.get("tcp_flags") {
        let list =
            |name| flags.get(name).map(joined).ok_or_else(|| Failure::invalid("tcp_flags needs flags and flags_set"));
        rule.push(&["--tcp-flags", &list("flags")?, &list("flags_set")?]);
    }
    if let Some(jump) = jump.or(is_logging.then_some("LOG")) {
        rule.push(&["-j", jump]);
    }
    rule.options(&[("gateway", "--gateway"), ("log_prefix", "--log-prefix"), ("log_level", "--log-level")]);
    rule.options(&[("to_destination", "--to-destination")]);
    rule.extension("multiport", &[("destination_ports", "--dports")]);
    rule.options(&[("to_source", "--to-source"), ("goto", "-g"), ("in_interface", "-i"), ("out_interface", "-o")]);
    rule.options(&[("source_port", "--source-port"), ("destination_port", "--destination-port")]);
    rule.options(&[("to_ports", "--to-ports")]);
    rule.target("DSCP", &[("set_dscp_mark", "--set-dscp"), ("set_dscp_mark_class", "--set-dscp-class")]);
    match args.text("syn") {
        Some("match") => rule.push(&["--syn"]),
        Some("negate") => rule.push(&["!", "--syn"]),
        _ => {}
    }
    if rule.has_loaded("state") && !rule.has_loaded("conntrack") {
        rule.options(&[("ctstate", "--state")]);
    } else {
        rule.extension_once("conntrack", &[("ctstate", "--ctstate")]);
    }
    rule.extension_once("iprange", &[("src_range", "--src-range"), ("dst_range", "--dst-range")]);
    rule.extension_once("set", &[("match_set", "--match-set")]);
    if args.get("match_set").is_some() {
        rule.push(&[args.required_text("match_set_flags")?]);
    }
    rule.extension("limit", &[("limit", "--limit"), ("limit_burst", "--limit-burst")]);
    rule.extension("owner", &[("uid_owner", "--uid-owner"), ("gid_owner", "--gid-owner")]);
    rule.target("REJECT", &[("reject_with", "--reject-with")]);
    rule.options(&[("icmp_type", if ip_version == "ipv6" { "--icmpv6-type" } else { "--icmp-type" })]);
    if let Some(comment) = rule.value("comment") {
        rule.push(&["-m", "comment", "--comment", &comment]);
    }
    Ok(rule.words)
}

fn joined(value: &Value) -> String {
    let items = value.as_list().unwrap_or(std::slice::from_ref(value));
    items.iter().map(Value::to_string).collect::<Vec<_>>().join(",")
}

/// Parameters, each with its option.
type Options<'a> = &'a [(&'a str, &'a str)];

struct Rule<'a> {
    args: &'a Arguments,
    words: Vec<String>,
}

impl Rule<'_> {
    fn push(&mut self, words: &[&str]) {
        self.words.extend(words.iter().map(|word| word.to_string()));
    }

    fn value(&self, name: &str) -> Option<String> {
        let value = self.args.get(name).map(joined)?;
        // An empty address must reach iptables and fail there: left out, it would open the rule to everyone.
        let is_optional = name == "comment" || self.args.get(name)?.as_list().is_some();
        (!value.is_empty() || !is_optional).then_some(value)
    }

    fn has_any(&self, options: Options<'_>) -> bool {
        options.iter().any(|(name, _)| self.value(name).is_some())
    }

    fn has_loaded(&self, extension: &str) -> bool {
        self.args.texts("match").iter().any(|other| other == extension)
    }

    fn options(&mut self, options: Options<'_>) {
        for (name, option) in options {
            let Some(value) = self.value(name) else { continue };
            match value.strip_prefix('!').filter(|_| *name != "log_prefix") {
                Some(negated) => self.push(&["!", option, negated.trim_start()]),
                None => self.push(&[option, &value]),
            }
        }
    }

    fn extension(&mut self, extension: &str, options: Options<'_>) {
        if self.has_any(options) {
            self.push(&["-m", extension]);
        }
        self.options(options);
    }

    /// For an extension that `match` may have loaded.
    fn extension_once(&mut self, extension: &str, options: Options<'_>) {
        if self.has_loaded(extension) { self.options(options) } else { self.extension(extension, options) }
    }

    /// Options that imply their target.
    fn target(&mut self, target: &str, options: Options<'_>) {
        if self.has_any(options) && self.args.get("jump").is_none() {
            self.push(&["-j", target]);
        }
        self.options(options);
    }
}
