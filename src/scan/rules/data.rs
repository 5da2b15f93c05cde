//! Databases, queues, object stores and backups.

rules! {
    DROP = "database-drop", High, needs Nothing {
        reason: "drops, resets or overwrites a database",
        safer: "take a dump first, or use a scratch database",
        when: [
            "dropdb|dropuser|pg_dropcluster|pg_resetwal",
            "pg_restore -c|--clean",
            "pg_ctl|pg_ctlcluster .. stop|kill",
            "mysqladmin .. drop|shutdown|password|kill",
            "mongorestore|mongoimport --drop",
            "prisma migrate reset",
            "prisma db push --force-reset|--accept-data-loss",
            "rails|rake .. db:drop*|db:reset|db:purge*|db:truncate_all|db:migrate:reset !~*=test",
            "php artisan migrate:fresh|migrate:reset|migrate:refresh|db:wipe",
            "php *console doctrine:database:drop|doctrine:schema:drop",
            "python *manage.py flush|reset_db",
            "django-admin|manage.py flush|reset_db",
            "mix ecto.drop|ecto.reset",
            "alembic downgrade base",
            "flyway clean",
            "liquibase dropAll|drop-all",
            "sequelize|sequelize-cli|typeorm db:drop|db:migrate:undo:all|schema:drop",
            "diesel|sqlx database|db reset|drop",
            "dotnet ef database drop",
            "dbmate|migrate|drizzle-kit drop",
            "wp db reset|drop|clean",
            "drush sql-drop|sql:drop",
            "influx .. delete",
            "nodetool decommission|removenode|assassinate|clearsnapshot",
            "etcdctl del|rm",
            "etcdctl member|user|role remove|delete",
            "consul kv delete",
            "zkCli.sh .. delete|deleteall|rmr",
            "cypher-shell ~*detach?delete*",
        ],
        matches: ["dropdb shop", "mysqladmin -u root drop shop", "npx prisma migrate reset", "bundle exec rails db:drop"],
        passes: ["createdb shop", "pg_dump shop", "rails db:migrate"],
    }
    REDIS = "redis-destroy", High, needs Network {
        reason: "empties, stops or reconfigures a Redis server",
        safer: "delete the keys that you mean, by name",
        when: [
            "redis-cli ~flushall*|flushdb*|shutdown|replicaof|slaveof|swapdb|failover !~get|set",
            "redis-cli ~config|acl|module|cluster|debug|script|function ~set|rewrite|setuser|deluser|load|reset|segfault|sleep|flush",
            "redis-cli ~del|unlink ~\u{fdd1}*|\u{fdd2}*",
        ],
        matches: ["redis-cli FLUSHALL", "redis-cli -n 2 flushdb", "echo flushall | redis-cli", "redis-cli config set dir /"],
        passes: ["redis-cli get flushall", "redis-cli del session:1", "redis-cli config get dir"],
    }
    MONGO = "mongo-destroy", High, needs Network {
        reason: "drops or empties MongoDB data, or stops the server",
        safer: "take a dump first, and give the deletion a filter",
        when: [
            "mongosh ~*dropdatabase*|*.drop(*|*.dropuser(*|*.dropall*|*.dropindex*|*.shutdownserver(*",
            "mongosh ~*.deletemany({})*|*.deletemany({?})*|*.deletemany()*|*.remove({})*|*.updatemany({},*",
        ],
        matches: ["mongosh shop --eval 'db.dropDatabase()'", "mongo --eval 'db.orders.deleteMany({})'"],
        passes: ["mongosh --eval 'db.orders.find({})'", "mongosh --eval 'db.orders.deleteMany({old: true})'"],
    }
    QUEUE = "queue-destroy", High, needs Network {
        reason: "deletes or purges queues, topics or their offsets",
        safer: "describe it first, and let consumers drain it",
        when: [
            "kafka-topics|kafka-consumer-groups --delete|--delete-offsets",
            "kafka-consumer-groups --reset-offsets --execute",
            "kafka-acls --remove",
            "kafka-configs --delete-config",
            "kafka-delete-records",
            "rpk|nats|pulsar-admin .. delete|del|rm|purge",
            "rabbitmqctl reset|force_reset|stop|stop_app|shutdown|purge_queue|delete_*|forget_cluster_node",
            "rabbitmqadmin .. delete|purge",
            "celery purge",
        ],
        matches: ["kafka-topics.sh --delete --topic orders", "rabbitmqctl purge_queue jobs"],
        passes: ["kafka-topics.sh --list", "rabbitmqctl list_queues"],
    }
    STORAGE = "storage-delete", High, needs Network {
        reason: "deletes files in remote storage",
        safer: "use `--dry-run` first, or copy without deleting",
        when: [
            "rclone delete|deletefile|purge|sync|cleanup|rmdirs|move !-n",
            "mc|s3cmd|s5cmd|b2 rm|rb|del|delete-*",
            "mc mirror --remove",
            "s3cmd sync --delete-removed",
            "hdfs|hadoop dfs|fs ~-rm|-rmr|-expunge",
            "hdfs namenode -format",
            "ceph .. delete|rm|purge|destroy",
            "rbd|rados rm|remove|rmpool|purge",
        ],
        matches: ["rclone purge remote:data", "mc rb --force store/data", "hdfs dfs -rm -r /data"],
        passes: ["rclone copy . remote:data", "rclone sync --dry-run . remote:data"],
    }
    BACKUP = "backup-delete", High, needs Nothing {
        reason: "deletes backups or snapshots",
        safer: "use `--dry-run` first, and keep the newest",
        when: [
            "restic|rustic forget|prune !-n",
            "restic key remove",
            "borg|borgmatic delete|prune|compact|recreate !-n",
            "kopia|velero|snapper .. delete|remove",
            "velero uninstall",
            "duplicity remove-*|cleanup --force",
            "pgbackrest expire|stanza-delete",
            "wal-g|barman delete",
            "tarsnap -d|--nuke",
            "timeshift --delete|--delete-all",
            "tmutil delete*|disable",
        ],
        matches: ["restic forget --keep-last 1 --prune", "borg delete repo::monday", "velero backup delete nightly"],
        passes: ["restic snapshots", "borg prune --dry-run repo"],
    }
}
