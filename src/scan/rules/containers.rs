//! Containers and clusters.

use crate::scan::usage::{Usage, bundled};

rules! {
    REMOVE = "docker-remove", High, needs Network {
        reason: "removes containers, images or networks by force or in bulk",
        safer: "stop and remove the ones that you started, by name",
        when: [
            "docker system|container|image|network|builder|buildx|pod prune|reset",
            "docker rm|rmi -f|--force|-a|--all",
            "docker container|image|pod rm|remove -f|--force|-a|--all",
            // U+FDD1 is the output of a command, such as `$(docker ps -q)`.
            "docker rm|rmi|stop|kill .. \u{fdd1}|\u{fdd2}",
            "docker container|image rm|stop|kill .. \u{fdd1}|\u{fdd2}",
            "docker network|service|stack|secret|config|node|machine rm|remove",
            "docker swarm leave",
            "docker compose down --rmi",
            "docker-compose down --rmi",
            "crictl|buildah rm|rmi|rmp -a|--all|-f|--force",
            "docker context|plugin rm|remove",
            "ctr .. rm|remove|delete|del",
            "toolbox|distrobox rm|rmi -f|--force|-a|--all",
        ],
        matches: [
            "docker system prune -af",
            "docker rm -f web",
            "docker kill $(docker ps -q)",
            "podman rmi --all",
            "docker container rm --force web",
        ],
        passes: ["docker run --rm alpine true", "docker stop web", "docker rm web", "docker rm -f=false web"],
    }
    VOLUMES = "docker-delete-volumes", High, needs Network {
        reason: "deletes volumes and the data in them",
        safer: "leave the volumes, or back them up first",
        when: [
            "docker volume rm|remove|prune",
            "docker rm -v|--volumes",
            "docker container rm|remove -v|--volumes",
            "docker compose down|rm -v|--volumes",
            "docker-compose down|rm -v|--volumes",
        ],
        matches: ["docker volume rm data", "docker compose -f dev.yml down -v"],
        passes: ["docker compose down", "docker volume ls"],
    }
    ESCAPE = "docker-host-access", High, needs Network {
        reason: "gives a container control of the host",
        safer: "mount one folder, and add only the capability that it needs",
        when: [
            "docker .. run|create|exec --privileged|--pid=host|--cap-add=ALL|--cap-add=SYS_ADMIN",
            "docker .. run|create -v=/:/*|-v=/etc:/*|-v=/root:/*|-v=*docker.sock:*",
            "docker .. run|create --mount=*source=/,*|--mount=*src=/,*|--mount=*docker.sock*",
            "kubectl debug node/*",
            "kubectl run --privileged|--overrides=*hostPID*|--overrides=*hostPath*",
        ],
        matches: [
            "docker run --privileged alpine",
            "docker run -v /:/host alpine",
            "kubectl run shell --privileged --image alpine",
            "docker run --privileged alpine ls --help",
            "podman run --tls-verify --privileged alpine",
            "docker run -itv/:/host alpine",
        ],
        passes: ["docker run -v \"$PWD\":/src alpine ls", "docker run alpine echo --privileged"],
    }
    DELETE = "kubernetes-delete", High, needs Network {
        reason: "deletes resources of a cluster, or the cluster",
        safer: "try it with `--dry-run=client`, and check the context",
        when: [
            "kubectl delete|delete-project",
            "kubectl replace|apply --force|--prune",
            "kubectl config delete-*",
            "helm uninstall|delete|del|un",
            "helmfile destroy|delete",
            "kubeadm reset",
            "eksctl|kops|clusterctl|kapp|skaffold|minikube|kind|argo delete",
            "k3d cluster delete",
            "argocd app|appset|proj|cluster|repo delete|rm",
            "flux|istioctl|linkerd|cilium uninstall|delete",
            "talosctl reset",
            "nomad job|namespace|volume|node stop|delete|deregister|drain",
            "nomad stop",
            "microk8s|k0s|k0sctl|rke reset|remove|remove-node",
            "k3s-uninstall.sh|k3s-killall.sh|k3s-agent-uninstall.sh|rke2-uninstall.sh|rke2-killall.sh",
            "kn|virtctl|calicoctl|rancher|tanzu|vcluster .. delete",
            "kubectl adm prune --confirm",
            "argocd app sync --prune|--force|--replace",
            "kubectl-argo-rollouts abort|undo",
            "k3d node|registry delete",
            "kubeone|kubekey|kk|minishift|crc|ctlptl|okteto|devspace|garden reset|delete|destroy|purge",
            "talosctl wipe|shutdown|reboot|upgrade",
            "talosctl etcd remove-member|leave",
            "nomad var|acl|alloc .. purge|delete|stop",
            "openshift-install destroy",
            "consul leave|force-leave",
        ],
        matches: [
            "kubectl -n prod delete deployment web",
            "helm uninstall web",
            "kubeadm reset",
            "microk8s kubectl delete namespace shop",
        ],
        passes: [
            "kubectl delete pod web --dry-run=client",
            "kubectl get pods",
            "kubectl apply -f web.yaml",
            "kubectl delete -h",
        ],
    }
    DISRUPT = "kubernetes-disrupt", High, needs Network {
        reason: "takes workloads out of service, rolls them back or grants control of the cluster",
        safer: "change the manifest, and let the usual roll-out apply it",
        when: [
            "kubectl .. drain|cordon !~get|logs|describe|exec",
            "kubectl taint ~*:noexecute",
            "kubectl scale --replicas=0",
            "kubectl rollout undo",
            "kubectl create clusterrolebinding --clusterrole=cluster-admin",
            "kubectl patch ~*finalizers*",
            "helm rollback",
            "helm upgrade --force|--reset-values",
            "docker service scale *=0",
            "kubectl patch ~*\"replicas\":0*|*\"replicas\":[!0-9]0*",
            "kubectl adm policy add-cluster-role-to-* cluster-admin",
            "flux suspend",
        ],
        matches: ["kubectl drain node-1", "kubectl scale deploy web --replicas=0", "helm rollback web 1"],
        passes: [
            "kubectl scale deploy web --replicas=3",
            "kubectl rollout status deploy/web",
            "kubectl patch deploy web -p '{\"spec\":{\"replicas\":10}}'",
        ],
    }
}

