//! Lays the flags over `ansible.cfg` and the environment.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use super::flags::{InputFlags, TaskFlags};
use super::{Failure, extra_vars, logging, passwords};
use crate::inventory::{HostName, Inventory};
use crate::settings::{CommandDefaults, Config, Review, Settings, seconds};
use crate::source::Diagnostic;
use crate::vars::Store;
use crate::vault::Keyring;
use crate::warn_user;
use crate::yaml::RepeatedKeys;

pub struct Session {
    pub config: Config,
    pub defaults: CommandDefaults,
    pub settings: Settings,
    pub keyring: Arc<Keyring>,
}

impl Session {
    /// Before any flag.
    pub fn configured() -> Result<Self, Failure> {
        let config = Config::load().map_err(Failure::options)?;
        let defaults = CommandDefaults::from_config(&config).map_err(Failure::options)?;
        let settings = Settings::from_config(&config).map_err(Failure::options)?;
        let repeated_keys =
            config.choice("defaults.duplicate_dict_key ANSIBLE_DUPLICATE_YAML_DICT_KEY", &RepeatedKeys::NAMES);
        repeated_keys.map_err(Failure::options)?.unwrap_or_default().choose();
        Ok(Self { config, defaults, settings, keyring: Arc::default() })
    }

    /// As [`Self::configured`], with a report of the settings that are not obeyed.
    pub fn open() -> Result<Self, Failure> {
        let session = Self::configured()?;
        let review = Review::of(&session.config);
        review.warnings.iter().for_each(|warning| warn_user!("{warning}"));
        review.refusal.map_or(Ok(session), |refusal| Err(Failure::options(refusal)))
    }

    /// For the commands that run tasks.
    pub fn with_flags(inputs: InputFlags, tasks: TaskFlags, connects: bool) -> Result<Self, Failure> {
        let mut session = Self::open()?;
        session.apply(tasks, connects)?;
        session.read_inputs(inputs)?;
        Ok(session)
    }

    /// Comes after [`Self::apply`], since Ansible asks for vault passwords last.
    pub fn read_inputs(&mut self, flags: InputFlags) -> Result<(), Failure> {
        let identities = passwords::vault_identities(self, &flags.vault, false, None)?;
        self.keyring = Arc::new(Keyring::new(identities, self.defaults.vault_id_match));

        let Self { settings, config, keyring, .. } = self;
        if !flags.inventory.is_empty() {
            let sources = flags.inventory.iter().filter(|source| !source.is_empty());
            settings.inventory = sources.map(|source| inventory_source(config, source)).collect::<Result<_, _>>()?;
        }
        settings.limit = flags.limit.filter(|limit| !limit.is_empty());
        for argument in &flags.extra_vars {
            settings.extra_vars.combine(&extra_vars::parse(argument, config, keyring)?, settings.merge_hashes);
        }
        if let Some(shows) = extra_vars::flag("ansible_display_skipped_hosts", &settings.extra_vars, keyring)? {
            settings.display.hide_skipped = !shows;
        }
        settings.facts.flush_cache = flags.flush_cache;
        settings.verbosity = settings.verbosity.saturating_add(flags.verbose);
        logging::set_verbosity(settings.verbosity);
        Ok(())
    }

    /// Passwords are asked for only if the command `connects`.
    pub fn apply(&mut self, flags: TaskFlags, connects: bool) -> Result<(), Diagnostic> {
        let TaskFlags { connection: login, escalation, .. } = flags;
        if login.sftp_extra_args.is_some() || login.scp_extra_args.is_some() {
            warn_user!("--sftp-extra-args and --scp-extra-args have no effect: files travel over the ssh connection");
        }
        let Self { settings, config, defaults, .. } = self;
        settings.module_path.splice(..0, flags.module_path.iter().map(|folder| config.expand(folder)));
        settings.check = flags.check;
        settings.diff |= flags.diff;
        settings.forks = flags.forks.map(NonZeroUsize::get).or(settings.forks);

        let connection = &mut settings.connection;
        let key = login.private_key.map(|key| std::path::absolute(config.expand(&key))).transpose()?;
        connection.chosen_transport = login.connection;
        set(&mut connection.user, login.user);
        set(&mut connection.private_key, key);
        set(&mut connection.timeout, seconds(login.timeout));
        set(&mut connection.ssh_common_args, login.ssh_common_args);
        set(&mut connection.ssh_extra_args, login.ssh_extra_args);
        connection.escalate |= escalation.escalate;
        set(&mut connection.become_method, escalation.become_method);
        set(&mut connection.become_user, escalation.become_user);
        if connects {
            let file = |flag: Option<String>, default: &Option<PathBuf>| {
                flag.map(|path| config.expand(&path)).or(default.clone())
            };
            let ask = login.ask_pass || defaults.ask_password;
            connection.password = passwords::login(ask, file(login.connection_password_file, &defaults.password_file))?;
            let become_password = passwords::escalation(
                escalation.ask_become_pass || defaults.ask_become_password,
                file(escalation.become_password_file, &defaults.become_password_file),
                connection.password.as_deref().filter(|_| ask),
            )?;
            set(&mut connection.become_password, become_password);
        }
        Ok(())
    }

    /// For the commands that show the inventory and run nothing.
    pub fn store(&self) -> Result<Arc<Store>, Diagnostic> {
        let store = Store::load(Arc::new(self.settings.clone()), self.keyring.clone())?;
        store.inventory.write().take_warnings().iter().for_each(|warning| warn_user!("{warning}"));
        store.flush_facts()?;
        if self.settings.inventory.is_empty() {
            warn_user!("no inventory was given, so only the implicit localhost exists");
        }
        Ok(store)
    }

    /// The hosts that match both the pattern and `--limit`.
    pub fn select(&self, inventory: &Inventory, pattern: &str) -> Result<Vec<HostName>, Diagnostic> {
        let selection = inventory.select_within(pattern, self.settings.limit.as_deref())?;
        selection.unmatched.iter().for_each(|term| warn_user!("no host or group matches '{term}'"));
        Ok(selection.hosts)
    }
}

fn set<T>(setting: &mut Option<T>, flag: Option<T>) {
    *setting = flag.or(setting.take());
}

/// A list of hosts stays as it is; a path becomes absolute.
fn inventory_source(config: &Config, source: &str) -> Result<String, Diagnostic> {
    if source.contains(',') {
        return Ok(source.to_owned());
    }
    Ok(crate::files::normalize(&std::path::absolute(config.expand(source))?).display().to_string())
}
