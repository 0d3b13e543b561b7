- id: skillkit
  name: Validate and scan skills
  description: Checks each Agent Skill that a changed or deleted file belongs to.
  entry: skillkit pre-commit
  language: python
  types: [] # Links too, which the default leaves out.
  require_serial: true # One process, so that a skill is checked once.
  always_run: true # A commit that only deletes files passes no file names.
