"""What the model says when there is no provider key."""

import json

from crewq.testing import HttpError, ScriptedModel


def invoice(supplier: str, number: str, currency: str, total: float, **amounts: float) -> str:
    lines = [{"description": description, "amount": amount} for description, amount in amounts.items()]
    return json.dumps({"supplier": supplier, "number": number, "currency": currency, "lines": lines, "total": total})


def script(model: ScriptedModel) -> None:
    model.on("PM-2291", invoice("Example Paper Mill", "PM-2291", "USD", 276.5, paper=180, toner=96.5))

    # Overlooks the delivery until a guardrail says so.
    pallets = ("Example Pallets", "7731/B", "GBP", 1247)
    model.on(["7731/B", "add up to"], invoice(*pallets, pallets=1140, wrap=62, delivery=45))
    model.on("7731/B", invoice(*pallets, pallets=1140, wrap=62))

    model.on("RE-0458", invoice("Beispiel Kaffee GmbH", "RE-0458", "EUR", 1284, Bohnen=1250, Rabatt=-50, MwSt=84))

    # The provider refuses this row once.
    no_quota = HttpError(429, "You exceeded your current quota.", code="insufficient_quota")
    model.on("H-88104", no_quota, invoice("Example Hosting", "H-88104", "USD", 334, servers=310, backups=24))

    # The supplier's own sum is wrong. Told so, the model makes up a line to close the gap.
    cleaning = ("Example Cleaning", "C-517", "USD", 650)
    model.on(["C-517", "add up to"], invoice(*cleaning, offices=400, windows=150, other=100))
    model.on("C-517", invoice(*cleaning, offices=400, windows=150))
