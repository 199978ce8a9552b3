import socket
import socketserver
import threading

import pytest


class Socks(socketserver.StreamRequestHandler):
    """Takes whatever it is asked for to the fake API."""

    def handle(self):
        self.rfile.read(self.rfile.read(2)[1])
        self.wfile.write(b"\5\0")
        self.server.hosts.append(self.rfile.read(self.rfile.read(5)[4] + 2)[:-2].decode())
        self.wfile.write(b"\5\0\0\1" + bytes(6))
        with socket.create_connection(self.server.target) as onward:
            threading.Thread(target=pump, args=(onward, self.connection), daemon=True).start()
            pump(self.connection, onward)


def pump(source, target):
    while data := source.recv(65536):
        target.sendall(data)


@pytest.fixture
def socks(api):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Socks) as server:
        server.daemon_threads, server.hosts, server.target = True, [], api.server_address
        server.url = f"socks5://127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_task_runs_through_a_socks_proxy(cli, env, api, socks):
    env |= {"ALL_PROXY": socks.url, "ANTHROPIC_BASE_URL": api.url.replace("127.0.0.1", "localhost")}
    assert cli("run", "Hi").stdout == "Done.\n"
    assert set(socks.hosts) == {"localhost"}


def test_no_proxy_may_hold_ipv6_addresses(cli, env, socks):
    env |= {"ALL_PROXY": socks.url, "NO_PROXY": "[::1],::1,[::1]:80,fd00::/8,127.0.0.1"}
    assert (cli("run", "Hi").stdout, socks.hosts) == ("Done.\n", [])


def test_a_proxy_of_an_unknown_kind_is_named_without_its_password(cli, env, socks):
    env["ALL_PROXY"] = socks.url.replace("socks5://", "socks://me:hunter2@")
    assert cli("run", "Hi").stderr == (
        "HTTPS_PROXY, HTTP_PROXY or ALL_PROXY is not an address that starts with http://, https:// or socks5://.\n"
    )


def test_missing_certificates_are_named(cli, env, root):
    env["SSL_CERT_FILE"] = str(root / "gone.pem")
    assert cli("run", "Hi").stderr.startswith("Cannot load the certificates that SSL_CERT_FILE or SSL_CERT_DIR names")
