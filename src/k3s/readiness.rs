//! Whether a Node object proves that the k3s process now running is Ready.

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;

use super::version::Version;

/// How far a report may seem to lie ahead of the clock reading that it is compared with.
const CLOCK_SLACK: SignedDuration = SignedDuration::from_secs(30);

/// The annotation of a Node that Quorate has cordoned.
pub const CORDON_MARK: &str = "quorate-cordoned";

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct NodeObject {
    metadata: serde_json::Value,
    status: Status,
}

impl NodeObject {
    pub fn is_cordoned_by_quorate(&self) -> bool {
        !self.metadata["annotations"][CORDON_MARK].is_null()
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    conditions: Vec<Condition>,
    node_info: NodeInfo,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Condition {
    r#type: String,
    status: String,
    reason: String,
    last_heartbeat_time: Option<Timestamp>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct NodeInfo {
    #[serde(rename = "kubeletVersion")]
    version: String,
    #[serde(rename = "bootID")]
    boot_id: String,
}

/// The running process, by its own machine's clock.
#[derive(Debug)]
pub struct Process {
    pub started: Timestamp,
    pub now: Timestamp,
    pub boot_id: String,
}

/// The version in which the process has reported itself Ready, or what was seen instead.
pub fn ready_version(node: &NodeObject, process: &Process) -> Result<Version, String> {
    let Status { conditions, node_info } = &node.status;
    let ready = conditions.iter().find(|condition| condition.r#type == "Ready").ok_or("no Ready condition")?;
    if ready.status != "True" {
        return Err(format!("Ready={} ({})", ready.status, ready.reason));
    }
    let reported = ready.last_heartbeat_time.ok_or("a Ready condition that was never reported")?;
    // Both are whole seconds, so a report from the second of the start may be the old process's.
    if reported <= process.started {
        return Err(format!("a Ready report of {reported}, from before k3s started at {}", process.started));
    }
    // These two catch a stale report when the clock was set back, as on a board without a battery.
    if node_info.boot_id != process.boot_id {
        return Err("a Ready report from before the last boot".into());
    }
    if reported.duration_since(process.now) > CLOCK_SLACK {
        return Err(format!("a Ready report of {reported}, though the node's clock says {}", process.now));
    }
    node_info.version.parse()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_fresh_ready_report_counts() {
        let at = |time: &str| format!("2027-01-02T{time}Z");
        let time = |time| at(time).parse().unwrap();
        let process = Process { started: time("10:00:00"), now: time("10:01:00"), boot_id: "this".into() };
        for (status, reported, boot, expected) in [
            ("True", "10:00:01", "this", Ok(())),
            ("True", "10:00:00", "this", Err("before k3s started")),
            ("True", "09:59:00", "this", Err("before k3s started")),
            ("True", "10:00:30", "last", Err("before the last boot")),
            ("True", "11:00:00", "this", Err("the node's clock")),
            ("False", "10:00:30", "this", Err("Ready=False")),
            ("Unknown", "10:00:30", "this", Err("Ready=Unknown")),
        ] {
            let node = serde_json::json!({"status": {
                "nodeInfo": {"kubeletVersion": "v1.33.4+k3s1", "bootID": boot},
                "conditions": [
                    {"type": "EtcdIsVoter", "status": "True", "lastHeartbeatTime": at("10:00:45")},
                    {"type": "Ready", "status": status, "lastHeartbeatTime": at(reported)},
                ],
            }});
            match (ready_version(&serde_json::from_value(node).unwrap(), &process), expected) {
                (Ok(version), Ok(())) => assert_eq!(version.to_string(), "v1.33.4+k3s1"),
                (Err(seen), Err(part)) => assert!(seen.contains(part), "{seen}"),
                (seen, _) => panic!("{status} at {reported} gave {seen:?}"),
            }
        }
    }
}
