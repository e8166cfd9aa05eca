"""`cordon run --request`, on a socket as the shipped unit gives it. tests/hosts has the unit under systemd."""
import re
import socket

import pytest

from harness.site import ROOT, Run


def serve(site, request):
    site.policy('permit(principal, action, resource) when { context.params.customer == "c-17" };')
    site.config["policy"]["params"] = ["customer"]
    site.agent("result(got=json.loads(first_line))")
    client, connection = socket.socketpair()
    with client, connection:
        client.sendall(request)
        client.shutdown(socket.SHUT_WR)
        run = Run(site, ["run", site.save(), "--request"], stdin=connection, stdout=connection).wait()
        connection.shutdown(socket.SHUT_WR)
        return run, client.recv(4096), connection.recv(1 << 20)


@pytest.mark.parametrize("end", [b"\n", b"\r\n"])
def test_the_head_gives_parameters_and_tags_and_the_rest_is_the_input(site, end):
    run, answer, _ = serve(site, b'set customer=c-17\ntag ticket=a=b c\n\n"set x=1"\n'.replace(b"\n", end))
    assert (run.code, answer, run.report["tags"]) == (0, b'{"got":"set x=1"}\n', {"ticket": "a=b c"})


@pytest.mark.parametrize("head", [b"", b"settle ", b"set customer=c-17\n", b"se\n\n", b"\n",
                                  b"set customer=c-17\nset customer=c-99\n\n", b"tag a=" + b"x" * 70_000 + b"\n\n"],
                         ids=range(7))
def test_a_bad_head_starts_no_run_and_the_input_stays_unread(site, head):
    run, answer, unread = serve(site, head + b'{"secret": "' + site.canary.encode() + b'"}\n')
    assert (run.code, answer, site.named_runs()) == (2, b"", set())
    assert site.canary.encode() in unread and site.canary not in run.stderr


def test_both_services_are_confined_alike():
    def restrictions(name):
        text = (ROOT / "config/packaging" / name).read_text()
        return re.findall(r"^\w+=.*", text[text.index("StandardError="):], re.M)

    assert restrictions("cordon-serve@.service") == restrictions("cordon@.service")
