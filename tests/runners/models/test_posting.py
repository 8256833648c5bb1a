"""How a request gets there: proxies, certificates, cookies and compression."""

import gzip
import json
import os
import socket
import ssl
from base64 import b64encode

import pytest
import trustme

from support.apis import Api, Http, completion
from support.talk import talk
from thinkingbox_runners.models.base import EndpointError, FatalEndpointError
from thinkingbox_runners.models.formats.posting import proxy_for


@pytest.fixture(autouse=True)
def no_proxies(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.mark.parametrize("variable", ["HTTP_PROXY", "all_proxy"])
def test_a_request_goes_through_the_proxy_with_its_login(api, monkeypatch, variable):
    monkeypatch.setenv(variable, api.origin.replace("//", "//me:p%40ss@"))
    talk(api, base_url="http://model.invalid/v1")
    assert api.seen[0].path == "http://model.invalid/v1/chat/completions"
    assert api.seen[0].headers["Proxy-Authorization"] == f"Basic {b64encode(b'me:p@ss').decode()}"


@pytest.mark.parametrize(
    ("variable", "no_proxy", "route"), [("ALL_PROXY", "", "proxy"), ("HTTP_PROXY", "*.a.test", "direct")]
)
def test_a_server_is_asked_about_itself_by_the_same_route_as_its_model(api, monkeypatch, variable, no_proxy, route):
    resolve = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda host, *rest, **named: resolve("127.0.0.1", *rest, **named))
    origin = api.origin.replace("127.0.0.1", "llm.a.test")
    with Api() as proxy:
        api.pages = {"/version": Http(200, {"version": "direct"})}
        proxy.pages = {f"{origin}/version": Http(200, {"version": "proxy"})}
        monkeypatch.setenv(variable, proxy.origin)
        monkeypatch.setenv("NO_PROXY", no_proxy)
        served = talk(api, "vllm/m", base_url=f"{origin}/v1").provenance["agent"]["served"]
    assert len({"direct": api, "proxy": proxy}[route].seen) == 1
    assert served["version"] == route


def test_a_refused_tunnel_is_named_without_the_proxys_password(api, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", api.origin.replace("//", "//me:hush-hush@"))
    with pytest.raises(EndpointError, match=r"501.*CONNECT") as refusal:
        talk(api, base_url="https://model.invalid/v1", retries=0)
    assert "hush-hush" not in str(refusal.value)


@pytest.mark.parametrize(
    ("no_proxy", "url", "direct"),
    [
        ("", "http://gpu1/v1", False),
        ("", "http://127.0.0.1:8000/v1", True),
        ("a.test, *", "http://gpu1/v1", True),
        ("a.test, GPU1", "http://me:pw@gpu1:8000/v1", True),
        ("gpu1:8000", "http://gpu1:8000/v1", True),
        ("gpu1:8000", "http://gpu1:8001/v1", False),
        ("http://gpu1", "http://gpu1/v1", True),
        ("https://gpu1", "http://gpu1/v1", False),
        ("a.test", "http://llm.a.test/v1", True),
        (".a.test", "http://llm.a.test/v1", True),
        ("*.a.test", "http://llm.a.test/v1", True),
        ("a.test", "http://llama.test/v1", False),
        ("192.0.2.0/24", "http://192.0.2.7:8000/v1", True),
        ("192.0.2.0/30", "http://192.0.2.7:8000/v1", False),
        ("2001:db8::/32", "http://[2001:db8::7]:8000/v1", True),
        ("[2001:db8::7]", "http://[2001:db8::7]:8000/v1", True),
    ],
)
def test_no_proxy_takes_hosts_domains_and_networks(monkeypatch, no_proxy, url, direct):
    monkeypatch.setenv("HTTP_PROXY", "proxy.invalid:3128")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert proxy_for(url) == (None if direct else "http://proxy.invalid:3128")


def test_certificates_are_checked_both_ways(tmp_path, monkeypatch):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.configure_trust(context)
    authority.cert_pem.write_to_path(ca_file := tmp_path / "ca.pem")
    authority.issue_cert("me").private_key_and_cert_chain_pem.write_to_path(mine := tmp_path / "me.pem")
    server = Api()
    server.socket = context.wrap_socket(server.socket, server_side=True)
    with server:
        settings = {"base_url": server.url.replace("http:", "https:"), "retries": 0}
        with pytest.raises(FatalEndpointError, match="certificate verify failed"):
            talk(server, **settings)
        monkeypatch.setenv("SSL_CERT_FILE", str(ca_file))
        talk(server, **settings)
        monkeypatch.delenv("SSL_CERT_FILE")
        context.verify_mode = ssl.CERT_REQUIRED
        with pytest.raises(EndpointError):
            talk(server, **settings, ca_file=ca_file)
        talk(server, **settings, ca_file=ca_file, client_certificate=mine)
    assert len(server.seen) == 2


def test_a_compressed_answer_is_read_and_a_balancers_cookie_goes_back(api):
    body = gzip.compress(json.dumps(completion("stop", content="Hello.").body).encode())
    api.will(Http(200, body, {"Content-Encoding": "gzip", "Set-Cookie": "copy=3; Path=/"}))
    assert talk(api, turns=2).reply.message.content == "Hello."
    assert [seen.headers["Cookie"] for seen in api.seen] == [None, "copy=3"]
