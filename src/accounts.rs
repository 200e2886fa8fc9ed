//! The controller's users and groups.

/// Python's `expanduser`: a leading `~` or `~user` becomes that home folder.
pub fn expanduser(path: &str) -> String {
    let Some(rest) = path.strip_prefix('~') else { return path.into() };
    let (user, tail) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let home = match user {
        "" => std::env::home_dir().map(|home| home.display().to_string()),
        _ => column("/etc/passwd", 0, user, 5),
    };
    match home.map(|home| [home.trim_end_matches('/'), tail].concat()) {
        Some(expanded) if expanded.is_empty() => "/".into(),
        expanded => expanded.unwrap_or_else(|| path.into()),
    }
}

/// The name of a user or group.
pub fn name_of(database: &str, id: u32) -> Option<String> {
    column(database, 2, &id.to_string(), 0)
}

/// The column `wanted` of the line that has `value` in the column `known`.
fn column(database: &str, known: usize, value: &str, wanted: usize) -> Option<String> {
    let lines = std::fs::read_to_string(database).ok()?;
    let line = lines.lines().find(|line| line.split(':').nth(known) == Some(value))?;
    line.split(':').nth(wanted).map(str::to_owned)
}
