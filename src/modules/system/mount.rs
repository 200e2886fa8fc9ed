use std::path::{Path, PathBuf};

use super::fstab::{self, Entry};
use super::program::{Program, one_line};
use crate::host::Write;
use crate::modules::files::{BACKUP, Disk, Permissions, TextFile};
use crate::modules::{Call, Change, Failure, Module, Parameter, Report, Type};
use crate::value::bytes_from_text;

#[rustfmt::skip]
const PARAMETERS: &[Parameter] = &[
    Parameter::new("path", Type::Text, "The mount point.").aliases(&["name"]).required(),
    Parameter::new("state", Type::Text, "`present` and `absent_from_fstab` only edit the table; `unmounted`, `remounted` and `ephemeral` leave it alone; `mounted` and `absent` do both.")
        .choices(&["absent", "absent_from_fstab", "mounted", "present", "unmounted", "remounted", "ephemeral"]).required(),
    Parameter::new("src", Type::Text, "What to mount."),
    Parameter::new("fstype", Type::Text, "The type of its file system."),
    Parameter::new("opts", Type::Text, "Mount options, with commas."),
    Parameter::new("opts_no_log", Type::Bool, "Mask them in the output.").default("false"),
    Parameter::new("dump", Type::Text, "The table's fifth field.").default("0"),
    Parameter::new("passno", Type::Text, "The table's sixth field.").default("0"),
    Parameter::new("boot", Type::Bool, "Mount it at boot; false adds `noauto`.").default("true"),
    Parameter::new("fstab", Type::Text, "The table, if not `/etc/fstab`."),
    BACKUP,
];

pub static MODULE: Module =
    Module::new("ansible.posix.mount", "Mounts a file system, and keeps it in fstab.", &[PARAMETERS], |call| {
        Box::pin(run(call))
    });

const FSTAB: &str = "/etc/fstab";

struct Mount<'a> {
    disk: Disk<'a>,
    path: String,
    options: String,
    table: TextFile,
}

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let (args, disk) = (&call.args, Disk::of(call).await?);
    let mut options = args.text("opts").filter(|options| !options.is_empty()).unwrap_or("defaults").to_owned();
    if args.flag("opts_no_log") {
        call.conceal(&options);
    }
    if !args.flag("boot") && !options.split(',').any(|option| option == "noauto") {
        options.push_str(",noauto");
    }
    let table_path = disk.optional_path("fstab").await?.unwrap_or_else(|| FSTAB.into());
    let table = TextFile::open(&disk, &table_path).await?;
    let mount = Mount { path: disk.host.expand(one_line(args, "path")?).await?, options, table, disk };
    let unlisted = || fstab::without(&mount.table.text, &mount.path, args.text("src"));
    let backup = match args.required_text("state")? {
        "present" => mount.save(&mount.listed()?).await?,
        "absent_from_fstab" => mount.save(&unlisted()).await?,
        "mounted" => mount.list_and_mount().await?,
        "absent" => mount.remove(&unlisted()).await?,
        "unmounted" => mount.unmount().await.map(|()| None)?,
        "remounted" => {
            mount.remount(args.text("opts").filter(|options| *options != "defaults")).await.map(|()| None)?
        }
        _ => mount.mount_unlisted().await.map(|()| None)?,
    };
    let given = ["src", "fstype", "dump", "passno"].into_iter().filter_map(|name| Some((name, args.text(name)?)));
    Ok(given
        .fold(Report::default(), |report, (name, value)| report.with(name, value))
        .with("name", mount.path)
        .with("opts", mount.options)
        .with("fstab", table_path)
        .with("boot", if args.flag("boot") { "yes" } else { "no" })
        .with("backup_file", backup.unwrap_or_default()))
}

