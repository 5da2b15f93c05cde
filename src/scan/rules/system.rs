//! Administration of the machine.

use crate::scan::usage::{Usage, bundled, getopt, words};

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
        matches: [
            "sudo make install",
            "su - postgres",
            "env A=1 doas ls",
            "python3 -c 'os.setuid(0); os.system(\"/bin/sh\")'",
            "sudo ls --help",
            "sudo -h host ls",
            "sudo -u alice ls -h",
        ],
        passes: ["echo sudo", "command -v sudo", "sudo -V", "sudo -h", "su --help"],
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
            "pg_ctl|pg_ctlcluster .. stop|kill",
            "apachectl|apache2ctl stop|graceful-stop",
            "loginctl terminate-*|kill-*",
            "sc|net stop|delete",
            "Stop-Service|Remove-Service",
            "sv down|stop|kill",
        ],
        matches: ["systemctl stop nginx", "service ssh restart", "systemctl --now disable cron", "pg_ctl stop -D data"],
        passes: ["systemctl status nginx", "service --status-all"],
    }
    POWER = "power-change", High, needs Host {
        reason: "shuts down, restarts or suspends the machine",
        safer: "do it yourself, when nothing else is running",
        when: [
            "reboot|halt|poweroff !-w",
            "kexec|Stop-Computer|Restart-Computer",
            "shutdown !-c|-k|--show",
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
            "shutdown -h",
        ],
        passes: ["shutdown -c", "last reboot", "reboot --help"],
    }
    FIREWALL = "firewall-change", High, needs Host {
        reason: "changes the firewall",
        safer: "list the rules, and change them yourself from a console",
        when: [
            "iptables -A|-I|-D|-R|-F|-X|-P|--append|--insert|--delete|--replace|--flush|--delete-chain|--policy",
            "iptables-restore|ip6tables-restore !-t|--test",
            "nft add|insert|replace|delete|destroy|flush*",
            "nft -f",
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
            "modprobe * !-D|-c|-R",
            "date -s",
            "hwclock -w|-s|--set",
            "timedatectl|hostnamectl set-*",
            "nvram -c|-d",
            "bcdedit ~/delete|/set",
            "reg delete",
        ],
        matches: ["sysctl -w vm.swappiness=0", "rmmod e1000", "date -s 2000-01-01", "date -us 12:00"],
        passes: ["sysctl -n hw.ncpu", "date +%s", "date -Iseconds", "modprobe --dry-run e1000", "date -dsunday"],
    }
    KILL = "kill-processes", High, needs Nothing {
        reason: "kills every process of a user or a name, or the first process",
        safer: "kill the one process that you started, by its id",
        when: [
            "killall5",
            "kill 1 !-0|-l",
            "kill ~-1 ~-9|-15|-kill|-sigkill|-term|-sigterm|-s|--",
            "kill -1 $",
            "pkill|killall ~-9|-kill|-sigkill|kill|-u|--user|--uid|--euid|--signal=9|--signal=*kill",
            "pkill|killall ~--signal|-s ~9|sigkill",
            "pkill|killall .. init|systemd|sshd|dockerd|containerd|kubelet|launchd|Xorg|.|.[*]",
            "pkill|killall .. postgres|mysqld|mariadbd|mongod|redis-server|etcd",
            "taskkill ~/f ~/im",
        ],
        matches: ["kill -9 -1", "pkill --signal 9 node", "kill 1", "killall -9 node", "pkill -u alice", "killall postgres"],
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
            "virsh net-destroy|net-undefine|reset",
            "VBoxManage|vboxmanage snapshot * delete|restore",
            "vagrant snapshot delete|restore",
            "qm|pct delsnapshot|rollback|stop|reset",
            "pvesm free|remove",
            "pvesh delete",
            "lxc|incus storage|image|snapshot|project .. delete",
            "xe vm-destroy|vm-uninstall|vdi-destroy|sr-destroy|snapshot-destroy",
            "prlctl|tart|utmctl|vmrun|docker-machine|orb delete|deleteVM|rm",
            "iocage|bastille destroy",
        ],
        matches: ["virsh undefine web", "vagrant destroy -f"],
        passes: ["virsh list --all", "vagrant halt"],
    }
}

