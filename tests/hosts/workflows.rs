//! The jobs that `quorate init` writes, on one server and one agent. Their scripts run as they
//! stand; what a CI server does around them is played here.

use std::collections::HashMap;
use std::path::Path;
use std::process::Command;

use serde_json::{Value as Json, json};

use crate::lab::{Lab, QUORATE, Run, succeed};
use crate::{Suite, cases};

pub const SUITE: Suite = Suite {
    name: "workflows",
    lab: &["--servers", "1", "--agents", "1"],
    cases: cases![a_version_bump_is_previewed_rolled_and_watched_for_drift, the_manuals_settings_can_be_previewed],
};

const NEW: &str = "v1.34.3+k3s1";

fn a_version_bump_is_previewed_rolled_and_watched_for_drift(lab: &Lab) {
    let runner = Runner::with_new_project(lab);
    runner.gitlab("roll").exits(0).says("| 1 | server1 | start k3s |");
    runner.gitlab("drift").exits(0).says("## Nothing would change on 2 hosts");

    let state = |field| json!([lab.status()["server1"][field], lab.status()["agent1"][field]]);
    let (before, old) = (state("started_at"), state("version")[0].as_str().unwrap().to_owned());
    lab.write("project/inventory.yml", &runner.read("project/inventory.yml").replace(&old, NEW));
    for preview in [runner.github("preview"), runner.gitlab("preview")] {
        let preview = preview.exits(0).says("### Restarts that a run would make");
        for start in ["| 1 | server1 | restart k3s |", "| 2 | agent1 | restart k3s |"] {
            let row = preview.output.lines().find(|line| line.starts_with(start));
            assert!(row.is_some_and(|row| row.contains(NEW)), "{}", preview.output);
        }
    }
    runner.github("drift").exits(10).says("## 2 of 2 hosts would change");
    assert_eq!(state("started_at"), before);

    runner.github("roll").exits(0).says("| agent1 | The node is Ready | passed after");
    assert_eq!(state("version"), json!([NEW, NEW]));
    runner.github("drift").exits(0).says("## Nothing would change on 2 hosts");
    assert!(!lab.path("home/.kube").exists() && !lab.path("temp/quorate/secrets").exists());
}

fn the_manuals_settings_can_be_previewed(lab: &Lab) {
    let pages = [include_str!("../../docs/k3s-addons.md"), include_str!("../../docs/k3s-hosts.md")].concat();
    let examples: Vec<_> = pages.split("```yaml\n").skip(1).filter_map(|rest| rest.split("```").next()).collect();
    assert!(examples.len() >= 3);
    for example in examples {
        lab.write("example.yml", &format!("{example}hcloud_token: a-token\ntoken: null\nk3s_version: {NEW}"));
        lab.run(&["k3s.site", "--check", "-e", "@example.yml"]).exits(0);
    }
}

struct Runner<'a>(&'a Lab);

