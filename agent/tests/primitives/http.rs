use std::io::{BufRead, BufReader, Write as _};
use std::net::TcpListener;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use quorate_agent::protocol::{Algorithm, Attributes, Content, HttpRequest, Read, Reply, Write};

use crate::Place;

const MD5_OF_ABC: &str = "900150983cd24fb0d6963f7d28e17f72";

/// Answers one request on the loopback. The thread returns the request's first line.
fn server(status: u16, length: usize, body: &'static str) -> (String, JoinHandle<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    let serving = thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        let head: Vec<String> =
            BufReader::new(&stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        write!(stream, "HTTP/1.1 {status} X\r\nContent-Length: {length}\r\n\r\n{body}").unwrap();
        head[0].clone()
    });
    (address, serving)
}

fn direct(url: &str) -> HttpRequest {
    HttpRequest { use_proxy: false, ..HttpRequest::get(url, Duration::from_secs(60)) }
}

#[test]
fn any_status_is_an_answer() {
    let (address, _) = server(503, 4, "busy");
    let reply = Place::new().read(Read::Http(direct(&address)));
    assert!(matches!(reply, Ok(Reply::Http(response)) if response.status == 503 && response.body == b"busy"));
}

#[test]
fn only_a_whole_download_with_the_right_checksum_replaces_the_file() {
    for (status, length, body, checksum, expected) in [
        (404, 3, "abc", None, "old"),
        (200, 9, "abc", None, "old"),
        (200, 3, "abd", Some(MD5_OF_ABC), "old"),
        (200, 3, "abc", Some(MD5_OF_ABC), "abc"),
    ] {
        let place = Place::new();
        place.put("file", "old");
        let request = Box::new(direct(&server(status, length, body).0.replace("://", "://me:secret@")));
        let content = Content::Download { request, checksum: checksum.map(|sum| (Algorithm::Md5, sum.into())) };
        let result = place.write(Write::File { path: "file".into(), content, attributes: Attributes::default() });
        assert_eq!((result.is_ok(), place.text("file").as_str()), (expected != "old", expected), "{result:?}");
        assert!(!format!("{result:?}").contains("secret"));
        assert_eq!(place.names(), ["file"]);
    }
}

#[test]
fn the_proxy_is_used_unless_the_host_is_excepted() {
    let ((proxy, proxied), (origin, served)) = (server(200, 0, ""), server(200, 0, ""));
    for exceptions in ["other.test", "other.test, 127.0.0.1"] {
        let environment = vec![("http_proxy".into(), proxy.clone()), ("no_proxy".into(), exceptions.into())];
        Place::new()
            .read(Read::Http(HttpRequest { use_proxy: true, environment, ..direct(&format!("{origin}/x")) }))
            .unwrap();
    }
    assert_eq!(proxied.join().unwrap(), format!("GET {origin}/x HTTP/1.1"));
    assert_eq!(served.join().unwrap(), "GET /x HTTP/1.1");
}
