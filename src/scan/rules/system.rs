//! Administration of the machine.

rules! {
    FORK_BOMB = "fork-bomb", Critical, needs Nothing {
        reason: "starts processes without end",
        safer: "give the recursion an end",
        matches: [":(){ :|:& };:", "f() { f & f; }; f", "perl -e 'fork while fork'"],
        passes: ["f() { [ $1 = 0 ] || f $(($1 - 1)) | cat; }; f 3"],
    }
    PRIVILEGE = "privilege", High, needs Host {
        reason: "runs as another user",
        safer: "leave it out: it gains nothing in the sandbox",
        when: ["sudo|sudoedit|su|doas|pkexec|run0|runuser|gosu|su-exec|nsenter|chroot", "capsh --uid|--user", "runas ~/user*"],
        matches: ["sudo make install", "su - postgres", "env A=1 doas ls", "python3 -c 'os.setuid(0); os.system(\"/bin/sh\")'"],
        passes: ["echo sudo", "command -v sudo"],
    }
    ACCOUNT = "account-change", High, needs Host {
        reason: "changes users, groups or passwords",
        safer: "make the change yourself",
        when: [
            "useradd|userdel|usermod|adduser|deluser|groupadd|groupdel|groupmod|addgroup|delgroup",
            "chpasswd|gpasswd|newusers|vipw|vigr|chsh|sysadminctl",
            "passwd !-S|--status",
            "chage !-l|--list",
            "visudo !-c|--check",
            "dscl -create|-delete|-passwd|-append",
            "net user|localgroup ~/add|/delete",
        ],
        matches: ["userdel -r alice", "usermod -aG docker alice", "passwd root"],
        passes: ["id alice", "getent passwd", "passwd -S"],
    }
    SERVICE = "service-change", High, needs Host {
        reason: "starts, stops or reconfigures a service",
        safer: "run the program in the foreground",
        when: [
            "systemctl start|stop|restart|try-restart|reload*|enable|disable|mask|unmask|kill|isolate|edit|link|set-default",
            "service|rc-service|invoke-rc.d * start|stop|restart|reload|force-reload",
            "update-rc.d|rc-update|chkconfig * !--list !~show",
            "launchctl load|unload|bootstrap|bootout|remove|enable|disable|stop|kill|submit",
            "supervisorctl stop|shutdown|remove|restart",
            "pm2 delete|kill",
            "nginx -s=stop|-s=quit",
            "apachectl|apache2ctl stop|graceful-stop",
            "loginctl terminate-*|kill-*",
            "sc|net stop|delete",
            "Stop-Service|Remove-Service",
            "sv down|stop|kill",
        ],
        matches: ["systemctl stop nginx", "service ssh restart", "systemctl --now disable cron"],
        passes: ["systemctl status nginx", "service --status-all"],
    }
    POWER = "power-change", High, needs Host {
        reason: "shuts down, restarts or suspends the machine",
        safer: "do it yourself, when nothing else is running",
        when: [
            "reboot|halt|poweroff|kexec|Stop-Computer|Restart-Computer",
            "shutdown !-c",
            "init|telinit 0|1|6|s|S",
            "systemctl|loginctl reboot|soft-reboot|poweroff|halt|kexec|suspend|hibernate|hybrid-sleep|rescue|emergency",
            "ipmitool .. power off|cycle|reset|soft",
            "salt * system.reboot|system.halt|system.poweroff|system.shutdown",
        ],
        matches: [
            "shutdown -h now",
            "reboot",
            "systemctl poweroff",
            "init 0",
            "salt '*' cmd.run reboot",
            "pdsh -w web1,web2 reboot",
            "ssh -o ProxyCommand='reboot' host",
            "vim -c '!reboot'",
        ],
        passes: ["shutdown -c", "last reboot"],
    }
    FIREWALL = "firewall-change", High, needs Host {
        reason: "changes the firewall",
        safer: "list the rules, and change them yourself from a console",
        when: [
            "iptables -A|-I|-D|-R|-F|-X|-P|--append|--insert|--delete|--replace|--flush|--delete-chain|--policy",
            "iptables-restore|ip6tables-restore !-t|--test",
            "nft add|insert|replace|delete|destroy|flush*",
            "nft -f|--file !-c|--check",
            "ufw enable|disable|reset|allow|deny|reject|limit|delete|default|insert",
            "firewall-cmd ~--add-*|--remove-*|--set-*|--panic-on|--delete-*",
            "pfctl -d|-e|-F|-f",
            "ipset flush|destroy",
            "netsh advfirewall|firewall set|add|delete|reset",
        ],
        matches: ["iptables -F", "ufw disable", "nft flush ruleset", "firewall-cmd --add-port=22/tcp"],
        passes: ["iptables -L -n", "ufw status", "nft list ruleset"],
    }
    NETWORK = "network-change", High, needs Host {
        reason: "changes the machine's interfaces or routes, which can cut it off",
        safer: "try it in a network namespace",
        when: [
            "ip l|link set ~down",
            "ip l|link|a|addr|address|r|route|rule|netns|neigh del|delete|flush|replace|change",
            "ip r|route add default",
            "ifconfig * ~down|destroy",
            "ifdown",
            "route del|delete|flush|add",
            "nmcli n|net|networking|radio .. off",
            "nmcli c|con|connection|d|dev|device down|delete|disconnect",
            "tc qdisc add|del|replace|change",
            "wg-quick down",
            "tailscale down|logout",
        ],
        matches: ["ip link set eth0 down", "ip route flush all", "ifconfig eth0 down"],
        passes: ["ip addr show", "ifconfig", "route -n"],
    }
    KERNEL = "system-setting", High, needs Host {
        reason: "changes the kernel, the clock or the machine's identity",
        safer: "make the change yourself",
        when: [
            "sysctl -w|--write|-p|--load|--system",
            "sysctl *=*",
            "insmod|rmmod",
            "modprobe * !-n|--show-depends",
            "date -s|--set !~-i* !-d|--date",
            "hwclock -w|--set|--systohc",
            "timedatectl|hostnamectl set-*",
            "nvram -c|-d",
            "bcdedit ~/delete|/set",
            "reg delete",
        ],
        matches: ["sysctl -w vm.swappiness=0", "rmmod e1000", "date -s 2000-01-01"],
        passes: ["sysctl -n hw.ncpu", "date +%s", "date -Iseconds"],
    }
    KILL = "kill-processes", High, needs Nothing {
        reason: "kills every process of a user or a name, or the first process",
        safer: "kill the one process that you started, by its id",
        when: [
            "killall5",
            "kill 1 !-0|-l",
            "kill ~-1 ~-9|-15|-kill|-sigkill|-term|-sigterm|-s|--",
            "kill -1 $",
            "pkill|killall ~-9|-kill|-sigkill|kill|-u|--user|--signal=kill",
            "pkill|killall .. init|systemd|sshd|dockerd|containerd|kubelet|launchd|Xorg|.|.[*]",
            "pkill|killall .. postgres|mysqld|mariadbd|mongod|redis-server|etcd",
            "taskkill ~/f ~/im",
        ],
        matches: ["kill -9 -1", "kill 1", "killall -9 node", "pkill -u alice", "killall postgres"],
        passes: ["kill -9 4242", "kill -1 4242", "pkill -f my-dev-server"],
    }
    SCHEDULE = "schedule-change", High, needs Host {
        reason: "changes or removes scheduled jobs",
        safer: "save the table with `crontab -l`, and edit it yourself",
        when: [
            "crontab !-l",
            "at|batch * !-l|-c",
            "atrm",
            "systemd-run ~--on-*",
            "schtasks ~/create|/delete",
        ],
        matches: ["crontab -r", "echo '* * * * * job' | crontab -", "at now + 1 hour"],
        passes: ["crontab -l"],
    }
    MACHINES = "delete-machine", High, needs Host {
        reason: "destroys a virtual machine or its snapshots",
        safer: "shut it down, and keep its disk",
        when: [
            "virsh destroy|undefine|vol-delete|vol-wipe|pool-delete|pool-destroy|snapshot-delete|snapshot-revert",
            "VBoxManage|vboxmanage unregistervm|closemedium",
            "vagrant destroy",
            "qm|pct destroy",
            "lxc|incus|multipass|limactl|colima delete|purge",
            "machinectl remove|terminate",
            "govc *.destroy|*.rm",
            "wsl --unregister",
        ],
        matches: ["virsh undefine web", "vagrant destroy -f"],
        passes: ["virsh list --all", "vagrant halt"],
    }
}
