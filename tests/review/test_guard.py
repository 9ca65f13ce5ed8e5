import re

import pytest

from routing_graph.review.command import Server
from routing_graph.review.export import thread_html
from routing_graph.testing import assign, call, close, submit
from tests.review.site import Page

MARKUP = "</textarea></title></pre>\"'><b id=injected onclick=x>{{ 7*7 }}&amp;"
PAGES = ["", "threads", "thread?id=t", "cost", "version"]


def test_the_server_listens_on_loopback_with_a_new_long_token(site):
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/[\w-]{32}/", site.url)
    assert site.server._socket.getsockname()[0] == "127.0.0.1"
    with type(site)(site.saver) as other:
        assert other.url.split("/")[3] != site.url.split("/")[3]


def test_a_port_that_cannot_be_used_is_named(site):
    site.pause()
    for port in (int(site.origin.rpartition(":")[2]), 70_000):
        with pytest.raises(ValueError, match=str(port)):
            Server(site.graphs["t"], port)


def test_nothing_is_shown_or_run_without_the_token(site):
    site.pause()
    token, form = site.url.split("/")[3], site.page().hidden | {"0.type": "approve"}
    for wrong in ("", f"/{token[:-1]}", f"/{token}x", "/é", f"/x/{token}"):
        for page in PAGES:
            response = site.client.get(f"{site.origin}{wrong}/{page}")
            assert response.status_code == 403
            assert token not in response.text
        assert site.post(f"{site.origin}{wrong}/answer", form).status_code == 403
    assert site.world.ran == []


def test_another_origin_or_host_is_refused_even_with_the_token(site):
    site.pause()
    form = site.page().hidden | {"0.type": "approve"}
    for headers in [
        {"Origin": "http://example.test"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1"},
        {"Origin": f"{site.origin}.example.test"},
        {"Origin": site.origin, "Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"},
        {"Host": "example.test", "Origin": "http://example.test"},
        {"Host": "localhost.example.test", "Origin": "http://localhost.example.test"},
        {"Host": "localhost:1@example.test", "Origin": "http://localhost:1@example.test"},
    ]:
        assert [site.client.get(page, headers=headers).status_code for page in PAGES] == [403] * len(PAGES)
        assert site.client.post("answer?id=t", data=form, headers=headers).status_code == 403
    assert site.client.post("answer?id=t", data=form).status_code == 403
    assert site.client.get("answer", params=form | {"id": "t"}).status_code == 405
    assert site.world.ran == []


def test_a_tunnel_and_a_followed_link_are_let_in(site):
    for headers in ({"Host": "localhost:9000"}, {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}):
        assert site.client.get("", headers=headers).status_code == 200


def test_every_response_has_a_strict_policy_and_no_cookie(site):
    for address in [*PAGES, "nowhere", site.origin]:
        headers = site.client.get(address).headers
        policy = headers["content-security-policy"]
        assert policy.startswith("default-src 'none'") and "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy and "set-cookie" not in headers
        assert (headers["cache-control"], headers["referrer-policy"]) == ("no-store", "same-origin")


def test_text_stays_text_on_every_page(site):
    def edit(path: str, old_text: str, new_text: str) -> str:
        """Edit a file."""
        raise ValueError(MARKUP)

    change = call("edit", path=MARKUP, old_text=MARKUP, new_text=f"{MARKUP}!", **{MARKUP: [MARKUP]})
    plan = [assign(MARKUP, acceptance=[MARKUP]), close(MARKUP, assessment=MARKUP)]
    steps = [[MARKUP, change], call(MARKUP), call("run", command=MARKUP), submit(MARKUP, limitations=MARKUP)]
    site.start(MARKUP, plan, steps, said=MARKUP, tools=[edit])
    site.pause(f"{MARKUP}2", change, tools=[edit], said=MARKUP)
    site.start(f"{MARKUP}3", [call("ask_user", question=MARKUP, options=[MARKUP])])
    pages = [site.page(), site.page("threads"), Page(site.client.get("thread", params={"id": f"{MARKUP}4"}).text)]
    for thread in site.graphs:
        pages += [site.thread(thread), Page(thread_html(site.saver, thread))]
    for page in pages:
        assert "<b id=injected onclick=x>{{ 7*7 }}&amp;" in page.text
        assert not [tag for tag, attributes in page.tags if tag == "b" or "onclick" in attributes]


def test_characters_that_could_disguise_a_command_are_shown(site):
    site.pause("t", call("run", command="ls \u202egnp.\u200b\x1b[2K\rok 한글"))
    assert "ls ⟨U+202E⟩gnp.⟨U+200B⟩⟨U+001B⟩[2K⟨U+000D⟩ok 한글" in site.page().text
