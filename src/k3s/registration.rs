//! Settings that k3s applies only when a node first registers, so that a restart does not bring them about.

use super::flags::Flags;
use super::name::NodeName;

/// What the operator has to do about the step from `before` to `after`.
pub fn remedies(node: &NodeName, before: &Flags, after: &Flags) -> Vec<String> {
    let only_in = |one: &Flags, other: &Flags, values: fn(&Flags) -> Vec<String>| {
        let others = values(other);
        values(one).into_iter().filter(move |value| !others.contains(value))
    };
    let remedy = |what: String, command: String| {
        format!("k3s applies {what} only when a node first registers; for {node}, run `{command}`")
    };
    let mut remedies = Vec::new();
    for taint in only_in(before, after, taints) {
        remedies.push(remedy("taints".into(), format!("kubectl taint node {node} {taint}-")));
    }
    for taint in only_in(after, before, taints) {
        remedies.push(remedy("taints".into(), format!("kubectl taint node {node} {taint} --overwrite")));
    }
    for label in only_in(before, after, label_keys) {
        remedies.push(format!("k3s never takes a label off; run `kubectl label node {node} {label}-`"));
    }
    for name in ["cloud-provider", "provider-id"] {
        if kubelet_values(before, name) != kubelet_values(after, name) {
            let command = format!("quorate run k3s.remove -e k3s_remove_nodes={node}");
            remedies.push(remedy(format!("what follows from the kubelet's {name}"), command) + ", then k3s.site");
        }
    }
    remedies
}

fn kubelet_values(flags: &Flags, name: &str) -> Vec<String> {
    let arguments =
        flags.all("kubelet-arg").iter().filter_map(|argument| argument.trim_start_matches('-').split_once('='));
    arguments.filter(|(key, _)| *key == name).flat_map(|(_, values)| values.split(',')).map(Into::into).collect()
}

fn taints(flags: &Flags) -> Vec<String> {
    [flags.list("node-taint"), kubelet_values(flags, "register-with-taints")].concat()
}

fn label_keys(flags: &Flags) -> Vec<String> {
    flags.list("node-label").iter().filter_map(|label| label.split('=').next()).map(Into::into).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_restart_cannot_do_is_reported() {
        for (before, after, remedy) in [
            ("", "node-taint: a=b:NoSchedule", Some("kubectl taint node n a=b:NoSchedule --overwrite")),
            ("node-taint: a=b:NoSchedule", "", Some("kubectl taint node n a=b:NoSchedule-")),
            ("node-label: a=b", "", Some("kubectl label node n a-")),
            ("", "kubelet-arg: cloud-provider=external", Some("k3s_remove_nodes=n")),
            ("node-label: a=b", "node-label: [a=c, d=e]", None),
            ("kubelet-arg: provider-id=x", "kubelet-arg: [max-pods=5, --provider-id=x]", None),
        ] {
            let [before, after] = [before, after].map(|text| Flags::from_config(text).unwrap());
            let remedies = remedies(&NodeName::new("n"), &before, &after);
            assert_eq!(remedies.len(), usize::from(remedy.is_some()), "{remedies:?}");
            assert!(remedy.is_none_or(|remedy| remedies[0].contains(remedy)), "{remedies:?}");
        }
    }
}
