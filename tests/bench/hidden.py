"""What hiding 1,000 values adds to a call."""
import json
from statistics import median


def measure(empty_site, row):
    site = empty_site()
    mails = [{"id": number, "body": f"Mail {number}. " + "Some words of it. " * 10} for number in range(1000)]
    site.write("data/mails.json", json.dumps(mails))
    site.tool("plain", "run")
    site.tool("hiding", "run", show=["/*/id"], hide=["/*/body"])
    site.agent("""
        def milliseconds(tool):
            began = time.perf_counter()
            assert call(tool, {"code": "import json; answer = json.load(open('data/mails.json'))"})["allowed"]
            return (time.perf_counter() - began) * 1000
        result(times=[[milliseconds("hiding"), milliseconds("plain")] for _ in range(90)])""")
    hiding, plain = zip(*site.run().result["times"])
    row("A call that hides 1,000 values", median(hiding), "the same call in the clear", median(plain), "ms")
