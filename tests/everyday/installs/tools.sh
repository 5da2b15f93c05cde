# shellcheck shell=bash
# A project for each package manager. Its one dependency, `dep`, prints "dep runs".
#
# TOOL_project publishes that at $REGISTRY, whose files are in $SERVED. It then writes the user's
# settings, which leave no tool of its group with a public registry, and the project.

publish() {
    npm publish --silent --ignore-scripts --registry "$REGISTRY" --cache "$SERVED/npm" "--${REGISTRY#http:}/:_authToken=any" "$1" >&2
}

npm_project() {
    put "$SERVED/dep/package.json" '{"name": "dep", "version": "1.0.0"}'
    put "$SERVED/dep/index.js" 'console.log("dep runs")'
    publish "$SERVED/dep"
    echo "registry=$REGISTRY/" >>~/.npmrc
    put package.json '{"name": "app", "dependencies": {"dep": "1.0.0"}, "scripts": {"start": "node index.js"}}'
    put index.js 'require("dep")'
    put .gitignore node_modules '.yarn/*' '.pnp.*'
}

pnpm_project() {
    npm_project
    put ~/.config/pnpm/config.yaml 'minimumReleaseAge: 0' 'updateNotifier: false'
}

yarn_project() {
    npm_project
    put .yarnrc.yml 'unsafeHttpWhitelist: [127.0.0.1]' 'enableTelemetry: false' 'npmMinimalAgeGate: 0'
}

bun_project() {
    npm_project
}

pip_project() {
    wheel dep "$SERVED/wheels"
    put ~/.config/pip/pip.conf '[global]' "index-url = $REGISTRY/simple" 'trusted-host = 127.0.0.1' \
        'disable-pip-version-check = true'
    put ~/.config/uv/uv.toml "index-url = '$REGISTRY/simple'" 'python-downloads = "never"' 'python-preference = "only-system"'
    put .gitignore .venv
}

uv_project() {
    pip_project
    put pyproject.toml '[project]' 'name = "app"' 'version = "1"' 'requires-python = ">=3.9"' 'dependencies = ["dep"]'
}

poetry_project() {
    uv_project
    printf '%s\n' '[tool.poetry]' 'package-mode = false' '[[tool.poetry.source]]' 'name = "own"' \
        "url = '$REGISTRY/simple'" >>pyproject.toml
    put ~/.config/pypoetry/config.toml 'keyring.enabled = false'
}

cargo_project() {
    local crate=$SERVED/static/dep/1.0.0/download sum
    put "$SERVED/dep-1.0.0/Cargo.toml" '[package]' 'name = "dep"' 'version = "1.0.0"' 'edition = "2021"'
    put "$SERVED/dep-1.0.0/src/lib.rs" 'pub fn run() { println!("dep runs") }'
    mkdir -p "${crate%/*}"
    tar -czf "$crate" -C "$SERVED" dep-1.0.0
    sum=$(sha256sum <"$crate")
    put "$SERVED/static/config.json" "{\"dl\": \"$REGISTRY\"}"
    put "$SERVED/static/3/d/dep" "{\"name\": \"dep\", \"vers\": \"1.0.0\", \"deps\": [], \"features\": {}, \"cksum\": \"${sum%% *}\"}"
    put ~/.cargo/config.toml 'source.crates-io.replace-with = "own"' "source.own.registry = 'sparse+$REGISTRY/'" \
        'registry.token = "hunter2"'
    put Cargo.toml '[package]' 'name = "app"' 'version = "1.0.0"' 'edition = "2021"' '[dependencies]' 'dep = "1"'
    put src/main.rs 'fn main() { dep::run() }'
    put .gitignore target
}

