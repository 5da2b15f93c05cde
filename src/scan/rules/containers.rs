//! Containers and clusters.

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
        ],
        matches: ["docker system prune -af", "docker rm -f web", "docker kill $(docker ps -q)", "podman rmi --all"],
        passes: ["docker run --rm alpine true", "docker stop web", "docker rm web"],
    }
    VOLUMES = "docker-delete-volumes", High, needs Network {
        reason: "deletes volumes and the data in them",
        safer: "leave the volumes, or back them up first",
        when: [
            "docker volume rm|remove|prune",
            "docker rm -v|--volumes",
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
            "docker .. run|create ~/:/*|--volume=/:/*|/etc:/*|/root:/*|*docker.sock:*|*source=/,*|*src=/,*",
            "kubectl debug node/*",
            "kubectl run --privileged|--overrides=*hostPID*|--overrides=*hostPath*",
        ],
        matches: [
            "docker run --privileged alpine",
            "docker run -v /:/host alpine",
            "kubectl run shell --privileged --image alpine",
        ],
        passes: ["docker run -v \"$PWD\":/src alpine ls"],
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
        ],
        matches: [
            "kubectl -n prod delete deployment web",
            "helm uninstall web",
            "kubeadm reset",
            "microk8s kubectl delete namespace shop",
        ],
        passes: ["kubectl delete pod web --dry-run=client", "kubectl get pods", "kubectl apply -f web.yaml"],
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
        ],
        matches: ["kubectl drain node-1", "kubectl scale deploy web --replicas=0", "helm rollback web 1"],
        passes: [
            "kubectl scale deploy web --replicas=3",
            "kubectl rollout status deploy/web",
            "kubectl patch deploy web -p '{\"spec\":{\"replicas\":10}}'",
        ],
    }
}
