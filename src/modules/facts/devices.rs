//! Block devices and their partitions.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::try_join_all;

use super::{Gathered, Survey};
use crate::host::{Entry, HostError};
use crate::map;
use crate::value::{Map, Value};

/// The kernel counts in these, whatever the device's own sectors are.
const SECTOR: u64 = 512;

/// Of one kind, by device.
type Names = BTreeMap<String, BTreeSet<String>>;

/// The other names of devices, and the devices that are built on them.
struct Links([(&'static str, Names); 4]);

pub async fn gather(survey: &Survey<'_>) -> Gathered {
    let (disks, all, ids, labels, uuids) = tokio::try_join!(
        survey.list("/sys/block"),
        survey.list("/sys/class/block"),
        survey.list("/dev/disk/by-id"),
        survey.list("/dev/disk/by-label"),
        survey.list("/dev/disk/by-uuid"),
    )?;
    let masters = try_join_all(all.iter().map(async |device| {
        let holders = survey.list(format!("/sys/class/block/{}/holders", name_of(device))).await?;
        Ok::<_, HostError>((name_of(device), holders.iter().map(name_of).collect::<BTreeSet<_>>()))
    }));
    let described = try_join_all(disks.iter().map(async |disk| {
        let name = name_of(disk);
        let is_inside = |target: &std::path::Path| target.parent().is_some_and(|parent| parent.ends_with(&name));
        let partitions = all.iter().filter(|entry| entry.stat.link_target.as_deref().is_some_and(is_inside));
        describe(survey, &name, partitions.map(name_of).collect()).await
    }));
    let (masters, described) = tokio::try_join!(masters, described)?;
    let masters: Names = masters.into_iter().filter(|(_, holders)| !holders.is_empty()).collect();
    let links = Links([
        ("ids", by_target(&ids)),
        ("labels", by_target(&labels)),
        ("masters", masters),
        ("uuids", by_target(&uuids)),
    ]);
    let mapped = described.iter().filter_map(|disk| Some((disk.name.as_str(), disk.mapped_name.as_deref()?))).collect();
    let devices = described.iter().map(|disk| (&disk.name, disk.facts(&links, &mapped)));
    Ok(map! { "devices" => Map::from_iter(devices), "device_links" => links.all() })
}

fn name_of(entry: &Entry) -> String {
    entry.path.to_string_lossy().into_owned()
}

fn by_target(links: &[Entry]) -> Names {
    let mut names = Names::new();
    for link in links {
        if let Some(device) = link.stat.link_target.as_ref().and_then(|target| target.file_name()) {
            names.entry(device.to_string_lossy().into_owned()).or_default().insert(name_of(link));
        }
    }
    names
}

impl Links {
    fn all(&self) -> Map {
        let listed =
            |names: &Names| Map::from_iter(names.iter().map(|(device, names)| (device, Value::from_iter(names))));
        self.0.iter().map(|(kind, names)| (*kind, listed(names))).collect()
    }

    fn names<'a>(&'a self, kind: &'a str, device: &'a str) -> impl Iterator<Item = &'a str> {
        let of_kind = self.0.iter().filter(move |(other, _)| *other == kind);
        of_kind.filter_map(move |(_, names)| names.get(device)).flatten().map(String::as_str)
    }

    /// A holder goes by the name that the device mapper has for it.
    fn of(&self, device: &str, mapped: &BTreeMap<&str, &str>) -> Map {
        let links = self.0.iter().map(|(kind, _)| (*kind, Value::from_iter(self.names(kind, device))));
        let holders = self.names("masters", device).map(|holder| mapped.get(holder).copied().unwrap_or(holder));
        map! { "links" => Map::from_iter(links), "holders" => Value::from_iter(holders) }
    }
}

struct BlockDevice {
    name: String,
    mapped_name: Option<String>,
    own: Map,
    partitions: Vec<(String, Map)>,
}

impl BlockDevice {
    fn facts(&self, links: &Links, mapped: &BTreeMap<&str, &str>) -> Map {
        let partitions = self.partitions.iter().map(|(name, own)| {
            let mut facts = links.of(name, mapped);
            facts.update(own);
            facts.insert("uuid", links.names("uuids", name).next());
            (name, facts)
        });
        let mut facts = links.of(&self.name, mapped);
        facts.update(&self.own);
        facts.insert("partitions", Map::from_iter(partitions));
        facts
    }
}

async fn describe(survey: &Survey<'_>, name: &str, partitions: Vec<String>) -> Result<BlockDevice, HostError> {
    const PLAIN: [(&str, &str); 8] = [
        ("sectorsize", "queue/logical_block_size"),
        ("removable", "removable"),
        ("rotational", "queue/rotational"),
        ("support_discard", "queue/discard_granularity"),
        ("model", "device/model"),
        ("vendor", "device/vendor"),
        ("sas_address", "device/sas_address"),
        ("sas_device_handle", "device/sas_device_handle"),
    ];
    let file = |inner: &str| survey.file(format!("/sys/block/{name}/{inner}"));
    let partitions = try_join_all(partitions.into_iter().map(async |partition| {
        let (sectors, start) =
            tokio::try_join!(file(&format!("{partition}/size")), file(&format!("{partition}/start")))?;
        let mut facts = size(sectors);
        facts.update(&map! { "start" => start, "sectorsize" => SECTOR });
        Ok::<_, HostError>((partition, facts))
    }));
    let (sectors, plain, schedulers, serial, mapped_name, partitions) = tokio::try_join!(
        file("size"),
        try_join_all(PLAIN.map(|(_, inner)| file(inner))),
        file("queue/scheduler"),
        file("device/serial"),
        file("dm/name"),
        partitions,
    )?;
    let mut own = size(sectors);
    own.update(&PLAIN.iter().map(|(fact, _)| *fact).zip(plain).collect());
    let scheduler = schedulers.as_deref().and_then(|all| Some(all.split_once('[')?.1.split_once(']')?.0));
    own.update(&map! { "scheduler_mode" => scheduler.unwrap_or_default(), "virtual" => 1 });
    own.update(&serial.filter(|serial| !serial.is_empty()).map(|serial| ("serial", serial)).into_iter().collect());
    Ok(BlockDevice { name: name.into(), mapped_name, own, partitions })
}

fn size(sectors: Option<String>) -> Map {
    let sectors: u64 = sectors.and_then(|text| text.parse().ok()).unwrap_or(0);
    let bytes = sectors.saturating_mul(SECTOR);
    let power = bytes.checked_ilog(1024).unwrap_or(0);
    let unit = ["Bytes", "KB", "MB", "GB", "TB", "PB", "EB"][power as usize];
    map! { "sectors" => sectors, "size" => format!("{:.2} {unit}", bytes as f64 / 1024f64.powi(power as i32)) }
}