impl Mount<'_> {
    fn listed(&self) -> Result<String, Failure> {
        let field = |name| one_line(&self.disk.call.args, name);
        let entry = [field("src")?, &self.path, field("fstype")?, &self.options, field("dump")?, field("passno")?];
        Ok(fstab::with(&self.table.text, &Entry(entry)))
    }

    async fn save(&self, text: &str) -> Result<Option<PathBuf>, Failure> {
        if text == self.table.text {
            Ok(None)
        } else {
            self.table.write(&self.disk, text, &Permissions::default()).await
        }
    }

    /// The source of what is mounted there.
    async fn mounted(&self) -> Result<Option<String>, Failure> {
        if self.disk.host.stat(&self.path).await.is_ok_and(|stat| stat.is_none()) {
            return Ok(None);
        }
        // A dead network mount cannot be resolved, and must still be found.
        let real = self.disk.host.resolve(&self.path).await.unwrap_or_else(|_| self.path.clone().into());
        let mounts = self.disk.host.read_text("/proc/self/mounts").await?.unwrap_or_default();
        let pairs = mounts.lines().filter_map(|line| line.split(' ').next().zip(line.split(' ').nth(1)));
        let found = pairs.rev().find(|(_, path)| Path::new(&fstab::unescaped(path)) == real);
        Ok(found.map(|(source, _)| fstab::unescaped(source)))
    }

    fn mount_program(&self) -> Program {
        let table = self.disk.call.args.get("fstab").filter(|_| self.table.path != Path::new(FSTAB));
        Program::new(&["mount"]).option("-T", table.map(|_| self.table.path.display()))
    }

    /// A line that cannot be mounted could stop the next boot, so the old line and its mount come back.
    async fn list_and_mount(&self) -> Result<Option<PathBuf>, Failure> {
        let (call, text) = (self.disk.call, self.listed()?);
        let backup = self.save(&text).await?;
        let before = self.mounted().await?;
        let result = match before {
            Some(_) if text == self.table.text => Ok(()),
            Some(_) if self.binds_anew() => self.mount_afresh().await,
            Some(_) => self.remount(None).await,
            None => self.mount_with(self.mount_program().operands([&self.path])).await,
        };
        if result.is_err() && text != self.table.text {
            call.apply(Change::file(&self.table.path, bytes_from_text(&self.table.text), Default::default())).await?;
            if before.is_some() && self.mounted().await?.is_none() {
                call.run(self.mount_program().operands([&self.path]).0).await?;
            }
        }
        result.map(|()| backup)
    }

    /// Whether another folder is to be bound there. A remount would keep the old one.
    fn binds_anew(&self) -> bool {
        let source = self.disk.call.args.text("src").unwrap_or_default();
        let is_bind = self.options.split(',').any(|option| option == "bind" || option == "rbind");
        is_bind && fstab::source_of(&self.table.text, &self.path).is_some_and(|old| old != source)
    }

    /// Creates the mount point, and takes that back if `mount` fails.
    async fn mount_with(&self, mount: Program) -> Result<(), Failure> {
        let mut missing = Vec::new();
        for folder in Path::new(&self.path).ancestors().filter(|folder| !folder.as_os_str().is_empty()) {
            if self.disk.host.stat(folder).await?.is_some() {
                break;
            }
            missing.push(folder.to_string_lossy());
        }
        if missing.is_empty() {
            return mount.apply(self.disk.call).await;
        }
        self.disk
            .call
            .apply(Write::Directory { path: self.path.clone().into(), attributes: Default::default() })
            .await?;
        let result = mount.apply(self.disk.call).await;
        if result.is_err() {
            self.disk.call.run(Program::new(&["rmdir"]).operands(missing).0).await?;
        }
        result
    }

    async fn mount_unlisted(&self) -> Result<(), Failure> {
        let args = &self.disk.call.args;
        let (source, kind) = (one_line(args, "src")?, one_line(args, "fstype")?);
        let mount = |options: &str| Program::new(&["mount", "-t", kind, "-o", options]).operands([source, &self.path]);
        match self.mounted().await? {
            None => self.mount_with(mount(&self.options)).await,
            Some(other) if other == source || self.shows(source).await? => {
                mount(&format!("remount,{}", self.options)).apply(self.disk.call).await
            }
            Some(other) => Err(Failure::new(format!("{other} is already mounted on {}; unmount it first", self.path))),
        }
    }

    /// Whether the mount point is `source` bound there, or the device that `source` is a link to.
    async fn shows(&self, source: &str) -> Result<bool, Failure> {
        let host = &self.disk.host;
        let (Some(here), Some(there)) = (host.stat(&self.path).await?, host.stat(source).await?) else {
            return Ok(false);
        };
        let device = host.resolve(source).await?.to_string_lossy().into_owned();
        Ok((here.device, here.inode) == (there.device, there.inode) || self.mounted().await? == Some(device))
    }

    /// Options that the table lacks would be lost by mounting afresh, so with them there is no second try.
    async fn remount(&self, options: Option<&str>) -> Result<(), Failure> {
        let all = ["remount"].into_iter().chain(options).collect::<Vec<_>>().join(",");
        match self.mount_program().words(["-o", &all]).operands([&self.path]).apply(self.disk.call).await {
            Err(_) if options.is_none() && fstab::source_of(&self.current_table().await?, &self.path).is_some() => {
                self.mount_afresh().await
            }
            result => result,
        }
    }

    async fn current_table(&self) -> Result<String, Failure> {
        Ok(self.disk.host.read_text(&self.table.path).await?.unwrap_or_default())
    }

    async fn mount_afresh(&self) -> Result<(), Failure> {
        self.unmount().await?;
        self.mount_program().operands([&self.path]).apply(self.disk.call).await
    }

    async fn unmount(&self) -> Result<(), Failure> {
        if self.mounted().await?.is_none() {
            return Ok(());
        }
        Program::new(&["umount"]).operands([&self.path]).apply(self.disk.call).await
    }

    async fn remove(&self, unlisted: &str) -> Result<Option<PathBuf>, Failure> {
        if unlisted == self.table.text {
            return Ok(None);
        }
        let backup = self.save(unlisted).await?;
        self.unmount().await?;
        // Never recursive: whatever the mount was hiding stays.
        if self.path.starts_with('/') && self.disk.host.stat(&self.path).await?.is_some() {
            Program::new(&["rmdir"]).operands([&self.path]).apply(self.disk.call).await?;
        }
        Ok(backup)
    }
}
