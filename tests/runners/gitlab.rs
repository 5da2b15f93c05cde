//! The manual's job for GitLab.

use crate::project::{Project, recipe};

#[test]
fn the_manuals_job_runs_in_one_sandbox_and_is_summed_up_even_if_it_fails() {
    Project::on_each_backend(|project| {
        let scratch = &project.scratch;
        let more = "    - sbx ci step -c 'touch ~/kept; cat .git/config'
    - sbx ci step -c 'test -e ~/kept && echo shared; exit 3'\n";
        let job = recipe("GitLab").replace("landlock", scratch.backend.unwrap()) + more;
        scratch.write(".gitlab-ci.yml", job);
        let ran =
            project.run("gitlab-ci-local --no-color --variable CI_JOB_TOKEN=hunter2").exits(1);
        let ran = ran.prints("with []").prints("installed in ci-").prints("tested in ci-");
        ran.prints("> shared").prints("The profile for this job");
        assert_eq!(scratch.sh("sbx ps").ok().stdout, "");
    });
}