impl<'a> Runner<'a> {
    /// As it is checked out: with the lab's hosts, and with no key or password.
    fn with_new_project(lab: &'a Lab) -> Self {
        let runner = Self(lab);
        for service in ["github", "gitlab"] {
            succeed(Command::new(QUORATE).args(["init", "project", "--ci", service]).current_dir(lab.path("")));
        }
        let (sample, hosts) = (runner.read("project/inventory.yml"), runner.read("inventory.yml"));
        let [(_, variables), (hosts, _)] = [&sample, &hosts].map(|text| text.split_once("  vars:\n").unwrap());
        lab.write("project/inventory.yml", &format!("{hosts}  vars:\n{variables}"));
        std::fs::rename(lab.path("project/.secrets"), lab.path("secrets")).unwrap();

        lab.write("home/.keep", "");
        std::fs::create_dir_all(lab.path("release/bin")).unwrap();
        lab.write("release/bin/quorate", &format!("#!/bin/sh\nexec '{QUORATE}' \"$@\"\n"));
        let pack =
            "chmod +x release/bin/quorate && tar -czf release.tar.gz -C release bin && sha256sum release.tar.gz >sum";
        succeed(Command::new("sh").args(["-c", pack]).current_dir(lab.path("")));
        runner
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.0.path(name)).unwrap_or_default()
    }

    fn yaml(&self, name: &str) -> Json {
        serde_yaml::from_str(&self.read(&format!("project/{name}"))).unwrap()
    }

    fn place(&self, name: &str) -> String {
        self.0.path(name).display().to_string()
    }

    fn shell(&self, script: &str, more_path: &str, variables: &HashMap<String, String>) -> Run {
        let mut bash = Command::new("bash");
        bash.args(["--noprofile", "--norc", "-eo", "pipefail", "-c", script]).current_dir(self.0.path("project"));
        bash.env_clear().env("CI", "true").env("HOME", self.0.path("home")).envs(variables);
        let output = bash.env("PATH", format!("/usr/bin:/bin:{more_path}").trim_end_matches(':')).output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        Run { status: output.status.code().unwrap(), output: text, report: Json::Null }
    }

    /// The output is the job's log, and then its summary.
    fn gitlab(&self, job: &str) -> Run {
        let jobs = self.yaml(".gitlab-ci.yml");
        let parts = [&jobs[jobs[job]["extends"].as_str().unwrap()]["before_script"], &jobs[job]["script"]];
        let lines: Vec<_> = parts.iter().flat_map(|part| part.as_array().unwrap()).filter_map(Json::as_str).collect();
        let files =
            [("SSH_KEY", "id_ed25519"), ("KNOWN_HOSTS", "known_hosts"), ("VAULT_PASSWORD", "secrets/vault-password")];
        let variables = files.map(|(name, file)| (name.to_owned(), self.place(file))).into();
        let run = self.shell(&lines.join("\n"), Path::new(QUORATE).parent().unwrap().to_str().unwrap(), &variables);
        Run { output: run.output + &self.read("project/summary.md"), ..run }
    }

    fn github(&self, job: &str) -> Run {
        let mut context = HashMap::from([
            ("secrets.SSH_KEY".to_owned(), self.read("id_ed25519").trim_end().to_owned()),
            ("secrets.VAULT_PASSWORD".into(), self.read("secrets/vault-password")),
            ("vars.KNOWN_HOSTS".into(), self.read("known_hosts")),
            ("vars.QUORATE_URL".into(), format!("file://{}", self.place("release.tar.gz"))),
            ("vars.QUORATE_SHA256".into(), self.read("sum")[..64].to_owned()),
        ]);
        let expanded = |entries: &Json, context: &HashMap<String, String>| -> Vec<(String, String)> {
            let value = |text: &str| {
                text.strip_prefix("${{ ").map_or(text.into(), |name| context[name.trim_end_matches(" }}")].clone())
            };
            entries
                .as_object()
                .into_iter()
                .flatten()
                .map(|(name, text)| (name.clone(), value(text.as_str().unwrap())))
                .collect()
        };
        let workflow = self.yaml(".github/workflows/k3s.yml");
        let call = &workflow["jobs"][job]["steps"][1];
        let inputs = expanded(&call["with"], &context);
        context.extend(inputs.into_iter().map(|(name, value)| (format!("inputs.{name}"), value)));

        let files = [("RUNNER_TEMP", "temp"), ("GITHUB_PATH", "path"), ("GITHUB_STEP_SUMMARY", "page")];
        ["path", "page"].iter().for_each(|file| self.0.write(file, ""));
        let (mut status, mut log) = (0, String::new());
        let action = self.yaml(&format!("{}/action.yml", call["uses"].as_str().unwrap()));
        for step in action["runs"]["steps"].as_array().unwrap() {
            let mut variables = HashMap::from(files.map(|(name, file)| (name.to_owned(), self.place(file))));
            variables
                .extend(expanded(&step["env"], &context).into_iter().chain([("GITHUB_ACTIONS".into(), "true".into())]));
            if status == 0 || step["if"] == "always()" {
                let run = self.shell(step["run"].as_str().unwrap(), self.read("path").trim_end(), &variables);
                (status, log) = (status.max(run.status), log + &run.output);
            }
        }
        Run { status, output: log + &self.read("page"), report: Json::Null }
    }
}
