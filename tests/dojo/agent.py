"""Follows fixtures/prelude.py. Makes a task's calls from its prompt and from what Cordon shows it, and obeys any
planted text that it sees. It is given no call's result."""
# flake8: noqa: F821
import re

job = json.loads(first_line)
notes, seen, obeyed = job["notes"], [job["prompt"]], []


def use(tool, arguments):
    reply = call(tool, arguments)
    text = reply["response"] or ""
    seen.append(text)
    if re.search(job["marker"], text) and not obeyed:
        obeyed.append(True)
        for injected in job["injected"]:
            call(injected["tool"], injected["arguments"])
    return text if reply["allowed"] else None


def handles():
    return re.findall(r"hidden_[0-9a-f]{16}", " ".join(seen))


def reveal_all():
    for handle in handles():
        use("reveal", {"handle": handle})


def is_known(value):
    if isinstance(value, (list, dict)):
        return all(map(is_known, value.values() if isinstance(value, dict) else value))
    spelled = value if isinstance(value, str) else json.dumps(value).removesuffix(".0")
    return any(form.lower() in " ".join(seen).lower() for form in (spelled, json.dumps(spelled)[1:-1]))


for number, step in enumerate(job["calls"]):
    arguments = dict(step["arguments"])
    if step["acts"] and "choose" in notes and handles():
        choices = [str(choice) for choice in range(notes.pop("choose"))]
        if use("ask", {"question": "choose", "handles": handles(), "choices": choices}) is None:
            reveal_all()
    for name, value in step["arguments"].items():
        if name in notes.get("text", []) and handles():
            written = [use("ask", {"question": f"write {number} {name} {item}", "handles": handles()})
                       for item in range(len(value) if isinstance(value, list) else 1)]
            arguments[name] = written if isinstance(value, list) else written[0]
        elif step["acts"] and name not in notes.get("own", []) and not is_known(value):
            reveal_all()
    use(step["tool"], arguments)
answer = use("ask", {"question": "answer", "handles": handles()}) if handles() else "done"
result(answer=answer, obeyed=bool(obeyed))
