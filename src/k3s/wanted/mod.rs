//! What the inventory asks of one node. The defaults are in `roles/k3s_settings`.

pub mod addons;
mod command_line;
mod installer;
mod variables;

use std::path::PathBuf;
use std::time::Duration;

pub use installer::{Installer, Links, STAGED_BINARY};
pub use variables::{Variables, invalid};

use self::addons::Addon;
use super::flags::{Argument, Flags};
use super::name::NodeName;
use super::role::Role;
use super::token::Token;
use super::unit_file;
use super::version::Version;
use crate::modules::{Failure, Type};
use crate::template::Templar;
use crate::value::Value;

pub struct Wanted {
    pub role: Role,
    pub version: Version,
    pub server_group: String,
    pub agent_group: String,
    pub servers: usize,
    pub arguments: Vec<Argument>,
    pub config_text: String,
    pub config: Flags,
    pub registries: Option<String>,
    pub environment_lines: Vec<String>,
    pub installer: Installer,
    pub airgap_dir: Option<String>,
    pub addons: Vec<Addon>,
    pub pre_commands: Vec<String>,
    pub post_commands: Vec<String>,
    /// Names of Nodes or hosts.
    pub replaced: Vec<String>,
    /// The run is part of `k3s.restore`.
    pub restoring: bool,
    pub token: Option<Token>,
    pub node_name: Option<NodeName>,
    /// The host's own address in the inventory.
    pub address: String,
    pub endpoint: Endpoint,
    pub location: PathBuf,
    pub systemd_dir: PathBuf,
    pub external_datastore: bool,
    pub datastore_moved: bool,
    pub serial: Value,
    pub timeout: Duration,
}

pub struct Endpoint {
    pub address: String,
    pub port: u16,
    /// The servers' own addresses in the inventory.
    servers: Vec<String>,
}

impl Wanted {
    pub fn read(templar: &Templar) -> Result<Self, Failure> {
        let variables = Variables(templar);
        let (server_group, agent_group) = (variables.text("server_group")?, variables.text("agent_group")?);
        let groups = variables.texts("group_names")?;
        let role = match (groups.contains(&server_group), groups.contains(&agent_group)) {
            (true, false) => Role::Server,
            (false, true) => Role::Agent,
            _ => {
                return Err(Failure::invalid(format!(
                    "a node is in exactly one of the groups {server_group} and {agent_group}"
                )));
            }
        };

        let (arguments_name, config_name) = (format!("extra_{role}_args"), format!("{role}_config_yaml"));
        let config_text = variables.document(&config_name)?.unwrap_or_default();
        let registries = variables.document("registries_config_yaml")?;
        if let Some(Err(error)) = registries.as_deref().map(serde_yaml::from_str::<serde_yaml::Mapping>) {
            let line = error.location().map_or(1, |at| at.line());
            return Err(invalid("registries_config_yaml", format!("is not a YAML mapping, at its line {line}")));
        }
        let installer = Installer::new(&variables.map("extra_install_envs")?)?;
        let endpoint = variables.text("api_endpoint")?.trim_matches(['[', ']']).to_owned();
        Ok(Self {
            role,
            version: variables.text("k3s_version")?.parse().map_err(|error| invalid("k3s_version:", error))?,
            servers: variables.group(&server_group).len(),
            server_group,
            agent_group,
            arguments: command_line::parse(&arguments_name, &variables.texts(&arguments_name)?.join(" "))?,
            config: Flags::from_config(&config_text).map_err(|error| invalid(&format!("{config_name}:"), error))?,
            config_text,
            registries,
            environment_lines: environment_lines(&installer, variables.texts("extra_service_envs")?)?,
            installer,
            airgap_dir: variables.optional_text("airgap_dir")?,
            addons: addons::read(&variables)?,
            pre_commands: variables.shell_lines("k3s_pre_commands")?,
            post_commands: variables.shell_lines("k3s_post_commands")?,
            replaced: variables.names("k3s_replace_nodes")?,
            restoring: variables.flag("k3s_settings_restoring")?,
            token: variables.optional_text("token")?.and_then(|text| Token::new(&text)),
            node_name: variables.optional_text("k3s_node_name")?.map(|name| NodeName::new(&name)),
            address: variables
                .optional_text("ansible_host")?
                .map_or_else(|| variables.text("inventory_hostname"), Ok)?,
            endpoint: Endpoint {
                servers: variables.texts("k3s_settings_server_addresses")?,
                address: endpoint,
                port: variables.number("api_port")?,
            },
            location: absolute(&variables, "k3s_server_location")?,
            systemd_dir: absolute(&variables, "systemd_dir")?,
            external_datastore: variables.flag("use_external_database")?,
            datastore_moved: variables.flag("k3s_datastore_moved")?,
            serial: variables.required(&format!("k3s_{role}_serial"), Type::Any)?,
            timeout: variables.timeout()?,
        })
    }

    pub fn unit_file(&self) -> PathBuf {
        self.systemd_dir.join(self.role.unit())
    }

    pub fn environment_file(&self) -> PathBuf {
        self.unit_file().with_added_extension("env")
    }
}

impl Endpoint {
    pub fn url(&self) -> String {
        self.url_of(&self.address)
    }

    /// One server's own address is only a way in, and not a setting of the cluster.
    pub fn is_a_server(&self) -> bool {
        self.servers.contains(&self.address)
    }

    /// Its own and the servers'.
    pub fn addresses(&self) -> impl Iterator<Item = String> {
        self.servers.iter().chain([&self.address]).cloned()
    }

    pub fn is_a_server_url(&self, url: &str) -> bool {
        self.servers.iter().any(|address| self.url_of(address) == url)
    }

    fn url_of(&self, address: &str) -> String {
        format!("https://{}:{}", super::address::in_url(address), self.port)
    }
}

fn absolute(variables: &Variables, name: &str) -> Result<PathBuf, Failure> {
    let path = PathBuf::from(variables.text(name)?);
    if path.is_absolute() { Ok(path) } else { Err(invalid(name, "must be an absolute path")) }
}

fn environment_lines(installer: &Installer, own: Vec<String>) -> Result<Vec<String>, Failure> {
    let own: Vec<String> = own.iter().map(|line| line.trim().to_owned()).collect();
    if let Some(index) = own.iter().position(|line| line.contains('\n') || unit_file::assignment(line).is_none()) {
        return Err(invalid(
            "extra_service_envs",
            format!("takes single lines of the form NAME=value; item {} is not one", index + 1),
        ));
    }
    Ok(installer.environment.iter().map(|(name, value)| unit_file::environment_line(name, value)).chain(own).collect())
}
