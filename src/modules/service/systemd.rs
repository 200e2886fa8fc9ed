use super::{WISHES, action, attempt, change, not_found, resulting, settle};
use crate::host::{Observer, Output, Process};
use crate::modules::{Call, Failure, Module, Parameter, Report, Type};
use crate::value::{Map, Value};

pub static SYSTEMD_SERVICE: Module =
    Module::new("ansible.builtin.systemd_service", "Manages a systemd unit.", &[WISHES, PARAMETERS], |call| {
        Box::pin(run(call))
    })
    .aliases(&["ansible.builtin.systemd"]);

pub(super) const PARAMETERS: &[Parameter] = &[
    Parameter::new("name", Type::Text, "The unit.").aliases(&["service", "unit"]),
    Parameter::new("masked", Type::Bool, "Whether it is barred from starting."),
    Parameter::new("daemon_reload", Type::Bool, "Reloads the unit files first.").aliases(&["daemon-reload"]),
    Parameter::new("daemon_reexec", Type::Bool, "Restarts the manager first.").aliases(&["daemon-reexec"]),
    Parameter::new("scope", Type::Text, "Whose units.").choices(&["system", "user", "global"]).default("system"),
    Parameter::new("force", Type::Bool, "Replaces links that are in the way."),
    Parameter::new("no_block", Type::Bool, "Does not wait for the job."),
];

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let (args, name) = (&call.args, super::name(&call.args)?);
    let systemctl = Systemctl::new(call).await?;
    for verb in ["daemon-reload", "daemon-reexec"].into_iter().filter(|verb| args.flag(&verb.replace('-', "_"))) {
        systemctl.refresh(verb).await?;
    }
    let report = Report::default().with("name", name);
    let Some(name) = name else { return Ok(report.with("status", Map::new())) };

    let mut unit = systemctl.examine(name).await?;
    let mut report = report.with("status", unit.properties.clone());
    if let Some(masked) = args.optional_flag("masked").filter(|masked| *masked != unit.is_masked()) {
        systemctl.change(if masked { "mask" } else { "unmask" }, name).await?;
        if !masked {
            // While it was masked, nothing could be seen of the unit itself.
            unit = systemctl.examine(name).await?;
        }
    }
    if let Some(enabled) = args.optional_flag("enabled") {
        unit.must_exist(name)?;
        if enabled != unit.is_enabled() {
            systemctl.change(if enabled { "enable" } else { "disable" }, name).await?;
        }
        report = report.with("enabled", enabled);
    }
    if let Some(state) = args.text("state") {
        unit.must_exist(name)?;
        match unit.property("ActiveState") {
            // A unit that is still stopping must be waited for, whichever way it is to go.
            Some(active) => {
                let is_running = matches!(active, "active" | "activating" | "reloading" | "refreshing")
                    || active == "deactivating" && state == "stopped";
                match action(state, is_running) {
                    Some(verb @ ("start" | "restart")) if !unit.says_when_ready() => {
                        settle::after(call, systemctl.change(verb, name)).await?;
                    }
                    Some(verb) => systemctl.change(verb, name).await?,
                    None => {}
                }
            }
            None if unit.is_offline => call.warn(format!("systemd is not running here, so {name} is left as it is")),
            None => return Err(Failure::new(format!("Service is in unknown state: {}", unit.complaint))),
        }
        report = report.with("state", resulting(state));
    }
    Ok(report)
}

struct Systemctl<'a> {
    call: &'a Call<'a>,
    host: Observer,
    base: Process,
}

impl<'a> Systemctl<'a> {
    async fn new(call: &'a Call<'a>) -> Result<Self, Failure> {
        let (host, mut base) = (call.host().await?, Process::new(["systemctl"]));
        let scope = call.args.required_text("scope")?;
        if scope != "system" {
            base.argv.push(format!("--{scope}"));
            // `sudo` drops the variable through which a user's manager is found.
            if !host.variables().await?.iter().any(|(name, _)| name == "XDG_RUNTIME_DIR") {
                base.environment.push(("XDG_RUNTIME_DIR".into(), format!("/run/user/{}", host.identity().await?.uid)));
            }
        }
        let flags = [("force", "--force"), ("no_block", "--no-block")];
        base.argv.extend(flags.iter().filter(|(name, _)| call.args.flag(name)).map(|(_, flag)| flag.to_string()));
        Ok(Self { call, host, base })
    }

    fn process(&self, words: &[&str]) -> Process {
        let mut process = self.base.clone();
        process.argv.extend(words.iter().map(|word| word.to_string()));
        process
    }

    /// As in Ansible, this does not count as a change.
    async fn refresh(&self, verb: &str) -> Result<(), Failure> {
        attempt(self.call, self.process(&[verb]), &format!("failure during {verb}")).await
    }

    async fn examine(&self, name: &str) -> Result<Unit, Failure> {
        let ask = |verb| self.host.probe(self.process(&[verb, "--full", "--", name]));
        if ["enabled", "masked"].iter().any(|wish| self.call.args.get(wish).is_some()) {
            let (shown, enabled) = tokio::try_join!(ask("show"), ask("is-enabled"))?;
            return Ok(Unit::new(&shown, &enabled));
        }
        let shown = ask("show").await?;
        let unit = Unit::new(&shown, &Output::default());
        if unit.must_exist(name).is_ok() { Ok(unit) } else { Ok(Unit::new(&shown, &ask("is-enabled").await?)) }
    }

    async fn change(&self, verb: &str, name: &str) -> Result<(), Failure> {
        change(self.call, self.process(&[verb, "--", name]), verb, name).await
    }
}

struct Unit {
    properties: Map,
    /// What `is-enabled` said. It also knows templates and init scripts, and works without a manager.
    file_state: String,
    /// Whether it listed any links below that.
    has_links: bool,
    is_offline: bool,
    complaint: String,
}

impl Unit {
    fn new(shown: &Output, enabled: &Output) -> Self {
        let (text, complaint) = (shown.stdout_text(), shown.stderr_text().trim().to_owned());
        let said = enabled.stdout_text();
        let (links, states): (Vec<_>, Vec<_>) = said.lines().partition(|line| line.starts_with(' '));
        Self {
            properties: text.lines().filter_map(|line| line.split_once('=')).collect(),
            file_state: states.last().copied().unwrap_or_default().trim().to_owned(),
            has_links: !links.is_empty(),
            is_offline: format!("{text}{complaint}").to_lowercase().contains("ignoring"),
            complaint,
        }
    }

    fn property(&self, name: &str) -> Option<&str> {
        self.properties.get(name).and_then(Value::as_str)
    }

    fn says_when_ready(&self) -> bool {
        !matches!(self.property("Type"), Some("simple" | "exec" | "idle" | "forking"))
    }

    fn is_masked(&self) -> bool {
        self.file_state.starts_with("masked") || self.property("LoadState") == Some("masked")
    }

    fn is_enabled(&self) -> bool {
        match self.file_state.as_str() {
            // A unit that only names others under `Also` is called so whether or not they are enabled.
            "indirect" => self.has_links,
            state => matches!(state, "enabled" | "static" | "alias" | "generated" | "transient"),
        }
    }

    fn must_exist(&self, name: &str) -> Result<(), Failure> {
        let has_file = !matches!(self.file_state.as_str(), "" | "not-found");
        match self.property("LoadState") {
            _ if has_file => Ok(()),
            Some("not-found") => Err(not_found(name)),
            Some(_) => Ok(()),
            None => Err(Failure::new(format!("{}. {}", not_found(name), self.complaint))),
        }
    }
}
