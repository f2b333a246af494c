from release_notes.crew import ReleaseNotes


def run() -> None:
    print(ReleaseNotes().crew().kickoff(inputs={"version": "2.4"}).raw)


if __name__ == "__main__":
    run()
