"""A download many times larger than any buffer on its way."""
import contextlib

from harness.http_sink import download
from harness.remote import Listener


def test_a_gibibyte_arrives_whole_in_flat_memory(site):
    with contextlib.closing(Listener()) as server:
        growth = download(site, server, 1024)
    print(f"peak memory of bridge, guard and courier grew by {growth} MiB")
    assert max(growth) < 24
