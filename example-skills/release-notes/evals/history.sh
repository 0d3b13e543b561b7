# Makes a repository with a made-up history in the current folder.
set -e
git init --quiet
git config user.name Example
git config user.email example@example.com
commit() { git commit --quiet --allow-empty "$@"; }

commit -m "feat: import from spreadsheets"
git tag v1.0.0
commit -m "feat(export): write PDF files"
commit -m "feat: add a dark theme"
commit -m 'Revert "feat: add a dark theme"' -m "This reverts commit $(git rev-parse HEAD)."
commit -m "fix: keep accents in file names"
commit -m "refactor: simplify the settings" -m "BREAKING CHANGE: rename config.ini to config.toml"
