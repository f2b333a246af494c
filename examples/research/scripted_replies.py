"""What the model says when there is no provider key."""

from crewq.testing import ScriptedModel

TECHNOLOGY = "A heat pump moves heat instead of making it, giving about three units of heat for one of electricity."
COSTS = "It costs more to install than a gas boiler. Running costs depend on the price of electricity against gas."
OBSTACLES = "Installers are scarce, and poorly insulated homes may need larger radiators."

FIRST_DRAFT = """\
# Heat pumps in one minute

Heat pumps move heat instead of making it, so one unit of electricity gives about three of heat.
They cost more to install than a gas boiler, and the savings depend on local energy prices.
Adoption is slowed by a shortage of installers and by homes that need larger radiators."""

SECOND_DRAFT = f"""\
{FIRST_DRAFT}

Bottom line: a good choice for an insulated home where electricity costs under three times as much as gas."""


def script(model: ScriptedModel) -> None:
    # The delays give the live view time to show the branches side by side, and then the rejected draft.
    model.on("The tone is neutral", '{"valid": true, "feedback": null}', delay=0.3)
    model.on(["Write a brief", "Bottom line"], SECOND_DRAFT, delay=1)
    model.on("Write a brief", FIRST_DRAFT, delay=0.8)
    model.on("Explain how", TECHNOLOGY, delay=0.8)
    model.on("Describe what", COSTS, delay=1.4)
    model.on("Name the main obstacles", OBSTACLES, delay=1.1)