pub const SUDO: Usage = getopt(
    "sudo|sudoedit|doas|pkexec|run0",
    "-u|--user= -g|--group= -h|--host= -p|--prompt= -r|--role= -t|--type= -a|--auth-type= \
        -c|--login-class= -C|--close-from= -D|--chdir= -R|--chroot= -T|--command-timeout= \
        -U|--other-user= -E --preserve-env=? -A|--askpass -b|--background -e|--edit \
        -H|--set-home -i|--login -k|--reset-timestamp -K|--remove-timestamp -l|--list \
        -n|--non-interactive -P|--preserve-groups -s|--shell -S|--stdin -v|--validate --setenv= \
        --unit= --help -V|--version",
)
.up_to(0);
pub const SU: Usage = getopt(
    "su|runuser",
    "-c|--command|--session-command= -s|--shell= -g|--group= -G|--supp-group= -u|--user= \
        -w|--whitelist-environment= -l|--login -m|-p|--preserve-environment -P|--pty -h|--help \
        -V|--version",
);
pub const CHROOT: Usage =
    getopt("chroot|gosu|su-exec", "--userspec= --groups= --skip-chdir --help --version").up_to(0);
pub const NSENTER: Usage = getopt(
    "nsenter",
    "-t|--target= -S|--setuid= -G|--setgid= -W|--wdns= -a|--all -m|--mount=? -u|--uts=? \
        -i|--ipc=? -n|--net=? -p|--pid=? -C|--cgroup=? -U|--user=? -T|--time=? -r|--root=? \
        -w|--wd=? -h|--help -V|--version",
)
.up_to(0);
pub const SYSTEMD_RUN: Usage = getopt(
    "systemd-run",
    "-p|--property= -u|--unit= -E|--setenv= -M|--machine= -H|--host= --uid= --gid= \
        --description= --slice= --nice= --service-type= --working-directory= --on-active= \
        --on-boot= --on-startup= --on-unit-active= --on-unit-inactive= --on-calendar= \
        --timer-property= --user --system --scope -t|--pty -P|--pipe -q|--quiet -G|--collect \
        --wait -h|--help --version",
)
.up_to(0);

pub static USAGES: &[Usage] = &[
    SUDO,
    SU,
    CHROOT,
    NSENTER,
    SYSTEMD_RUN,
    getopt("passwd", "-S|--status -R|--root= -h|--help"),
    getopt(
        "chage",
        "-l|--list -d|--lastday= -E|--expiredate= -I|--inactive= -m|--mindays= -M|--maxdays= \
        -R|--root= -W|--warndays= -h|--help",
    ),
    getopt("visudo", "-c|--check -f|--file= -h|--help -V|--version"),
    getopt(
        "systemctl|loginctl",
        "-H|--host= -M|--machine= -t|--type= -p|--property= -P= -s|--signal= -n|--lines= \
        -o|--output= --state= --root= --user --system --now --no-pager -q|--quiet -f|--force \
        -a|--all --dry-run -h|--help --version",
    ),
    words("nginx", "-s= -c= -p= -g= -e="),
    getopt("shutdown", "-c -k -h -r|--reboot -H|--halt -P|--poweroff --show --help"),
    getopt("reboot|halt|poweroff", "-h -f|--force -p|--poweroff -w|--wtmp-only --help"),
    getopt(
        "iptables",
        "-A|--append -I|--insert -D|--delete -R|--replace -F|--flush -X|--delete-chain \
        -P|--policy -L|--list -S|--list-rules -C|--check -n|--numeric -t|--table= -p|--protocol= \
        -s|--source= -d|--destination= -j|--jump= -i|--in-interface= -o|--out-interface= \
        -m|--match= -h|--help -V|--version",
    ),
    getopt("iptables-restore|ip6tables-restore", "-t|--test -T|--table= -h|--help -V|--version"),
    getopt(
        "nft",
        "-f|--file= -c|--check|--dry-run -I|--includepath= -D|--define= -h|--help -v|--version",
    ),
    bundled("pfctl", "-d -e -F= -f= -n|--dry-run -a= -s= -t= -T="),
    getopt(
        "sysctl",
        "-w|--write -p|-f|--load=? --system -r|--pattern= -n|--values --dry-run -h|--help \
        -V|--version",
    ),
    getopt(
        "modprobe",
        "-n|--dry-run|--show -D|--show-depends -c|--showconfig|--show-config -R|--resolve-alias \
        -C|--config= -d|--dirname= -S|--set-version= -h|--help -V|--version",
    ),
    getopt(
        "date",
        "-s|--set= -d|--date= -f|--file= -r|--reference= -I|--iso-8601=? --rfc-3339= -v= -u|--utc|--universal \
        --help --version",
    ),
    getopt(
        "hwclock",
        "-w|--systohc -s|--hctosys --set --date= -f|--rtc= --test|--dry-run -h|--help \
        -V|--version",
    ),
    bundled("nvram", "-c -d="),
    bundled("crontab", "-l -u= -r -e -T|--dry-run -V|--version"),
    bundled("at|batch", "-l -c -f= -q= -t= -V|--version"),
];
