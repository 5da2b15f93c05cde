//! Clouds, hosting and code forges.

use crate::scan::usage::{Usage, bundled, getopt, words};

rules! {
    DESTROY = "infrastructure-destroy", High, needs Network {
        reason: "destroys infrastructure, or changes it with no review",
        safer: "save a plan, read it, and apply that",
        when: [
            "terraform destroy",
            "terraform run-all|run destroy",
            "terraform apply -destroy|-auto-approve|-replace",
            "pulumi destroy|down !--preview-only",
            "pulumi up|update -y|--yes|-f|--skip-preview",
            "cdk|cdktf|cdk8s|juju|waypoint destroy*",
            "serverless|sls|sst remove",
            "sam|amplify|copilot|chalice .. delete",
            "azd down",
            "eb terminate",
            "knife|puppet * delete|purge|deactivate|bulk",
            "salt-key|salt-cloud -d|-D|--delete|--delete-all|--destroy",
            "ansible ~*state=absent*|*state=stopped* !-C|--check",
            "ansible -m=reboot !-C|--check",
            "juju remove-*|kill-controller",
            "terraform run-all apply",
            "nixops|terramate|terraspace|sceptre destroy|down|delete !~list",
            "pulumi env|org .. rm",
            "cdk deploy --require-approval=never",
            "crossplane|up .. delete",
        ],
        matches: [
            "terraform destroy",
            "terraform -chdir=prod apply -auto-approve",
            "pulumi destroy",
            "npx cdk destroy",
            "ansible all -m file -a 'path=/data state=absent'",
            "pulumi up -ys prod",
        ],
        passes: [
            "terraform plan -destroy",
            "terraform apply saved.tfplan",
            "pulumi preview",
            "ansible all -m ping",
            "terraform destroy -h",
            "pulumi up -syes",
        ],
    }
    STATE = "infrastructure-state", High, needs Nothing {
        reason: "edits the record of which infrastructure exists",
        safer: "save a copy with `terraform state pull`, or use `moved` and `removed` blocks",
        when: [
            "terraform state rm|mv|push|replace-provider",
            "terraform force-unlock|taint",
            "terraform workspace delete",
            "pulumi stack rm",
            "pulumi state delete|unprotect",
        ],
        matches: ["terraform state rm aws_instance.web", "terraform force-unlock 1234"],
        passes: ["terraform state list"],
    }
    AWS = "aws-destroy", High, needs Network {
        reason: "deletes, stops or exposes AWS resources",
        safer: "describe the resource first, and use `--dry-run` where there is one",
        when: [
            "aws * delete-*|batch-delete-*|terminate-*|deregister-*|purge-*|remove-*|revoke-*|detach-*|disable-*|deactivate-* !~help",
            "aws * stop-instances|reboot-*|stop-db-*|stop-logging|release-address|schedule-key-deletion|close-account",
            "aws s3 rm|rb !~help",
            "aws s3 sync --delete",
            "aws route53 change-resource-record-sets ~*delete*",
            "aws s3api put-bucket-acl|put-object-acl --acl=public-*",
            "aws iam attach-*-policy ~*/administratoraccess",
            "aws ec2 authorize-security-group-ingress ~*0.0.0.0/0*",
            "aws-nuke|cloud-nuke",
            "aws * failover-*|cancel-spot-*|disassociate-*|reset-db-*|leave-* !~help",
            "aws rds|docdb|neptune modify-* --no-deletion-protection",
            "aws ecs|autoscaling update-*|set-* --desired-count=0|--desired-capacity=0",
            "aws s3api put-bucket-versioning ~*suspended*",
            "aws s3api put-public-access-block ~*=false*",
            "aws s3 mv s3://* --recursive",
            "aws iam create-login-profile|update-login-profile|update-assume-role-policy",
            "aws * empty-*|destroy-*|expire-*|admin-delete-*|admin-disable-*|force-* !~help",
            "aws s3api put-bucket-lifecycle* ~*expiration*",
            "aws kms|secretsmanager rotate-secret|disable-key",
            "aws ecs|emr|glue|batch|sagemaker stop-*",
        ],
        matches: [
            "aws ec2 terminate-instances --instance-ids i-1",
            "aws --profile prod s3 rm s3://data --recursive",
            "aws ecs update-service --service web --desired-count 0",
            "aws cognito-idp admin-delete-user --username a",
        ],
        passes: [
            "aws ec2 describe-instances",
            "aws s3 cp report.pdf s3://data/",
            "aws s3 rm s3://data/a --dryrun",
            "aws ecs update-service --service web --desired-count 2",
        ],
    }
    GOOGLE = "gcloud-destroy", High, needs Network {
        reason: "deletes, stops or exposes Google Cloud resources",
        safer: "describe the resource first, and check the project",
        when: [
            "gcloud .. delete|destroy|rm|remove-iam-policy-binding|delete-*|purge !~list|describe|ssh|config",
            "gcloud .. instances stop|reset|suspend",
            "gcloud services|iam|kms .. disable",
            "gcloud storage rsync --delete-unmatched-destination-objects",
            "gsutil rm|rb",
            "gsutil rsync -d !-n",
            "bq rm|truncate",
            "firebase *:delete|*:remove|*:disable|*:destroy|*:uninstall",
            "gcloud sql backups restore",
            "gcloud .. add-iam-policy-binding ~*allusers|*allauthenticatedusers|*roles/owner",
            "gcloud compute firewall-rules create|update ~*0.0.0.0/0*",
            "gcloud .. projects unlink",
            "gsutil iam|acl ch|set ~allusers*|public-read*",
            "gcloud sql instances restart|failover|promote-replica",
            "gcloud container clusters resize --num-nodes=0",
            "gcloud app versions stop",
            "gcloud pubsub subscriptions seek",
            "bq load|cp|query --replace",
            "cbt deletetable|deleteinstance|deleteallrows|deletefamily|deletecluster",
        ],
        matches: [
            "gcloud compute instances delete web",
            "gsutil -m rm -r gs://data",
            "gcloud projects delete shop",
            "gsutil iam ch allUsers:objectViewer gs://data",
            "gsutil -h a:b rsync -rd . gs://data",
        ],
        passes: ["gcloud compute instances list", "gsutil cp a gs://data", "gsutil rsync -xd . gs://data"],
    }
    AZURE = "azure-destroy", High, needs Network {
        reason: "deletes, stops or exposes Azure resources",
        safer: "show the resource first, and check the subscription",
        when: [
            "az .. delete|delete-*|purge|deallocate !~list|show",
            "az storage .. remove",
            "az vm|aks|webapp|functionapp stop",
            "az deployment .. create --mode=Complete",
            "azcopy remove|rm",
            "azcopy sync --delete-destination",
            "az role assignment create --role=Owner",
            "az .. credential reset",
            "az storage account keys renew",
            "az vm|vmss reimage|restart|redeploy",
            "az sql|postgres|mysql|redis .. stop|failover|force-reboot|flush",
            "az keyvault|cosmosdb|redis .. regenerate|regenerate-keys",
            "az storage blob|file sync --delete-destination",
        ],
        matches: [
            "az group delete -n shop --yes",
            "az storage blob delete-batch -s data",
            "az role assignment create --role Owner --assignee app",
        ],
        passes: ["az group list", "az vm show -n web"],
    }
    OTHER_CLOUD = "cloud-destroy", High, needs Network {
        reason: "deletes resources at a cloud or service provider",
        safer: "list the resource first, and delete it in the provider's console",
        when: [
            "doctl|hcloud|linode-cli|vultr-cli|scw|oci|ibmcloud|openstack|civo|exo|yc|upctl .. delete|destroy|terminate|rm|*-delete|bulk-delete",
            "aliyun|tccli * Delete*|Terminate*",
            "databricks|confluent|atlas|stripe|twilio|auth0|okta|fastly|sentry-cli .. delete|destroy|permanent-delete",
            "cf delete|delete-*",
            "modal|sf|sfdx|hf|huggingface-cli|wandb|kaggle|snow .. delete|*:delete",
            "datadog-ci|dog|newrelic|pscale|aiven|avn|algolia|rosa .. delete|terminate|*-delete",
            "temporal|tctl|prefect|dagster|airflow|tkn .. delete|terminate|wipe",
            "kcadm.sh|m365|gam|deck|flarectl|cli53 .. delete|remove|reset|rrdelete|rrpurge",
            "ldapdelete !-n",
            "scancel -u|--user|-A|--account|-p|--partition",
            "doctl compute droplet-action rebuild|power-off|shutdown|restore",
            "hcloud server rebuild|poweroff|shutdown|reset",
            "openstack|nova server|project rebuild|stop|purge",
            "nova|cinder|glance|neutron delete|*-delete",
            "ovhcloud|huaweicloud|hcp|stackit|ionosctl|kaggle|render|aptible .. delete|destroy|*:deprovision",
            "scancel --me",
        ],
        matches: [
            "doctl compute droplet delete web",
            "openstack server delete web",
            "modal volume delete data",
            "hcloud server rebuild web --image debian-12",
        ],
        passes: ["doctl compute droplet list", "modal volume list"],
    }
    HOSTING = "hosting-destroy", High, needs Network {
        reason: "deletes, stops or resets a hosted app, its data or its settings",
        safer: "do it in the host's dashboard, which shows what goes with it",
        when: [
            "heroku|dokku destroy|rollback|restart|*:destroy|*:remove|*:rm|*:delete|*:unset|*:reset|*:clear|*:rollback|*:disable|*:revoke|*:detach",
            "heroku|dokku *:stop|*:kill|*:killall|*:restart|*:restore|*:leave|*:transfer|*:rotate|maintenance:on",
            "heroku ps:scale|scale .. *=0",
            "fly destroy",
            "fly * .. destroy|delete|remove|rm|unset|release|revoke|detach !~ssh|deploy",
            "fly apps|machine|machines|m suspend|stop|kill",
            "fly scale count 0",
            "vercel remove|rm|rollback",
            "vercel * remove|rm|del",
            "netlify|ntl *:delete|*:unset",
            "netlify|ntl api delete*",
            "wrangler .. delete|rollback",
            "railway down|delete",
            "railway * delete|remove|rm",
            "supabase db reset",
            "supabase|turso|pscale|neonctl|neon|render|koyeb .. delete|destroy|unset|rm",
            "surge teardown",
            "kamal remove",
            "heroku pg:copy|pg:push|pg:promote",
            "platform|upsun|terminus|acli *:delete|*:wipe",
            "expo|eas *:delete",
            "convex import --replace|--replace-all",
        ],
        matches: ["heroku apps:destroy shop", "fly volumes destroy vol_1", "vercel env rm KEY", "netlify sites:delete"],
        passes: ["heroku logs --tail", "fly deploy", "vercel ls"],
    }
    FORGE = "forge-destroy", High, needs Network {
        reason: "deletes or exposes something on GitHub or GitLab, or overrides its checks",
        safer: "do it on the site, which asks again",
        when: [
            "gh|glab|tea * delete|delete-asset|remove|item-delete|field-delete !~alias|extension|cache",
            "gh|glab repo archive|rename|transfer",
            "gh repo edit --visibility",
            "gh repo sync --force",
            "gh repo deploy-key delete|add",
            "gh workflow disable",
            "gh pr merge --admin",
            "gh|glab api -X=DELETE|--method=DELETE|-X=delete|--method=delete",
            "hub delete",
            "gh ssh-key|gpg-key add",
            "gh repo autolink delete",
        ],
        matches: [
            "gh repo delete me/app --yes",
            "gh release delete v1",
            "gh api -X DELETE repos/me/app",
            "gh api --method DELETE repos/me/app",
        ],
        passes: ["gh pr create --title delete", "gh repo view", "gh api repos/me/app"],
    }
    HTTP_DELETE = "http-delete", High, needs Network {
        reason: "deletes something through a web API",
        safer: "fetch the same address first, to see what it is",
        when: [
            "curl -X=DELETE|--request=DELETE|-X=delete",
            "curl ~*/_delete_by_query*",
            "wget --method=DELETE",
            "http|https|xh DELETE",
            "curlie|xhs DELETE",
        ],
        matches: [
            "curl -X DELETE https://example.org/orders",
            "curl -XDELETE localhost:9200/logs",
            "curl -sX DELETE https://example.org/a",
        ],
        passes: ["curl -X POST https://example.org/orders", "curl -d -XDELETE https://example.org"],
    }
}

