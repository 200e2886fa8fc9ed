use std::io::{BufRead, BufReader, Read as _, Write as _};
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use quorate::host::{Algorithm, Attributes, Content, HttpRequest, Read, Reply, Trust, Write};

use super::{Cases, Place};

pub const CASES: Cases = crate::cases![
    any_status_is_an_answer,
    only_a_whole_download_with_the_right_checksum_replaces_the_file,
    the_proxy_is_used_unless_the_host_is_excepted,
    credentials_do_not_follow_a_redirect,
    a_body_arrives_whole,
    ports_are_open_or_closed_and_may_greet,
    tls_takes_an_authority_and_a_client_certificate,
    a_server_may_be_its_own_authority_if_that_is_trusted,
    a_proxy_that_cannot_be_used_is_an_error,
];

const MD5_OF_ABC: &str = "900150983cd24fb0d6963f7d28e17f72";

fn server(status: u16, length: usize, body: &str) -> (String, JoinHandle<String>) {
    answering(format!("HTTP/1.1 {status} X\r\nContent-Length: {length}\r\n\r\n{body}"))
}

/// Answers one request on the loopback. The thread returns that request.
fn answering(response: String) -> (String, JoinHandle<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    let serving = thread::spawn(move || {
        let (mut stream, mut request) = (BufReader::new(listener.accept().unwrap().0), String::new());
        while stream.read_line(&mut request).unwrap() > 2 {}
        let length =
            request.lines().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
        stream.by_ref().take(length.unwrap_or(0)).read_to_string(&mut request).unwrap();
        stream.get_mut().write_all(response.as_bytes()).unwrap();
        request
    });
    (address, serving)
}

fn direct(url: &str) -> HttpRequest {
    HttpRequest { use_proxy: false, ..HttpRequest::get(url, Duration::from_secs(60)) }
}

fn any_status_is_an_answer(place: &Place) {
    let (address, _) = server(503, 4, "busy");
    let reply = place.read(Read::Http(direct(&address)));
    assert!(matches!(reply, Ok(Reply::Http(response)) if response.status == 503 && response.body == b"busy"));
}

fn only_a_whole_download_with_the_right_checksum_replaces_the_file(place: &Place) {
    for (status, length, body, checksum, expected) in [
        (404, 3, "abc", None, "old"),
        (200, 9, "abc", None, "old"),
        (200, 3, "abd", Some(MD5_OF_ABC), "old"),
        (200, 3, "abc", Some(MD5_OF_ABC), "abc"),
    ] {
        place.put("file", "old");
        let request = Box::new(direct(&server(status, length, body).0.replace("://", "://me:secret@")));
        let content = Content::Download { request, checksum: checksum.map(|sum| (Algorithm::Md5, sum.into())) };
        let result = place.write(Write::File { path: "file".into(), content, attributes: Attributes::default() });
        assert_eq!((result.is_ok(), place.text("file").as_str()), (expected != "old", expected), "{result:?}");
        assert!(!format!("{result:?}").contains("secret"));
        assert_eq!(place.names(), ["file"]);
    }
}

fn the_proxy_is_used_unless_the_host_is_excepted(place: &Place) {
    let ((proxy, proxied), (origin, served)) = (server(200, 0, ""), server(200, 0, ""));
    for exceptions in ["other.test", "other.test, 127.0.0.1"] {
        let environment = vec![("http_proxy".into(), proxy.clone()), ("no_proxy".into(), exceptions.into())];
        place.read(Read::Http(HttpRequest { use_proxy: true, environment, ..direct(&format!("{origin}/x")) })).unwrap();
    }
    assert!(proxied.join().unwrap().starts_with(&format!("GET {origin}/x HTTP/1.1")));
    assert!(served.join().unwrap().starts_with("GET /x HTTP/1.1"));
}

