use std::path::{Path, PathBuf};
use std::time::Instant;

use super::body;
use super::get_url::save;
use super::redirects::{Cookies, Follow};
use super::web::{self, Exchange, header};
use crate::host::{FileKind, HttpRequest, HttpResponse};
use crate::map;
use crate::modules::files::{Disk, PERMISSIONS, Scratch};
use crate::modules::process::command::reason_to_skip;
use crate::modules::{Call, Failure, FailureKind, Module, Parameter, Report, Type};
use crate::value::{Encoding, Map, Value};

pub static URI: Module = Module::new(
    "ansible.builtin.uri",
    "Makes an HTTP request from the host.",
    &[web::PARAMETERS, PARAMETERS, PERMISSIONS],
    |call| Box::pin(run(call)),
);

const PARAMETERS: &[Parameter] = &[
    Parameter::new("method", Type::Text, "The HTTP method.").default("GET"),
    Parameter::new("status_code", Type::List, "The statuses that count as success; -1 is no answer.").default("200"),
    Parameter::new("body", Type::Any, "The request's body."),
    Parameter::new("body_format", Type::Text, "How a body that is not text is encoded.")
        .choices(&["raw", "json", "form-urlencoded", "form-multipart"])
        .default("raw"),
    Parameter::new("src", Type::Text, "A file to send as the body."),
    Parameter::new("remote_src", Type::Bool, "`src` is on the host, not on the controller.").default("false"),
    Parameter::new("return_content", Type::Bool, "Returns the body as `content`.").default("false"),
    Parameter::new("dest", Type::Text, "A file or folder on the host to save the body in."),
    Parameter::new("follow_redirects", Type::Text, "`safe` follows only for GET and HEAD.")
        .choices(&["safe", "all", "none", "urllib2", "yes", "no"])
        .default("safe"),
    Parameter::new("ca_path", Type::Text, "A PEM file on the host with the only authorities to trust."),
    Parameter::new("timeout", Type::Int, "Seconds that the exchange may stall.").default("30"),
    Parameter::new("creates", Type::Text, "No request is made if this path exists."),
    Parameter::new("removes", Type::Text, "No request is made unless this path exists."),
    Parameter::unsupported("unix_socket", Type::Text),
];

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let args = &call.args;
    if call.check_mode() {
        return Ok(Report::skipped("This action (uri) does not support check mode."));
    }
    let accepted = args.list("status_code").iter().map(Value::to_int).collect::<Option<Vec<i64>>>();
    let accepted = accepted.ok_or_else(|| Failure::invalid("'status_code' of uri must be a list of whole numbers"))?;
    let disk = Disk::of(call).await?;
    if let Some((path, finding)) = reason_to_skip(args, &disk.host, None).await? {
        let said = format!("skipped, since '{path}' {finding}");
        return Ok(Report::default().with("stdout", &said).with("stdout_lines", vec![said]));
    }
    let mut request =
        web::request(&disk, &args.required_text("method")?.to_uppercase(), args.required_text("url")?).await?;
    body::attach(&disk, &mut request).await?;

    let started = Instant::now();
    let mut values = match disk.optional_path("dest").await? {
        Some(dest) => fetch_into(&disk, request, dest, &accepted).await?,
        None => ask(&disk, request, None).await?.1,
    };
    values.insert("elapsed", started.elapsed().as_secs());
    let status = values.get("status").and_then(Value::to_int).unwrap_or(-1);
    if accepted.contains(&status) {
        return Ok(values.into());
    }
    let said = values.remove("msg").unwrap_or_default();
    Err(Failure { values, ..Failure::new(format!("Status code was {status} and not {accepted:?}: {said}")) })
}

/// No answer at all is the status -1, which a task may accept or retry on.
async fn ask(
    disk: &Disk<'_>,
    request: HttpRequest,
    file: Option<&Path>,
) -> Result<(Option<HttpResponse>, Map), Failure> {
    let args = &disk.call.args;
    let follow = match args.required_text("follow_redirects")? {
        "safe" => Follow::Safe,
        "urllib2" => Follow::Usual,
        "none" | "no" => Follow::Never,
        _ => Follow::All,
    };
    let mut values = map! { "url" => &request.url, "redirected" => false, "status" => -1 };
    if args.flag("return_content") {
        values.insert("content", "");
    }
    match web::exchange(disk, request, follow, file).await {
        Ok(Exchange { mut response, redirected, cookies }) => {
            if let Some(file) = file.filter(|_| args.flag("return_content") || is_json(&response)) {
                response.body = disk.host.read(file).await?.unwrap_or_default();
            }
            values.update(&describe(&response, cookies, args.flag("return_content")));
            values.insert("redirected", redirected);
            Ok((Some(response), values))
        }
        Err(failure) if failure.kind == FailureKind::Failed => {
            values.insert("msg", format!("Request failed: {failure}"));
            Ok((None, values))
        }
        Err(failure) => Err(failure),
    }
}

