//! The text of k3s's systemd unit and of its environment file.

use std::path::Path;

use super::role::Role;

pub const HEADER: &str = "# Written by Quorate from the inventory. Changes made here are undone by the next run.\n";

pub fn render(role: Role, binary: &Path, environment_file: &Path, data_dir: &Path, words: &[String]) -> String {
    let name = role.unit().trim_end_matches(".service");
    let binary = quote(&binary.to_string_lossy());
    let environment_file = environment_file.to_string_lossy().replace('%', "%%");
    let data_dir = quote(&data_dir.to_string_lossy());
    let arguments: String = words.iter().map(|word| format!(" \\\n    {}", quote(word))).collect();
    format!(
        "{HEADER}\
[Unit]
Description=k3s {role}
Documentation=https://docs.k3s.io
Wants=network-online.target
After=network-online.target
# Without its data, k3s would start as a new node.
RequiresMountsFor={data_dir}

[Service]
Type=notify
EnvironmentFile=-/etc/default/{name}
EnvironmentFile=-/etc/sysconfig/{name}
EnvironmentFile=-{environment_file}
# Containers go on running while k3s restarts.
KillMode=process
Delegate=yes
LimitNOFILE=1048576
LimitNPROC=infinity
LimitCORE=infinity
TasksMax=infinity
TimeoutStartSec=0
Restart=always
RestartSec=5s
ExecStart={binary} {role}{arguments}

[Install]
WantedBy=multi-user.target
"
    )
}

/// systemd expands `%` and `$` even inside quotes.
fn quote(word: &str) -> String {
    let escaped = word.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
    format!("\"{}\"", escaped.replace('%', "%%").replace('$', "$$"))
}

/// The words of the last `ExecStart` in a unit or a drop-in.
pub fn command(text: &str) -> Option<Vec<String>> {
    let joined = text.replace("\\\n", " ");
    let line = joined.lines().rev().find_map(|line| line.trim().strip_prefix("ExecStart="))?;
    Some(shlex::split(line)?.iter().map(|word| word.replace("%%", "%").replace("$$", "$")).collect())
}

/// What the `Environment=` lines of a unit or a drop-in set.
pub fn own_environment(text: &str) -> Vec<(String, String)> {
    let joined = text.replace("\\\n", " ");
    let words = joined.lines().filter_map(|line| shlex::split(line.trim().strip_prefix("Environment=")?)).flatten();
    words.filter_map(|word| word.split_once('=').map(|(name, value)| (name.into(), value.replace("%%", "%")))).collect()
}

pub fn environment_line(name: &str, value: &str) -> String {
    let escaped =
        ['\\', '"', '$', '`'].iter().fold(value.to_owned(), |text, mark| text.replace(*mark, &format!("\\{mark}")));
    format!("{name}=\"{escaped}\"")
}

/// One line of an environment file, unless it is a comment or is not an assignment.
pub fn assignment(line: &str) -> Option<(String, String)> {
    let (name, value) = line.split_once('=').map(|(name, value)| (name.trim(), value.trim()))?;
    let is_name = !name.is_empty() && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    let unquoted = value.starts_with(['"', '\'']).then(|| shlex::split(value)).flatten();
    is_name.then(|| (name.into(), unquoted.map_or_else(|| value.into(), |words| words.concat())))
}

pub fn environment(text: &str) -> Vec<(String, String)> {
    text.lines().filter_map(assignment).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_stay_text() {
        let words = ["--kubelet-arg=eviction-hard=memory.available<5%".to_owned(), r#"a "b" $HOME \ ; #c"#.to_owned()];
        let unit = render(Role::Agent, Path::new("/opt/k 3/k3s"), Path::new("/e"), Path::new("/d"), &words);
        assert!(unit.contains(r#"<5%%""#) && unit.contains("$$HOME"), "{unit}");
        assert_eq!(command(&unit).unwrap(), ["/opt/k 3/k3s", "agent", &words[0], &words[1]]);
    }

    #[test]
    fn the_install_scripts_unit_and_an_override_are_read() {
        let unit = "[Service]\nExecStart=/usr/local/bin/k3s \\\n    server \\\n\t'--disable' \\\n\t'traefik' \\\n\n";
        assert_eq!(command(unit).unwrap(), ["/usr/local/bin/k3s", "server", "--disable", "traefik"]);
        assert_eq!(command(&format!("{unit}\nExecStart=\nExecStart=/k3s server\n")).unwrap(), ["/k3s", "server"]);
    }

    #[test]
    fn environment_values_survive() {
        let value = r#"a "b" $c `d` \e"#;
        let text = format!("# X=1\n{}\nB='two words'\nC=bare words\n", environment_line("A", value));
        let pair = |name: &str, value: &str| (name.to_owned(), value.to_owned());
        assert_eq!(environment(&text), [pair("A", value), pair("B", "two words"), pair("C", "bare words")]);
        let unit = "EnvironmentFile=/e\nEnvironment=A=1 \\\n \"B=two words\"\n";
        assert_eq!(own_environment(unit), [pair("A", "1"), pair("B", "two words")]);
    }
}
