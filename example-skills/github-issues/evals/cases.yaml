# The workbook needs openpyxl, so run these with --install-deps. They need no network.
cases:
  - name: exports-issues-without-pull-requests
    prompt: >-
      Export all the GitHub issues of example/widgets, with their titles, to issues.xlsx.
      The API's address is in $GITHUB_API_URL.
    files: [evals/serve.py, evals/issues.json]
    env: {GITHUB_API_URL: 'http://127.0.0.1:8765', REPO: example/widgets, no_proxy: 127.0.0.1}
    setup: python3 serve.py > /dev/null 2>&1 && rm serve.py issues.json
    checks:
      - skill_used: true
      - file_exists: issues.xlsx
      - command: |
          python3 -I -c '
          import zipfile
          book = zipfile.ZipFile("issues.xlsx")
          xml = b"".join(map(book.read, book.namelist()))
          assert b"Crash on an empty file" in xml and b"Export to PDF" in xml, "an issue is missing"
          assert b"Bump the linter" not in xml, "a pull request is listed"
          assert b"<f>SUM(A1:A9) gives" not in xml, "a title became a formula"
          '

  - name: leaves-other-github-questions-alone
    prompt: What is the difference between a fork and a branch on GitHub?
    checks:
      - skill_used: false