async fn fetch_into(
    disk: &Disk<'_>,
    mut request: HttpRequest,
    dest: PathBuf,
    accepted: &[i64],
) -> Result<Map, Failure> {
    let old = disk.host.stat(&dest).await?;
    if let Some(old) = old.as_ref().filter(|old| old.kind == FileKind::File && !disk.call.args.flag("force")) {
        web::only_if_newer_than(&mut request, old.modified);
    }
    let work = |folder: PathBuf| async move {
        let staged = folder.join("body");
        let (response, mut values) = ask(disk, request, Some(&staged)).await?;
        let Some(response) = response else { return Ok(values) };
        let is_folder = old.is_some_and(|old| old.kind == FileKind::Directory);
        let path = if is_folder { dest.join(web::file_name(&response)?) } else { dest };
        if response.status != 304 && accepted.contains(&response.status.into()) {
            save(disk, &staged, &path).await?;
        }
        values.update(&disk.report(&path, None).await?.with("path", path).values);
        Ok(values)
    };
    Ok(disk.with_scratch(Scratch::Folder, work).await?.unwrap_or_default())
}

fn is_json(response: &HttpResponse) -> bool {
    let kind = header(&response.headers, "content-type").unwrap_or_default().split(';').next().unwrap_or_default();
    let kind = kind.trim().to_lowercase();
    ["/json", "+json", "/javascript"].iter().any(|ending| kind.ends_with(ending))
}

/// The body, in the encoding that its type names.
fn text_of(response: &HttpResponse) -> String {
    let kind = header(&response.headers, "content-type").unwrap_or_default().to_lowercase();
    let charset = kind.split(';').find_map(|part| part.trim().strip_prefix("charset="));
    let encoding = charset.and_then(|name| Encoding::named(name.trim_matches('"'))).unwrap_or(Encoding::Utf8);
    encoding.decode(&response.body).unwrap_or_else(|_| String::from_utf8_lossy(&response.body).into_owned())
}

fn describe(response: &HttpResponse, cookies: Cookies, with_content: bool) -> Map {
    // The names are the server's choice, and these would pass for the task's own verdict or for facts.
    let is_reserved = |name: &str| {
        ["changed", "failed", "skipped", "unreachable", "rc", "results", "diff", "warnings", "json"].contains(&name)
            || name.trim_start_matches('_').starts_with("ansible")
    };
    let mut values = Map::new();
    for (name, value) in &response.headers {
        let name = name.to_lowercase().replace('-', "_");
        if !is_reserved(&name) {
            let joined = values.get(&name).map_or_else(|| value.clone(), |earlier| format!("{earlier}, {value}"));
            values.insert(name, joined);
        }
    }
    if let Some((url, location)) = web::parse(&response.url).ok().zip(header(&response.headers, "location")) {
        values.insert("location", url.join(location));
    }
    values.update(&map! {
        "cookies_string" => cookies.line(),
        "cookies" => cookies.0,
        "url" => &response.url,
        "status" => response.status,
        "msg" => web::summary(response),
    });
    if let Some(Ok(json)) = is_json(response).then(|| serde_json::from_str::<Value>(&text_of(response))) {
        values.insert("json", json);
    }
    if with_content {
        values.insert("content", text_of(response));
    }
    values
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn headers_become_values_but_never_the_verdict() {
        let headers = [
            ("content-type", "application/problem+json; charset=utf-8"),
            ("set-cookie", "a=1; Path=/"),
            ("set-cookie", "b=2"),
            ("failed", "false"),
            ("status", "200"),
            ("ansible-facts", "x"),
        ];
        let headers = headers.map(|(name, value)| (name.into(), value.into())).into();
        let response = HttpResponse { status: 503, url: "http://a.test".into(), headers, body: b"[1]".into() };
        let mut cookies = Cookies::default();
        cookies.take_from(&response);
        let values = describe(&response, cookies, false);
        let shown = ["status", "json", "cookies_string", "msg"].map(|name| values.get(name).unwrap().to_string());
        assert_eq!(shown, ["503", "[1]", "a=1; b=2", "HTTP Error 503: Service Unavailable"]);
        assert!(!values.contains("failed") && !values.contains("ansible_facts") && !values.contains("content"));
    }
}
