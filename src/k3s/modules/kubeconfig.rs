use std::path::{Path, PathBuf};

use crate::host::{Attributes, Observer, Write};
use crate::k3s::address;
use crate::k3s::kubeconfig::{ADMIN_FILE, Kubeconfig};
use crate::k3s::node::Installation;
use crate::modules::{Call, Change, Diff, Failure, Module, Parameter, Report, Type};

pub static MODULE: Module = Module::new(
    "quorate.k3s.kubeconfig",
    "Merges a server's admin credentials into a kubeconfig, on the controller or on the server. Other contexts stay.",
    &[&[
        Parameter::new("path", Type::Text, "The file to merge into. A new one belongs to the owner of its folder.")
            .required(),
        Parameter::new("context", Type::Text, "The name of the context, its cluster and its user.").required(),
        Parameter::new("where", Type::Text, "Whose file it is.").choices(&["controller", "host"]).default("controller"),
        Parameter::new("address", Type::Text, "The API's address. By default, the one in k3s's own file."),
        Parameter::new("port", Type::Int, "The API's port, beside `address`.").default("6443"),
        Parameter::new("source", Type::Text, "k3s's own file. By default, it is found from the server's settings."),
    ]],
    |call| Box::pin(run(call)),
);

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let host = call.host().await?;
    let (given, wanted) = (call.args.required_text("path")?, call.args.required_text("context")?);
    let on_controller = call.args.text("where") == Some("controller");
    let (machine, path) = match on_controller {
        true => (call.controller().await?, std::path::absolute(crate::files::expand_home(given))?),
        false => (host.clone(), PathBuf::from(given)),
    };
    let path = machine.resolve(path).await?;

    let source: PathBuf = match call.args.text("source") {
        Some(source) => source.into(),
        None => Installation::find(host.clone()).await?.flags.text("write-kubeconfig").unwrap_or(ADMIN_FILE).into(),
    };
    let (admin, before) = tokio::try_join!(read(&host, &source), read(&machine, &path))?;
    let server = call.args.text("address").map(|host| {
        format!(
            "https://{}:{}",
            address::in_url(host.trim_matches(['[', ']'])),
            call.args.int("port").unwrap_or_default()
        )
    });
    let mut merged = before.clone().unwrap_or_default();
    let context = match admin.and_then(|admin| merged.merge(&admin, server.as_deref(), wanted)) {
        Some(context) if Some(&merged) == before.as_ref() => return Ok(Report::default().with("context", context)),
        Some(context) => context,
        None if call.check_mode() => wanted.into(),
        None => return Err(Failure::new(format!("k3s has not written its credentials to {}", source.display()))),
    };
    if context != wanted {
        call.warn(format!(
            "the context {wanted} in {} belongs to another cluster, so this one is {context}",
            path.display()
        ));
    }

    let text = merged.to_text().map_err(|error| Failure::new(error.to_string()))?;
    let folder = path.parent().unwrap_or(&path);
    let owner =
        if on_controller || before.is_some() { Attributes::default() } else { owner_of(&machine, folder).await? };
    let mut change = Change::file(&path, text, Attributes { mode: Some(0o600), ..owner.clone() });
    change
        .writes
        .insert(0, Write::Directory { path: folder.into(), attributes: Attributes { mode: Some(0o700), ..owner } });
    let change = change
        .showing(Diff::note(path.display().to_string(), format!("{} gets the context {context}", path.display())));
    if on_controller {
        call.apply_on_controller(change).await?
    } else {
        call.apply(change).await?
    };
    Ok(Report::default().with("context", context))
}

async fn read(machine: &Observer, path: &Path) -> Result<Option<Kubeconfig>, Failure> {
    let parsed = machine.read_text(path).await?.map(|text| Kubeconfig::parse(&text)).transpose();
    parsed.map_err(|problem| Failure::invalid(format!("{} {problem}", path.display())))
}

/// Of the folder, or of the nearest one above it that exists.
async fn owner_of(machine: &Observer, folder: &Path) -> Result<Attributes, Failure> {
    for folder in folder.ancestors() {
        if let Some(stat) = machine.stat(folder).await? {
            return Ok(Attributes { uid: Some(stat.uid), gid: Some(stat.gid), ..Attributes::default() });
        }
    }
    Ok(Attributes::default())
}