fn credentials_do_not_follow_a_redirect(place: &Place) {
    let (second, followed) = server(200, 2, "ok");
    let (first, asked) = answering(format!("HTTP/1.1 302 X\r\nLocation: {second}/y\r\nContent-Length: 2\r\n\r\nno"));
    let headers = vec![("Authorization".into(), r#"a "b" \c"#.into())];
    let Ok(Reply::Http(response)) = place.read(Read::Http(HttpRequest { headers, ..direct(&first) })) else { panic!() };
    assert_eq!((response.url, response.body), (format!("{second}/y"), b"ok".into()));
    assert!(response.headers.contains(&("content-length".into(), "2".into())));
    assert!(asked.join().unwrap().contains(r#"uthorization: a "b" \c"#));
    assert!(!followed.join().unwrap().contains("uthorization"));
}

fn a_body_arrives_whole(place: &Place) {
    let (address, served) = server(201, 0, "");
    let sent =
        place.write(Write::Http(HttpRequest { method: "PUT".into(), body: b"@a\0\n".into(), ..direct(&address) }));
    sent.unwrap();
    assert!(served.join().unwrap().ends_with("\r\n\r\n@a\0\n"));
}

fn ports_are_open_or_closed_and_may_greet(place: &Place) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (host, port, timeout) = (|| "127.0.0.1".into(), listener.local_addr().unwrap().port(), Duration::from_secs(60));
    let greeter = thread::spawn(move || [(); 2].map(|()| listener.accept().unwrap().0.write_all(b"hello\n").is_ok()));
    let heard = place.read(Read::Greeting { host: host(), port, timeout });
    assert!(matches!(&heard, Ok(Reply::Bytes(bytes)) if bytes == b"hello\n"), "{heard:?}");
    place.read(Read::Connect { host: host(), port, timeout }).unwrap();
    greeter.join().unwrap();
    assert!(place.read(Read::Connect { host: host(), port, timeout }).unwrap_err().message.contains("refused"));
}

/// Runs a script that ends by serving TLS, and returns that server with its port.
fn tls_server(place: &Place, script: &str) -> (Child, String) {
    let script = format!("new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'\n{script}");
    let mut command = Command::new("sh");
    command.args(["-ec", &script]).current_dir(place.path("")).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut server = command.spawn().unwrap();
    let mut lines = BufReader::new(server.stdout.as_mut().unwrap()).lines();
    let port = lines.find_map(|line| Some(line.unwrap().strip_prefix("ACCEPT 127.0.0.1:")?.to_owned())).unwrap();
    (server, port)
}

fn tls_takes_an_authority_and_a_client_certificate(place: &Place) {
    const SERVE: &str = r#"for name in ca other; do $new -subj /CN=$name -keyout $name.key -out $name.crt; done
        $new -subj /CN=leaf -keyout leaf.key -out leaf.crt -CA ca.crt -CAkey ca.key \
            -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1
        exec timeout 60 openssl s_server -accept 127.0.0.1:0 -naccept 4 -cert leaf.crt -key leaf.key -CAfile ca.crt -Verify 1 -www"#;
    let (mut server, port) = tls_server(place, SERVE);
    let url = format!("https://127.0.0.1:{port}/");
    let file = |name: &str| Trust::File(name.into());
    for (trust, has_certificate, works) in [
        (file("other.crt"), true, false),
        (file("ca.crt"), false, false),
        (file("ca.crt"), true, true),
        (Trust::Anyone, true, true),
    ] {
        let client_certificate = has_certificate.then(|| ("leaf.crt".into(), "leaf.key".into()));
        let reply = place.read(Read::Http(HttpRequest { trust, client_certificate, ..direct(&url) }));
        assert_eq!(reply.is_ok(), works, "{:?}", reply.err());
    }
    server.wait().unwrap();
}

fn a_server_may_be_its_own_authority_if_that_is_trusted(place: &Place) {
    const EXPIRE: &str = "openssl x509 -in own.crt -key own.key -days -1 -out own.crt";
    for (options, afterwards, trusted, host, works) in [
        ("-subj /CN=x -addext subjectAltName=IP:127.0.0.1", "", "own.crt", "127.0.0.1", true),
        ("-subj /O=x/CN=LocalHost", "", "own.crt", "localhost", true),
        ("-subj /CN=localhost", "", "twin.crt", "localhost", false),
        ("-subj /CN=localhost", EXPIRE, "own.crt", "localhost", false),
        ("-subj /O=localhost/CN=localhost.test", "", "own.crt", "localhost", false),
        ("-subj /CN=localhost -addext subjectAltName=DNS:other.test", "", "own.crt", "localhost", false),
    ] {
        let script = format!(
            "for name in own twin; do $new {options} -keyout $name.key -out $name.crt; done; {afterwards}
            exec timeout 60 openssl s_server -accept 127.0.0.1:0 -naccept 1 -cert own.crt -key own.key -www"
        );
        let (mut server, port) = tls_server(place, &script);
        let request = HttpRequest { trust: Trust::File(trusted.into()), ..direct(&format!("https://{host}:{port}/")) };
        let reply = place.read(Read::Http(request));
        assert_eq!(reply.is_ok(), works, "{options} {afterwards} {trusted}: {:?}", reply.err());
        assert!(server.wait().unwrap().success());
    }
}

fn a_proxy_that_cannot_be_used_is_an_error(place: &Place) {
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let environment = vec![("http_proxy".into(), format!("socks5://{closed}")), ("no_proxy".into(), String::new())];
    place.read(Read::Http(HttpRequest { use_proxy: true, environment, ..direct(&server(200, 0, "").0) })).unwrap_err();
}