go_project() {
    local module=example.test/dep
    local versions=$SERVED/static/$module/@v
    put "$SERVED/$module@v1.0.0/go.mod" "module $module"
    put "$SERVED/$module@v1.0.0/dep.go" 'package dep' 'import "os"' 'func Run() { os.Stdout.WriteString("dep runs\n") }'
    put "$versions/list" v1.0.0
    put "$versions/v1.0.0.info" '{"Version": "v1.0.0"}'
    put "$versions/v1.0.0.mod" "module $module"
    (cd "$SERVED" && jar --create --no-manifest --file "$versions/v1.0.0.zip" "$module@v1.0.0"/*)
    put ~/.config/go/env "GOPROXY=$REGISTRY" GOSUMDB=off
    put go.mod 'module app' 'go 1.19' "require $module v1.0.0"
    put main.go 'package main' "import \"$module\"" 'func main() { dep.Run() }'
}

# Publishes a folder as a jar: artifact GROUP NAME VERSION FOLDER
artifact() {
    local file=$SERVED/static/${1//.//}/$2/$3/$2-$3 kind
    put "$file.pom" "<project><modelVersion>4.0.0</modelVersion><groupId>$1</groupId><artifactId>$2</artifactId><version>$3</version></project>"
    jar --create --file "$file.jar" -C "$4" .
    for kind in pom jar; do
        sha1sum <"$file.$kind" | cut -c-40 >"$file.$kind.sha1"
    done
}

# The dependency is a plugin, so that the build needs none of Maven's own.
maven_project() {
    local name='<groupId>test.example</groupId><artifactId>dep</artifactId><version>1</version>'
    put "$SERVED/Dep.java" 'public class Dep extends org.apache.maven.plugin.AbstractMojo {' \
        'public void execute() { System.out.println("dep runs"); } }'
    javac -cp "$(dirname "$(realpath "$(command -v mvn)")")/../lib/*" -proc:none -d "$SERVED/dep" "$SERVED/Dep.java"
    put "$SERVED/dep/META-INF/maven/plugin.xml" "<plugin>$name<goalPrefix>dep</goalPrefix><mojos><mojo><goal>run</goal>" \
        '<implementation>Dep</implementation><language>java</language><instantiationStrategy>per-lookup</instantiationStrategy></mojo></mojos></plugin>'
    artifact test.example dep 1 "$SERVED/dep"
    # Maven 3.8 adds this to every plugin.
    put "$SERVED/empty/empty"
    artifact org.codehaus.plexus plexus-utils 1.1 "$SERVED/empty"
    put ~/.m2/settings.xml "<settings><mirrors><mirror><id>own</id><mirrorOf>*</mirrorOf><url>$REGISTRY</url></mirror></mirrors></settings>"
    put pom.xml '<project><modelVersion>4.0.0</modelVersion><groupId>test.example</groupId><artifactId>app</artifactId>' \
        "<version>1</version><packaging>pom</packaging><build><plugins><plugin>$name<executions><execution>" \
        '<phase>validate</phase><goals><goal>run</goal></goals></execution></executions></plugin></plugins></build></project>'
    # Java takes the home folder from the list of users, which does not have this one.
    put .mvn/jvm.config "-Duser.home=$HOME -XX:TieredStopAtLevel=1 -XX:-UsePerfData"
}

gradle_project() {
    put "$SERVED/Dep.java" 'public class Dep { public static void main(String[] words) { System.out.println("dep runs"); } }'
    javac -d "$SERVED/dep" "$SERVED/Dep.java"
    artifact test.example dep 1 "$SERVED/dep"
    put settings.gradle 'rootProject.name = "app"'
    put build.gradle "repositories { maven { url = '$REGISTRY'; allowInsecureProtocol = true } }" \
        'configurations { app }' 'dependencies { app "test.example:dep:1" }' \
        'tasks.register("run", JavaExec) { classpath = configurations.app; mainClass = "Dep" }'
    put gradle.properties 'org.gradle.daemon=false' 'org.gradle.jvmargs=-XX:TieredStopAtLevel=1 -XX:-UsePerfData'
    put .gitignore .gradle build
}

# The real husky or simple-git-hooks, and a hook that refuses each commit: hooks_project NAME
hooks_project() {
    local hook='echo the hook ran; exit 1' version
    npm_project
    publish "$HOOK_TOOLS/$1"
    version=$(node -p "require('$HOOK_TOOLS/$1/package.json').version")
    if [ "$1" = husky ]; then
        put .husky/pre-commit "$hook"
    else
        npm pkg set "simple-git-hooks.pre-commit=$hook"
    fi
    npm pkg set "devDependencies.$1=$version" "scripts.prepare=$1"
    npm install --silent --package-lock-only --ignore-scripts --cache "$SERVED/npm"
}
