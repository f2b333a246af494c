import json
import runpy
from types import SimpleNamespace

import pytest

from crewq.testing import as_step
from tests.examples.readmes import EXAMPLES, Example

NUMBERS = ["PM-2291", "7731/B", "RE-0458", "H-88104", "C-517"]


def records(example):
    found = {file.stem: json.loads(file.read_text()) for file in example.root.glob("output/*")}
    return {run: (r["number"], [line["amount"] for line in r["lines"]], r["total"]) for run, r in found.items()}


def calls_by_row(model):
    return [sum(number in call.prompt for call in model.calls) for number in NUMBERS]


def test_readme_gives_checked_records_and_resumes_only_the_failed_rows(embedded, model):
    example = Example("invoices", embedded)
    example.script_model()
    first_time, after_a_failure = example.blocks

    _, log = example.run_block(first_time, [1, 0])
    accepted = {
        "march-1": ("PM-2291", [180, 96.5], 276.5),
        "march-2": ("7731/B", [1140, 62, 45], 1247),
        "march-3": ("RE-0458", [1250, -50, 84], 1284),
    }
    assert records(example) == accepted
    assert "The lines add up to 1202, but the total is 1247" in log.stdout
    assert calls_by_row(model) == [1, 2, 1, 1, 3]
    assert any("The amount 100 is not in the e-mail" in call.prompt for call in model.calls)

    _, failed, record = example.run_block(after_a_failure, [1, 0, 0])
    assert records(example) == accepted | {"march-4": ("H-88104", [310, 24], 334)}
    assert calls_by_row(model)[:4] == [1, 2, 1, 2]
    assert [row for row in range(1, 6) if f"march-{row}" in failed.stdout] == [5]
    assert record.json["supplier"] == "Example Hosting"

    paid = calls_by_row(model)
    assert example.run(first_time[0]).code == 1
    assert calls_by_row(model) == paid


@pytest.mark.parametrize(
    ("email", "amount", "passes"),
    [
        ("N-7: $1,250.50.", "1250.5", True),
        ("N-7: 1.250,50 €", "1250.5", True),
        ("N-7: 1250.50", "1250.5", True),
        ("N-7: 1,250, net", "1250", True),
        ("N-7: 45.00 off", "-45", True),
        ("N-7: 45.00", "4500", False),
        ("N-7: 1,250.50", "250.5", False),
        ("N-8: 45.00", "45", False),
    ],
)
def test_values_must_be_in_the_email(email, amount, passes):
    code = runpy.run_path(str(EXAMPLES / "invoices/invoice.py"))
    lines = [{"description": "Goods", "amount": amount}]
    invoice = code["Invoice"](supplier="Example", number="N-7", currency="EUR", lines=lines, total=amount)
    output = SimpleNamespace(pydantic=invoice, description="", raw="")
    with as_step({"body": email}):
        assert code["values_are_in_the_email"](output)[0] is passes
