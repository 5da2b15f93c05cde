- id: sbx-profile
  name: sbx profile validate
  description: Report mistakes and risks in sbx profiles.
  entry: sbx profile validate
  language: rust
  files: '(?i)(^|/)(([^/]*\.)?sbx|\.sbx/[^/]*)\.(toml|json)$'

- id: sbx-check
  name: sbx check
  description: Report destructive commands in shell scripts and SQL files.
  entry: sbx check
  # A checkout's own sbx.toml is not trusted on a fresh machine, such as in CI.
  args: [--profile, default]
  language: rust
  types_or: [shell, sql]
  # These count as shell, and their syntax is not bash's.
  exclude_types: [zsh, csh, tcsh]