pub const RUN: Usage = bundled(
    "docker run|create|exec",
    "-a|--attach= -c|--cpu-shares= -e|--env= -h|--hostname= -l|--label= -m|--memory= \
        -p|--publish= -u|--user= -v|--volume= -w|--workdir= --mount= --pid= --cap-add= \
        --entrypoint= -d|--detach -i|--interactive -t|--tty -T|--no-TTY|--no-tty \
        -P|--publish-all -q|--quiet --rm --privileged --init --read-only --no-deps \
        --service-ports --build --remove-orphans --use-aliases --no-healthcheck \
        --oom-kill-disable --sig-proxy --disable-content-trust --use-api-socket --quiet-pull \
        --replace --help --*=",
)
.up_to(0);
pub const EXEC: Usage = bundled(
    "kubectl exec|run|debug|rsh",
    "-n|--namespace= -c|--container= -f|--filename= -l|--labels= -o|--output= -k|--kustomize= \
        -i|--stdin -t|--tty -q|--quiet --rm --attach --command --privileged --force --dry-run=? \
        --help --*=",
);

pub static USAGES: &[Usage] = &[
    bundled(
        "docker",
        "-c|--context= -H|--host= -l|--log-level= --config= --tlscacert= --tlscert= --tlskey= \
        -D|--debug --tls --tlsverify -v|--version",
    )
    .before(),
    bundled("docker rm|rmi", "-f|--force -v|--volumes -l|--link -a|--all -t|--time="),
    bundled(
        "docker container|image|pod rm|remove",
        "-f|--force -v|--volumes -l|--link -a|--all -t|--time=",
    ),
    RUN,
    Usage { under: "container|compose run|create|exec", ..RUN },
    Usage { under: "run|exec", ..bundled("docker-compose", RUN.options).up_to(0) },
    bundled(
        "docker compose",
        "-f|--file= -p|--project-name= --profile= --env-file= --project-directory=",
    ),
    bundled(
        "docker-compose",
        "-f|--file= -p|--project-name= --profile= --env-file= --project-directory=",
    ),
    bundled("docker compose down|rm", "-v|--volumes -f|--force -s|--stop -t|--timeout= --rmi="),
    bundled("docker-compose down|rm", "-v|--volumes -f|--force -s|--stop -t|--timeout= --rmi="),
    bundled("crictl|buildah|toolbox|distrobox rm|rmi|rmp", "-a|--all -f|--force"),
    bundled(
        "kubectl",
        "-n|--namespace= --context= --cluster= --user= --kubeconfig= -s|--server= --token= --as= \
        --request-timeout= -v|--v= -o|--output= -l|--selector= -f|--filename= -k|--kustomize= \
        -c|--container= -A|--all-namespaces -R|--recursive --all --force --prune --dry-run=? \
        --replicas= --clusterrole= --overrides= --privileged --raw --flatten -h|--help",
    ),
    bundled("kubectl logs", "-f|--follow -p|--previous"),
    bundled("kubectl patch", "-p|--patch="),
    EXEC,
    bundled(
        "helm",
        "-n|--namespace= --kube-context= --kubeconfig= -f|--values= --set= --version= --force \
        --reset-values --dry-run=? -h|--help",
    ),
    bundled("kubeadm", "-f|--force --config= -h|--help"),
];
