"""A run whose agent waits between its steps, so that a test can change the world in between."""
from harness.site import wait_until


class Steps:
    """Each step is an expression. The run has started, and waits before the first."""

    def __init__(self, site, *steps, prelude=""):
        self.site, self.taken, self.count = site, 0, len(steps)
        site.tool("wait", server="pause")
        site.agent(prelude + "\nvalues = []\n" + "".join(
            f"call('wait', {{'file': 'step{number}'}})\nvalues.append({step})\n" for number, step in enumerate(steps))
            + "result(values=values)")
        self.run = site.start()
        self.await_agent()

    def await_agent(self):
        wait_until(lambda: len(self.site.received("pause")) > self.taken or self.run.inspector.gone())
        assert not self.run.inspector.gone(), self.run.wait().stderr

    def take(self):
        self.site.write(f"data/step{self.taken}", "")
        self.taken += 1
        if self.taken < self.count:
            self.await_agent()

    def finish(self):
        """Takes the steps that are left, and returns the value of each."""
        while self.taken < self.count:
            self.take()
        return self.run.wait().result["values"]
