//! Kubeconfig files, and merging one cluster into a file that may hold others.

use serde::{Deserialize, Serialize};
use serde_yaml::{Mapping, Value as Yaml};
use sha2::{Digest, Sha256};

/// Whatever is not named here is kept as it is.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Kubeconfig {
    #[serde(flatten)]
    rest: Mapping,
    clusters: Option<Vec<Entry>>,
    users: Option<Vec<Entry>>,
    contexts: Option<Vec<Entry>>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Entry {
    name: String,
    #[serde(flatten)]
    body: Mapping,
}

/// Where a server writes its admin credentials, unless `write-kubeconfig` says otherwise.
pub const ADMIN_FILE: &str = "/etc/rancher/k3s/k3s.yaml";
const AUTHORITY: &str = "certificate-authority-data";

impl Kubeconfig {
    /// The error never quotes the file, which holds keys.
    pub fn parse(text: &str) -> Result<Self, String> {
        serde_yaml::from_str::<Option<Self>>(text).map(Option::unwrap_or_default).map_err(|error| {
            let place = error.location().map(|at| format!(" (line {})", at.line()));
            format!("is not a kubeconfig{}", place.unwrap_or_default())
        })
    }

    pub fn to_text(&self) -> Result<String, serde_yaml::Error> {
        serde_yaml::to_string(self)
    }

    /// The address of the first cluster.
    pub fn server(&self) -> Option<&str> {
        self.clusters.as_ref()?.first()?.body.get("cluster")?["server"].as_str()
    }

    /// Adds the cluster and user of k3s's own file as a context, and returns the context's name.
    /// That is `wanted`, unless another cluster has it. `None` if `admin` is not such a file.
    pub fn merge(&mut self, admin: &Self, server: Option<&str>, wanted: &str) -> Option<String> {
        let mut cluster = admin.clusters.as_ref()?.first()?.body.get("cluster")?.as_mapping()?.clone();
        let user = admin.users.as_ref()?.first()?.body.get("user")?.clone();
        if let Some(server) = server {
            cluster.insert("server".into(), server.into());
        }
        let name = if self.belongs_to_another(wanted, &cluster) {
            let digest = Sha256::digest(cluster.get(AUTHORITY)?.as_str()?);
            format!("{wanted}-{}", hex::encode(&digest[..4]))
        } else {
            wanted.to_owned()
        };
        let context = Mapping::from_iter(["cluster", "user"].map(|key| (key.into(), name.as_str().into())));
        update(&mut self.clusters, &name, "cluster", cluster);
        update(&mut self.users, &name, "user", user.as_mapping()?.clone());
        update(&mut self.contexts, &name, "context", context);
        for (key, value) in [("apiVersion", "v1"), ("kind", "Config"), ("current-context", &name)] {
            if self.rest.get(key).and_then(Yaml::as_str).is_none_or(str::is_empty) {
                self.rest.insert(key.into(), value.into());
            }
        }
        Some(name)
    }

    /// The same authority is the same cluster, and the same address is that cluster rebuilt.
    fn belongs_to_another(&self, name: &str, cluster: &Mapping) -> bool {
        let named = |entries: &Option<Vec<Entry>>| entries.iter().flatten().find(|entry| entry.name == name).cloned();
        let is_ours = |entry: Entry| {
            let known = entry.body.get("cluster").unwrap_or(&Yaml::Null);
            [AUTHORITY, "server"].iter().any(|key| known.get(key) == cluster.get(key))
        };
        match named(&self.clusters) {
            Some(entry) => !is_ours(entry),
            None => named(&self.users).or(named(&self.contexts)).is_some(),
        }
    }
}

/// Fields that the user added, such as a namespace or a proxy, stay.
fn update(entries: &mut Option<Vec<Entry>>, name: &str, kind: &str, fields: Mapping) {
    let entries = entries.get_or_insert_default();
    match entries.iter_mut().find(|entry| entry.name == name) {
        Some(entry) => match entry.body.get_mut(kind).and_then(Yaml::as_mapping_mut) {
            Some(known) => known.extend(fields),
            None => drop(entry.body.insert(kind.into(), fields.into())),
        },
        None => entries.push(Entry { name: name.into(), body: Mapping::from_iter([(kind.into(), fields.into())]) }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admin(authority: &str) -> Kubeconfig {
        Kubeconfig::parse(&format!(
            "clusters: [{{name: default, cluster: {{server: 'https://127.0.0.1:6443', {AUTHORITY}: {authority}}}}}]\n\
             users: [{{name: default, user: {{client-key-data: key-{authority}}}}}]"
        ))
        .unwrap()
    }

    #[test]
    fn merging_keeps_everything_else_and_settles() {
        let mut file = Kubeconfig::parse(
            "current-context: work\npreferences: {colors: true}\nusers: null\n\
             contexts: [{name: work, context: {cluster: w, namespace: n}}]",
        )
        .unwrap();
        assert_eq!(file.merge(&admin("A"), Some("https://a:6443"), "k3s").unwrap(), "k3s");
        let text = file.to_text().unwrap();
        for kept in ["current-context: work", "colors: true", "namespace: n", "server: https://a:6443", "key-A"] {
            assert!(text.contains(kept), "{kept} is not in {text}");
        }
        let mut again = Kubeconfig::parse(&text).unwrap();
        again.merge(&admin("A"), Some("https://a:6443"), "k3s");
        assert!(again == file);
    }

    #[test]
    fn another_clusters_context_is_never_replaced() {
        let mut file = Kubeconfig::parse("").unwrap();
        file.merge(&admin("A"), Some("https://a:6443"), "k3s");
        assert!(file.merge(&admin("B"), Some("https://b:6443"), "k3s").unwrap().starts_with("k3s-"));
        let text = file.to_text().unwrap();
        assert!(text.contains("key-A") && text.contains("key-B") && text.contains("current-context: k3s\n"), "{text}");
        assert_eq!(file.merge(&admin("C"), Some("https://a:6443"), "k3s").unwrap(), "k3s", "the first, rebuilt");
    }
}
