//! Which tasks `--tags` and `--skip-tags` leave.

pub struct TagFilter<'a> {
    /// None stands for `all`.
    pub only: &'a [String],
    pub skip: &'a [String],
}

impl TagFilter<'_> {
    pub fn selects(&self, tags: &[String]) -> bool {
        let tags = if tags.iter().all(|tag| tag == "untagged") { &[] } else { tags };
        let has = |tag: &str| if tags.is_empty() { tag == "untagged" } else { tags.iter().any(|own| own == tag) };
        let names = |list: &[String], tag: &str| list.iter().any(|listed| listed == tag);
        let wanted = has("always")
            || !has("never") && (self.only.is_empty() || names(self.only, "all"))
            || !has("never") && !tags.is_empty() && names(self.only, "tagged")
            || self.only.iter().any(|tag| has(tag));
        let skipped = match names(self.skip, "all") {
            true => !has("always") || names(self.skip, "always"),
            false => self.skip.iter().any(|tag| has(tag)) || !tags.is_empty() && names(self.skip, "tagged"),
        };
        wanted && !skipped
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn special_tags() {
        let table = [
            ("", "", "", true),
            ("never a", "", "", false),
            ("never a", "a", "", true),
            ("never a", "tagged", "", false),
            ("always", "b", "", true),
            ("always", "", "all", true),
            ("always", "", "all always", false),
            ("", "untagged", "", true),
            ("", "tagged", "", false),
            ("untagged", "tagged", "", false),
            ("a", "", "tagged", false),
            ("", "", "untagged", false),
            ("a b", "a", "b", false),
        ];
        let words = |text: &str| text.split_whitespace().map(String::from).collect::<Vec<_>>();
        for (tags, only, skip, selected) in table {
            let filter = TagFilter { only: &words(only), skip: &words(skip) };
            assert_eq!(filter.selects(&words(tags)), selected, "[{tags}] with -t '{only}' --skip-tags '{skip}'");
        }
    }
}
