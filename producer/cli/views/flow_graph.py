"""A flow's methods and how they are wired, as text, as Mermaid and as JSON."""

from crewq.spec.definition import Definition
from crewq.spec.entry import EntrySpec, events_of, wiring_text
from crewq.text import one_line


def entry_text(entry: EntrySpec) -> str:
    lines = []
    for name, method in entry.methods.items():
        labels = f" ({' or '.join(method.labels)})" if method.labels else ""
        lines += [name, f"  {one_line(wiring_text(method) + labels, 2000)}"]
    return "\n".join(lines) or f"{entry.function}({', '.join(entry.inputs)})"


def entry_mermaid(name: str, entry: EntrySpec) -> str:
    """A router's labels are often known only when it runs, so any router that declares none may lead to one."""
    ids = {method: f"m{place}" for place, method in enumerate(entry.methods)}
    lines = [] if ids else [f'm0["{mermaid_label(name)}"]']
    edges: list[str] = []
    undeclared = [ids[method] for method, spec in entry.methods.items() if spec.router and not spec.labels]
    for method, spec in entry.methods.items():
        opening, closing = ("{", "}") if spec.router else ("([", "])") if spec.start else ("[", "]")
        lines.append(f'{ids[method]}{opening}"{mermaid_label(method)}"{closing}')
        arrow = "==>" if isinstance(spec.listen, dict) and len(spec.listen.get("and", ())) > 1 else "-->"
        for event in dict.fromkeys([*events_of(spec.start), *events_of(spec.listen)]):
            routers = [ids[it] for it, other in entry.methods.items() if event in other.labels]
            edges += (f'{router} -- "{mermaid_label(event)}" --> {ids[method]}' for router in routers)
            if event not in ids and not routers:
                ids[event] = f"l{len(ids)}"
                lines.append(f'{ids[event]}>"{mermaid_label(event)}"]')
                edges += (f"{router} -.-> {ids[event]}" for router in undeclared)
            if event in ids:
                edges.append(f"{ids[event]} {arrow} {ids[method]}")
    return "\n  ".join(["flowchart TD", *lines, *edges])


def entry_json(definition: Definition, entry: EntrySpec) -> dict[str, object]:
    methods = [{"name": name, **method.model_dump()} for name, method in entry.methods.items()]
    name = definition.crew.name
    return {
        "crew": name,
        "process": "flow" if methods else "function",
        "tasks": [{"name": name, "after": []}],
        "methods": methods,
    }


def mermaid_label(name: str) -> str:
    return "".join(letter if letter.isalnum() or letter in " _-" else f"#{ord(letter)};" for letter in name)
