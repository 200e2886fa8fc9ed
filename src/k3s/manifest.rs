//! An add-on's objects as one file for the servers' `manifests` folder, and what is to be deleted with it.

use serde::Deserialize;
use serde_yaml::Value as Yaml;

use super::unit_file::HEADER;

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

/// Those of `retired` that are not among `kept`, last first, with nothing but what names them.
/// An object that has moved to another manifest must not be deleted.
pub fn to_delete(retired: &[Yaml], kept: &[Yaml]) -> Vec<serde_json::Value> {
    let is_kept = |object: &Yaml| kept.iter().any(|other| identity(other) == identity(object));
    let reference = |object: &Yaml| {
        let metadata = &object["metadata"];
        serde_json::json!({
            "apiVersion": object["apiVersion"],
            "kind": object["kind"],
            "metadata": {"name": metadata["name"], "namespace": metadata["namespace"]},
        })
    };
    // Deleting a namespace would take along whatever others keep in it.
    let is_inhabited = |object: &Yaml| {
        object["kind"] == "Namespace"
            && kept.iter().any(|other| other["metadata"]["namespace"] == object["metadata"]["name"])
    };
    retired.iter().rev().filter(|object| !is_kept(object) && !is_inhabited(object)).map(reference).collect()
}

/// Whether deleting it takes along what no manifest could bring back.
pub fn holds_data(object: &serde_json::Value) -> bool {
    let kinds = ["Namespace", "PersistentVolumeClaim", "PersistentVolume", "CustomResourceDefinition"];
    kinds.iter().any(|kind| object["kind"] == *kind)
}

/// A manifest for which [`to_delete`] gives these objects again.
pub fn of_references(references: &[serde_json::Value]) -> String {
    join(&references.iter().rev().map(ToString::to_string).collect::<Vec<_>>())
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
        let deleted = to_delete(&objects(&join(&retired)).unwrap(), &objects(&join(&kept)).unwrap());
        assert_eq!(deleted.iter().map(|object| &object["metadata"]["name"]).collect::<Vec<_>>(), ["gone", "own"]);
        assert!(!serde_json::to_string(&deleted).unwrap().contains("hunter2"));
    }

    #[test]
    fn what_holds_data_can_be_kept_for_a_later_run() {
        let retired = ["Namespace", "Secret", "PersistentVolumeClaim"].map(|kind| object(kind, "name: a"));
        let mut held = to_delete(&objects(&join(&retired)).unwrap(), &[]);
        held.retain(holds_data);
        assert_eq!(held.iter().map(|it| &it["kind"]).collect::<Vec<_>>(), ["PersistentVolumeClaim", "Namespace"]);
        assert_eq!(to_delete(&objects(&of_references(&held)).unwrap(), &[]), held);
    }

    #[test]
    fn a_bad_manifest_is_refused_without_quoting_it() {
        assert_eq!(objects("a: 1\nkey: 'hunter2").unwrap_err().split(',').next(), Some("is not YAML"));
        assert!(objects(&join(&[object("Secret", "name: a"), "hunter2".into()])).unwrap_err().ends_with("object 2"));
    }
}
