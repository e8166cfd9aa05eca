"""The memory that Cordon's own processes need for a large input or request, against its size."""
from bench import payloads
from harness import memory


def measure(empty_site, row):
    inputs = {kind: make(60_000_000) for kind, make in payloads.KINDS.items()}
    inputs["single digits"] = "[" + "7," * 30_000_000 + "7]"
    inputs["members of one object"] = "{" + ",".join(f'"{number:x}":0' for number in range(5_500_000)) + "}"
    for kind, text in inputs.items():
        site = empty_site()
        row(f"Memory for an input of {kind}", memory.peak_for_input(site, text.encode()) / 1e6, "its size",
            len(text) / 1e6, "MB")
        site.close()
    row("Memory for a model request", memory.peak_for_model_request(empty_site(), 30_000_000) / 1e6, "its size", 30,
        "MB")
