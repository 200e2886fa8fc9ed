use std::collections::BTreeMap;

use indexmap::IndexMap;

use super::program::one_line;
use crate::modules::files::{Disk, PERMISSIONS, TextFile};
use crate::modules::{Arguments, Call, Failure, Module, Parameter, Report, Type};
use crate::value::Value;

const PARAMETERS: &[Parameter] = &[
    Parameter::new("name", Type::Text, "The repository's id.").required(),
    Parameter::PRESENCE,
    Parameter::new("file", Type::Text, "Its file, without `.repo`. By default, `name`."),
    Parameter::new("reposdir", Type::Text, "The folder of that file.").default("/etc/yum.repos.d"),
];

const fn option(name: &'static str, kind: Type) -> Parameter {
    Parameter::new(name, kind, "The option of this name in `dnf.conf(5)` or `yum.conf(5)`.")
}

/// Each becomes a line of the repository's section.
const OPTIONS: &[Parameter] = &[
    Parameter::new("description", Type::Text, "The name that people see."),
    Parameter::new("baseurl", Type::List, "The repository's addresses."),
    Parameter::new("metalink", Type::Text, "The address of a metalink file, instead."),
    Parameter::new("mirrorlist", Type::Text, "The address of a list of mirrors, instead."),
    Parameter::new("enabled", Type::Bool, "Whether it is used."),
    Parameter::new("gpgcheck", Type::Bool, "Check the signatures of packages."),
    Parameter::new("gpgkey", Type::List, "The addresses of its keys."),
    option("async", Type::Bool),
    option("bandwidth", Type::Text),
    option("cost", Type::Text),
    option("countme", Type::Bool),
    option("deltarpm_metadata_percentage", Type::Text),
    option("deltarpm_percentage", Type::Text),
    option("enablegroups", Type::Bool),
    option("exclude", Type::List).aliases(&["excludepkgs"]),
    option("failovermethod", Type::Text).choices(&["roundrobin", "priority"]),
    option("gpgcakey", Type::Text),
    option("http_caching", Type::Text).choices(&["all", "packages", "none"]),
    option("include", Type::Text),
    option("includepkgs", Type::List),
    option("ip_resolve", Type::Text).choices(&["4", "6", "IPv4", "IPv6", "whatever"]),
    option("keepalive", Type::Bool),
    option("metadata_expire", Type::Text),
    option("metadata_expire_filter", Type::Text).choices(&[
        "never",
        "read-only:past",
        "read-only:present",
        "read-only:future",
    ]),
    option("mirrorlist_expire", Type::Text),
    option("module_hotfixes", Type::Bool),
    option("password", Type::Text).secret(),
    option("priority", Type::Text),
    option("protect", Type::Bool),
    option("proxy", Type::Text),
    option("proxy_password", Type::Text).secret(),
    option("proxy_username", Type::Text),
    option("repo_gpgcheck", Type::Bool),
    option("retries", Type::Text),
    option("s3_enabled", Type::Bool),
    option("skip_if_unavailable", Type::Bool),
    option("ssl_check_cert_permissions", Type::Bool),
    option("sslcacert", Type::Text).aliases(&["ca_cert"]),
    option("sslclientcert", Type::Text).aliases(&["client_cert"]),
    option("sslclientkey", Type::Text).aliases(&["client_key"]),
    option("sslverify", Type::Bool).aliases(&["validate_certs"]),
    option("throttle", Type::Text),
    option("timeout", Type::Text),
    option("ui_repoid_vars", Type::Text),
    option("username", Type::Text),
];

pub static MODULE: Module = Module::new(
    "ansible.builtin.yum_repository",
    "Adds or removes a repository of dnf or yum.",
    &[PARAMETERS, OPTIONS, PERMISSIONS],
    |call| Box::pin(run(call)),
);

type Options = IndexMap<String, String>;

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let (args, disk) = (&call.args, Disk::of(call).await?);
    let (name, state) = (one_line(args, "name")?, args.required_text("state")?);
    let wanted = (state == "present").then(|| options(args)).transpose()?;
    let folder = disk.path("reposdir").await?;
    if !disk.is_directory(&folder).await? {
        return Err(Failure::new(format!("Repo directory '{}' does not exist.", folder.display())));
    }
    let file = TextFile::open(&disk, &folder.join(format!("{}.repo", args.text("file").unwrap_or(name)))).await?;
    let mut sections = sections(&file.text)
        .map_err(|line| Failure::new(format!("{}, line {line}: not a section or an option", file.path.display())))?;
    let is_changed = sections.shift_remove(name) != wanted;
    sections.extend(wanted.map(|options| (name.to_owned(), options)));
    match (is_changed, sections.is_empty()) {
        (true, true) => file.remove(&disk).await?,
        (true, false) => drop(file.save(&disk, &written(&sections), "").await?),
        (false, _) if file.stat.is_some() => drop(file.save(&disk, &file.text, "").await?),
        (false, _) => {}
    }
    Ok(Report::default().with("repo", name).with("state", state))
}

fn options(args: &Arguments) -> Result<Options, Failure> {
    if ["baseurl", "metalink", "mirrorlist"].iter().all(|name| args.get(name).is_none()) {
        return Err(Failure::invalid("a repository needs baseurl, metalink or mirrorlist"));
    }
    args.required_text("description")?;
    let given = OPTIONS.iter().filter_map(|option| Some((option.name, args.get(option.name)?)));
    let lines = given.map(|(name, value)| {
        let text = match value {
            Value::Bool(flag) => u8::from(*flag).to_string(),
            Value::List(_) => args.texts(name).join(if matches!(name, "baseurl" | "gpgkey") { "\n" } else { " " }),
            _ => value.to_string(),
        };
        let lines: Vec<&str> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
        (if name == "description" { "name" } else { name }.to_owned(), lines.join("\n"))
    });
    Ok(lines.collect::<BTreeMap<_, _>>().into_iter().collect())
}

/// Fails with the number of the line that it cannot read. An indented line continues a value.
fn sections(text: &str) -> Result<IndexMap<String, Options>, usize> {
    let mut sections = IndexMap::<String, Options>::new();
    let (mut current, mut depth) = (None, 0);
    for (number, whole) in (1_usize..).zip(text.lines()) {
        let (line, indent) = (whole.trim(), whole.len() - whole.trim_start().len());
        if line.is_empty() || line.starts_with(['#', ';']) {
            continue;
        }
        let mut options = current.and_then(|index| sections.get_index_mut(index)).map(|(_, options)| options);
        if let Some((_, value)) = options.as_mut().and_then(|options| options.last_mut()).filter(|_| indent > depth) {
            value.extend(["\n", line]);
            continue;
        }
        depth = indent;
        if let Some((name, _)) = line.strip_prefix('[').and_then(|rest| rest.rsplit_once(']')) {
            let entry = sections.entry(name.into());
            current = Some(entry.index());
            entry.or_default();
        } else {
            let ((key, value), options) = line.split_once(['=', ':']).zip(options).ok_or(number)?;
            options.shift_remove(&key.trim().to_lowercase());
            options.insert(key.trim().to_lowercase(), value.trim().into());
        }
    }
    Ok(sections)
}

fn written(sections: &IndexMap<String, Options>) -> String {
    let line = |(key, value): (&String, &String)| format!("{key} = {}\n", value.replace('\n', "\n\t"));
    sections
        .iter()
        .map(|(name, options)| format!("[{name}]\n{}\n", options.iter().map(line).collect::<String>()))
        .collect()
}
