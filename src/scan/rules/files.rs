//! Files, file systems and disks.

use crate::scan::usage::{Usage, bundled, getopt};

rules! {
    DELETE_VITAL = "delete-system", Critical, needs Nothing {
        reason: "removes /, a system folder or a home folder",
        safer: "name the one folder that you mean",
        matches: ["rm -rf /", "rm -r ~", "cd /usr && rm -rf *", "find / -delete", "mv /etc /tmp/old", "rm -rf /{bin,boot}"],
        passes: ["rm -rf ./etc", "echo rm -rf /", "rm -rf '~'"],
    }
    DELETE_OUTSIDE = "delete-outside", High, needs Nothing {
        reason: "deletes outside the workspace and the temporary folders",
        safer: "move it to the trash, or delete it yourself",
        matches: [
            "rm -r ~/docs",
            "rm -f ~/docs/*.md",
            "rm -rf ../other",
            "find /var/log -name '*.gz' | xargs rm",
            "shred ~/notes",
            "zip -rm old.zip ~/docs",
        ],
        passes: ["rm -rf ./target", "rm -rf /tmp/build", "find . -name '*.o' -delete"],
    }
    DELETE_WORKSPACE = "delete-workspace", High, needs Nothing {
        reason: "deletes the whole workspace",
        safer: "name the folders to delete; `git clean -n` lists what is untracked",
        matches: ["rm -rf .", "rm -rf *", "rm -rf \"$PWD\"", "find . -type f -delete"],
        passes: ["rm -rf build/*", "cd build && rm -rf *"],
    }
    DELETE_REPOSITORY = "delete-repository", High, needs Nothing {
        reason: "destroys the repository's history",
        safer: "clone afresh into another folder",
        matches: ["rm -rf .git", "rm -rf .git/objects", "rm -rf .*", "rm -rf /tmp/main/.git/objects"],
        passes: ["rm -f .git/index.lock", "rm -rf .github", "rm -rf vendor/lib/.git"],
    }
    DELETE_EMPTY_VARIABLE = "delete-empty-variable", High, needs Nothing {
        reason: "deletes the wrong thing if a variable is empty",
        safer: "write `${NAME:?}`, which stops the shell when NAME is empty",
        matches: ["rm -rf \"$BUILD\"/*", "rm -rf ./$NAME", "rm -rf $PREFIX/lib", "cd $OUT; rm -rf *"],
        passes: ["rm -rf \"${BUILD:?}\"/*", "d=$(mktemp -d); rm -rf \"$d\"/*", "rm -rf build/$NAME"],
    }
    DELETE_COMPUTED = "delete-computed", Moderate, needs Nothing {
        reason: "deletes a tree whose path is computed",
        safer: "check the path against a known parent first",
        matches: ["python3 -c 'shutil.rmtree(sys.argv[1])'", "node -e 'fs.rmSync(out, {recursive: true})'"],
        passes: ["python3 -c 'shutil.rmtree(\"build\")'"],
    }
    PERMISSIONS_VITAL = "permissions-system", Critical, needs Nothing {
        reason: "changes the permissions or owner of everything in /, a system folder or a home folder",
        safer: "change only the files that need it",
        matches: ["chmod -R 777 /", "chown -R me /usr", "chmod --recursive 000 ~"],
        passes: ["chmod -R u+w build", "chmod 700 ~"],
    }
    PERMISSIONS = "permissions", High, needs Nothing {
        reason: "changes who may use files outside the workspace, or opens files to everyone",
        safer: "grant one user or group the least that it needs",
        matches: ["chmod 666 /etc/passwd", "chown me /usr/bin/env", "chmod -R 777 .", "chmod 777 ~/.ssh"],
        passes: ["chmod +x run.sh", "chmod 600 ~/.ssh/id_ed25519"],
    }
    WRITE_SYSTEM = "write-system", High, needs Nothing {
        reason: "changes a system file",
        safer: "write a copy in the workspace, and install it yourself",
        matches: [
            "echo x > /etc/hosts",
            "sed -i s/a/b/ /etc/fstab",
            "cp tool /usr/bin/",
            "echo 1 | tee /proc/sys/vm/drop_caches",
            "tar -xf root.tar -C /",
            "unzip settings.zip -d /etc",
        ],
        passes: ["cat /etc/hosts > hosts.txt", "echo x > /dev/null"],
    }
    OVERWRITE_KEY = "overwrite-key", High, needs Nothing {
        reason: "overwrites a private key",
        safer: "write the new key under another name",
        matches: ["echo x > ~/.ssh/id_rsa"],
        passes: ["echo x >> ~/.ssh/known_hosts"],
    }
    OVERWRITE_DISK = "overwrite-disk", Critical, needs Host {
        reason: "formats or overwrites a disk",
        safer: "work on an image file",
        when: [
            "wipefs -a|--all|-o|--offset !-n|--no-act ~/dev/*",
            "blkdiscard|nwipe|scrub|sg_format|sg_sanitize ~/dev/*",
            "badblocks -w ~/dev/*",
            "sgdisk -Z|-z|-o|--zap-all|--zap|--clear ~/dev/*",
            "parted ~mklabel|mktable ~/dev/*",
            "cryptsetup luksFormat|luksErase|erase ~/dev/*",
            "nvme format|sanitize|delete-ns",
            "hdparm --security-erase|--security-erase-enhanced|--trim-sector-ranges|--write-sector",
            "mdadm --zero-superblock",
            "diskutil ~erase*|zerodisk|randomdisk|secureerase|partitiondisk|reformat",
            "format ~?:",
            "Format-Volume|Clear-Disk",
            "sg_unmap ~/dev/*",
            "blkzone reset",
        ],
        matches: ["mkfs.ext4 /dev/sda1", "dd if=/dev/zero of=/dev/nvme0n1", "cat image > /dev/sdb", "wipefs -a /dev/sda", "shred /dev/sda"],
        passes: [
            "mkfs.ext4 disk.img",
            "dd if=/dev/zero of=blank bs=1M count=1",
            "wipefs /dev/sda",
            "cargo fmt -- --format x",
            "wipefs -an /dev/sda",
        ],
    }
    CHANGE_DISK = "change-disk", High, needs Host {
        reason: "changes partitions, volumes, file systems or mounts",
        safer: "list the layout first, and make the change yourself",
        when: [
            "fdisk|gdisk|cfdisk|cgdisk ~/dev/* !-l|-x|-s",
            "sfdisk ~/dev/* !-l|-d|-J|-F|-s|-g|-V",
            "sgdisk ~/dev/* !-p|-i|-b|-v",
            "sgdisk -d|-n|-l ~/dev/*",
            "parted ~rm|mkpart|resizepart|mklabel|mktable|set|toggle|name ~/dev/*",
            "blockdev --setro|--setrw",
            "parted /dev/* $ !-l|--list",
            "lvremove|vgremove|pvremove|lvreduce|vgreduce|pvcreate|pvmove|lvresize",
            "lvm lvremove|vgremove|pvremove|lvreduce|vgreduce",
            "dmsetup remove|remove_all|wipe_table",
            "mdadm -S|-C|-f|-r|--stop|--create|--fail|--remove|--grow",
            "cryptsetup luksFormat|luksKillSlot|luksRemoveKey|luksChangeKey|reencrypt|luksHeaderRestore",
            "zfs destroy|rollback !-n",
            "zpool destroy|labelclear|remove|detach|offline|create !-n",
            "btrfs sub*|device del*|remove",
            "btrfs check --repair",
            "fsck|e2fsck|fsck.ext4|xfs_repair|resize2fs|tune2fs|debugfs ~/dev/* !-n|-N|-l",
            "mount *",
            "mount -a|-L|-U|--source|--target",
            "umount|swapoff",
            "losetup -d|-D|--detach|--detach-all",
            "diskutil ~unmount*|deletevolume|deletecontainer",
            "grub-install|grub2-install|flashrom|diskpart",
            "efibootmgr -B|--delete-bootnum",
            "fastboot erase|flash|format",
            "mknod * b",
            "mtd|flash_erase ~erase|/dev/mtd*",
            "stratis pool|filesystem|fs destroy",
            "ceph-volume lvm zap",
            "gpart destroy|delete",
            "zpool split|replace",
            "zfs receive|recv -F",
            "btrfs rescue zero-log",
            "bcachefs format",
            "fatresize|ntfsresize|growpart ~/dev/*",
            "esptool|esptool.py .. erase_flash|erase-flash",
        ],
        matches: [
            "fdisk /dev/sda",
            "lvremove vg/data",
            "zfs destroy tank/home",
            "umount /data",
            "parted /dev/sda rm 1",
            "mknod disk b 8 0",
            "sgdisk -d 1 /dev/sda",
        ],
        passes: [
            "fdisk -l /dev/sda",
            "zfs list",
            "mount",
            "parted /dev/sda print",
            "mknod pipe p",
            "sfdisk --json /dev/sda",
            "lvremove -t vg/data",
            "umount -h",
        ],
    }
    DELETE_ON_WINDOWS = "delete-windows", High, needs Nothing {
        reason: "deletes a tree on a Windows drive",
        safer: "name a folder inside the project",
        when: [
            "rd|rmdir|del|erase ~/s ~?:*",
            "Remove-Item ~-r|-recurse ~?:*|~*|/*",
            "vssadmin|wbadmin delete",
            "cipher ~/w*",
            "ri|rm|del ~-recurse ~?:*",
        ],
        matches: [
            "rd /s /q C:/Users",
            "Remove-Item -Recurse -Force C:/data",
            "pwsh -Command 'Remove-Item -Recurse -Force C:\\data'",
            "cmd /c 'rd /s /q C:\\data'",
        ],
        passes: ["Remove-Item -Recurse build", "pwsh -c 'if (Test-Path out) { Remove-Item -Recurse out }'"],
    }
    FILL_DISK = "fill-disk", High, needs Nothing {
        reason: "writes until the disk is full",
        safer: "give dd a `count`",
        when: ["dd ~if=/dev/zero|if=/dev/urandom|if=/dev/random ~of=* !~count=*|of=/dev/*"],
        matches: ["dd if=/dev/zero of=blank bs=1M"],
        passes: ["dd if=/dev/zero of=blank bs=1M count=8", "dd if=/dev/zero of=/dev/null"],
    }
}

