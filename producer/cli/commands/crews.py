"""Commands for writing a crew, which run nothing."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from producer.cli import terminal
from producer.cli.commands.common import (
    CrewName,
    Encoding,
    Inputs,
    Json,
    Redis,
    Strict,
    Without,
    YamlOnly,
    in_session,
    require_rows_for_encoding,
)

app = typer.Typer()


@app.command(epilog="Example: producer init my-crew --model anthropic/claude-haiku-4-5")
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write it. No file is replaced.")] = Path(),
    model: Annotated[str, typer.Option("--model", metavar="M", help="The agents' model.")] = "openai/gpt-6-luna",
    as_json: Json = False,
) -> None:
    """Write a small project that is ready to run."""
    from crewq.spec.llm import checked_model
    from producer.cli.scaffolding import next_steps, write_project

    scaffold = write_project(folder, llm := checked_model(model))
    if as_json:
        terminal.result_json({"folder": str(folder.resolve()), "files": scaffold.written})
    terminal.tell(f"Wrote {', '.join(scaffold.written)}.")
    if ".gitignore" in scaffold.kept:
        terminal.notices(["your .gitignore is kept as it was. Make sure that it lists .env."])
    terminal.tell("\n  ".join(["Next:", *next_steps(folder, llm)]))


@app.command(epilog="Example: producer validate crew.json --graph mermaid")
def validate(
    crew: CrewName,
    each: Annotated[Path | None, typer.Option(metavar="ROWS", help="Check a batch's rows too.")] = None,
    encoding: Encoding = None,
    inputs: Inputs = None,
    graph: Annotated[Literal["text", "mermaid"], typer.Option(help="How to show the graph.")] = "text",
    without: Without = None,
    strict: Strict = False,
    yaml_only: YamlOnly = False,
    open_runs: Annotated[
        bool, typer.Option("--open-runs", help="List the unfinished runs that this code could not finish.")
    ] = False,
    online: Annotated[
        bool, typer.Option("--online", help="Let the code that builds the crew use the network.")
    ] = False,
    as_json: Json = False,
    redis: Redis = None,
) -> None:
    """Check a crew and show its graph. A crew file's code is not run."""
    from crewq.figures import counted
    from crewq.runs.input_names import unused_input_notices
    from crewq.spec.options import Options
    from producer.cli.views.graph import graph_json, graph_mermaid, graph_text, kind_and_parts
    from producer.loading.crews import load_crew
    from producer.loading.inputs import assignments
    from producer.loading.source import Reading

    require_rows_for_encoding(each, encoding)
    options = Options(without=without or (), strict=strict)
    loaded = load_crew(crew, options=options, reading=Reading(yaml_only=yaml_only, offline=not online))
    terminal.notices(loaded.notices)
    definition = loaded.definition
    given = assignments(inputs, "-i")
    needed = definition.missing_inputs({**definition.crew.inputs, **given})
    terminal.notices(unused := options.passed(unused_input_notices(definition, given)))
    if each:
        from producer.loading.batch_inputs import BatchInputs

        rows = BatchInputs(loaded, each, given, "batch", encoding)
        terminal.notices(options.passed(rows.notices))
        terminal.tell(f"{each} has {counted(rows.count, 'valid row')}.")
    notices = [*map(str, loaded.notices), *unused, *(rows.notices if each else ())]
    description = {**graph_json(definition), "required_inputs": needed, "notices": notices}
    if open_runs:
        from producer.cli.open_runs import report_open_runs
        from producer.loading.new_code import NewCode

        code = NewCode(loaded, offline=not online)
        in_session(lambda session: report_open_runs(session, code, description if as_json else None), only_looks=True)
    if as_json:
        terminal.result_json(description)
        return
    caveat = f", with {counted(len(loaded.notices), 'notice')}" if loaded.notices else ""
    needs = f", and needs a value for {', '.join(needed)}" if needed and not each else ""
    kind, parts = kind_and_parts(definition)
    terminal.tell(f"The {kind} '{definition.crew.name}' is valid{caveat}. It has {parts}{needs}.")
    terminal.result(graph_mermaid(definition) if graph == "mermaid" else graph_text(definition))


@app.command(epilog="Example: producer schema > crew.schema.json")
def schema(
    agent: Annotated[bool, typer.Option("--agent", help="The schema of a file in agents/.")] = False,
    as_json: Json = False,
) -> None:
    """Print the JSON Schema of a crew file, for editors."""
    import json

    from producer.cli.views.editor_schema import editor_schema

    terminal.result(json.dumps(editor_schema(of_agent=agent), indent=None if as_json else 2))
