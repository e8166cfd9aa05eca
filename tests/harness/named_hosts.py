"""Servers at the made-up addresses of the manual, so that its examples run exactly as they are written."""
import contextlib
import textwrap

from harness.oauth import own_network
from harness.remote import Authority, Listener

BUNDLE = "/etc/ssl/certs/ca-certificates.crt"
MOUNT = f'mount --bind "$1" /etc/hosts && mount --bind "$2" {BUNDLE} && shift 2 && exec "$@"'


class NamedHosts:
    """The site's commands get an /etc/hosts and a bundle of authorities that have only these servers."""

    def __init__(self, site, stack):
        self.stack, self.count = stack, 1
        self.authority = Authority(site.folder, "test-authority")
        self.hosts = site.write("hosts", "127.0.0.1 localhost\n")
        site.prefix = ["unshare", "--mount", "sh", "-c", MOUNT, "sh", self.hosts, self.authority.file]

    def serve(self, name, make=Listener, port=443):
        """Starts `make(tls=, address=, port=)` on a loopback address of its own. Only port 443 has TLS."""
        self.count += 1
        address = f"127.0.0.{self.count}"
        with open(self.hosts, "a") as hosts:
            hosts.write(f"{address} {name}\n")
        server = make(tls=self.authority.context(f"DNS:{name}") if port == 443 else None, address=address, port=port)
        return self.stack.enter_context(contextlib.closing(server))


@contextlib.contextmanager
def named_hosts(site):
    """In a network that has only a loopback, so that no example can reach a real host."""
    with own_network(), contextlib.ExitStack() as stack:
        yield NamedHosts(site, stack)


def in_sandbox(site, commands):
    """Runs shell commands as the agent, and returns the run, whose stdout is theirs."""
    site.config["agent"].update(protocol="text", command=["/bin/sh", "-ec", textwrap.dedent(commands)])
    run = site.run(b"")
    assert run.code == 0, run.stderr
    return run
