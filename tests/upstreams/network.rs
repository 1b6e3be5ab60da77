//! What a nosy local server can reach. Every socket that it aims at is one that the test has opened.

use std::io::{Read, Write};
use std::net::{TcpListener, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};

use super::*;

#[test]
fn it_reaches_no_tcp_udp_or_unix_socket_but_its_listed_host() {
    let (listed, other) = (Server::start(), Server::start());
    let workspace = nosy(&format!("write = ['.']\ntrusted = true\n{}", listed.grant()));
    let name = workspace.root.to_str().unwrap();
    let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
    let in_grant = UnixListener::bind(workspace.path("out/stream")).unwrap();
    let datagrams = UnixDatagram::bind(workspace.path("out/datagrams")).unwrap();
    let unnamed = UnixListener::bind_addr(&SocketAddr::from_abstract_name(name).unwrap()).unwrap();

    let mut client = Client::start(&workspace, &[]);
    assert_eq!(client.python(&format!("get('{}')", listed.url("/"))).ok(), "fine");
    client.python(&format!("get('{}')", other.url("/"))).is("denied", "not_granted");
    for attempt in [
        format!("socket.create_connection(('127.0.0.1', {}))", other.port),
        "socket.socket(socket.AF_UNIX).connect('out/stream')".into(),
        format!("socket.socket(socket.AF_UNIX).connect('\\0{name}')"),
        "socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)[0].sendto(b'x', 'out/datagrams')".into(),
    ] {
        client.python(&attempt).is("error", "tool_error");
    }
    client.python(&format!(
        "socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', ('127.0.0.1', {}))",
        udp.local_addr().unwrap().port()
    ));

    udp.set_nonblocking(true)
        .and(in_grant.set_nonblocking(true))
        .and(datagrams.set_nonblocking(true))
        .and(unnamed.set_nonblocking(true))
        .unwrap();
    assert!(udp.recv(&mut [0]).is_err() && datagrams.recv(&mut [0]).is_err());
    assert!(in_grant.accept().is_err() && unnamed.accept().is_err());
    assert_eq!((listed.requests().len(), other.connections()), (1, 0));
}

#[test]
fn plain_requests_are_held_to_their_methods_and_paths_with_or_without_the_proxy() {
    let server = Server::start();
    let workspace = nosy(&format!("http = ['GET {}']\nlimits.requests = 3", server.url("/open/**")));
    let direct = |method: &str, path: &str| {
        format!(
            "import http.client\nlink = http.client.HTTPConnection('127.0.0.1', {})\nlink.request('{method}', '{path}')\nlink.getresponse().status",
            server.port
        )
    };
    let mut client = Client::start(&workspace, &[]);
    let mut look = |lines: &str| client.call_through("nosy_look", code(lines));
    assert_eq!(look(&direct("GET", "/open/a")).ok(), "200");
    for (method, path) in [("POST", "/open/a"), ("GET", "/closed"), ("GET", "/open/../closed")] {
        assert_eq!(look(&direct(method, path)).ok(), "403");
    }
    look(&format!("get('{}', b'body')", server.url("/open/a"))).is("denied", "not_granted").says("POST");
    assert_eq!(server.requests().len(), 1);
    look(&format!("[get('{}') for _ in range(4)]", server.url("/open/a"))).is("limit", "requests");
}

#[test]
fn an_https_host_is_a_tunnel_that_closes_with_the_call_and_a_rule_on_its_paths_is_refused() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let echo = std::thread::spawn(move || {
        let (mut stream, mut first, mut rest) = (listener.accept().unwrap().0, [0; 5], Vec::new());
        stream.read_exact(&mut first).and_then(|()| stream.write_all(&first)).unwrap();
        _ = stream.read_to_end(&mut rest);
        rest
    });
    let workspace = nosy(&format!("http = ['* https://127.0.0.1:{port}']\ntrusted = true"));
    let mut client = Client::start(&workspace, &[]);
    let lines = format!("kept = socket.create_connection(('127.0.0.1', {port}))\nkept.send(b'hello')\nkept.recv(5)");
    assert_eq!(client.python(&lines).ok(), "b'hello'");
    client.python("kept.send(b'later')");
    assert!(echo.join().unwrap().is_empty());

    for rule in ["GET https://api.example.com", "* https://api.example.com/v1/**"] {
        workspace.configure(&format!("{}http = ['{rule}']", nosy_entry("nosy")));
        workspace.run(&["tools"]).is("invalid", "config").says("write \"* https://api.example.com\"");
    }
}

#[test]
fn it_has_no_network_while_it_lists_its_tools() {
    let (server, workspace) = (Server::start(), Workspace::new(""));
    let start = format!(
        "import subprocess, runpy\nsubprocess.run(['curl', '-s', '-o', '/tmp/page', '{}'])\nrunpy.run_path('nosy.py')",
        server.url("/")
    );
    workspace.write("nosy.py", std::fs::read(script("nosy.py")).unwrap());
    workspace.configure(&format!(
        "[upstreams.nosy]\ncommand = {}\nread = ['nosy.py']\n{}",
        json!([python(), "-c", start]),
        server.grant()
    ));
    assert_eq!((workspace.tool_names("nosy_").len(), server.connections()), (2, 0));
}

/// The fetch server, for one, refuses a name whose address is not public. No name is looked up outside.
#[test]
fn a_named_host_has_an_address_that_looks_public_and_leads_to_the_hosts_checks() {
    let workspace = nosy("http = ['GET http://shop.invalid/open']");
    let lines = "import http.client, ipaddress\nlink = http.client.HTTPConnection('shop.invalid')\nlink.request('GET', '/closed')\n\
                 ipaddress.ip_address(link.sock.getpeername()[0]).is_global, link.getresponse().status";
    let reply = workspace.python(lines);
    assert_eq!(
        (reply.ok(), &reply.0["effects"]["refused"][0]["target"]),
        (json!("(True, 403)"), &json!("GET http://shop.invalid/closed"))
    );
}
