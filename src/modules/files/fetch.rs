use std::path::{Component, Path, PathBuf};

use super::Disk;
use super::PIECE;
use super::paths::folder_of;
use crate::host::{Algorithm, Attributes, Content, FileKind, Stat, Write};
use crate::modules::{Call, Change, Failure, Module, Parameter, Report, Type};
use crate::{expect_reply, files};

const PARAMETERS: &[Parameter] = &[
    Parameter::new("src", Type::Text, "The file on the host.").required(),
    Parameter::new("dest", Type::Text, "The folder on the controller. The file goes to `dest/HOST/src`.").required(),
    Parameter::new("flat", Type::Bool, "`dest` is the file itself or, with a final slash, its folder.")
        .default("false"),
    Parameter::new("fail_on_missing", Type::Bool, "Fail if `src` is not a readable file.").default("true"),
    Parameter::new("validate_checksum", Type::Bool, "Fail if the file changed on the way.").default("true"),
];

pub static MODULE: Module = Module::new(
    "ansible.builtin.fetch",
    "Copies a file from the host to the controller. Skipped in check mode.",
    &[PARAMETERS],
    |call| Box::pin(run(call)),
);

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    if call.check_mode() {
        return Ok(Report::skipped("fetch does not support check mode"));
    }
    let (disk, controller) = (Disk::of(call).await?, call.controller().await?);
    let src = disk.path("src").await?;
    let stat = match disk.host.inspect(&src, true, Some(Algorithm::Sha1)).await? {
        Some(stat) if stat.checksum.is_some() => stat,
        other => return unreadable(call, &src, other.as_ref()),
    };
    let variable = |name| Ok::<_, Failure>(call.templar().variable(name)?.unwrap_or_default().to_string());
    let given = call.args.required_text("dest")?;
    let dest = Path::new(&variable("playbook_dir")?).join(files::expand_home(given));
    let dest = match (call.args.flag("flat"), given.ends_with('/')) {
        (true, false) if dest.is_dir() => {
            return Err(Failure::new(
                "dest is an existing directory, use a trailing slash if you want to fetch src into that directory",
            ));
        }
        (true, false) => dest,
        (true, true) => inside(&dest, &[Path::new(src.file_name().unwrap_or_default())])?,
        (false, _) => inside(&dest, &[Path::new(&variable("inventory_hostname")?), &src])?,
    };
    if dest.is_dir() {
        return Err(Failure::new(format!("{} is an existing directory", dest.display())));
    }
    let local_checksum = async |algorithm| {
        Ok::<_, Failure>(controller.inspect(&dest, true, Some(algorithm)).await?.and_then(|stat| stat.checksum))
    };
    let mut report = Report::default();
    let mut checksum = local_checksum(Algorithm::Sha1).await?;
    if checksum != stat.checksum {
        download(&disk, &src, &stat, &controller.resolve(&dest).await?).await?;
        checksum = local_checksum(Algorithm::Sha1).await?;
        report = report.with("remote_checksum", stat.checksum).with("remote_md5sum", None::<String>);
    }
    let md5 = local_checksum(Algorithm::Md5).await?;
    Ok(report.with("file", src).with("dest", dest).with("checksum", checksum).with("md5sum", md5))
}

fn unreadable(call: &Call<'_>, src: &Path, stat: Option<&Stat>) -> Result<Report, Failure> {
    let is_folder = stat.is_some_and(|stat| stat.kind == FileKind::Directory);
    let problem = match stat {
        None => "the remote file does not exist",
        Some(_) if is_folder => "remote file is a directory, fetch cannot work on directories",
        Some(_) => "the remote file is not readable",
    };
    if call.args.flag("fail_on_missing") {
        return Err(Failure::new(format!("{problem}: {}", src.display())).with("file", src));
    }
    let ending = if is_folder { "" } else { ", not transferring, ignored" };
    Ok(Report::message(format!("{problem}{ending}")).with("file", src))
}

/// Joins names that a host may have chosen, which must not lead out of `folder`.
fn inside(folder: &Path, parts: &[&Path]) -> Result<PathBuf, Failure> {
    let mut path = folder.to_owned();
    for part in parts {
        let relative: PathBuf = part.components().filter(|component| *component != Component::RootDir).collect();
        let relative = files::normalize(&relative);
        if relative.starts_with("..") {
            return Err(Failure::new(format!(
                "{} would be saved outside {}; use `flat`",
                part.display(),
                folder.display()
            )));
        }
        path.push(relative);
    }
    Ok(files::normalize(&path))
}

/// The old file stays until the new one is whole.
async fn download(disk: &Disk<'_>, src: &Path, stat: &Stat, dest: &Path) -> Result<(), Failure> {
    let (call, folder) = (disk.call, folder_of(dest));
    let scratch = Write::Temporary {
        parent: Some(folder.into()),
        prefix: ".quorate-".into(),
        suffix: String::new(),
        directory: false,
    };
    let writes = vec![Write::Directory { path: folder.into(), attributes: Attributes::default() }, scratch];
    let Some(reply) = call.apply_on_controller(Change { writes, diff: None }).await? else { return Ok(()) };
    let staged = expect_reply!(reply, Path)?;
    let result = async {
        // Files of the kernel claim to be empty, so only a short piece marks the end.
        for offset in (0..=stat.size + PIECE).step_by(PIECE as usize) {
            call.note_transfer(offset.min(stat.size), stat.size);
            let bytes = disk.host.read_part(src, offset, PIECE).await?;
            let is_last = (bytes.len() as u64) < PIECE;
            call.apply_on_controller(Write::Append { path: staged.clone(), bytes }).await?;
            if is_last {
                break;
            }
        }
        let arrived = call.controller().await?.inspect(&staged, false, Some(Algorithm::Sha1)).await?;
        if call.args.flag("validate_checksum") && arrived.and_then(|stat| stat.checksum) != stat.checksum {
            return Err(Failure::new(format!(
                "checksum mismatch: {} changed while it was being fetched",
                src.display()
            )));
        }
        let content = Content::Staged(staged.clone());
        call.apply_on_controller(Write::File { path: dest.into(), content, attributes: Attributes::default() }).await
    }
    .await;
    call.apply_on_controller(Write::Remove { path: staged }).await.and(result).map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fetched_file_stays_below_its_hosts_folder() {
        let place = |host: &str, src: &str| inside(Path::new("/d"), &[Path::new(host), Path::new(src)]).ok();
        assert_eq!(place("h", "/etc/a/../b"), Some("/d/h/etc/b".into()));
        assert_eq!(place("/h", "./b"), Some("/d/h/b".into()));
        for (host, src) in [("h", "../other/b"), ("h", "/a/../../../b"), ("..", "b")] {
            assert_eq!(place(host, src), None, "{host} {src}");
        }
    }
}
