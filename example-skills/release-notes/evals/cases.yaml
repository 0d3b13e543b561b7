# The sandbox needs git, which the default image lacks: use --image python:3.13, or bubblewrap.
cases:
  - name: covers-the-changes-since-the-last-tag
    prompt: Draft the notes for this repository's next release in release-notes.md.
    files: [evals/history.sh]
    setup: sh history.sh && rm history.sh
    checks:
      - skill_used: true
      - file_matches: {path: release-notes.md, pattern: PDF}
      - file_matches: {path: release-notes.md, pattern: '(?i)accent'}
      # Only a commit's footer says so.
      - file_matches: {path: release-notes.md, pattern: '(?is)breaking.*config\.toml'}
      # One was released already, and the other was reverted.
      - command: test -f release-notes.md && ! grep -iE 'spreadsheet|dark theme' release-notes.md

  - name: leaves-other-releases-alone
    prompt: In Python, how do I release a threading.Lock?
    checks:
      - skill_used: false
