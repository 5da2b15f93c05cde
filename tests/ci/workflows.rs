//! `sbx check` on a workflow.

use crate::common::{Finish, Scratch};

/// Each finding as `LINE:COLUMN RULE`.
fn findings(workflow: &str) -> Vec<String> {
    let scratch = Scratch::new();
    scratch.write("local/action.yml", include_str!("../../action/action.yml"));
    scratch.write("ci.yml", workflow);
    let verdict = scratch.sbx(["check", "--json", "ci.yml"]).ran().json();
    let all = verdict["findings"].as_array().unwrap().iter();
    all.map(|it| format!("{}:{} {}", it["line"], it["column"], it["rule"].as_str().unwrap()))
        .collect()
}

#[test]
fn a_script_is_scanned_in_its_language_at_its_place_in_any_style() {
    let workflow = r#"name: "é"
jobs:
  test:
    steps:
      - uses: me/sbx/action@v1
      - run: |
          echo é ${{ format('{0}', "it's") }}

          cd app && git reset --hard
      - run: >-
          echo one &&
          git reset
          --hard
      - {name: é, run: "echo \"a\"\n\x65cho b\ngit reset --hard"}
      - run: 'echo ''a''; git reset --hard'
      - run: &shared git reset --hard
      - run: *shared
      - shell: python
        run: |
          import os
          os.system("git reset --hard")
      - run: git reset --hard # sbx: ignore git-reset-hard
      - name: git reset --hard
        run: echo 'git reset --hard'
"#;
    let expected = ["9:21", "12:11", "14:48", "15:27", "16:22", "21:22"];
    let expected = expected.map(|place| format!("{place} git-reset-hard"));
    assert_eq!(findings(workflow), expected);
    assert_eq!(findings(&format!("\u{feff}{}", workflow.replace('\n', "\r\n"))), expected);
}

#[test]
fn the_steps_that_escape_are_named_and_no_others() {
    let workflow = "jobs:
  with-the-action:
    steps:
      - run: make # escapes
      - uses: ./local
      - run: make
      - {run: make, shell: bash}
      - {run: print(1), shell: python}
      - {run: make, shell: '/bin/bash {0}'} # escapes
      - {run: make, shell: '${{ matrix.shell }}'} # escapes
      - uses: actions/setup-python@v6
      - {run: print(1), shell: python} # escapes
      - {run: print(1), shell: 'sbx ci step {0} -- python'}
      # sbx: ignore workflow-unsandboxed
      - run: make
        shell: /bin/sh {0}
  with-a-default:
    defaults: {run: {shell: 'sbx ci step {0}'}}
    steps:
      - run: make
      - {run: make, shell: bash} # escapes
      - {run: sbx ci finish, shell: bash}
  sometimes:
    steps:
      - {uses: me/sbx/action@v1, if: github.ref_protected}
      - run: make # escapes
  reused:
    uses: ./.github/workflows/other.yml
";
    let marked = workflow.lines().zip(1..).filter(|(line, _)| line.ends_with("# escapes"));
    let expected: Vec<_> =
        marked.map(|(_, number)| format!("{number}:9 workflow-unsandboxed")).collect();
    let found: Vec<_> = findings(workflow).iter().map(|it| it.replace(":10 ", ":9 ")).collect();
    assert_eq!(found, expected);

    let composite =
        "runs:\n  steps:\n  - {run: make, shell: sh}\n  - {run: make, shell: 'zsh {0}'}";
    assert_eq!(findings(composite), ["4:6 workflow-unsandboxed"]);
}

#[test]
fn annotations_name_the_file_and_bad_yaml_is_an_error() {
    let scratch = Scratch::new();
    scratch.write("ci.yml", "jobs:\n  a:\n    steps:\n      - run: make\n");
    let check = || scratch.sbx(["check", "--format", "github", "ci.yml"]).ran();
    check().exits(1).prints("::error file=ci.yml,line=4,col=9,title=workflow-unsandboxed::");
    for bad in ["jobs: [", &"[".repeat(100), "jobs: &a [*a]"] {
        scratch.write("ci.yml", bad);
        check().exits(2).says("cannot read ci.yml as YAML");
    }
}

#[test]
fn a_secret_in_a_script_and_an_expression_that_misses_a_variable_are_found() {
    let workflow = "jobs:
  test:
    steps:
      - {run: echo EARLY=1 >>$GITHUB_ENV, shell: 'sbx ci step {0}'}
      - uses: me/sbx-fork/action@v1
      - run: echo V=1 >>$GITHUB_ENV
      - {if: env.V == 1, run: make}
      - {uses: a/b@v1, with: {x: '${{ env.EARLY }}', y: '${{ env.OTHER }}'}}
      - run: login ${{ secrets.K }} env.V
      - {run: login $V, env: {K: '${{ secrets.K }}'}}
";
    let expected = [
        "7:14 workflow-unseen-variable",
        "8:34 workflow-unseen-variable",
        "9:9 workflow-secret-in-script",
    ];
    assert_eq!(findings(workflow), expected);

    let scratch = Scratch::new();
    scratch.write("other/action/action.yml", include_str!("../../action/action.yml"));
    let local = "jobs: {a: {steps: [{uses: ./action}, {run: make}]}}";
    scratch.write("other/.github/workflows/ci.yml", local);
    scratch.sh("sbx check other/.github/workflows/ci.yml").ok();
}
