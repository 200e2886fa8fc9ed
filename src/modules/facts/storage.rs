//! Volume groups, and the names that the host has on storage networks.

use futures_util::future::try_join_all;

use super::{Gathered, Survey, field};
use crate::map;
use crate::value::Map;

/// Each report's program, its columns, and the facts that all but the first column become.
const REPORTS: [(&str, &str, &[&str]); 3] = [
    ("lvs", "lv_name,lv_size,vg_name", &["size_g", "vg"]),
    ("vgs", "vg_name,vg_size,vg_free,lv_count,pv_count", &["size_g", "free_g", "num_lvs", "num_pvs"]),
    ("pvs", "pv_name,pv_size,pv_free,vg_name", &["size_g", "free_g", "vg"]),
];

pub async fn volumes(survey: &Survey<'_>) -> Gathered {
    let reports = try_join_all(REPORTS.map(async |(program, columns, names)| {
        let argv = [program, "--noheadings", "--nosuffix", "--units", "g", "--separator", ",", "-o", columns];
        survey.output(&argv).await.map(|said| said.map(|said| (program, rows(&said, names))))
    }));
    Ok(match reports.await?.into_iter().collect::<Option<Map>>() {
        Some(reports) => map! { "lvm" => reports },
        None => map! { "lvm" => "N/A" },
    })
}

fn rows(report: &str, names: &[&str]) -> Map {
    let rows = report.lines().filter_map(|line| line.trim().split_once(','));
    rows.map(|(name, rest)| (name, Map::from_iter(names.iter().copied().zip(rest.split(','))))).collect()
}

pub async fn iscsi(survey: &Survey<'_>) -> Gathered {
    let settings = survey.text("/etc/iscsi/initiatorname.iscsi").await?;
    Ok(map! { "iscsi_iqn" => field(&settings, '=', "InitiatorName").unwrap_or_default() })
}

pub async fn nvme(survey: &Survey<'_>) -> Gathered {
    let text = survey.text("/etc/nvme/hostnqn").await?;
    Ok(map! { "hostnqn" => text.lines().find(|line| line.starts_with("nqn.")).unwrap_or_default() })
}

pub async fn fibre_channel(survey: &Survey<'_>) -> Gathered {
    let ports = survey.list("/sys/class/fc_host").await?;
    let names = ports.iter().map(|port| survey.text(format!("/sys/class/fc_host/{}/port_name", port.path.display())));
    let names = try_join_all(names).await?;
    Ok(map! { "fibre_channel_wwn" => names.iter().map(|name| name.trim_start_matches("0x")).collect::<Vec<_>>() })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_row_is_keyed_by_its_first_column() {
        let facts = super::rows("root,8.00,vg0\n  swap,1.00,vg0", &["size_g", "vg"]);
        assert_eq!(facts.get("swap").unwrap().to_string(), "{'size_g': '1.00', 'vg': 'vg0'}");
    }
}
