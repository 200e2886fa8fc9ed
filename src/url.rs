//! The little that modules and lookups must know about URLs.

pub struct Url<'t> {
    pub scheme: &'t str,
    pub user_info: Option<&'t str>,
    /// The host and the port.
    pub authority: &'t str,
    pub path: &'t str,
    /// With its `?`.
    pub query: &'t str,
}

impl<'t> Url<'t> {
    pub fn parse(text: &'t str) -> Option<Self> {
        let (scheme, rest) = text.split('#').next()?.split_once("://")?;
        let (rest, query) = rest.split_at(rest.find('?').unwrap_or(rest.len()));
        let (front, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let (user_info, authority) = front.rsplit_once('@').map_or((None, front), |(info, host)| (Some(info), host));
        scheme.chars().all(|letter| letter.is_ascii_alphabetic()).then_some(Self {
            scheme,
            user_info,
            authority,
            path,
            query,
        })
    }

    pub fn origin(&self) -> String {
        format!("{}://{}", self.scheme, self.authority)
    }

    pub fn host(&self) -> &str {
        self.authority.rsplit_once(':').filter(|(_, port)| !port.contains(']')).map_or(self.authority, |(host, _)| host)
    }

    pub fn without_user_info(&self) -> String {
        format!("{}{}{}", self.origin(), self.path, self.query)
    }

    pub fn file_name(&self) -> &'t str {
        Some(last_name(self.path)).filter(|name| !name.is_empty()).unwrap_or("index.html")
    }

    /// Where a `Location` header leads from here.
    pub fn join(&self, location: &str) -> String {
        let location = location.replace(' ', "%20");
        if Url::parse(&location).is_some() {
            return location;
        }
        match location.as_bytes() {
            [b'/', b'/', ..] => format!("{}:{location}", self.scheme),
            [b'/', ..] => format!("{}{location}", self.origin()),
            [b'?', ..] => format!("{}{}{location}", self.origin(), self.path),
            _ => {
                let (mut folder, mut rest) = (folder_of(self.path), location.trim_start_matches("./"));
                while let Some(below) = rest.strip_prefix("../") {
                    (folder, rest) = (folder_of(folder), below);
                }
                format!("{}{folder}/{rest}", self.origin())
            }
        }
    }
}

fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

pub fn last_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn follows_every_form_of_location() {
        let url = Url::parse("http://me:p@ss@[::1]:80/a/b?q=/x#top").unwrap();
        assert_eq!((url.user_info, url.host(), url.file_name()), (Some("me:p@ss"), "[::1]", "b"));
        for (location, expected) in [
            ("https://h/x", "https://h/x"),
            ("//h/x", "http://h/x"),
            ("/x?to=http://h", "http://[::1]:80/x?to=http://h"),
            ("?n=2", "http://[::1]:80/a/b?n=2"),
            ("c/?to=http://h", "http://[::1]:80/a/c/?to=http://h"),
            ("../c d", "http://[::1]:80/c%20d"),
        ] {
            assert_eq!(url.join(location), expected);
        }
    }
}
