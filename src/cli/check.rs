//! `quorate check`.

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;

use super::flags::InputFlags;
use super::output::Warnings;
use super::session::Session;
use super::{Failure, print};
use crate::executor::{Run, Status};
use crate::needs::{Needs, Support};
use crate::python::runtime;
use crate::report::inert;
use crate::settings::Settings;

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    /// Playbook files, a collection's playbook, or a built-in one such as k3s.site
    #[arg(required = true, value_name = "PLAYBOOK")]
    playbooks: Vec<PathBuf>,
    #[command(flatten)]
    inputs: InputFlags,
}

pub fn run(arguments: Arguments) -> Result<Status, Failure> {
    let mut session = Session::open()?;
    session.read_inputs(arguments.inputs)?;
    session.settings.plugins.are_dormant = true;
    let settings = Arc::new(session.settings);
    let needs = Run::load(settings.clone(), session.keyring, &arguments.playbooks)?.needs(Arc::new(Warnings));
    let sections = [table(&needs, settings.verbosity > 0), gaps(&needs), verdict(&needs, &settings)];
    print(inert(&(sections.concat().join("\n").trim_start().to_owned() + "\n")))?;
    Ok(if needs.has_unsupported() { Status::HostsFailed } else { Status::Success })
}

fn table(needs: &Needs, all_places: bool) -> Vec<String> {
    let width = needs.found.keys().map(|need| need.name.chars().count()).max().unwrap_or(0);
    let (mut lines, mut last_heading) = (Vec::new(), "");
    let mut rows: Vec<_> = needs.found.iter().map(|(need, places)| (describe(&need.support), need, places)).collect();
    rows.sort_by_key(|((rank, ..), need, _)| (*rank, need.role, &need.name));
    for ((_, heading, remark), need, places) in rows {
        if std::mem::replace(&mut last_heading, heading) != heading {
            lines.push(format!("\n{heading}"));
        }
        let shown = if all_places || matches!(need.support, Support::Unsupported(_)) { places.len() } else { 1 };
        let more = Some(places.len() - shown).filter(|more| *more > 0).map(|more| format!(" and {more} more"));
        let mut ending =
            Some(more.unwrap_or_default() + &remark.map(|remark| format!(" ({remark})")).unwrap_or_default());
        let mut label = (need.role.name(), need.name.as_str());
        for place in places.iter().take(shown) {
            let (role, name) = std::mem::take(&mut label);
            lines.push(format!("  {role:10}  {name:width$}  {place}{}", ending.take().unwrap_or_default()));
        }
    }
    lines
}

/// The section's place and heading, and a remark for the row.
fn describe(support: &Support) -> (u8, &'static str, Option<String>) {
    match support {
        Support::Native => (0, "Native", None),
        Support::Python { missing: Some(collection), .. } => {
            (1, "Python", Some(format!("{collection} is not installed")))
        }
        Support::Python { reason, .. } => (1, "Python", reason.clone()),
        Support::Unknown => (2, "Not found, by Ansible either", None),
        Support::Unsupported(reason) => (3, "Unsupported", Some(reason.to_string())),
    }
}

fn gaps(needs: &Needs) -> Vec<String> {
    let lines = needs.gaps.iter().map(|(place, reason)| format!("  {place}: {reason}"));
    needs.gaps.first().map(|_| "\nNot looked into".to_owned()).into_iter().chain(lines).collect()
}

fn verdict(needs: &Needs, settings: &Settings) -> Vec<String> {
    let count = |rank| needs.found.keys().filter(|need| describe(&need.support).0 == rank).count();
    let unknown = Some(count(2)).filter(|count| *count > 0).map(|count| format!(", {count} not found"));
    let mut lines = vec![format!(
        "\n{} native, {} Python, {} unsupported{}",
        count(0),
        count(1),
        count(3),
        unknown.unwrap_or_default()
    )];
    if count(1) > 0 {
        lines.push(match runtime::find(settings) {
            Ok(runtime) => format!("Python is {}, with ansible-core {}", runtime.python.display(), runtime.version),
            Err(missing) => missing.to_string(),
        });
    }
    let missing = Vec::from_iter(needs.missing_collections().into_keys()).join(" ");
    if !missing.is_empty() {
        lines.push(format!("Install the missing collections with: quorate galaxy collection install {missing}"));
    }
    lines
}