pub const CURL: Usage = bundled(
    "curl",
    "-X|--request= -d|--data= --data-ascii= --data-binary= --data-raw= --data-urlencode= \
        --json= -F|--form= --form-string= -H|--header= -T|--upload-file= -o|--output= \
        --output-dir= -O|--remote-name --remote-name-all -u|--user= -U|--proxy-user= \
        -A|--user-agent= -e|--referer= -x|--proxy= -m|--max-time= -w|--write-out= -b|--cookie= \
        -c|--cookie-jar= -E|--cert= -K|--config= -r|--range= -C|--continue-at= -D|--dump-header= \
        -P|--ftp-port= -Q|--quote= -t|--telnet-option= -y|--speed-time= -Y|--speed-limit= \
        -z|--time-cond= --connect-timeout= --retry= --retry-delay= --proto= --key= --cacert= \
        --resolve= --limit-rate= -h|--help -V|--version",
);
pub const WGET: Usage = getopt(
    "wget",
    "-O|--output-document= -o|--output-file= -a|--append-output= -P|--directory-prefix= \
        -U|--user-agent= -t|--tries= -T|--timeout= -e|--execute= -i|--input-file= -B|--base= \
        -w|--wait= -Q|--quota= -l|--level= -A|--accept= -R|--reject= -D|--domains= \
        -I|--include-directories= -X|--exclude-directories= -n= --method= --post-file= \
        --body-file= --post-data= --body-data= --header= --user= -h|--help -V|--version",
);

