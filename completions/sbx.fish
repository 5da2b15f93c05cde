function __sbx_profiles
	sbx profile list 2>/dev/null | grep -o '^[[:alnum:]_.-]*'
end

# Print an optspec for argparse to handle cmd's options that are independent of any subcommand.
function __fish_sbx_global_optspecs
    string join \n color= h/help V/version
end

function __fish_sbx_needs_command
    # Figure out if the current invocation already has a command.
    set -l cmd (commandline -opc)
    set -e cmd[1]
    argparse -s (__fish_sbx_global_optspecs) -- $cmd 2>/dev/null
    or return
    if set -q argv[1]
        # Also print the command, so this can be used to figure out what it is.
        echo $argv[1]
        return 1
    end
    return 0
end

function __fish_sbx_using_subcommand
    set -l cmd (__fish_sbx_needs_command)
    test -z "$cmd"
    and return 1
    contains -- $cmd[1] $argv
end

complete -c sbx -n "__fish_sbx_needs_command" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c sbx -n "__fish_sbx_needs_command" -s h -l help -d 'Print help'
complete -c sbx -n "__fish_sbx_needs_command" -s V -l version -d 'Print version'
complete -c sbx -n "__fish_sbx_needs_command" -f -a "run" -d 'Run a command in the sandbox'
complete -c sbx -n "__fish_sbx_needs_command" -f -a "shell" -d 'Start your shell in the sandbox'
complete -c sbx -n "__fish_sbx_needs_command" -f -a "allow" -d 'Grant a host, a path or a port to this repository, at once and for good'
complete -c sbx -n "__fish_sbx_needs_command" -f -a "revoke" -d 'Take back what allow has granted'
complete -c sbx -n "__fish_sbx_needs_command" -f -a "shim" -d 'Make the package managers run in the sandbox, with no prefix'
complete -c sbx -n "__fish_sbx_needs_command" -f -a "ps" -d 'List the named sandboxes that run'
complete -c sbx -n "__fish_sbx_needs_command" -f -a "stop" -d 'End a named sandbox'
complete -c sbx -n "__fish_sbx_needs_command" -f -a "ci" -d 'Run the steps of a CI job in one sandbox'
complete -c sbx -n "__fish_sbx_needs_command" -f -a "check" -d 'Say what run would decide about a command, a script or SQL'
complete -c sbx -n "__fish_sbx_needs_command" -f -a "sql" -d 'Run SQL on PostgreSQL, after the same scan as a command'
complete -c sbx -n "__fish_sbx_needs_command" -f -a "profile" -d 'Validate, show, create and trust profiles'
complete -c sbx -n "__fish_sbx_needs_command" -f -a "audit" -d 'Read, verify, prune and ship the log of runs'
complete -c sbx -n "__fish_sbx_needs_command" -f -a "changes" -d 'Review and apply what a staged run changed'
complete -c sbx -n "__fish_sbx_needs_command" -f -a "rewind" -d 'Stage the way back to what the workspace held before a run'
complete -c sbx -n "__fish_sbx_needs_command" -f -a "leftovers" -d 'List and restore what a run left outside the workspace'
complete -c sbx -n "__fish_sbx_needs_command" -f -a "home" -d 'List and remove the home folders that --home keeps'
complete -c sbx -n "__fish_sbx_needs_command" -f -a "why" -d 'Say whether a path or host is within reach, and which rule decides'
complete -c sbx -n "__fish_sbx_needs_command" -f -a "rules" -d 'List the sanitizer\'s rules'
complete -c sbx -n "__fish_sbx_needs_command" -f -a "doctor" -d 'Try each backend, and say how to mend what fails'
complete -c sbx -n "__fish_sbx_needs_command" -f -a "hook" -d 'Answer a coding agent\'s pre-tool hook'
complete -c sbx -n "__fish_sbx_needs_command" -f -a "mcp" -d 'Serve run, check and sql to a coding agent over MCP'
complete -c sbx -n "__fish_sbx_needs_command" -f -a "completions" -d 'Print a shell\'s completion script, or write the man pages'
complete -c sbx -n "__fish_sbx_using_subcommand run" -s c -d 'Run this shell text, with bash' -r
complete -c sbx -n "__fish_sbx_using_subcommand run" -s C -d 'Run in this folder' -r -f -a "(__fish_complete_directories)"
complete -c sbx -n "__fish_sbx_using_subcommand run" -l start-in -d 'Start in this folder of the workspace, with the same grants' -r -f -a "(__fish_complete_directories)"
complete -c sbx -n "__fish_sbx_using_subcommand run" -l target -d 'Run over SSH, on a named target or [USER@]HOST' -r -f -a "(__fish_print_hostnames)"
complete -c sbx -n "__fish_sbx_using_subcommand run" -l max-output -d 'Capture at most this much of each stream' -r
complete -c sbx -n "__fish_sbx_using_subcommand run" -l task -d 'A label for the audit log [env: SBX_TASK]' -r
complete -c sbx -n "__fish_sbx_using_subcommand run" -l keep-fd -d 'Keep this descriptor open in the command' -r
complete -c sbx -n "__fish_sbx_using_subcommand run" -l onto -d 'With --stage: go on from this stage, and add to it' -r
complete -c sbx -n "__fish_sbx_using_subcommand run" -l approve -d 'Approve the findings that have this scan id' -r
complete -c sbx -n "__fish_sbx_using_subcommand run" -s p -l profile -d 'A built-in or user profile, or a file [env: SBX_PROFILE]' -r -F -a '(__sbx_profiles)'
complete -c sbx -n "__fish_sbx_using_subcommand run" -l read -d 'Let the command read PATH' -r -F
complete -c sbx -n "__fish_sbx_using_subcommand run" -l write -d 'Let the command read and write PATH' -r -F
complete -c sbx -n "__fish_sbx_using_subcommand run" -l hide -d 'Hide PATH, whatever else grants it' -r -F
complete -c sbx -n "__fish_sbx_using_subcommand run" -l home -d 'Use a private home folder that lasts, for this workspace' -r
complete -c sbx -n "__fish_sbx_using_subcommand run" -l checkpoint -d 'Record the workspace for `sbx rewind`; =5m at intervals too, or =off' -r
complete -c sbx -n "__fish_sbx_using_subcommand run" -s e -l env -d 'Pass a variable in, or set it' -r
complete -c sbx -n "__fish_sbx_using_subcommand run" -l allow-host -d 'Reach this host: a name, *.name, address, range, or a group such as @npm' -r -f -a "@npm\t''
@pypi\t''
@cargo\t''
@go\t''
@maven\t''
@registries\t''"
complete -c sbx -n "__fish_sbx_using_subcommand run" -l allow-request -d 'Allow a host for such requests only: \'GET example.org/docs/**\'' -r
complete -c sbx -n "__fish_sbx_using_subcommand run" -l secret -d 'Use the variable NAME at that host, without seeing its value' -r
complete -c sbx -n "__fish_sbx_using_subcommand run" -l git-login -d 'Let git use your login at that host, without seeing it' -r
complete -c sbx -n "__fish_sbx_using_subcommand run" -l ssh-agent -d 'Let git log in and sign with the ssh agent\'s keys, or with one' -r
complete -c sbx -n "__fish_sbx_using_subcommand run" -l connect -d 'Reach a port of the host\'s loopback; also INSIDE:HOST' -r
complete -c sbx -n "__fish_sbx_using_subcommand run" -l publish -d 'Offer a port on the host\'s loopback; also HOST:INSIDE' -r
complete -c sbx -n "__fish_sbx_using_subcommand run" -s t -l timeout -d 'Stop after 30, 1.5s, 10m, or none [env: SBX_TIMEOUT]' -r
complete -c sbx -n "__fish_sbx_using_subcommand run" -l memory -d 'Limit memory to 512M, 2GiB, or none [env: SBX_MEMORY]' -r
complete -c sbx -n "__fish_sbx_using_subcommand run" -l level -d '1 limits only, 2 sandbox, 3 sandbox and scan [env: SBX_LEVEL]' -r -f -a "1\t''
2\t''
3\t''"
complete -c sbx -n "__fish_sbx_using_subcommand run" -l join -d 'Run in the sandbox of this name, which lasts [env: SBX_JOIN]' -r
complete -c sbx -n "__fish_sbx_using_subcommand run" -l backend -d 'Only bwrap, landlock or direct; no fallback [env: SBX_BACKEND]' -r -f -a "bwrap\t''
landlock\t''
direct\t''"
complete -c sbx -n "__fish_sbx_using_subcommand run" -l bwrap -d 'Use this bubblewrap program [env: SBX_BWRAP]' -r -F
complete -c sbx -n "__fish_sbx_using_subcommand run" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c sbx -n "__fish_sbx_using_subcommand run" -l stream -d 'With --json: first print a line of JSON for each piece of output, as it comes'
complete -c sbx -n "__fish_sbx_using_subcommand run" -l tty -d 'With --target: give the command a terminal'
complete -c sbx -n "__fish_sbx_using_subcommand run" -l sync -d 'With --target: carry the workspace there, and stage its changes here'
complete -c sbx -n "__fish_sbx_using_subcommand run" -l json -d 'Print the result as one JSON object'
complete -c sbx -n "__fish_sbx_using_subcommand run" -l stage -d 'Hold the workspace\'s changes for review'
complete -c sbx -n "__fish_sbx_using_subcommand run" -l explain -d 'List what the sandbox denied'
complete -c sbx -n "__fish_sbx_using_subcommand run" -s y -l yes -d 'Approve any finding that asks [env: SBX_AUTO_APPROVE]'
complete -c sbx -n "__fish_sbx_using_subcommand run" -l dry-run -d 'Print the verdict; run nothing and log nothing'
complete -c sbx -n "__fish_sbx_using_subcommand run" -l net -d 'Share the host\'s whole network [env: SBX_NET]'
complete -c sbx -n "__fish_sbx_using_subcommand run" -l ask -d 'Hold a connection to any other host, and ask'
complete -c sbx -n "__fish_sbx_using_subcommand run" -l userns -d 'Let the command make user, PID and network namespaces'
complete -c sbx -n "__fish_sbx_using_subcommand run" -l container -d 'Share the job\'s own container under landlock [env: SBX_CONTAINER]'
complete -c sbx -n "__fish_sbx_using_subcommand run" -s h -l help -d 'Print help'
complete -c sbx -n "__fish_sbx_using_subcommand shell" -s C -d 'Start in this folder' -r -f -a "(__fish_complete_directories)"
complete -c sbx -n "__fish_sbx_using_subcommand shell" -s p -l profile -d 'A built-in or user profile, or a file [env: SBX_PROFILE]' -r -F -a '(__sbx_profiles)'
complete -c sbx -n "__fish_sbx_using_subcommand shell" -l read -d 'Let the command read PATH' -r -F
complete -c sbx -n "__fish_sbx_using_subcommand shell" -l write -d 'Let the command read and write PATH' -r -F
complete -c sbx -n "__fish_sbx_using_subcommand shell" -l hide -d 'Hide PATH, whatever else grants it' -r -F
complete -c sbx -n "__fish_sbx_using_subcommand shell" -l home -d 'Use a private home folder that lasts, for this workspace' -r
complete -c sbx -n "__fish_sbx_using_subcommand shell" -l checkpoint -d 'Record the workspace for `sbx rewind`; =5m at intervals too, or =off' -r
complete -c sbx -n "__fish_sbx_using_subcommand shell" -s e -l env -d 'Pass a variable in, or set it' -r
complete -c sbx -n "__fish_sbx_using_subcommand shell" -l allow-host -d 'Reach this host: a name, *.name, address, range, or a group such as @npm' -r -f -a "@npm\t''
@pypi\t''
@cargo\t''
@go\t''
@maven\t''
@registries\t''"
complete -c sbx -n "__fish_sbx_using_subcommand shell" -l allow-request -d 'Allow a host for such requests only: \'GET example.org/docs/**\'' -r
complete -c sbx -n "__fish_sbx_using_subcommand shell" -l secret -d 'Use the variable NAME at that host, without seeing its value' -r
complete -c sbx -n "__fish_sbx_using_subcommand shell" -l git-login -d 'Let git use your login at that host, without seeing it' -r
complete -c sbx -n "__fish_sbx_using_subcommand shell" -l ssh-agent -d 'Let git log in and sign with the ssh agent\'s keys, or with one' -r
complete -c sbx -n "__fish_sbx_using_subcommand shell" -l connect -d 'Reach a port of the host\'s loopback; also INSIDE:HOST' -r
complete -c sbx -n "__fish_sbx_using_subcommand shell" -l publish -d 'Offer a port on the host\'s loopback; also HOST:INSIDE' -r
complete -c sbx -n "__fish_sbx_using_subcommand shell" -s t -l timeout -d 'Stop after 30, 1.5s, 10m, or none [env: SBX_TIMEOUT]' -r
complete -c sbx -n "__fish_sbx_using_subcommand shell" -l memory -d 'Limit memory to 512M, 2GiB, or none [env: SBX_MEMORY]' -r
complete -c sbx -n "__fish_sbx_using_subcommand shell" -l level -d '1 limits only, 2 sandbox, 3 sandbox and scan [env: SBX_LEVEL]' -r -f -a "1\t''
2\t''
3\t''"
complete -c sbx -n "__fish_sbx_using_subcommand shell" -l join -d 'Run in the sandbox of this name, which lasts [env: SBX_JOIN]' -r
complete -c sbx -n "__fish_sbx_using_subcommand shell" -l backend -d 'Only bwrap, landlock or direct; no fallback [env: SBX_BACKEND]' -r -f -a "bwrap\t''
landlock\t''
direct\t''"
complete -c sbx -n "__fish_sbx_using_subcommand shell" -l bwrap -d 'Use this bubblewrap program [env: SBX_BWRAP]' -r -F
complete -c sbx -n "__fish_sbx_using_subcommand shell" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c sbx -n "__fish_sbx_using_subcommand shell" -l stage -d 'Hold the workspace\'s changes for review'
complete -c sbx -n "__fish_sbx_using_subcommand shell" -l net -d 'Share the host\'s whole network [env: SBX_NET]'
complete -c sbx -n "__fish_sbx_using_subcommand shell" -l ask -d 'Hold a connection to any other host, and ask'
complete -c sbx -n "__fish_sbx_using_subcommand shell" -l userns -d 'Let the command make user, PID and network namespaces'
complete -c sbx -n "__fish_sbx_using_subcommand shell" -l container -d 'Share the job\'s own container under landlock [env: SBX_CONTAINER]'
complete -c sbx -n "__fish_sbx_using_subcommand shell" -s h -l help -d 'Print help'
complete -c sbx -n "__fish_sbx_using_subcommand allow" -l host -d 'A name, *.name, address, range, or a group such as @npm' -r -f -a "@npm\t''
@pypi\t''
@cargo\t''
@go\t''
@maven\t''
@registries\t''"
complete -c sbx -n "__fish_sbx_using_subcommand allow" -l read -d 'A path to read' -r -F
complete -c sbx -n "__fish_sbx_using_subcommand allow" -l write -d 'A path to read and write' -r -F
complete -c sbx -n "__fish_sbx_using_subcommand allow" -l connect -d 'A port of the host\'s loopback to reach; also INSIDE:HOST' -r
complete -c sbx -n "__fish_sbx_using_subcommand allow" -l publish -d 'A port to offer on the host\'s loopback; also HOST:INSIDE' -r
complete -c sbx -n "__fish_sbx_using_subcommand allow" -s p -l profile -d 'For runs under this profile [env: SBX_PROFILE]' -r -F -a '(__sbx_profiles)'
complete -c sbx -n "__fish_sbx_using_subcommand allow" -s C -d 'For the repository at this folder' -r -f -a "(__fish_complete_directories)"
complete -c sbx -n "__fish_sbx_using_subcommand allow" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c sbx -n "__fish_sbx_using_subcommand allow" -l last -d 'Offer what the last or the current run was refused'
complete -c sbx -n "__fish_sbx_using_subcommand allow" -s y -l yes -d 'With --last: grant, without asking, what a finished run\'s line has named and is not risky'
complete -c sbx -n "__fish_sbx_using_subcommand allow" -l once -d 'Grant it only to the sandboxes that are running'
complete -c sbx -n "__fish_sbx_using_subcommand allow" -l list -d 'List this repository\'s grants'
complete -c sbx -n "__fish_sbx_using_subcommand allow" -l json -d 'With --list: print a line of JSON for each'
complete -c sbx -n "__fish_sbx_using_subcommand allow" -s h -l help -d 'Print help'
complete -c sbx -n "__fish_sbx_using_subcommand revoke" -l host -d 'A name, *.name, address, range, or a group such as @npm' -r -f -a "@npm\t''
@pypi\t''
@cargo\t''
@go\t''
@maven\t''
@registries\t''"
complete -c sbx -n "__fish_sbx_using_subcommand revoke" -l read -d 'A path to read' -r -F
complete -c sbx -n "__fish_sbx_using_subcommand revoke" -l write -d 'A path to read and write' -r -F
complete -c sbx -n "__fish_sbx_using_subcommand revoke" -l connect -d 'A port of the host\'s loopback to reach; also INSIDE:HOST' -r
complete -c sbx -n "__fish_sbx_using_subcommand revoke" -l publish -d 'A port to offer on the host\'s loopback; also HOST:INSIDE' -r
complete -c sbx -n "__fish_sbx_using_subcommand revoke" -s p -l profile -d 'For runs under this profile [env: SBX_PROFILE]' -r -F -a '(__sbx_profiles)'
complete -c sbx -n "__fish_sbx_using_subcommand revoke" -s C -d 'For the repository at this folder' -r -f -a "(__fish_complete_directories)"
complete -c sbx -n "__fish_sbx_using_subcommand revoke" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c sbx -n "__fish_sbx_using_subcommand revoke" -l all -d 'Every grant of the profile that -p names, or else of the whole repository'
complete -c sbx -n "__fish_sbx_using_subcommand revoke" -s h -l help -d 'Print help'
complete -c sbx -n "__fish_sbx_using_subcommand shim; and not __fish_seen_subcommand_from install remove list init" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c sbx -n "__fish_sbx_using_subcommand shim; and not __fish_seen_subcommand_from install remove list init" -s h -l help -d 'Print help'
complete -c sbx -n "__fish_sbx_using_subcommand shim; and not __fish_seen_subcommand_from install remove list init" -f -a "install" -d 'Make shims for these tools, or for all that you have'
complete -c sbx -n "__fish_sbx_using_subcommand shim; and not __fish_seen_subcommand_from install remove list init" -f -a "remove" -d 'Remove the shims of these tools, or all'
complete -c sbx -n "__fish_sbx_using_subcommand shim; and not __fish_seen_subcommand_from install remove list init" -f -a "list" -d 'List the shims, and say whether each is in force'
complete -c sbx -n "__fish_sbx_using_subcommand shim; and not __fish_seen_subcommand_from install remove list init" -f -a "init" -d 'Print the line for a shell\'s start-up file'
complete -c sbx -n "__fish_sbx_using_subcommand shim; and __fish_seen_subcommand_from install" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c sbx -n "__fish_sbx_using_subcommand shim; and __fish_seen_subcommand_from install" -s h -l help -d 'Print help'
complete -c sbx -n "__fish_sbx_using_subcommand shim; and __fish_seen_subcommand_from remove" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c sbx -n "__fish_sbx_using_subcommand shim; and __fish_seen_subcommand_from remove" -s h -l help -d 'Print help'
complete -c sbx -n "__fish_sbx_using_subcommand shim; and __fish_seen_subcommand_from list" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c sbx -n "__fish_sbx_using_subcommand shim; and __fish_seen_subcommand_from list" -l json -d 'Print a line of JSON for each'
complete -c sbx -n "__fish_sbx_using_subcommand shim; and __fish_seen_subcommand_from list" -s h -l help -d 'Print help'
complete -c sbx -n "__fish_sbx_using_subcommand shim; and __fish_seen_subcommand_from init" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c sbx -n "__fish_sbx_using_subcommand shim; and __fish_seen_subcommand_from init" -s h -l help -d 'Print help'
complete -c sbx -n "__fish_sbx_using_subcommand ps" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c sbx -n "__fish_sbx_using_subcommand ps" -l json -d 'Print a line of JSON for each sandbox'
complete -c sbx -n "__fish_sbx_using_subcommand ps" -s h -l help -d 'Print help'
complete -c sbx -n "__fish_sbx_using_subcommand stop" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c sbx -n "__fish_sbx_using_subcommand stop" -l all -d 'Stop those of every workspace'
complete -c sbx -n "__fish_sbx_using_subcommand stop" -s h -l help -d 'Print help'
complete -c sbx -n "__fish_sbx_using_subcommand ci; and not __fish_seen_subcommand_from start step finish" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c sbx -n "__fish_sbx_using_subcommand ci; and not __fish_seen_subcommand_from start step finish" -s h -l help -d 'Print help'
complete -c sbx -n "__fish_sbx_using_subcommand ci; and not __fish_seen_subcommand_from start step finish" -f -a "start" -d 'Set the options of the job\'s steps; on GitHub, also bring each run: step to sbx'
complete -c sbx -n "__fish_sbx_using_subcommand ci; and not __fish_seen_subcommand_from start step finish" -f -a "step" -d 'Run a step\'s script in the job\'s sandbox'
complete -c sbx -n "__fish_sbx_using_subcommand ci; and not __fish_seen_subcommand_from start step finish" -f -a "finish" -d 'End the job\'s sandbox, and write its summary'
complete -c sbx -n "__fish_sbx_using_subcommand ci; and __fish_seen_subcommand_from start" -l plain-env -d 'Pass a variable that only looks secret, such as a test\'s password; steps still share a sandbox' -r
complete -c sbx -n "__fish_sbx_using_subcommand ci; and __fish_seen_subcommand_from start" -s p -l profile -d 'A built-in or user profile, or a file [env: SBX_PROFILE]' -r -F -a '(__sbx_profiles)'
complete -c sbx -n "__fish_sbx_using_subcommand ci; and __fish_seen_subcommand_from start" -l read -d 'Let the command read PATH' -r -F
complete -c sbx -n "__fish_sbx_using_subcommand ci; and __fish_seen_subcommand_from start" -l write -d 'Let the command read and write PATH' -r -F
complete -c sbx -n "__fish_sbx_using_subcommand ci; and __fish_seen_subcommand_from start" -l hide -d 'Hide PATH, whatever else grants it' -r -F
complete -c sbx -n "__fish_sbx_using_subcommand ci; and __fish_seen_subcommand_from start" -l home -d 'Use a private home folder that lasts, for this workspace' -r
complete -c sbx -n "__fish_sbx_using_subcommand ci; and __fish_seen_subcommand_from start" -l checkpoint -d 'Record the workspace for `sbx rewind`; =5m at intervals too, or =off' -r
complete -c sbx -n "__fish_sbx_using_subcommand ci; and __fish_seen_subcommand_from start" -s e -l env -d 'Pass a variable in, or set it' -r
complete -c sbx -n "__fish_sbx_using_subcommand ci; and __fish_seen_subcommand_from start" -l allow-host -d 'Reach this host: a name, *.name, address, range, or a group such as @npm' -r -f -a "@npm\t''
@pypi\t''
@cargo\t''
@go\t''
@maven\t''
@registries\t''"
complete -c sbx -n "__fish_sbx_using_subcommand ci; and __fish_seen_subcommand_from start" -l allow-request -d 'Allow a host for such requests only: \'GET example.org/docs/**\'' -r
complete -c sbx -n "__fish_sbx_using_subcommand ci; and __fish_seen_subcommand_from start" -l secret -d 'Use the variable NAME at that host, without seeing its value' -r
complete -c sbx -n "__fish_sbx_using_subcommand ci; and __fish_seen_subcommand_from start" -l git-login -d 'Let git use your login at that host, without seeing it' -r
complete -c sbx -n "__fish_sbx_using_subcommand ci; and __fish_seen_subcommand_from start" -l ssh-agent -d 'Let git log in and sign with the ssh agent\'s keys, or with one' -r
complete -c sbx -n "__fish_sbx_using_subcommand ci; and __fish_seen_subcommand_from start" -l connect -d 'Reach a port of the host\'s loopback; also INSIDE:HOST' -r
complete -c sbx -n "__fish_sbx_using_subcommand ci; and __fish_seen_subcommand_from start" -l publish -d 'Offer a port on the host\'s loopback; also HOST:INSIDE' -r
complete -c sbx -n "__fish_sbx_using_subcommand ci; and __fish_seen_subcommand_from start" -s t -l timeout -d 'Stop after 30, 1.5s, 10m, or none [env: SBX_TIMEOUT]' -r
complete -c sbx -n "__fish_sbx_using_subcommand ci; and __fish_seen_subcommand_from start" -l memory -d 'Limit memory to 512M, 2GiB, or none [env: SBX_MEMORY]' -r
complete -c sbx -n "__fish_sbx_using_subcommand ci; and __fish_seen_subcommand_from start" -l level -d '1 limits only, 2 sandbox, 3 sandbox and scan [env: SBX_LEVEL]' -r -f -a "1\t''
2\t''
3\t''"
complete -c sbx -n "__fish_sbx_using_subcommand ci; and __fish_seen_subcommand_from start" -l join -d 'Run in the sandbox of this name, which lasts [env: SBX_JOIN]' -r
complete -c sbx -n "__fish_sbx_using_subcommand ci; and __fish_seen_subcommand_from start" -l backend -d 'Only bwrap, landlock or direct; no fallback [env: SBX_BACKEND]' -r -f -a "bwrap\t''
landlock\t''
direct\t''"
complete -c sbx -n "__fish_sbx_using_subcommand ci; and __fish_seen_subcommand_from start" -l bwrap -d 'Use this bubblewrap program [env: SBX_BWRAP]' -r -F
complete -c sbx -n "__fish_sbx_using_subcommand ci; and __fish_seen_subcommand_from start" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c sbx -n "__fish_sbx_using_subcommand ci; and __fish_seen_subcommand_from start" -l net -d 'Share the host\'s whole network [env: SBX_NET]'
complete -c sbx -n "__fish_sbx_using_subcommand ci; and __fish_seen_subcommand_from start" -l ask -d 'Hold a connection to any other host, and ask'
complete -c sbx -n "__fish_sbx_using_subcommand ci; and __fish_seen_subcommand_from start" -l userns -d 'Let the command make user, PID and network namespaces'
complete -c sbx -n "__fish_sbx_using_subcommand ci; and __fish_seen_subcommand_from start" -l container -d 'Share the job\'s own container under landlock [env: SBX_CONTAINER]'
complete -c sbx -n "__fish_sbx_using_subcommand ci; and __fish_seen_subcommand_from start" -s h -l help -d 'Print help'
complete -c sbx -n "__fish_sbx_using_subcommand ci; and __fish_seen_subcommand_from step" -s c -d 'The script itself, in place of a file' -r
complete -c sbx -n "__fish_sbx_using_subcommand ci; and __fish_seen_subcommand_from step" -s p -l profile -d 'A built-in or user profile, or a file [env: SBX_PROFILE]' -r -F -a '(__sbx_profiles)'
complete -c sbx -n "__fish_sbx_using_subcommand ci; and __fish_seen_subcommand_from step" -l read -d 'Let the command read PATH' -r -F
complete -c sbx -n "__fish_sbx_using_subcommand ci; and __fish_seen_subcommand_from step" -l write -d 'Let the command read and write PATH' -r -F
complete -c sbx -n "__fish_sbx_using_subcommand ci; and __fish_seen_subcommand_from step" -l hide -d 'Hide PATH, whatever else grants it' -r -F
complete -c sbx -n "__fish_sbx_using_subcommand ci; and __fish_seen_subcommand_from step" -l home -d 'Use a private home folder that lasts, for this workspace' -r
complete -c sbx -n "__fish_sbx_using_subcommand ci; and __fish_seen_subcommand_from step" -l checkpoint -d 'Record the workspace for `sbx rewind`; =5m at intervals too, or =off' -r
complete -c sbx -n "__fish_sbx_using_subcommand ci; and __fish_seen_subcommand_from step" -s e -l env -d 'Pass a variable in, or set it' -r
complete -c sbx -n "__fish_sbx_using_subcommand ci; and __fish_seen_subcommand_from step" -l allow-host -d 'Reach this host: a name, *.name, address, range, or a group such as @npm' -r -f -a "@npm\t''
@pypi\t''
@cargo\t''
@go\t''
@maven\t''
@registries\t''"
complete -c sbx -n "__fish_sbx_using_subcommand ci; and __fish_seen_subcommand_from step" -l allow-request -d 'Allow a host for such requests only: \'GET example.org/docs/**\'' -r
complete -c sbx -n "__fish_sbx_using_subcommand ci; and __fish_seen_subcommand_from step" -l secret -d 'Use the variable NAME at that host, without seeing its value' -r
complete -c sbx -n "__fish_sbx_using_subcommand ci; and __fish_seen_subcommand_from step" -l git-login -d 'Let git use your login at that host, without seeing it' -r
complete -c sbx -n "__fish_sbx_using_subcommand ci; and __fish_seen_subcommand_from step" -l ssh-agent -d 'Let git log in and sign with the ssh agent\'s keys, or with one' -r
complete -c sbx -n "__fish_sbx_using_subcommand ci; and __fish_seen_subcommand_from step" -l connect -d 'Reach a port of the host\'s loopback; also INSIDE:HOST' -r
complete -c sbx -n "__fish_sbx_using_subcommand ci; and __fish_seen_subcommand_from step" -l publish -d 'Offer a port on the host\'s loopback; also HOST:INSIDE' -r
complete -c sbx -n "__fish_sbx_using_subcommand ci; and __fish_seen_subcommand_from step" -s t -l timeout -d 'Stop after 30, 1.5s, 10m, or none [env: SBX_TIMEOUT]' -r
complete -c sbx -n "__fish_sbx_using_subcommand ci; and __fish_seen_subcommand_from step" -l memory -d 'Limit memory to 512M, 2GiB, or none [env: SBX_MEMORY]' -r
complete -c sbx -n "__fish_sbx_using_subcommand ci; and __fish_seen_subcommand_from step" -l level -d '1 limits only, 2 sandbox, 3 sandbox and scan [env: SBX_LEVEL]' -r -f -a "1\t''
2\t''
3\t''"
complete -c sbx -n "__fish_sbx_using_subcommand ci; and __fish_seen_subcommand_from step" -l join -d 'Run in the sandbox of this name, which lasts [env: SBX_JOIN]' -r
complete -c sbx -n "__fish_sbx_using_subcommand ci; and __fish_seen_subcommand_from step" -l backend -d 'Only bwrap, landlock or direct; no fallback [env: SBX_BACKEND]' -r -f -a "bwrap\t''
landlock\t''
direct\t''"
complete -c sbx -n "__fish_sbx_using_subcommand ci; and __fish_seen_subcommand_from step" -l bwrap -d 'Use this bubblewrap program [env: SBX_BWRAP]' -r -F
complete -c sbx -n "__fish_sbx_using_subcommand ci; and __fish_seen_subcommand_from step" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c sbx -n "__fish_sbx_using_subcommand ci; and __fish_seen_subcommand_from step" -s y -l yes -d 'Approve any finding that asks [env: SBX_AUTO_APPROVE]'
complete -c sbx -n "__fish_sbx_using_subcommand ci; and __fish_seen_subcommand_from step" -l net -d 'Share the host\'s whole network [env: SBX_NET]'
complete -c sbx -n "__fish_sbx_using_subcommand ci; and __fish_seen_subcommand_from step" -l ask -d 'Hold a connection to any other host, and ask'
complete -c sbx -n "__fish_sbx_using_subcommand ci; and __fish_seen_subcommand_from step" -l userns -d 'Let the command make user, PID and network namespaces'
complete -c sbx -n "__fish_sbx_using_subcommand ci; and __fish_seen_subcommand_from step" -l container -d 'Share the job\'s own container under landlock [env: SBX_CONTAINER]'
complete -c sbx -n "__fish_sbx_using_subcommand ci; and __fish_seen_subcommand_from step" -s h -l help -d 'Print help'
complete -c sbx -n "__fish_sbx_using_subcommand ci; and __fish_seen_subcommand_from finish" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c sbx -n "__fish_sbx_using_subcommand ci; and __fish_seen_subcommand_from finish" -s h -l help -d 'Print help'
complete -c sbx -n "__fish_sbx_using_subcommand check" -s c -d 'Shell text' -r
complete -c sbx -n "__fish_sbx_using_subcommand check" -l sql -d 'One SQL statement' -r
complete -c sbx -n "__fish_sbx_using_subcommand check" -l format -d 'Write text, json, sarif or github' -r -f -a "text\t''
json\t''
sarif\t''
github\t''"
complete -c sbx -n "__fish_sbx_using_subcommand check" -s C -d 'Run in this folder' -r -f -a "(__fish_complete_directories)"
complete -c sbx -n "__fish_sbx_using_subcommand check" -l start-in -d 'Start in this folder of the workspace, with the same grants' -r -f -a "(__fish_complete_directories)"
complete -c sbx -n "__fish_sbx_using_subcommand check" -l target -d 'Run over SSH, on a named target or [USER@]HOST' -r -f -a "(__fish_print_hostnames)"
complete -c sbx -n "__fish_sbx_using_subcommand check" -l max-output -d 'Capture at most this much of each stream' -r
complete -c sbx -n "__fish_sbx_using_subcommand check" -l task -d 'A label for the audit log [env: SBX_TASK]' -r
complete -c sbx -n "__fish_sbx_using_subcommand check" -l keep-fd -d 'Keep this descriptor open in the command' -r
complete -c sbx -n "__fish_sbx_using_subcommand check" -l onto -d 'With --stage: go on from this stage, and add to it' -r
complete -c sbx -n "__fish_sbx_using_subcommand check" -l approve -d 'Approve the findings that have this scan id' -r
complete -c sbx -n "__fish_sbx_using_subcommand check" -s p -l profile -d 'A built-in or user profile, or a file [env: SBX_PROFILE]' -r -F -a '(__sbx_profiles)'
complete -c sbx -n "__fish_sbx_using_subcommand check" -l read -d 'Let the command read PATH' -r -F
complete -c sbx -n "__fish_sbx_using_subcommand check" -l write -d 'Let the command read and write PATH' -r -F
complete -c sbx -n "__fish_sbx_using_subcommand check" -l hide -d 'Hide PATH, whatever else grants it' -r -F
complete -c sbx -n "__fish_sbx_using_subcommand check" -l home -d 'Use a private home folder that lasts, for this workspace' -r
complete -c sbx -n "__fish_sbx_using_subcommand check" -l checkpoint -d 'Record the workspace for `sbx rewind`; =5m at intervals too, or =off' -r
complete -c sbx -n "__fish_sbx_using_subcommand check" -s e -l env -d 'Pass a variable in, or set it' -r
complete -c sbx -n "__fish_sbx_using_subcommand check" -l allow-host -d 'Reach this host: a name, *.name, address, range, or a group such as @npm' -r -f -a "@npm\t''
@pypi\t''
@cargo\t''
@go\t''
@maven\t''
@registries\t''"
complete -c sbx -n "__fish_sbx_using_subcommand check" -l allow-request -d 'Allow a host for such requests only: \'GET example.org/docs/**\'' -r
complete -c sbx -n "__fish_sbx_using_subcommand check" -l secret -d 'Use the variable NAME at that host, without seeing its value' -r
complete -c sbx -n "__fish_sbx_using_subcommand check" -l git-login -d 'Let git use your login at that host, without seeing it' -r
complete -c sbx -n "__fish_sbx_using_subcommand check" -l ssh-agent -d 'Let git log in and sign with the ssh agent\'s keys, or with one' -r
complete -c sbx -n "__fish_sbx_using_subcommand check" -l connect -d 'Reach a port of the host\'s loopback; also INSIDE:HOST' -r
complete -c sbx -n "__fish_sbx_using_subcommand check" -l publish -d 'Offer a port on the host\'s loopback; also HOST:INSIDE' -r
complete -c sbx -n "__fish_sbx_using_subcommand check" -s t -l timeout -d 'Stop after 30, 1.5s, 10m, or none [env: SBX_TIMEOUT]' -r
complete -c sbx -n "__fish_sbx_using_subcommand check" -l memory -d 'Limit memory to 512M, 2GiB, or none [env: SBX_MEMORY]' -r
complete -c sbx -n "__fish_sbx_using_subcommand check" -l level -d '1 limits only, 2 sandbox, 3 sandbox and scan [env: SBX_LEVEL]' -r -f -a "1\t''
2\t''
3\t''"
complete -c sbx -n "__fish_sbx_using_subcommand check" -l join -d 'Run in the sandbox of this name, which lasts [env: SBX_JOIN]' -r
complete -c sbx -n "__fish_sbx_using_subcommand check" -l backend -d 'Only bwrap, landlock or direct; no fallback [env: SBX_BACKEND]' -r -f -a "bwrap\t''
landlock\t''
direct\t''"
complete -c sbx -n "__fish_sbx_using_subcommand check" -l bwrap -d 'Use this bubblewrap program [env: SBX_BWRAP]' -r -F
complete -c sbx -n "__fish_sbx_using_subcommand check" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c sbx -n "__fish_sbx_using_subcommand check" -l batch -d 'Answer each {"command":…} or {"sql":…} line of stdin with a verdict'
complete -c sbx -n "__fish_sbx_using_subcommand check" -l tty -d 'With --target: give the command a terminal'
complete -c sbx -n "__fish_sbx_using_subcommand check" -l sync -d 'With --target: carry the workspace there, and stage its changes here'
complete -c sbx -n "__fish_sbx_using_subcommand check" -l json -d 'Print the result as one JSON object'
complete -c sbx -n "__fish_sbx_using_subcommand check" -l stage -d 'Hold the workspace\'s changes for review'
complete -c sbx -n "__fish_sbx_using_subcommand check" -l explain -d 'List what the sandbox denied'
complete -c sbx -n "__fish_sbx_using_subcommand check" -s y -l yes -d 'Approve any finding that asks [env: SBX_AUTO_APPROVE]'
complete -c sbx -n "__fish_sbx_using_subcommand check" -l dry-run -d 'Print the verdict; run nothing and log nothing'
complete -c sbx -n "__fish_sbx_using_subcommand check" -l net -d 'Share the host\'s whole network [env: SBX_NET]'
complete -c sbx -n "__fish_sbx_using_subcommand check" -l ask -d 'Hold a connection to any other host, and ask'
complete -c sbx -n "__fish_sbx_using_subcommand check" -l userns -d 'Let the command make user, PID and network namespaces'
complete -c sbx -n "__fish_sbx_using_subcommand check" -l container -d 'Share the job\'s own container under landlock [env: SBX_CONTAINER]'
complete -c sbx -n "__fish_sbx_using_subcommand check" -s h -l help -d 'Print help'
complete -c sbx -n "__fish_sbx_using_subcommand sql" -s f -l file -d 'Run this file\'s statements in one transaction; - is stdin' -r -F
complete -c sbx -n "__fish_sbx_using_subcommand sql" -l param -d 'The value of $1, and then of $2 and so on; it is not logged' -r
complete -c sbx -n "__fish_sbx_using_subcommand sql" -s d -l database -d 'A URL or key=value string, as psql takes [env: SBX_DATABASE_URL]' -r
complete -c sbx -n "__fish_sbx_using_subcommand sql" -s t -l timeout -d 'Cancel after 30, 1.5s, 10m, or none [env: SBX_TIMEOUT]' -r
complete -c sbx -n "__fish_sbx_using_subcommand sql" -l max-rows -d 'Roll back if more rows than this are written' -r
complete -c sbx -n "__fish_sbx_using_subcommand sql" -s p -l profile -d 'A built-in or user profile, or a file [env: SBX_PROFILE]' -r -F -a '(__sbx_profiles)'
complete -c sbx -n "__fish_sbx_using_subcommand sql" -l level -d '3 scans the SQL; 1 and 2 do not [env: SBX_LEVEL]' -r
complete -c sbx -n "__fish_sbx_using_subcommand sql" -l task -d 'A label for the audit log [env: SBX_TASK]' -r
complete -c sbx -n "__fish_sbx_using_subcommand sql" -l approve -d 'Approve the findings that have this scan id' -r
complete -c sbx -n "__fish_sbx_using_subcommand sql" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c sbx -n "__fish_sbx_using_subcommand sql" -l no-transaction -d 'Commit as psql does, and stop at the first error'
complete -c sbx -n "__fish_sbx_using_subcommand sql" -l json -d 'Print the result as one JSON object'
complete -c sbx -n "__fish_sbx_using_subcommand sql" -l read-write -d 'Let a SAFE statement write, through a function that it calls'
complete -c sbx -n "__fish_sbx_using_subcommand sql" -s y -l yes -d 'Approve any finding that asks [env: SBX_AUTO_APPROVE]'
complete -c sbx -n "__fish_sbx_using_subcommand sql" -l dry-run -d 'Print the verdict; connect to nothing and log nothing'
complete -c sbx -n "__fish_sbx_using_subcommand sql" -s h -l help -d 'Print help'
complete -c sbx -n "__fish_sbx_using_subcommand profile; and not __fish_seen_subcommand_from validate show list init learn trust schema" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c sbx -n "__fish_sbx_using_subcommand profile; and not __fish_seen_subcommand_from validate show list init learn trust schema" -s h -l help -d 'Print help'
complete -c sbx -n "__fish_sbx_using_subcommand profile; and not __fish_seen_subcommand_from validate show list init learn trust schema" -f -a "validate" -d 'Report every mistake and risk in profile files'
complete -c sbx -n "__fish_sbx_using_subcommand profile; and not __fish_seen_subcommand_from validate show list init learn trust schema" -f -a "show" -d 'Print the resolved policy, and where each value came from'
complete -c sbx -n "__fish_sbx_using_subcommand profile; and not __fish_seen_subcommand_from validate show list init learn trust schema" -f -a "list" -d 'List the built-in, user and workspace profiles'
complete -c sbx -n "__fish_sbx_using_subcommand profile; and not __fish_seen_subcommand_from validate show list init learn trust schema" -f -a "init" -d 'Write a short sbx.toml that suits this project'
complete -c sbx -n "__fish_sbx_using_subcommand profile; and not __fish_seen_subcommand_from validate show list init learn trust schema" -f -a "learn" -d 'Find the smallest profile under which a command passes'
complete -c sbx -n "__fish_sbx_using_subcommand profile; and not __fish_seen_subcommand_from validate show list init learn trust schema" -f -a "trust" -d 'Accept what the workspace\'s sbx.toml grants, until it changes'
complete -c sbx -n "__fish_sbx_using_subcommand profile; and not __fish_seen_subcommand_from validate show list init learn trust schema" -f -a "schema" -d 'Print the JSON Schema of a profile, for editors'
complete -c sbx -n "__fish_sbx_using_subcommand profile; and __fish_seen_subcommand_from validate" -l against -d 'Also check this administrator\'s file, and report what it would refuse' -r -F
complete -c sbx -n "__fish_sbx_using_subcommand profile; and __fish_seen_subcommand_from validate" -l format -d 'How to print the problems' -r -f -a "text\t''
json\t''
sarif\t''
github\t''"
complete -c sbx -n "__fish_sbx_using_subcommand profile; and __fish_seen_subcommand_from validate" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c sbx -n "__fish_sbx_using_subcommand profile; and __fish_seen_subcommand_from validate" -l strict -d 'Fail on warnings too'
complete -c sbx -n "__fish_sbx_using_subcommand profile; and __fish_seen_subcommand_from validate" -s h -l help -d 'Print help'
complete -c sbx -n "__fish_sbx_using_subcommand profile; and __fish_seen_subcommand_from show" -s p -l profile -d 'A built-in or user profile, or a file [env: SBX_PROFILE]' -r -F -a '(__sbx_profiles)'
complete -c sbx -n "__fish_sbx_using_subcommand profile; and __fish_seen_subcommand_from show" -l read -d 'Let the command read PATH' -r -F
complete -c sbx -n "__fish_sbx_using_subcommand profile; and __fish_seen_subcommand_from show" -l write -d 'Let the command read and write PATH' -r -F
complete -c sbx -n "__fish_sbx_using_subcommand profile; and __fish_seen_subcommand_from show" -l hide -d 'Hide PATH, whatever else grants it' -r -F
complete -c sbx -n "__fish_sbx_using_subcommand profile; and __fish_seen_subcommand_from show" -l home -d 'Use a private home folder that lasts, for this workspace' -r
complete -c sbx -n "__fish_sbx_using_subcommand profile; and __fish_seen_subcommand_from show" -l checkpoint -d 'Record the workspace for `sbx rewind`; =5m at intervals too, or =off' -r
complete -c sbx -n "__fish_sbx_using_subcommand profile; and __fish_seen_subcommand_from show" -s e -l env -d 'Pass a variable in, or set it' -r
complete -c sbx -n "__fish_sbx_using_subcommand profile; and __fish_seen_subcommand_from show" -l allow-host -d 'Reach this host: a name, *.name, address, range, or a group such as @npm' -r -f -a "@npm\t''
@pypi\t''
@cargo\t''
@go\t''
@maven\t''
@registries\t''"
complete -c sbx -n "__fish_sbx_using_subcommand profile; and __fish_seen_subcommand_from show" -l allow-request -d 'Allow a host for such requests only: \'GET example.org/docs/**\'' -r
complete -c sbx -n "__fish_sbx_using_subcommand profile; and __fish_seen_subcommand_from show" -l secret -d 'Use the variable NAME at that host, without seeing its value' -r
complete -c sbx -n "__fish_sbx_using_subcommand profile; and __fish_seen_subcommand_from show" -l git-login -d 'Let git use your login at that host, without seeing it' -r
complete -c sbx -n "__fish_sbx_using_subcommand profile; and __fish_seen_subcommand_from show" -l ssh-agent -d 'Let git log in and sign with the ssh agent\'s keys, or with one' -r
complete -c sbx -n "__fish_sbx_using_subcommand profile; and __fish_seen_subcommand_from show" -l connect -d 'Reach a port of the host\'s loopback; also INSIDE:HOST' -r
complete -c sbx -n "__fish_sbx_using_subcommand profile; and __fish_seen_subcommand_from show" -l publish -d 'Offer a port on the host\'s loopback; also HOST:INSIDE' -r
complete -c sbx -n "__fish_sbx_using_subcommand profile; and __fish_seen_subcommand_from show" -s t -l timeout -d 'Stop after 30, 1.5s, 10m, or none [env: SBX_TIMEOUT]' -r
complete -c sbx -n "__fish_sbx_using_subcommand profile; and __fish_seen_subcommand_from show" -l memory -d 'Limit memory to 512M, 2GiB, or none [env: SBX_MEMORY]' -r
complete -c sbx -n "__fish_sbx_using_subcommand profile; and __fish_seen_subcommand_from show" -l level -d '1 limits only, 2 sandbox, 3 sandbox and scan [env: SBX_LEVEL]' -r -f -a "1\t''
2\t''
3\t''"
complete -c sbx -n "__fish_sbx_using_subcommand profile; and __fish_seen_subcommand_from show" -l join -d 'Run in the sandbox of this name, which lasts [env: SBX_JOIN]' -r
complete -c sbx -n "__fish_sbx_using_subcommand profile; and __fish_seen_subcommand_from show" -l backend -d 'Only bwrap, landlock or direct; no fallback [env: SBX_BACKEND]' -r -f -a "bwrap\t''
landlock\t''
direct\t''"
complete -c sbx -n "__fish_sbx_using_subcommand profile; and __fish_seen_subcommand_from show" -l bwrap -d 'Use this bubblewrap program [env: SBX_BWRAP]' -r -F
complete -c sbx -n "__fish_sbx_using_subcommand profile; and __fish_seen_subcommand_from show" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c sbx -n "__fish_sbx_using_subcommand profile; and __fish_seen_subcommand_from show" -l argv -d 'Print the bubblewrap command line instead'
complete -c sbx -n "__fish_sbx_using_subcommand profile; and __fish_seen_subcommand_from show" -l json -d 'Print JSON, without the origins'
complete -c sbx -n "__fish_sbx_using_subcommand profile; and __fish_seen_subcommand_from show" -l net -d 'Share the host\'s whole network [env: SBX_NET]'
complete -c sbx -n "__fish_sbx_using_subcommand profile; and __fish_seen_subcommand_from show" -l ask -d 'Hold a connection to any other host, and ask'
complete -c sbx -n "__fish_sbx_using_subcommand profile; and __fish_seen_subcommand_from show" -l userns -d 'Let the command make user, PID and network namespaces'
complete -c sbx -n "__fish_sbx_using_subcommand profile; and __fish_seen_subcommand_from show" -l container -d 'Share the job\'s own container under landlock [env: SBX_CONTAINER]'
complete -c sbx -n "__fish_sbx_using_subcommand profile; and __fish_seen_subcommand_from show" -s h -l help -d 'Print help'
complete -c sbx -n "__fish_sbx_using_subcommand profile; and __fish_seen_subcommand_from list" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c sbx -n "__fish_sbx_using_subcommand profile; and __fish_seen_subcommand_from list" -s h -l help -d 'Print help'
complete -c sbx -n "__fish_sbx_using_subcommand profile; and __fish_seen_subcommand_from init" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c sbx -n "__fish_sbx_using_subcommand profile; and __fish_seen_subcommand_from init" -s h -l help -d 'Print help'
complete -c sbx -n "__fish_sbx_using_subcommand profile; and __fish_seen_subcommand_from learn" -s c -d 'Run this shell text, with bash' -r
complete -c sbx -n "__fish_sbx_using_subcommand profile; and __fish_seen_subcommand_from learn" -s o -l output -d 'Write the profile here [default: stdout]' -r -F
complete -c sbx -n "__fish_sbx_using_subcommand profile; and __fish_seen_subcommand_from learn" -s p -l profile -d 'The profile to start from and extend [env: SBX_PROFILE]' -r -F -a '(__sbx_profiles)'
complete -c sbx -n "__fish_sbx_using_subcommand profile; and __fish_seen_subcommand_from learn" -l read -d 'Agree beforehand to reading PATH' -r -F
complete -c sbx -n "__fish_sbx_using_subcommand profile; and __fish_seen_subcommand_from learn" -l write -d 'Agree beforehand to writing PATH' -r -F
complete -c sbx -n "__fish_sbx_using_subcommand profile; and __fish_seen_subcommand_from learn" -l allow-host -d 'Agree beforehand to this host' -r -f -a "@npm\t''
@pypi\t''
@cargo\t''
@go\t''
@maven\t''
@registries\t''"
complete -c sbx -n "__fish_sbx_using_subcommand profile; and __fish_seen_subcommand_from learn" -s t -l timeout -d 'Stop each run after 30, 1.5s, 10m, or none [env: SBX_TIMEOUT]' -r
complete -c sbx -n "__fish_sbx_using_subcommand profile; and __fish_seen_subcommand_from learn" -s C -d 'Run in this folder' -r -f -a "(__fish_complete_directories)"
complete -c sbx -n "__fish_sbx_using_subcommand profile; and __fish_seen_subcommand_from learn" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c sbx -n "__fish_sbx_using_subcommand profile; and __fish_seen_subcommand_from learn" -l force -d 'Replace FILE if it exists'
complete -c sbx -n "__fish_sbx_using_subcommand profile; and __fish_seen_subcommand_from learn" -s y -l yes -d 'Agree to each grant that is not risky, and approve any finding that asks'
complete -c sbx -n "__fish_sbx_using_subcommand profile; and __fish_seen_subcommand_from learn" -l net -d 'Agree beforehand to the whole network [env: SBX_NET]'
complete -c sbx -n "__fish_sbx_using_subcommand profile; and __fish_seen_subcommand_from learn" -l container -d 'Agree beforehand to sharing the container, where there are no namespaces'
complete -c sbx -n "__fish_sbx_using_subcommand profile; and __fish_seen_subcommand_from learn" -s h -l help -d 'Print help'
complete -c sbx -n "__fish_sbx_using_subcommand profile; and __fish_seen_subcommand_from trust" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c sbx -n "__fish_sbx_using_subcommand profile; and __fish_seen_subcommand_from trust" -l revoke -d 'Take the trust back'
complete -c sbx -n "__fish_sbx_using_subcommand profile; and __fish_seen_subcommand_from trust" -s h -l help -d 'Print help'
complete -c sbx -n "__fish_sbx_using_subcommand profile; and __fish_seen_subcommand_from schema" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c sbx -n "__fish_sbx_using_subcommand profile; and __fish_seen_subcommand_from schema" -s h -l help -d 'Print help'
complete -c sbx -n "__fish_sbx_using_subcommand audit; and not __fish_seen_subcommand_from tail show verify prune ship" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c sbx -n "__fish_sbx_using_subcommand audit; and not __fish_seen_subcommand_from tail show verify prune ship" -s h -l help -d 'Print help'
complete -c sbx -n "__fish_sbx_using_subcommand audit; and not __fish_seen_subcommand_from tail show verify prune ship" -f -a "tail" -d 'Show the latest runs and refusals'
complete -c sbx -n "__fish_sbx_using_subcommand audit; and not __fish_seen_subcommand_from tail show verify prune ship" -f -a "show" -d 'Show what a run, or all of a task, was granted and what it did'
complete -c sbx -n "__fish_sbx_using_subcommand audit; and not __fish_seen_subcommand_from tail show verify prune ship" -f -a "verify" -d 'Check that no record was edited, removed or reordered'
complete -c sbx -n "__fish_sbx_using_subcommand audit; and not __fish_seen_subcommand_from tail show verify prune ship" -f -a "prune" -d 'Remove old records'
complete -c sbx -n "__fish_sbx_using_subcommand audit; and not __fish_seen_subcommand_from tail show verify prune ship" -f -a "ship" -d 'Copy the log into PostgreSQL, each run once'
complete -c sbx -n "__fish_sbx_using_subcommand audit; and __fish_seen_subcommand_from tail" -s n -l lines -d 'How many to show [default: 20, or all with --since]' -r
complete -c sbx -n "__fish_sbx_using_subcommand audit; and __fish_seen_subcommand_from tail" -l task -d 'Show only this task\'s runs' -r
complete -c sbx -n "__fish_sbx_using_subcommand audit; and __fish_seen_subcommand_from tail" -l host -d 'Show only runs that reached, or tried to reach, this NAME, NAME:PORT or *.DOMAIN' -r
complete -c sbx -n "__fish_sbx_using_subcommand audit; and __fish_seen_subcommand_from tail" -l program -d 'Show only runs that started a program of this name or path' -r
complete -c sbx -n "__fish_sbx_using_subcommand audit; and __fish_seen_subcommand_from tail" -l package -d 'Show only runs in which this package ran an install script' -r
complete -c sbx -n "__fish_sbx_using_subcommand audit; and __fish_seen_subcommand_from tail" -l since -d 'Show only the runs of the last 90s, 2h or 7d' -r
complete -c sbx -n "__fish_sbx_using_subcommand audit; and __fish_seen_subcommand_from tail" -l database -d 'Read the shipped table, and not this machine\'s log' -r
complete -c sbx -n "__fish_sbx_using_subcommand audit; and __fish_seen_subcommand_from tail" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c sbx -n "__fish_sbx_using_subcommand audit; and __fish_seen_subcommand_from tail" -s f -l follow -d 'Keep showing new runs'
complete -c sbx -n "__fish_sbx_using_subcommand audit; and __fish_seen_subcommand_from tail" -l blocked -d 'Show only refusals'
complete -c sbx -n "__fish_sbx_using_subcommand audit; and __fish_seen_subcommand_from tail" -l json -d 'Print a JSON object for each run'
complete -c sbx -n "__fish_sbx_using_subcommand audit; and __fish_seen_subcommand_from tail" -s h -l help -d 'Print help'
complete -c sbx -n "__fish_sbx_using_subcommand audit; and __fish_seen_subcommand_from show" -l task -d 'Show every run of this task' -r
complete -c sbx -n "__fish_sbx_using_subcommand audit; and __fish_seen_subcommand_from show" -l format -d 'How to write it' -r -f -a "text\t'For a terminal'
markdown\t'For a job\'s summary or a ticket'
json\t'An object for each run, one on a line'"
complete -c sbx -n "__fish_sbx_using_subcommand audit; and __fish_seen_subcommand_from show" -l database -d 'Read the shipped table, and not this machine\'s log' -r
complete -c sbx -n "__fish_sbx_using_subcommand audit; and __fish_seen_subcommand_from show" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c sbx -n "__fish_sbx_using_subcommand audit; and __fish_seen_subcommand_from show" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c sbx -n "__fish_sbx_using_subcommand audit; and __fish_seen_subcommand_from verify" -l head -d 'Also require this earlier head to be in the log' -r
complete -c sbx -n "__fish_sbx_using_subcommand audit; and __fish_seen_subcommand_from verify" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c sbx -n "__fish_sbx_using_subcommand audit; and __fish_seen_subcommand_from verify" -l json -d 'Print the result as one JSON object'
complete -c sbx -n "__fish_sbx_using_subcommand audit; and __fish_seen_subcommand_from verify" -s h -l help -d 'Print help'
complete -c sbx -n "__fish_sbx_using_subcommand audit; and __fish_seen_subcommand_from prune" -l older-than -d 'Remove what is older than this' -r
complete -c sbx -n "__fish_sbx_using_subcommand audit; and __fish_seen_subcommand_from prune" -l database -d 'Prune the shipped table, and not this machine\'s log' -r
complete -c sbx -n "__fish_sbx_using_subcommand audit; and __fish_seen_subcommand_from prune" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c sbx -n "__fish_sbx_using_subcommand audit; and __fish_seen_subcommand_from prune" -s h -l help -d 'Print help'
complete -c sbx -n "__fish_sbx_using_subcommand audit; and __fish_seen_subcommand_from ship" -l database -d 'A URL or key=value string, as psql takes [env: SBX_AUDIT_DATABASE_URL, SBX_DATABASE_URL]' -r
complete -c sbx -n "__fish_sbx_using_subcommand audit; and __fish_seen_subcommand_from ship" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c sbx -n "__fish_sbx_using_subcommand audit; and __fish_seen_subcommand_from ship" -s f -l follow -d 'Keep shipping, and wait out a server that is down'
complete -c sbx -n "__fish_sbx_using_subcommand audit; and __fish_seen_subcommand_from ship" -s h -l help -d 'Print help'
complete -c sbx -n "__fish_sbx_using_subcommand changes; and not __fish_seen_subcommand_from list diff apply undo discard" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c sbx -n "__fish_sbx_using_subcommand changes; and not __fish_seen_subcommand_from list diff apply undo discard" -s h -l help -d 'Print help'
complete -c sbx -n "__fish_sbx_using_subcommand changes; and not __fish_seen_subcommand_from list diff apply undo discard" -f -a "list" -d 'List this workspace\'s stages, the latest first'
complete -c sbx -n "__fish_sbx_using_subcommand changes; and not __fish_seen_subcommand_from list diff apply undo discard" -f -a "diff" -d 'Print a stage as a patch that `git apply` accepts'
complete -c sbx -n "__fish_sbx_using_subcommand changes; and not __fish_seen_subcommand_from list diff apply undo discard" -f -a "apply" -d 'Make a stage\'s changes in the workspace, unless those files were edited since'
complete -c sbx -n "__fish_sbx_using_subcommand changes; and not __fish_seen_subcommand_from list diff apply undo discard" -f -a "undo" -d 'Take back an apply of the last seven days, unless those files were edited since'
complete -c sbx -n "__fish_sbx_using_subcommand changes; and not __fish_seen_subcommand_from list diff apply undo discard" -f -a "discard" -d 'Throw a stage away'
complete -c sbx -n "__fish_sbx_using_subcommand changes; and __fish_seen_subcommand_from list" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c sbx -n "__fish_sbx_using_subcommand changes; and __fish_seen_subcommand_from list" -l all -d 'List those of every workspace'
complete -c sbx -n "__fish_sbx_using_subcommand changes; and __fish_seen_subcommand_from list" -l applied -d 'List those that have been applied, and can be undone'
complete -c sbx -n "__fish_sbx_using_subcommand changes; and __fish_seen_subcommand_from list" -l json -d 'Print a line of JSON for each stage'
complete -c sbx -n "__fish_sbx_using_subcommand changes; and __fish_seen_subcommand_from list" -s h -l help -d 'Print help'
complete -c sbx -n "__fish_sbx_using_subcommand changes; and __fish_seen_subcommand_from diff" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c sbx -n "__fish_sbx_using_subcommand changes; and __fish_seen_subcommand_from diff" -l stat -d 'Print a line for each file'
complete -c sbx -n "__fish_sbx_using_subcommand changes; and __fish_seen_subcommand_from diff" -s h -l help -d 'Print help'
complete -c sbx -n "__fish_sbx_using_subcommand changes; and __fish_seen_subcommand_from apply" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c sbx -n "__fish_sbx_using_subcommand changes; and __fish_seen_subcommand_from apply" -s h -l help -d 'Print help'
complete -c sbx -n "__fish_sbx_using_subcommand changes; and __fish_seen_subcommand_from undo" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c sbx -n "__fish_sbx_using_subcommand changes; and __fish_seen_subcommand_from undo" -s h -l help -d 'Print help'
complete -c sbx -n "__fish_sbx_using_subcommand changes; and __fish_seen_subcommand_from discard" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c sbx -n "__fish_sbx_using_subcommand changes; and __fish_seen_subcommand_from discard" -s h -l help -d 'Print help'
complete -c sbx -n "__fish_sbx_using_subcommand rewind" -l to -d 'A checkpoint, or how long ago: 20m, 1h [default: the start of the last run]' -r
complete -c sbx -n "__fish_sbx_using_subcommand rewind" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c sbx -n "__fish_sbx_using_subcommand rewind" -l list -d 'List this workspace\'s checkpoints, the latest first'
complete -c sbx -n "__fish_sbx_using_subcommand rewind" -l forget -d 'Remove all of this workspace\'s checkpoints'
complete -c sbx -n "__fish_sbx_using_subcommand rewind" -l json -d 'Print a line of JSON: the result, or with --list each checkpoint'
complete -c sbx -n "__fish_sbx_using_subcommand rewind" -s h -l help -d 'Print help'
complete -c sbx -n "__fish_sbx_using_subcommand leftovers; and not __fish_seen_subcommand_from list restore discard" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c sbx -n "__fish_sbx_using_subcommand leftovers; and not __fish_seen_subcommand_from list restore discard" -s h -l help -d 'Print help'
complete -c sbx -n "__fish_sbx_using_subcommand leftovers; and not __fish_seen_subcommand_from list restore discard" -f -a "list" -d 'List the files that a run left'
complete -c sbx -n "__fish_sbx_using_subcommand leftovers; and not __fish_seen_subcommand_from list restore discard" -f -a "restore" -d 'Put files or folders where the command meant them to go; nothing is overwritten'
complete -c sbx -n "__fish_sbx_using_subcommand leftovers; and not __fish_seen_subcommand_from list restore discard" -f -a "discard" -d 'Throw a run\'s leftovers away'
complete -c sbx -n "__fish_sbx_using_subcommand leftovers; and __fish_seen_subcommand_from list" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c sbx -n "__fish_sbx_using_subcommand leftovers; and __fish_seen_subcommand_from list" -l all -d 'List the runs of every workspace, and not the files of one'
complete -c sbx -n "__fish_sbx_using_subcommand leftovers; and __fish_seen_subcommand_from list" -l json -d 'Print a line of JSON for each file or run'
complete -c sbx -n "__fish_sbx_using_subcommand leftovers; and __fish_seen_subcommand_from list" -s h -l help -d 'Print help'
complete -c sbx -n "__fish_sbx_using_subcommand leftovers; and __fish_seen_subcommand_from restore" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c sbx -n "__fish_sbx_using_subcommand leftovers; and __fish_seen_subcommand_from restore" -s h -l help -d 'Print help'
complete -c sbx -n "__fish_sbx_using_subcommand leftovers; and __fish_seen_subcommand_from discard" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c sbx -n "__fish_sbx_using_subcommand leftovers; and __fish_seen_subcommand_from discard" -s h -l help -d 'Print help'
complete -c sbx -n "__fish_sbx_using_subcommand home; and not __fish_seen_subcommand_from list remove" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c sbx -n "__fish_sbx_using_subcommand home; and not __fish_seen_subcommand_from list remove" -s h -l help -d 'Print help'
complete -c sbx -n "__fish_sbx_using_subcommand home; and not __fish_seen_subcommand_from list remove" -f -a "list" -d 'List this workspace\'s homes, and where their files are'
complete -c sbx -n "__fish_sbx_using_subcommand home; and not __fish_seen_subcommand_from list remove" -f -a "remove" -d 'Delete a home and all that is in it'
complete -c sbx -n "__fish_sbx_using_subcommand home; and __fish_seen_subcommand_from list" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c sbx -n "__fish_sbx_using_subcommand home; and __fish_seen_subcommand_from list" -l all -d 'List those of every workspace'
complete -c sbx -n "__fish_sbx_using_subcommand home; and __fish_seen_subcommand_from list" -l json -d 'Print a line of JSON for each'
complete -c sbx -n "__fish_sbx_using_subcommand home; and __fish_seen_subcommand_from list" -s h -l help -d 'Print help'
complete -c sbx -n "__fish_sbx_using_subcommand home; and __fish_seen_subcommand_from remove" -s C -d 'That of this workspace, which need not exist any more' -r -f -a "(__fish_complete_directories)"
complete -c sbx -n "__fish_sbx_using_subcommand home; and __fish_seen_subcommand_from remove" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c sbx -n "__fish_sbx_using_subcommand home; and __fish_seen_subcommand_from remove" -s h -l help -d 'Print help'
complete -c sbx -n "__fish_sbx_using_subcommand why" -s C -d 'Answer for a run in this folder' -r -f -a "(__fish_complete_directories)"
complete -c sbx -n "__fish_sbx_using_subcommand why" -l method -d 'The method of the request for a URL' -r
complete -c sbx -n "__fish_sbx_using_subcommand why" -s p -l profile -d 'A built-in or user profile, or a file [env: SBX_PROFILE]' -r -F -a '(__sbx_profiles)'
complete -c sbx -n "__fish_sbx_using_subcommand why" -l read -d 'Let the command read PATH' -r -F
complete -c sbx -n "__fish_sbx_using_subcommand why" -l write -d 'Let the command read and write PATH' -r -F
complete -c sbx -n "__fish_sbx_using_subcommand why" -l hide -d 'Hide PATH, whatever else grants it' -r -F
complete -c sbx -n "__fish_sbx_using_subcommand why" -l home -d 'Use a private home folder that lasts, for this workspace' -r
complete -c sbx -n "__fish_sbx_using_subcommand why" -l checkpoint -d 'Record the workspace for `sbx rewind`; =5m at intervals too, or =off' -r
complete -c sbx -n "__fish_sbx_using_subcommand why" -s e -l env -d 'Pass a variable in, or set it' -r
complete -c sbx -n "__fish_sbx_using_subcommand why" -l allow-host -d 'Reach this host: a name, *.name, address, range, or a group such as @npm' -r -f -a "@npm\t''
@pypi\t''
@cargo\t''
@go\t''
@maven\t''
@registries\t''"
complete -c sbx -n "__fish_sbx_using_subcommand why" -l allow-request -d 'Allow a host for such requests only: \'GET example.org/docs/**\'' -r
complete -c sbx -n "__fish_sbx_using_subcommand why" -l secret -d 'Use the variable NAME at that host, without seeing its value' -r
complete -c sbx -n "__fish_sbx_using_subcommand why" -l git-login -d 'Let git use your login at that host, without seeing it' -r
complete -c sbx -n "__fish_sbx_using_subcommand why" -l ssh-agent -d 'Let git log in and sign with the ssh agent\'s keys, or with one' -r
complete -c sbx -n "__fish_sbx_using_subcommand why" -l connect -d 'Reach a port of the host\'s loopback; also INSIDE:HOST' -r
complete -c sbx -n "__fish_sbx_using_subcommand why" -l publish -d 'Offer a port on the host\'s loopback; also HOST:INSIDE' -r
complete -c sbx -n "__fish_sbx_using_subcommand why" -s t -l timeout -d 'Stop after 30, 1.5s, 10m, or none [env: SBX_TIMEOUT]' -r
complete -c sbx -n "__fish_sbx_using_subcommand why" -l memory -d 'Limit memory to 512M, 2GiB, or none [env: SBX_MEMORY]' -r
complete -c sbx -n "__fish_sbx_using_subcommand why" -l level -d '1 limits only, 2 sandbox, 3 sandbox and scan [env: SBX_LEVEL]' -r -f -a "1\t''
2\t''
3\t''"
complete -c sbx -n "__fish_sbx_using_subcommand why" -l join -d 'Run in the sandbox of this name, which lasts [env: SBX_JOIN]' -r
complete -c sbx -n "__fish_sbx_using_subcommand why" -l backend -d 'Only bwrap, landlock or direct; no fallback [env: SBX_BACKEND]' -r -f -a "bwrap\t''
landlock\t''
direct\t''"
complete -c sbx -n "__fish_sbx_using_subcommand why" -l bwrap -d 'Use this bubblewrap program [env: SBX_BWRAP]' -r -F
complete -c sbx -n "__fish_sbx_using_subcommand why" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c sbx -n "__fish_sbx_using_subcommand why" -l json -d 'Print the answer as one JSON object'
complete -c sbx -n "__fish_sbx_using_subcommand why" -l net -d 'Share the host\'s whole network [env: SBX_NET]'
complete -c sbx -n "__fish_sbx_using_subcommand why" -l ask -d 'Hold a connection to any other host, and ask'
complete -c sbx -n "__fish_sbx_using_subcommand why" -l userns -d 'Let the command make user, PID and network namespaces'
complete -c sbx -n "__fish_sbx_using_subcommand why" -l container -d 'Share the job\'s own container under landlock [env: SBX_CONTAINER]'
complete -c sbx -n "__fish_sbx_using_subcommand why" -s h -l help -d 'Print help'
complete -c sbx -n "__fish_sbx_using_subcommand rules" -s p -l profile -d 'List this profile\'s own rules too [env: SBX_PROFILE]' -r -F -a '(__sbx_profiles)'
complete -c sbx -n "__fish_sbx_using_subcommand rules" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c sbx -n "__fish_sbx_using_subcommand rules" -l json -d 'Print each rule as a line of JSON'
complete -c sbx -n "__fish_sbx_using_subcommand rules" -l self-test -d 'Scan each rule\'s examples, and say which fail; nothing is run'
complete -c sbx -n "__fish_sbx_using_subcommand rules" -s h -l help -d 'Print help'
complete -c sbx -n "__fish_sbx_using_subcommand doctor" -s p -l profile -d 'Try the backends under this profile [env: SBX_PROFILE]' -r -F -a '(__sbx_profiles)'
complete -c sbx -n "__fish_sbx_using_subcommand doctor" -l bwrap -d 'Try this bubblewrap program [env: SBX_BWRAP]' -r -F
complete -c sbx -n "__fish_sbx_using_subcommand doctor" -l os -d 'Show the matrix of linux, macos or windows' -r
complete -c sbx -n "__fish_sbx_using_subcommand doctor" -l target -d 'Examine a named target or [USER@]HOST, over SSH' -r -f -a "(__fish_print_hostnames)"
complete -c sbx -n "__fish_sbx_using_subcommand doctor" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c sbx -n "__fish_sbx_using_subcommand doctor" -l install -d 'First copy this program to the target'
complete -c sbx -n "__fish_sbx_using_subcommand doctor" -l json -d 'Print one JSON object'
complete -c sbx -n "__fish_sbx_using_subcommand doctor" -s h -l help -d 'Print help'
complete -c sbx -n "__fish_sbx_using_subcommand hook" -s p -l profile -d 'A built-in or user profile, or a file [env: SBX_PROFILE]' -r -F -a '(__sbx_profiles)'
complete -c sbx -n "__fish_sbx_using_subcommand hook" -l read -d 'Let the command read PATH' -r -F
complete -c sbx -n "__fish_sbx_using_subcommand hook" -l write -d 'Let the command read and write PATH' -r -F
complete -c sbx -n "__fish_sbx_using_subcommand hook" -l hide -d 'Hide PATH, whatever else grants it' -r -F
complete -c sbx -n "__fish_sbx_using_subcommand hook" -l home -d 'Use a private home folder that lasts, for this workspace' -r
complete -c sbx -n "__fish_sbx_using_subcommand hook" -l checkpoint -d 'Record the workspace for `sbx rewind`; =5m at intervals too, or =off' -r
complete -c sbx -n "__fish_sbx_using_subcommand hook" -s e -l env -d 'Pass a variable in, or set it' -r
complete -c sbx -n "__fish_sbx_using_subcommand hook" -l allow-host -d 'Reach this host: a name, *.name, address, range, or a group such as @npm' -r -f -a "@npm\t''
@pypi\t''
@cargo\t''
@go\t''
@maven\t''
@registries\t''"
complete -c sbx -n "__fish_sbx_using_subcommand hook" -l allow-request -d 'Allow a host for such requests only: \'GET example.org/docs/**\'' -r
complete -c sbx -n "__fish_sbx_using_subcommand hook" -l secret -d 'Use the variable NAME at that host, without seeing its value' -r
complete -c sbx -n "__fish_sbx_using_subcommand hook" -l git-login -d 'Let git use your login at that host, without seeing it' -r
complete -c sbx -n "__fish_sbx_using_subcommand hook" -l ssh-agent -d 'Let git log in and sign with the ssh agent\'s keys, or with one' -r
complete -c sbx -n "__fish_sbx_using_subcommand hook" -l connect -d 'Reach a port of the host\'s loopback; also INSIDE:HOST' -r
complete -c sbx -n "__fish_sbx_using_subcommand hook" -l publish -d 'Offer a port on the host\'s loopback; also HOST:INSIDE' -r
complete -c sbx -n "__fish_sbx_using_subcommand hook" -s t -l timeout -d 'Stop after 30, 1.5s, 10m, or none [env: SBX_TIMEOUT]' -r
complete -c sbx -n "__fish_sbx_using_subcommand hook" -l memory -d 'Limit memory to 512M, 2GiB, or none [env: SBX_MEMORY]' -r
complete -c sbx -n "__fish_sbx_using_subcommand hook" -l level -d '1 limits only, 2 sandbox, 3 sandbox and scan [env: SBX_LEVEL]' -r -f -a "1\t''
2\t''
3\t''"
complete -c sbx -n "__fish_sbx_using_subcommand hook" -l join -d 'Run in the sandbox of this name, which lasts [env: SBX_JOIN]' -r
complete -c sbx -n "__fish_sbx_using_subcommand hook" -l backend -d 'Only bwrap, landlock or direct; no fallback [env: SBX_BACKEND]' -r -f -a "bwrap\t''
landlock\t''
direct\t''"
complete -c sbx -n "__fish_sbx_using_subcommand hook" -l bwrap -d 'Use this bubblewrap program [env: SBX_BWRAP]' -r -F
complete -c sbx -n "__fish_sbx_using_subcommand hook" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c sbx -n "__fish_sbx_using_subcommand hook" -l wrap -d 'Also rewrite each command to run in the sandbox'
complete -c sbx -n "__fish_sbx_using_subcommand hook" -l print-config -d 'Print the agent\'s settings for this hook'
complete -c sbx -n "__fish_sbx_using_subcommand hook" -l install -d 'Merge those settings into the agent\'s file'
complete -c sbx -n "__fish_sbx_using_subcommand hook" -l uninstall -d 'Take them out again'
complete -c sbx -n "__fish_sbx_using_subcommand hook" -l net -d 'Share the host\'s whole network [env: SBX_NET]'
complete -c sbx -n "__fish_sbx_using_subcommand hook" -l ask -d 'Hold a connection to any other host, and ask'
complete -c sbx -n "__fish_sbx_using_subcommand hook" -l userns -d 'Let the command make user, PID and network namespaces'
complete -c sbx -n "__fish_sbx_using_subcommand hook" -l container -d 'Share the job\'s own container under landlock [env: SBX_CONTAINER]'
complete -c sbx -n "__fish_sbx_using_subcommand hook" -s h -l help -d 'Print help'
complete -c sbx -n "__fish_sbx_using_subcommand mcp" -s C -d 'Serve this folder\'s workspace' -r -f -a "(__fish_complete_directories)"
complete -c sbx -n "__fish_sbx_using_subcommand mcp" -s d -l database -d 'Offer the sql tool, on this database [env: SBX_DATABASE_URL]' -r
complete -c sbx -n "__fish_sbx_using_subcommand mcp" -l max-rows -d 'Roll back SQL that writes more rows than this' -r
complete -c sbx -n "__fish_sbx_using_subcommand mcp" -l max-output -d 'Return at most this much of a stream, or of rows' -r
complete -c sbx -n "__fish_sbx_using_subcommand mcp" -l task -d 'A label for the audit log [env: SBX_TASK]' -r
complete -c sbx -n "__fish_sbx_using_subcommand mcp" -s p -l profile -d 'A built-in or user profile, or a file [env: SBX_PROFILE]' -r -F -a '(__sbx_profiles)'
complete -c sbx -n "__fish_sbx_using_subcommand mcp" -l read -d 'Let the command read PATH' -r -F
complete -c sbx -n "__fish_sbx_using_subcommand mcp" -l write -d 'Let the command read and write PATH' -r -F
complete -c sbx -n "__fish_sbx_using_subcommand mcp" -l hide -d 'Hide PATH, whatever else grants it' -r -F
complete -c sbx -n "__fish_sbx_using_subcommand mcp" -l home -d 'Use a private home folder that lasts, for this workspace' -r
complete -c sbx -n "__fish_sbx_using_subcommand mcp" -l checkpoint -d 'Record the workspace for `sbx rewind`; =5m at intervals too, or =off' -r
complete -c sbx -n "__fish_sbx_using_subcommand mcp" -s e -l env -d 'Pass a variable in, or set it' -r
complete -c sbx -n "__fish_sbx_using_subcommand mcp" -l allow-host -d 'Reach this host: a name, *.name, address, range, or a group such as @npm' -r -f -a "@npm\t''
@pypi\t''
@cargo\t''
@go\t''
@maven\t''
@registries\t''"
complete -c sbx -n "__fish_sbx_using_subcommand mcp" -l allow-request -d 'Allow a host for such requests only: \'GET example.org/docs/**\'' -r
complete -c sbx -n "__fish_sbx_using_subcommand mcp" -l secret -d 'Use the variable NAME at that host, without seeing its value' -r
complete -c sbx -n "__fish_sbx_using_subcommand mcp" -l git-login -d 'Let git use your login at that host, without seeing it' -r
complete -c sbx -n "__fish_sbx_using_subcommand mcp" -l ssh-agent -d 'Let git log in and sign with the ssh agent\'s keys, or with one' -r
complete -c sbx -n "__fish_sbx_using_subcommand mcp" -l connect -d 'Reach a port of the host\'s loopback; also INSIDE:HOST' -r
complete -c sbx -n "__fish_sbx_using_subcommand mcp" -l publish -d 'Offer a port on the host\'s loopback; also HOST:INSIDE' -r
complete -c sbx -n "__fish_sbx_using_subcommand mcp" -s t -l timeout -d 'Stop after 30, 1.5s, 10m, or none [env: SBX_TIMEOUT]' -r
complete -c sbx -n "__fish_sbx_using_subcommand mcp" -l memory -d 'Limit memory to 512M, 2GiB, or none [env: SBX_MEMORY]' -r
complete -c sbx -n "__fish_sbx_using_subcommand mcp" -l level -d '1 limits only, 2 sandbox, 3 sandbox and scan [env: SBX_LEVEL]' -r -f -a "1\t''
2\t''
3\t''"
complete -c sbx -n "__fish_sbx_using_subcommand mcp" -l join -d 'Run in the sandbox of this name, which lasts [env: SBX_JOIN]' -r
complete -c sbx -n "__fish_sbx_using_subcommand mcp" -l backend -d 'Only bwrap, landlock or direct; no fallback [env: SBX_BACKEND]' -r -f -a "bwrap\t''
landlock\t''
direct\t''"
complete -c sbx -n "__fish_sbx_using_subcommand mcp" -l bwrap -d 'Use this bubblewrap program [env: SBX_BWRAP]' -r -F
complete -c sbx -n "__fish_sbx_using_subcommand mcp" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c sbx -n "__fish_sbx_using_subcommand mcp" -l net -d 'Share the host\'s whole network [env: SBX_NET]'
complete -c sbx -n "__fish_sbx_using_subcommand mcp" -l ask -d 'Hold a connection to any other host, and ask'
complete -c sbx -n "__fish_sbx_using_subcommand mcp" -l userns -d 'Let the command make user, PID and network namespaces'
complete -c sbx -n "__fish_sbx_using_subcommand mcp" -l container -d 'Share the job\'s own container under landlock [env: SBX_CONTAINER]'
complete -c sbx -n "__fish_sbx_using_subcommand mcp" -s h -l help -d 'Print help'
complete -c sbx -n "__fish_sbx_using_subcommand completions" -l man -d 'Write the man pages instead, into DIR/man1 and DIR/man5' -r -f -a "(__fish_complete_directories)"
complete -c sbx -n "__fish_sbx_using_subcommand completions" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c sbx -n "__fish_sbx_using_subcommand completions" -s h -l help -d 'Print help'
complete -c sbx -n "__fish_sbx_using_subcommand shim; and __fish_seen_subcommand_from install" -f -a 'npm npx pnpm pnpx yarn bun bunx pip pip3 pipx uv uvx poetry cargo go mvn gradle'
complete -c sbx -n "__fish_sbx_using_subcommand shim; and __fish_seen_subcommand_from remove" -f -a 'npm npx pnpm pnpx yarn bun bunx pip pip3 pipx uv uvx poetry cargo go mvn gradle'
complete -c sbx -n "__fish_sbx_using_subcommand shim; and __fish_seen_subcommand_from init" -f -a 'bash zsh fish'
complete -c sbx -n "__fish_sbx_using_subcommand profile; and __fish_seen_subcommand_from show" -F -a '(__sbx_profiles)'
complete -c sbx -n "__fish_sbx_using_subcommand rules" -f -a 'unparsed too-complex unseen-code run-downloaded run-decoded disguised-program command-denied command-unseen delete-system delete-outside delete-workspace delete-repository delete-empty-variable delete-computed permissions-system permissions write-system overwrite-key overwrite-disk change-disk delete-windows fill-disk git-reset-hard git-discard git-clean git-force-push git-delete-remote git-drop-work git-rewrite-history fork-bomb privilege account-change service-change power-change firewall-change network-change system-setting kill-processes schedule-change delete-machine read-credentials fetch-secrets self-approval send-credentials reverse-shell listener start-up-file set-user-id weaken-defences erase-traces delete-keys loosen-guard attack-tool publish-package unpublish-package remove-system-package docker-remove docker-delete-volumes docker-host-access kubernetes-delete kubernetes-disrupt infrastructure-destroy infrastructure-state aws-destroy gcloud-destroy azure-destroy cloud-destroy hosting-destroy forge-destroy http-delete database-drop scratch-database redis-destroy mongo-destroy queue-destroy storage-delete backup-delete workflow-unsandboxed workflow-secret-in-script workflow-unseen-variable sql-drop sql-truncate sql-delete-all sql-update-all sql-copy-program sql-drop-object sql-alter-destructive sql-role sql-grant sql-server-file sql-copy-file sql-alter-system sql-server-control sql-do-block sql-routine sql-unseen-code sql-stacked sql-unreadable sql-too-complex'
complete -c sbx -n "__fish_sbx_using_subcommand hook" -f -a 'claude codex gemini'
complete -c sbx -n "__fish_sbx_using_subcommand completions" -f -a 'bash zsh fish'
