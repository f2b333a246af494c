"""The record, and two checks of it that no schema can make."""

import re
from decimal import Decimal
from typing import Annotated

from pydantic import BaseModel, Field, WithJsonSchema

from crewq import TaskOutput, current_step

# 1,250.00 and 1.250,00 alike: a separator before three digits groups thousands.
AMOUNT = re.compile(r"(\d{1,3}(?:[.,]\d{3})+|\d+)(?:[.,](\d{1,2}))?")

# Sums stay exact, and the model is asked for a plain number.
Money = Annotated[Decimal, WithJsonSchema({"type": "number"})]


class Line(BaseModel):
    description: str
    amount: Money = Field(description="For the whole line, not for one unit. Negative for a discount.")


class Invoice(BaseModel):
    supplier: str
    number: str = Field(min_length=1)
    currency: str = Field(pattern="^[A-Z]{3}$", description="The ISO 4217 code")
    lines: list[Line] = Field(min_length=1)
    total: Money


def values_are_in_the_email(output: TaskOutput) -> tuple[bool, str]:
    invoice, email = output.pydantic, current_step().inputs["body"]
    if invoice.number not in email:
        return False, f"The e-mail has no invoice number {invoice.number}. Copy it as written."
    written = {Decimal(f"{re.sub('[.,]', '', whole)}.{cents}") for whole, cents in AMOUNT.findall(email)}
    for amount in [*(line.amount for line in invoice.lines), invoice.total]:
        if abs(amount) not in written:
            return False, f"The amount {amount} is not in the e-mail. Use only amounts that are."
    return True, output.raw


def lines_add_up(output: TaskOutput) -> tuple[bool, str]:
    invoice = output.pydantic
    added = sum(line.amount for line in invoice.lines)
    if added != invoice.total:
        return False, f"The lines add up to {added}, but the total is {invoice.total}. Is a line missing?"
    return True, output.raw
