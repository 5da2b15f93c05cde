//! Clouds, hosting and code forges.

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
        ],
        matches: ["terraform destroy", "terraform -chdir=prod apply -auto-approve", "pulumi destroy", "npx cdk destroy"],
        passes: ["terraform plan -destroy", "terraform apply saved.tfplan", "pulumi preview"],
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
            "aws * stop-instances|reboot-*|stop-db-*|stop-logging|release-address|schedule-key-deletion|close-account|leave-organization",
            "aws s3 rm|rb",
            "aws s3 sync --delete",
            "aws route53 change-resource-record-sets ~*delete*",
            "aws s3api put-bucket-acl|put-object-acl --acl=public-*",
            "aws iam attach-*-policy ~*/administratoraccess",
            "aws ec2 authorize-security-group-ingress ~*0.0.0.0/0*",
            "aws-nuke|cloud-nuke",
        ],
        matches: ["aws ec2 terminate-instances --instance-ids i-1", "aws --profile prod s3 rm s3://data --recursive"],
        passes: ["aws ec2 describe-instances", "aws s3 cp report.pdf s3://data/", "aws s3 rm s3://data/a --dryrun"],
    }
    GOOGLE = "gcloud-destroy", High, needs Network {
        reason: "deletes or stops Google Cloud resources",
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
        ],
        matches: ["gcloud compute instances delete web", "gsutil -m rm -r gs://data", "gcloud projects delete shop"],
        passes: ["gcloud compute instances list", "gsutil cp a gs://data"],
    }
    AZURE = "azure-destroy", High, needs Network {
        reason: "deletes or stops Azure resources",
        safer: "show the resource first, and check the subscription",
        when: [
            "az .. delete|delete-*|purge|deallocate !~list|show",
            "az storage .. remove",
            "az vm|aks|webapp|functionapp stop",
            "az deployment .. create --mode=Complete",
            "azcopy remove|rm",
            "azcopy sync --delete-destination",
        ],
        matches: ["az group delete -n shop --yes", "az storage blob delete-batch -s data"],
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
        ],
        matches: ["doctl compute droplet delete web", "openstack server delete web"],
        passes: ["doctl compute droplet list"],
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
        ],
        matches: ["gh repo delete me/app --yes", "gh release delete v1", "gh api -X DELETE repos/me/app"],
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
        ],
        matches: ["curl -X DELETE https://example.org/orders", "curl -XDELETE localhost:9200/logs"],
        passes: ["curl -X POST https://example.org/orders"],
    }
}
