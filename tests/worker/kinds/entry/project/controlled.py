"""Flows and functions that do what only crewq has a way to show: stop, fork, wait and refuse."""

import asyncio
import os
import sys
import uuid
from pathlib import Path

from crewai.flow import Flow, human_feedback, listen, start
from flow_parts import MODEL, Brief, call, crew, job, note
from pydantic import BaseModel

import crewq


class Style(BaseModel):
    tone: str = "warm"
    brief: Brief | None = None


class Essay(Flow[Style]):
    @start()
    def research(self):
        note("research")
        return call("research")

    @listen(research)
    def write(self, facts):
        note("write")
        return [
            call("write", f"{facts} {self.state.tone}"),
            self.state.tone,
            self.state.brief and self.state.brief.score,
        ]


class Stubborn(Flow):
    @start()
    def first(self):
        note("first")
        return call("first")

    @listen(first)
    def second(self):
        try:
            return call("second")
        except BaseException:  # noqa: BLE001 - as a bare `except` does
            note("swallowed")

    @listen(first)
    async def sleeper(self):
        try:
            note("asleep")
            await asyncio.sleep(0 if Path("awake").exists() else 600)  # noqa: ASYNC240
        finally:
            note("woken")

    @listen(second)
    def third(self, text):
        note("third")
        return text


class Retrying(Flow):
    @start()
    def only(self):
        for _ in range(2):
            try:
                return call("flaky")
            except crewq.CrewqError as error:
                note(error.code)
        raise RuntimeError("gave up")


class Guarded(Flow):
    @start()
    def only(self):
        def never(_):
            return (True, "Fine.") if Path("lenient").exists() else (False, "Not yet.")

        return crew(job("a"), job("b", guardrail=never, guardrail_max_retries=1)).kickoff()


class Restless(Flow):
    @start()
    def talk(self):
        return input(f"Pay invoice {uuid.uuid4()}?")


class Hurried(Flow):
    @start()
    def talk(self):
        return [self.ask("Anyone there?", timeout=0.05)]


class Labelled(Flow):
    @start()
    @human_feedback(message="Which way?", emit=["north", "south"], llm=MODEL)
    def choose(self):
        return "A fork in the road"


class Approved(Flow):
    @start()
    @human_feedback(message="Publish it?", emit=["revise", "approved"], default_outcome="revise", llm=MODEL)
    def draft(self):
        return "A draft"


class Published(Flow):
    @start()
    @human_feedback(message="Publish it?")
    def draft(self):
        return self.state.get("text", "Old")

    @listen(draft)
    def publish(self):
        return "Published"


class Crowd(Flow):
    """More bodies wait for a person than asyncio has threads, and one of them blocks the flow's loop."""

    @start()
    async def blocker(self):
        await asyncio.gather(*(asyncio.to_thread(call, f"early{number}") for number in range(2)))
        return input("On the loop?")  # noqa: ASYNC250 - as users write it

    @start()
    async def many(self):
        self.state["answers"] = await asyncio.gather(*(asyncio.to_thread(input, f"{it}?") for it in range(7)))

    @start()
    def busy(self):
        return call("busy")


class Secretive(Flow):
    @start()
    def sign_in(self):
        note("sign in")
        self.state["header"] = f"Bearer {os.environ['FLOW_TOKEN']}"

    @listen(sign_in)
    def wait(self):
        return input("Go on?") and len(self.state["header"])


class Recalling(Flow):
    @start()
    def only(self):
        try:
            return self.recall("anything")
        except Exception:  # noqa: BLE001 - it must not catch a refusal
            return "caught"


class SharingMemory(Flow):
    @start()
    def only(self):
        return crew(job("shared"), memory=self.memory).kickoff()


class Exiting(Flow):
    @start()
    def only(self):
        sys.exit(self.state["status"])


class Slow(Flow):
    @start()
    def only(self):
        return call("slow")


class Chat(Flow):
    conversational = True


class Streamed(Slow):
    stream: bool = True


class Learning(Flow):
    @start()
    @human_feedback(message="Fine?", learn=True)
    def only(self):
        pass


class Archived(Flow):
    checkpoint: bool = True

    @start()
    def only(self):
        pass


def reviewed_crew(port: str, copies: int = 1):
    return crew(job("reviewed", port, human_input=True)).kickoff().raw * copies


def hidden_factory():
    return {"only": lambda: crew(job("{port}"))}["only"]()


def consult() -> str:
    """Ask a colleague."""
    note("consult")
    agent = crewq.Agent(role="Clerk", goal="Help", backstory="Helps", llm=MODEL)
    asked = crewq.Task(
        name="asked", description="Do job (asked).", expected_output="Text", agent=agent, human_input=True
    )
    return agent.kickoff("Do job (aside).").raw + crewq.Crew(agents=[agent], tasks=[asked]).kickoff().raw
