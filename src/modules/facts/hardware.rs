//! Processors, memory and firmware.

use std::collections::BTreeSet;

use futures_util::future::try_join_all;

use super::{Gathered, Survey, devices, field, mounts, pairs, storage};
use crate::map;
use crate::modules::Call;
use crate::value::{Map, Value};

/// Facts that are named as their files under /sys/devices/virtual/dmi/id are.
const FIRMWARE: &str = "bios_date bios_vendor bios_version board_asset_tag board_name board_serial board_vendor \
    board_version chassis_asset_tag chassis_serial chassis_vendor chassis_version product_name product_serial \
    product_uuid product_version";

const RENAMED: [(&str, &str); 2] = [("system_vendor", "sys_vendor"), ("form_factor", "chassis_type")];

/// SMBIOS's kinds of chassis, by their numbers.
const CHASSIS: &str = "Unknown,Other,Unknown,Desktop,Low Profile Desktop,Pizza Box,Mini Tower,Tower,Portable,Laptop,\
    Notebook,Hand Held,Docking Station,All In One,Sub Notebook,Space-saving,Lunch Box,Main Server Chassis,\
    Expansion Chassis,Sub Chassis,Bus Expansion Chassis,Peripheral Chassis,RAID Chassis,Rack Mount Chassis,\
    Sealed-case PC,Multi-system,CompactPCI,AdvancedTCA,Blade,Blade Enclosure,Tablet,Convertible,Detachable,\
    IoT Gateway,Embedded PC,Mini PC,Stick PC";

pub async fn gather(survey: &Survey<'_>, call: &Call<'_>) -> Gathered {
    let (cpuinfo, status, meminfo, uptime, mut facts, mounts, devices, volumes) = tokio::try_join!(
        survey.text("/proc/cpuinfo"),
        survey.text("/proc/self/status"),
        survey.text("/proc/meminfo"),
        survey.text("/proc/uptime"),
        firmware(survey),
        mounts::gather(survey, call),
        devices::gather(survey),
        storage::volumes(survey),
    )?;
    for part in [processors(&cpuinfo), memory(&meminfo), mounts, devices, volumes] {
        facts.update(&part);
    }
    facts.insert("processor_nproc", field(&status, ':', "Cpus_allowed_list").map(count_ranges));
    facts.insert("uptime_seconds", uptime.split('.').next().and_then(|seconds| seconds.parse::<i64>().ok()));
    Ok(facts)
}

pub async fn load(survey: &Survey<'_>) -> Gathered {
    let text = survey.text("/proc/loadavg").await?;
    let averages = text.split(' ').filter_map(|word| word.parse::<f64>().ok());
    Ok(map! { "loadavg" => Map::from_iter(["1m", "5m", "15m"].into_iter().zip(averages)) })
}

async fn firmware(survey: &Survey<'_>) -> Gathered {
    let files: Vec<_> = FIRMWARE.split(' ').map(|name| (name, name)).chain(RENAMED).collect();
    let texts =
        try_join_all(files.iter().map(|(_, file)| survey.text(format!("/sys/devices/virtual/dmi/id/{file}")))).await?;
    let shown = files.iter().zip(&texts).map(|((name, _), text)| match *name {
        _ if text.is_empty() => (*name, "NA"),
        "form_factor" => (*name, text.parse().ok().and_then(|code| CHASSIS.split(',').nth(code)).unwrap_or("Unknown")),
        _ => (*name, text.as_str()),
    });
    Ok(shown.collect())
}

fn processors(cpuinfo: &str) -> Map {
    let values =
        |wanted: &'static str| pairs(cpuinfo, ':').filter(move |(key, _)| *key == wanted).map(|(_, value)| value);
    let number = |key| values(key).next().and_then(|text| text.parse::<usize>().ok());
    let logical = values("processor").count();
    // ARM names no sockets, and each of its processors counts as one.
    let sockets = Some(values("physical id").collect::<BTreeSet<_>>().len()).filter(|count| *count > 0);
    let cores = number("cpu cores").unwrap_or(1).max(1);
    let described =
        pairs(cpuinfo, ':').filter(|(key, _)| matches!(*key, "processor" | "vendor_id" | "model name" | "cpu"));
    let mut facts = map! {
        "processor" => Value::from_iter(described.map(|(_, value)| value)),
        "processor_count" => sockets.unwrap_or(logical),
        "processor_cores" => cores,
        "processor_threads_per_core" => (number("siblings").unwrap_or(1) / cores).max(1),
        "processor_vcpus" => logical,
    };
    if let Some(flags) = values("flags").next() {
        facts.insert("flags", Value::from_iter(flags.split_whitespace()));
    }
    facts
}

/// How many numbers a list such as `0-3,8` holds.
fn count_ranges(list: &str) -> u64 {
    let count = |range: &str| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        Some(u64::from(last.parse::<u32>().ok()?.checked_sub(first.parse().ok()?)?) + 1)
    };
    list.split(',').filter_map(count).sum()
}

fn memory(meminfo: &str) -> Map {
    let [total, free, buffers, cached, swap_total, swap_free, swap_cached] =
        ["MemTotal", "MemFree", "Buffers", "Cached", "SwapTotal", "SwapFree", "SwapCached"].map(|key| {
            let kibibytes = field(meminfo, ':', key).and_then(|text| text.split(' ').next()?.parse::<i64>().ok());
            kibibytes.unwrap_or(0) / 1024
        });
    let reclaimable = free + buffers + cached;
    map! {
        "memtotal_mb" => total,
        "memfree_mb" => free,
        "swaptotal_mb" => swap_total,
        "swapfree_mb" => swap_free,
        "memory_mb" => map! {
            "real" => map! { "total" => total, "used" => total - free, "free" => free },
            "nocache" => map! { "free" => reclaimable, "used" => total - reclaimable },
            "swap" => map! { "total" => swap_total, "free" => swap_free, "used" => swap_total - swap_free, "cached" => swap_cached },
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_sockets_cores_and_threads() {
        let counts = |cpuinfo: String| {
            let facts = processors(&cpuinfo);
            ["count", "cores", "threads_per_core", "vcpus"]
                .map(|name| facts.get(&format!("processor_{name}")).unwrap().to_int().unwrap())
        };
        let intel = |n| format!("processor\t: {n}\nphysical id\t: {}\nsiblings\t: 4\ncpu cores\t: 2\n\n", n / 4);
        assert_eq!(counts((0..8).map(intel).collect()), [2, 2, 2, 8]);
        assert_eq!(counts((0..4).map(|n| format!("processor\t: {n}\nBogoMIPS\t: 108\n\n")).collect()), [4, 1, 1, 4]);
        assert_eq!(count_ranges("0-3,8"), 5);
    }
}