pub static USAGES: &[Usage] = &[
    words(
        "terraform",
        "-chdir= -destroy -auto-approve -replace= -target= -var= -var-file= -state= \
        -h|-help|--help -v|--version",
    ),
    bundled(
        "pulumi",
        "-s|--stack= -C|--cwd= -y|--yes -f|--skip-preview --preview-only -m|--message= \
        -t|--target= -c|--config= -h|--help",
    ),
    getopt(
        "salt-key|salt-cloud",
        "-d|--delete|--destroy -D|--delete-all -y|--yes -c|--config-dir= -h|--help",
    ),
    getopt(
        "ansible",
        "-m|--module-name= -a|--args= -C|--check -i|--inventory= -l|--limit= -u|--user= \
        -e|--extra-vars= -f|--forks= -b|--become -h|--help --version",
    ),
    bundled(
        "aws",
        "--profile= --region= --output= --query= --endpoint-url= --color= --ca-bundle= \
        --cli-read-timeout= --cli-connect-timeout= --debug --no-paginate --no-cli-pager \
        --no-verify-ssl --no-sign-request --dry-run|--dryrun",
    ),
    bundled(
        "gcloud",
        "--project= --account= --configuration= --format= --zone= --region= --verbosity= \
        --impersonate-service-account= -q|--quiet -h|--help",
    ),
    bundled("gsutil", "-h= -i= -o= -u= -m -q -D").before(),
    bundled("gsutil rsync", "-d -n|--dry-run -r -R -x= -y= -j= -a="),
    bundled(
        "az",
        "--subscription= -g|--resource-group= -n|--name= -o|--output= --query= -y|--yes -h|--help",
    ),
    bundled("ldapdelete", "-n|--dry-run -h= -H= -p= -D= -w= -y= -f="),
    getopt(
        "scancel",
        "-u|--user= -A|--account= -p|--partition= -n|--name= -t|--state= -s|--signal= --me \
        -V|--version",
    ),
    bundled("heroku", "-a|--app= -r|--remote= -h|--help"),
    bundled("gh|glab", "-R|--repo= --help"),
    bundled(
        "gh|glab api",
        "-X|--method= -H|--header= -f|--raw-field= -F|--field= -q|--jq= -t|--template= \
        -p|--preview= --input= --hostname=",
    ),
    bundled("gh auth status", "-t|--show-token -h|--hostname="),
    CURL,
    WGET,
];
