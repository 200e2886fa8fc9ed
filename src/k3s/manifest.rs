//! An add-on's objects as one file for the servers' `manifests` folder, and what is to be deleted with it.

use serde::Deserialize;
use serde_yaml::Value as Yaml;

use super::unit_file::HEADER;

/// Kubernetes' own groups. Others under `k8s.io`, such as those of snapshots and buckets, are custom resources.
const BUILT_IN: &[&str] = &[
    "admissionregistration",
    "apiextensions",
    "apiregistration",
    "certificates",
    "coordination",
    "discovery",
    "events",
    "flowcontrol.apiserver",
    "networking",
    "node",
    "rbac.authorization",
    "resource",
    "scheduling",
    "storage",
];

/// The texts as they are, one after the other.
pub fn join(texts: &[String]) -> String {
    texts.iter().fold(HEADER.to_owned(), |all, text| format!("{all}---\n{}\n", text.trim_end().replace("\r\n", "\n")))
}

/// The error never quotes the text, which may hold a Secret.
pub fn objects(text: &str) -> Result<Vec<Yaml>, String> {
    let mut objects = Vec::new();
    for document in serde_yaml::Deserializer::from_str(text) {
        let document = Yaml::deserialize(document).map_err(|error| {
            format!("is not YAML{}", error.location().map(|at| format!(", at line {}", at.line())).unwrap_or_default())
        })?;
        match document["items"].as_sequence() {
            Some(items) => objects.extend_from_slice(items),
            None => objects.extend(Some(document).filter(|document| !document.is_null())),
        }
    }
    match objects.iter().position(|object| identity(object).is_none()) {
        Some(index) => Err(format!("lacks apiVersion, kind or metadata.name in its object {}", index + 1)),
        None => Ok(objects),
    }
}

/// Those of `retired` that are not among `kept`, last first.
/// An object that has moved to another manifest must not be deleted.
pub fn to_delete<'a>(retired: &'a [Yaml], kept: &[Yaml]) -> Vec<&'a Yaml> {
    // Deleting a namespace would take along whatever others keep in it.
    let is_inhabited = |object: &Yaml| {
        object["kind"] == "Namespace"
            && kept.iter().any(|other| other["metadata"]["namespace"] == object["metadata"]["name"])
    };
    dropped(retired, kept).into_iter().rev().filter(|object| !is_inhabited(object)).collect()
}

/// What k3s itself deletes when one file goes from `before` to `after`, whatever other files declare.
pub fn dropped<'a>(before: &'a [Yaml], after: &[Yaml]) -> Vec<&'a Yaml> {
    before.iter().filter(|object| after.iter().all(|other| identity(other) != identity(object))).collect()
}

/// Nothing but what names it.
pub fn reference(object: &Yaml) -> serde_json::Value {
    let metadata = &object["metadata"];
    serde_json::json!({
        "apiVersion": object["apiVersion"],
        "kind": object["kind"],
        "metadata": {"name": metadata["name"], "namespace": metadata["namespace"]},
    })
}

/// Its kind and name, if deleting it may take along what no manifest could bring back.
pub fn holder_of_data(object: &Yaml) -> Option<String> {
    let [group, kind, _, name] = identity(object)?;
    let is_built_in = !group.contains('.') || group.strip_suffix(".k8s.io").is_some_and(|own| BUILT_IN.contains(&own));
    let holds_data = match kind {
        "Namespace" | "PersistentVolumeClaim" | "PersistentVolume" | "CustomResourceDefinition" => true,
        "StatefulSet" if is_built_in => {
            object["spec"]["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete"
        }
        // There is no telling what a controller, such as Helm's, deletes with its object.
        _ => !is_built_in,
    };
    holds_data.then(|| format!("{kind} {name}"))
}

/// Group, kind, namespace and name.
fn identity(object: &Yaml) -> Option<[&str; 4]> {
    let (group, metadata) =
        (object["apiVersion"].as_str()?.rsplit_once('/').unwrap_or_default().0, &object["metadata"]);
    Some([
        group,
        object["kind"].as_str()?,
        metadata["namespace"].as_str().unwrap_or("default"),
        metadata["name"].as_str()?,
    ])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn object(kind: &str, metadata: &str) -> String {
        format!("apiVersion: v1\r\nkind: {kind}\r\nmetadata: {{{metadata}}}\r\nstringData: {{key: hunter2}}\r\n")
    }

    #[test]
    fn what_another_manifest_declares_is_not_deleted() {
        let retired = [
            object("Namespace", "name: shared"),
            object("Namespace", "name: own"),
            format!("---\n{}", object("Secret", "name: moved")),
            object("Secret", "name: gone, namespace: own"),
        ];
        let kept =
            [object("Secret", "name: moved, namespace: default"), object("Secret", "name: b, namespace: shared")];
        let [retired, kept] = [&retired[..], &kept].map(|texts| objects(&join(texts)).unwrap());
        let deleted: Vec<_> = to_delete(&retired, &kept).into_iter().map(reference).collect();
        assert_eq!(deleted.iter().map(|object| &object["metadata"]["name"]).collect::<Vec<_>>(), ["gone", "own"]);
        assert!(!serde_json::to_string(&deleted).unwrap().contains("hunter2"));
        assert_eq!(dropped(&retired, &kept).len(), 3, "k3s spares no namespace");
    }

    #[test]
    fn only_what_its_manifest_makes_whole_again_holds_no_data() {
        for (version, kind, spec, holds_data) in [
            ("v1", "Secret", "", false),
            ("rbac.authorization.k8s.io/v1", "Role", "", false),
            ("apps/v1", "StatefulSet", "", false),
            ("apps/v1", "StatefulSet", "persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}", true),
            ("v1", "PersistentVolumeClaim", "", true),
            ("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", true),
            ("helm.cattle.io/v1", "HelmChart", "", true),
            ("cluster.x-k8s.io/v1beta1", "Cluster", "", true),
            ("snapshot.storage.k8s.io/v1", "VolumeSnapshot", "", true),
            ("objectstorage.k8s.io/v1alpha1", "BucketClaim", "", true),
        ] {
            let text = format!("{{apiVersion: {version}, kind: {kind}, metadata: {{name: a}}, spec: {{{spec}}}}}");
            assert_eq!(holder_of_data(&objects(&text).unwrap()[0]), holds_data.then(|| format!("{kind} a")), "{text}");
        }
    }

    #[test]
    fn a_bad_manifest_is_refused_without_quoting_it() {
        assert_eq!(objects("a: 1\nkey: 'hunter2").unwrap_err().split(',').next(), Some("is not YAML"));
        assert!(objects(&join(&[object("Secret", "name: a"), "hunter2".into()])).unwrap_err().ends_with("object 2"));
    }
}
