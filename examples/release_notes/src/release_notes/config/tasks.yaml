sort_changes:
  description: >
    Fetch the merged changes of version {version} and sort them into breaking changes, features and fixes.
    Leave out what users will not notice.
  expected_output: Three lists. Each change keeps its number, with the hash sign.
  agent: maintainer

write_notes:
  description: Write the release notes of version {version}, with breaking changes first.
  expected_output: Markdown, with a heading for each kind of change and a bullet for each change.
  agent: writer
  context: [sort_changes]
  output_file: output/notes.md
