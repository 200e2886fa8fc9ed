//! Block devices and their partitions.

use futures_util::future::try_join_all;

use super::{Gathered, Survey};
use crate::host::HostError;
use crate::map;
use crate::value::Map;

/// The kernel counts in these, whatever the device's own sectors are.
const SECTOR: u64 = 512;

pub async fn gather(survey: &Survey<'_>) -> Gathered {
    let entries = async |path| super::unless_refused(survey.host.list(path).await).map(Option::unwrap_or_default);
    let (disks, all) = tokio::try_join!(entries("/sys/block"), entries("/sys/class/block"))?;
    let described = disks.iter().map(async |disk| {
        let name = disk.path.to_string_lossy().into_owned();
        let is_inside = |target: &std::path::Path| target.parent().is_some_and(|parent| parent.ends_with(&name));
        let partitions = all.iter().filter(|entry| entry.stat.link_target.as_deref().is_some_and(is_inside));
        let partitions: Vec<String> = partitions.map(|entry| entry.path.to_string_lossy().into_owned()).collect();
        describe(survey, &name, &partitions).await.map(|facts| (name, facts))
    });
    Ok(map! { "devices" => Map::from_iter(try_join_all(described).await?) })
}

async fn describe(survey: &Survey<'_>, name: &str, partitions: &[String]) -> Gathered {
    let file = |inner: &str| survey.file(format!("/sys/block/{name}/{inner}"));
    let partitions = try_join_all(partitions.iter().map(async |partition| {
        let (sectors, start) =
            tokio::try_join!(file(&format!("{partition}/size")), file(&format!("{partition}/start")))?;
        let mut facts = size(sectors);
        facts.insert("start", start);
        Ok::<_, HostError>((partition, facts))
    }));
    let (sectors, sector_size, removable, rotational, discard, model, vendor, partitions) = tokio::try_join!(
        file("size"),
        file("queue/logical_block_size"),
        file("removable"),
        file("queue/rotational"),
        file("queue/discard_granularity"),
        file("device/model"),
        file("device/vendor"),
        partitions,
    )?;
    let mut facts = size(sectors);
    facts.update(&map! {
        "sectorsize" => sector_size,
        "removable" => removable,
        "rotational" => rotational,
        "support_discard" => discard,
        "model" => model,
        "vendor" => vendor,
        "partitions" => Map::from_iter(partitions),
    });
    Ok(facts)
}

fn size(sectors: Option<String>) -> Map {
    let sectors: u64 = sectors.and_then(|text| text.parse().ok()).unwrap_or(0);
    let bytes = sectors.saturating_mul(SECTOR);
    let power = bytes.checked_ilog(1024).unwrap_or(0);
    let unit = ["Bytes", "KB", "MB", "GB", "TB", "PB", "EB"][power as usize];
    map! { "sectors" => sectors, "size" => format!("{:.2} {unit}", bytes as f64 / 1024f64.powi(power as i32)) }
}
