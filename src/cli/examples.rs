//! The examples that end each command's `--help` and man page.

use clap::Command;

/// Each belongs to the command that it starts with. A command with subcommands shows theirs.
const EXAMPLES: &[&str] = &[
    "quorate run site.yml -i hosts --check --diff",
    "quorate run k3s.site -i inventory.yml --summary summary.md",
    "quorate exec web -i hosts -m service -a 'name=nginx state=reloaded' --become",
    "quorate plan site.yml -i hosts --format mermaid",
    "quorate explain web1 http_port -i hosts --playbook site.yml",
    "quorate init cluster --ci gitlab",
    "quorate inventory -i hosts --graph",
    "quorate vault create group_vars/all/vault.yml",
    "quorate vault edit group_vars/all/vault.yml --vault-password-file ~/.vault",
    "quorate vault view group_vars/all/vault.yml",
    "quorate vault encrypt secrets.yml --vault-id prod@prompt",
    "quorate vault decrypt secrets.yml --output plain.yml",
    "quorate vault encrypt_string --name token --prompt",
    "quorate vault rekey secrets.yml --new-vault-password-file ~/.vault-new",
    "quorate galaxy install -r requirements.yml",
    "quorate runtime install ansible boto3",
    "quorate runtime show",
    "quorate check site.yml -i hosts",
    "quorate doc copy",
    "quorate completions bash",
    "quorate man ~/.local/share/man/man1",
];

const FIRST_STEPS: &str = "Examples:
  quorate run site.yml -i hosts --check --diff
  quorate init cluster";

pub fn added_to(cli: Command) -> Command {
    cli.after_help(FIRST_STEPS).mut_subcommands(|command| add(command, "quorate"))
}

fn add(command: Command, parent: &str) -> Command {
    let path = format!("{parent} {}", command.get_name());
    let is_own =
        |example: &&&str| example.strip_prefix(&path).is_some_and(|rest| rest.is_empty() || rest.starts_with(' '));
    let lines: String = EXAMPLES.iter().filter(is_own).map(|example| format!("\n  {example}")).collect();
    command.after_help(format!("Examples:{lines}")).mut_subcommands(|command| add(command, &path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_has_an_example_that_it_understands() {
        fn check(command: &Command) {
            let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            assert!(help.lines().count() > 1, "'{}' needs a line in EXAMPLES", command.get_name());
            for example in help.lines().skip(1) {
                let parsed = crate::cli::definition().try_get_matches_from(shlex::split(example).unwrap());
                assert!(parsed.is_ok(), "{example}: {}", parsed.unwrap_err());
            }
            command.get_subcommands().for_each(check);
        }
        check(&crate::cli::definition());
    }
}
