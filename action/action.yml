name: sbx
description: Run the job's later run steps in one sandbox, and write what they did to the job summary.
inputs:
  allow-hosts:
    description: The hosts that steps may reach, separated by blanks or lines. '*' allows every public host.
    default: ""
  env:
    description: The names of secret variables that a step gets if the workflow gives them to it.
    default: ""
  plain-env:
    description: The names of variables that only look secret, such as a test database's password. Steps get them and still share a sandbox.
    default: ""
  profile:
    description: A built-in profile, or a file in the checkout.
    default: ""
  options:
    description: More flags of `sbx ci start`, one to a line, such as `--connect 5432`.
    default: ""
  archive:
    description: The URL or path of a release's archive. Without it, the sbx on PATH is used, or else one is built.
    default: ""
  sha256:
    description: The archive's checksum. A URL needs it.
    default: ""
  mend:
    description: Whether to install bubblewrap and its AppArmor profile, with sudo, where they are missing.
    default: "true"
  container:
    description: The id of the job's own container, if it has one. Leave it as it is.
    default: ${{ job.container.id }}
runs:
  using: node24
  main: main.cjs
  post: post.cjs
  post-if: always()
