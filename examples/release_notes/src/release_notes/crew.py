import re
from typing import Any

from crewai import Agent, Crew, Process, Task, TaskOutput
from crewai.project import CrewBase, agent, crew, task

from release_notes.tools.merged_changes import MergedChanges


def bullets_cite_a_change(output: TaskOutput) -> tuple[bool, Any]:
    bullets = re.findall(r"^[-*] .*", output.raw, re.MULTILINE)
    if not bullets or not all(re.search(r"#\d+", bullet) for bullet in bullets):
        return False, "Give each change a bullet that ends with its number, as in (#123)."
    return True, output.raw


@CrewBase
class ReleaseNotes:
    @agent
    def maintainer(self) -> Agent:
        return Agent(config=self.agents_config["maintainer"], tools=[MergedChanges()])

    @agent
    def writer(self) -> Agent:
        return Agent(config=self.agents_config["writer"])

    @task
    def sort_changes(self) -> Task:
        return Task(config=self.tasks_config["sort_changes"])

    @task
    def write_notes(self) -> Task:
        return Task(config=self.tasks_config["write_notes"], guardrail=bullets_cite_a_change)

    @crew
    def crew(self) -> Crew:
        return Crew(agents=self.agents, tasks=self.tasks, process=Process.sequential)