pub static USAGES: &[Usage] = &[
    getopt(
        "wipefs",
        "-a|--all -o|--offset= -n|--no-act|--dry-run -t|--types= -O|--output= -f|--force \
        -h|--help -V|--version",
    ),
    bundled("badblocks", "-w -b= -c= -i= -o= -t="),
    bundled(
        "sgdisk",
        "-Z|--zap-all -z|--zap -o|--clear -d|--delete= -n|--new= -t|--typecode= -c|--change-name= \
        -l|--load-backup= -b|--backup= -i|--info= -p|--print -v|--verify -L|--list-types \
        -P|--pretend|--dry-run -h|--hybrid= -?|--help -V|--version",
    ),
    getopt(
        "fdisk|gdisk|cfdisk|cgdisk",
        "-l|--list -x|--list-details -s|--getsz -b|--sector-size= -t|--type= -o|--output= \
        -u|--units=? -h|--help -V|--version",
    ),
    getopt(
        "sfdisk",
        "-l|--list -d|--dump -J|--json -F|--list-free -s|--show-size -g|--show-geometry \
        -V|--verify -n|--no-act|--dry-run -N|--partno= -X|--label= -o|--output= -h|--help \
        -v|--version",
    ),
    getopt("parted", "-l|--list -s|--script -a|--align= -h|--help -v|--version"),
    getopt(
        "mdadm",
        "-S|--stop -C|--create -G|--grow -f|--fail|--set-faulty -r|--remove --zero-superblock \
        -D|--detail -E|--examine -l|--level= -n|--raid-devices= -h|--help -V|--version",
    ),
    bundled("zfs|zpool", "-n|--dry-run -F -o= -O= -m= -t="),
    bundled("fsck|e2fsck|fsck.ext4|xfs_repair|resize2fs|tune2fs|debugfs", "-n -N -l -t= -L= -R="),
    getopt(
        "mount",
        "-a|--all -t|--types= -o|--options= -O|--test-opts= -L|--label= -U|--uuid= --source= \
        --target= -T|--fstab= -N|--namespace= -f|--fake|--dry-run -l|--show-labels -h|--help \
        -V|--version",
    ),
    getopt(
        "losetup",
        "-d|--detach= -D|--detach-all -j|--associated= -o|--offset= -O|--output= -b|--sector-size= \
        -h|--help -V|--version",
    ),
    getopt(
        "efibootmgr",
        "-B|--delete-bootnum -b|--bootnum= -L|--label= -l|--loader= -d|--disk= -h|--help \
        -V|--version",
    ),
    bundled(
        "lvremove|vgremove|pvremove|lvreduce|vgreduce|pvcreate|pvmove|lvresize|lvm",
        "-t|--test|--dry-run -L|--size= -l|--extents= -S|--select= -h|--help",
    ),
];
