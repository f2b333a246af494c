"""What the model says when there is no provider key."""

import re

from crewq.testing import Call, Reply, ScriptedModel, ToolCall

DRAFT = """\
To: purchasing@studio.example.com
Subject: Your order A-1042

We are sorry about the two cracked lamps, and have opened return {ticket} for them."""


def answer(call: Call) -> str | Reply:
    if "6 desk lamps" not in call.prompt:
        return Reply(tool_calls=[ToolCall("look_up_order", {"order_number": "A-1042"})])
    if not (ticket := re.search(r"R-\d+", call.prompt)):
        return Reply(tool_calls=[ToolCall("open_return", {"order_number": "A-1042", "reason": "Two cracked shades"})])
    draft = DRAFT.format(ticket=ticket[0])
    return f"{draft} We will collect them free of charge." if "collect" in call.prompt else draft


def script(model: ScriptedModel) -> None:
    model.on("A-1042", answer)
