//! The body of a `uri` request.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::web::default_header;
use crate::host::HttpRequest;
use crate::modules::files::{Disk, find_file};
use crate::modules::{Call, Failure};
use crate::url::last_name;
use crate::value::{JsonStyle, Map, Value, bytes_from_text};

const FORM: &str = "application/x-www-form-urlencoded";
const BINARY: &str = "application/octet-stream";
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b' ');

pub async fn attach(disk: &Disk<'_>, request: &mut HttpRequest) -> Result<(), Failure> {
    let (call, args) = (disk.call, &disk.call.args);
    args.at_most_one_of(&["body", "src"])?;
    request.body = match (args.required_text("body_format")?, args.get("body")) {
        ("form-multipart", body) => {
            let fields =
                body.and_then(Value::as_map).ok_or_else(|| Failure::invalid("a multipart body must be a mapping"))?;
            let boundary = format!("{:032x}", rand::random::<u128>());
            request.headers.retain(|(name, _)| !name.eq_ignore_ascii_case("content-type"));
            default_header(request, "Content-Type", &format!("multipart/form-data; boundary={boundary}"));
            multipart(call, fields, &boundary)?
        }
        (format, body) => {
            match format {
                "json" => default_header(request, "Content-Type", "application/json"),
                "form-urlencoded" => default_header(request, "Content-Type", FORM),
                _ => {}
            }
            bytes_from_text(&body.map(|body| encode(format, body)).transpose()?.unwrap_or_default())
        }
    };
    if let Some(source) = args.text("src") {
        request.body = if args.flag("remote_src") {
            let read = disk.host.read(disk.path("src").await?).await?;
            read.ok_or_else(|| Failure::new(format!("Unable to open source file {source}")))?
        } else {
            read_from_controller(call, source)?
        };
    }
    if !request.body.is_empty() {
        // Python's default, on which servers that take a form as `body: a=1&b=2` rely.
        default_header(request, "Content-Type", FORM);
    }
    Ok(())
}

fn read_from_controller(call: &Call<'_>, name: &str) -> Result<Vec<u8>, Failure> {
    Ok(call.templar().keyring().read(&find_file(call, "files", name)?)?)
}

fn encode(format: &str, body: &Value) -> Result<String, Failure> {
    match (format, body) {
        (_, Value::Str(text)) => Ok(text.to_string()),
        ("json", _) => Ok(JsonStyle::one_line().write(body)),
        ("form-urlencoded", _) => {
            form(body).ok_or_else(|| Failure::invalid("a form must be a mapping or a list of pairs"))
        }
        (_, Value::Map(_) | Value::List(_)) => {
            Err(Failure::invalid("a body that is not text needs a `body_format`, such as json"))
        }
        _ => Ok(body.to_string()),
    }
}

fn form(body: &Value) -> Option<String> {
    let pairs: Vec<(&Value, &Value)> = match body {
        Value::Map(map) => map.iter().collect(),
        _ => {
            let pairs = body.as_list()?.iter().map(|pair| <&[Value; 2]>::try_from(pair.as_list()?).ok());
            pairs.map(|pair| pair.map(|[name, value]| (name, value))).collect::<Option<_>>()?
        }
    };
    let escape = |value: &Value| utf8_percent_encode(&value.to_string(), RESERVED).to_string().replace(' ', "+");
    let fields = pairs.into_iter().flat_map(|(name, value)| {
        let values = value.as_list().unwrap_or(std::slice::from_ref(value)).iter().filter(|value| !value.is_null());
        values.map(move |value| format!("{}={}", escape(name), escape(value)))
    });
    Some(fields.collect::<Vec<_>>().join("&"))
}

fn multipart(call: &Call<'_>, fields: &Map, boundary: &str) -> Result<Vec<u8>, Failure> {
    let quoted = |text: &str| text.replace('"', "%22").replace('\r', "%0D").replace('\n', "%0A");
    let mut body = Vec::new();
    let mut fields: Vec<_> = fields.iter().collect();
    fields.sort_by_cached_key(|(name, _)| name.to_string());
    for (name, field) in fields {
        let part = |key| field.get(key).map(ToString::to_string);
        let content = match (field, part("content"), part("filename")) {
            (Value::Map(_), Some(content), _) => content.into(),
            (Value::Map(_), None, Some(file)) => read_from_controller(call, &file)?,
            (Value::Map(_), None, None) => {
                return Err(Failure::invalid(format!("the part '{name}' needs content or a filename")));
            }
            _ => field.to_string().into(),
        };
        let file = part("filename").map(|file| format!("; filename=\"{}\"", quoted(last_name(&file))));
        let usual = part("filename")
            .map_or(if field.as_map().is_some() { BINARY } else { "text/plain" }, |file| type_of(&file));
        let kind = part("mime_type").unwrap_or_else(|| usual.into());
        let disposition = format!("form-data; name=\"{}\"{}", quoted(&name.to_string()), file.unwrap_or_default());
        body.extend(
            format!("--{boundary}\r\nContent-Disposition: {disposition}\r\nContent-Type: {kind}\r\n\r\n").bytes(),
        );
        body.extend(content.into_iter().chain(*b"\r\n"));
    }
    body.extend(format!("--{boundary}--\r\n").bytes());
    Ok(body)
}

fn type_of(file: &str) -> &'static str {
    match file.rsplit_once('.').unwrap_or_default().1.to_lowercase().as_str() {
        "csv" => "text/csv",
        "gif" => "image/gif",
        "htm" | "html" => "text/html",
        "jpeg" | "jpg" => "image/jpeg",
        "json" => "application/json",
        "pdf" => "application/pdf",
        "png" => "image/png",
        "svg" => "image/svg+xml",
        "tar" | "tgz" => "application/x-tar",
        "txt" => "text/plain",
        "xml" => "text/xml",
        "zip" => "application/zip",
        _ => BINARY,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn forms_repeat_lists_and_leave_out_nulls() {
        let encoded = |json: &str| form(&serde_json::from_str(json).unwrap());
        assert_eq!(encoded(r#"{"a b": "x+y&z", "n": [1, 2], "no": null}"#).unwrap(), "a+b=x%2By%26z&n=1&n=2");
        assert_eq!(encoded(r#"[["k", "é"], ["k", true]]"#).unwrap(), "k=%C3%A9&k=True");
        assert_eq!(encoded("[1]"), None);
    }
}
