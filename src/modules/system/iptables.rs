use super::iptables_rule::{RULE, rule};
use super::program::Program;
use crate::host::Observer;
use crate::modules::{Call, Failure, Module, Parameter, Report, Type};

#[rustfmt::skip]
const PARAMETERS: &[Parameter] = &[
    Parameter::new("table", Type::Text, "The table.").choices(&["filter", "nat", "mangle", "raw", "security"]).default("filter"),
    Parameter::new("chain", Type::Text, "The chain."),
    Parameter::PRESENCE,
    Parameter::new("action", Type::Text, "Where a new rule goes.").choices(&["append", "insert"]).default("append"),
    Parameter::new("rule_num", Type::Text, "The position for `insert`."),
    Parameter::new("ip_version", Type::Text, "Whose rules.").choices(&["ipv4", "ipv6", "both"]).default("ipv4"),
    Parameter::new("policy", Type::Text, "Set the chain's policy instead.").choices(&["ACCEPT", "DROP", "QUEUE", "RETURN"]),
    Parameter::new("flush", Type::Bool, "Remove every rule of the chain, or of the table.").default("false"),
    Parameter::new("chain_management", Type::Bool, "Create the chain, or with `absent` and no rule, remove it.").default("false"),
    Parameter::new("wait", Type::Text, "Seconds to wait for the lock."),
    Parameter::new("numeric", Type::Bool, "Always so: no address is looked up."),
];

pub static MODULE: Module = Module::new(
    "ansible.builtin.iptables",
    "Changes the kernel's packet filter, until the next boot.",
    &[PARAMETERS, RULE],
    |call| Box::pin(run(call)),
);

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let (args, host) = (&call.args, call.host().await?);
    args.at_most_one_of(&["set_dscp_mark", "set_dscp_mark_class"])?;
    if args.flag("flush") && args.get("policy").is_some() {
        return Err(Failure::invalid("parameters are mutually exclusive: flush|policy"));
    }
    let mut report = Report::default();
    for (version, program) in [("ipv4", "iptables"), ("ipv6", "ip6tables")] {
        if [version, "both"].contains(&args.required_text("ip_version")?) {
            let rule = rule(args, version)?;
            let tool = Program::new(&[program]).option("-t", args.text("table")).option("-w", args.text("wait"));
            converge(call, &host, &tool, &rule).await?;
            report = report.with("rule", rule.join(" "));
        }
    }
    let echoed = ["ip_version", "table", "chain", "flush", "state", "chain_management", "wait"];
    Ok(echoed.iter().fold(report, |report, name| report.with(name, args.get(name).cloned())))
}

async fn converge(call: &Call<'_>, host: &Observer, tool: &Program, rule: &[String]) -> Result<(), Failure> {
    let args = &call.args;
    if args.flag("flush") {
        return tool.clone().words(["-F"]).words(args.text("chain")).apply(call).await;
    }
    let chain = args.required_text("chain")?;
    let on_chain = |action: &str| tool.clone().words([action, chain]);
    if let Some(policy) = args.text("policy") {
        let listing = on_chain("-S").read(host).await?;
        if listing.lines().next() == Some(&format!("-P {chain} {policy}")) {
            return Ok(());
        }
        return on_chain("-P").words([policy]).apply(call).await;
    }
    let is_present = args.text("state") == Some("present");
    if args.flag("chain_management")
        && (is_present || rule.is_empty())
        && holds(host, on_chain("-S")).await? != is_present
    {
        on_chain(if is_present { "-N" } else { "-X" }).apply(call).await?;
    }
    if rule.is_empty() || holds(host, on_chain("-C").words(rule)).await? == is_present {
        return Ok(());
    }
    let change = match (is_present, args.text("action")) {
        (false, _) => on_chain("-D"),
        (true, Some("insert")) => on_chain("-I").words(args.text("rule_num")),
        (true, _) => on_chain("-A"),
    };
    change.words(rule).apply(call).await
}

/// A missing chain or target is a plain no. A missing right or a held lock is no answer.
async fn holds(host: &Observer, question: Program) -> Result<bool, Failure> {
    let output = host.probe(question.0.clone()).await?;
    match output.status {
        0..=2 => Ok(output.succeeded()),
        _ => Err(question.failure(&output)),
    }
}
