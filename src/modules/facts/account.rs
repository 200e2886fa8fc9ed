//! The account that the task runs as.

use super::{Gathered, Survey};
use crate::map;
use crate::value::Map;

pub async fn environment(survey: &Survey<'_>) -> Gathered {
    Ok(map! { "env" => Map::from_iter(survey.host.variables().await?) })
}

pub async fn user(survey: &Survey<'_>) -> Gathered {
    let (identity, passwd) = tokio::try_join!(survey.host.identity(), survey.text("/etc/passwd"))?;
    let login_name = identity.environment.iter().find(|(name, _)| name == "LOGNAME").map(|(_, value)| value.as_str());
    let uid = identity.uid.to_string();
    // An account from a directory service is not in the file.
    let known = match entry(&passwd, &uid, login_name) {
        Some(_) => passwd,
        None => survey.output(&["getent", "passwd", &uid]).await?.unwrap_or_default(),
    };
    let mut facts = map! {
        "real_user_id" => identity.uid,
        "effective_user_id" => identity.uid,
        "real_group_id" => identity.gid,
        "effective_group_id" => identity.gid,
    };
    if let Some([name, _, _, gid, gecos, home, shell]) = entry(&known, &uid, login_name) {
        facts.update(&map! {
            "user_id" => name,
            "user_uid" => identity.uid,
            "user_gid" => gid.parse().unwrap_or(identity.gid),
            "user_gecos" => gecos,
            "user_dir" => home,
            "user_shell" => shell,
        });
    }
    Ok(facts)
}

/// Several names may share a uid. The one that logged in wins, and otherwise the first.
fn entry<'t>(passwd: &'t str, uid: &str, login_name: Option<&str>) -> Option<[&'t str; 7]> {
    let entries = passwd.lines().filter_map(|line| <[&str; 7]>::try_from(line.split(':').collect::<Vec<_>>()).ok());
    entries.filter(|fields| fields[2] == uid).min_by_key(|fields| Some(fields[0]) != login_name)
}
