#compdef cordon
# Made by config/packaging/reference/generate.
local command
local -a specs
while (( CURRENT > 2 )) && [[ -z $command || $command == (audit) ]]; do
    command+=${command:+ }$words[2]
    shift words
    (( CURRENT-- ))
done
case $command in
    '') specs=(':command:(init pin run diff apply undo discard start shell check selftest ps stop reap policy pending approve deny watch try audit prune keygen scope login logout kube)' '--help[Print this help message and exit]' '--version[Display program version information and exit]') ;;
    'init') specs=(':dir:_files -/' '--help[Print this help message and exit]' '--preset=[One of claude-code, codex, gemini-cli, local-model, minimal, openai-agents, opencode]:value:(claude-code codex gemini-cli local-model minimal openai-agents opencode)' '--from-mcp=[Import the servers of an MCP clients JSON file]:value:_files') ;;
    'pin') specs=(':config:_files -g "*.toml"' '--help[Print this help message and exit]' '--state-dir=[Where runs are kept]:value:_files -/' '--json[Print JSON]' '--add-tools[Add every listed tool that has no alias yet]' '*--ceiling=[For that servers added tools]:value:' '--yes[On a terminal, trust the text that is shown without being asked]') ;;
    'run') specs=(':config:_files -g "*.toml"' '--help[Print this help message and exit]' '--state-dir=[Where runs are kept]:value:_files -/' '--input=[The input]:value:_files' '--request[Stdin begins with lines of set NAME=VALUE or tag KEY=VALUE, and an empty line]' '--output=[Where the result goes]:value:_files' '--report=[Where a copy of report.json goes]:value:_files' '--workspace=[The folder that the agent gets a private copy of]:value:_files -/' '--resume=[Start from that runs HOME and unapplied changes]:value:_files -/' '--name=[A name for the run, which works wherever RUN does]:value:' '*--include=[Show these files although they look like secrets]:value:' '*--set=[The value of one of policy.params]:value:' '--set-file=[Lines of NAME=VALUE, for values that other accounts must not see]:value:_files' '*--tag=[To find the run by]:value:') ;;
    'diff') specs=(':run:_files -/' '*:path:' '--help[Print this help message and exit]' '--state-dir=[Where runs are kept]:value:_files -/' '--stat[Only name the files, with the size of each change]' '--commits[Print the agents commits instead]') ;;
    'apply') specs=(':run:_files -/' '*:path:' '--help[Print this help message and exit]' '--state-dir=[Where runs are kept]:value:_files -/' '*--allow=[Files that run later and may change, as in .gitignore]:value:' '--commits[Also put the agents commits on the current branch]' '--branch=[Put everything on a new branch, and leave the working tree alone]:value:' '--yes[Give the approval that the policy asks for]' '--markers[Go on past a conflict, and write both versions with markers]') ;;
    'undo') specs=(':run:_files -/' '--help[Print this help message and exit]' '--state-dir=[Where runs are kept]:value:_files -/' '--markers[Go on past a conflict, and write both versions with markers]') ;;
    'discard') specs=(':run:_files -/' '--help[Print this help message and exit]' '--state-dir=[Where runs are kept]:value:_files -/') ;;
    'start') specs=(:preset: '::dir:_files -/' '--help[Print this help message and exit]' '--state-dir=[Where runs are kept]:value:_files -/' '--print[Print the configuration, and run nothing]' '--resume=[Continue that runs conversation and changes]:value:_files -/' '*--exclude=[Hide these files, as in .gitignore]:value:' '--name=[A name for the run, which works wherever RUN does]:value:' '*--include=[Show these files although they look like secrets]:value:' '*--tag=[To find the run by]:value:') ;;
    'shell') specs=(':config:_files -g "*.toml"' '--help[Print this help message and exit]' '--state-dir=[Where runs are kept]:value:_files -/' '--workspace=[The folder that the shell gets a private copy of]:value:_files -/' '--resume=[Start from that runs HOME and unapplied changes]:value:_files -/' '*--set=[The value of one of policy.params]:value:' '--set-file=[Lines of NAME=VALUE, for values that other accounts must not see]:value:_files' '*--tag=[To find the run by]:value:') ;;
    'check') specs=(':config:_files -g "*.toml"' '--help[Print this help message and exit]' '--state-dir=[Where runs are kept]:value:_files -/' '--json[Print JSON]' '--strict[Exit 1 if there is a warning]') ;;
    'selftest') specs=(':config:_files -g "*.toml"' '--help[Print this help message and exit]' '--json[Print JSON]') ;;
    'ps') specs=('--help[Print this help message and exit]' '--state-dir=[Where runs are kept]:value:_files -/' '--json[Print JSON]') ;;
    'stop') specs=(':run:_files -/' '--help[Print this help message and exit]' '--state-dir=[Where runs are kept]:value:_files -/') ;;
    'reap') specs=('--help[Print this help message and exit]' '--state-dir=[Where runs are kept]:value:_files -/' '--json[Print JSON]') ;;
    'policy') specs=(':run:_files -/' '--help[Print this help message and exit]' '--state-dir=[Where runs are kept]:value:_files -/' '--json[Print JSON]' '--revision=[A whole number above the last revision]:value:' '--allow=[The aliases that stay allowed]:value:') ;;
    'pending') specs=('::run:_files -/' '--help[Print this help message and exit]' '--state-dir=[Where runs are kept]:value:_files -/' '--json[Print JSON]') ;;
    'approve') specs=(':run:_files -/' :call: '--help[Print this help message and exit]' '--state-dir=[Where runs are kept]:value:_files -/') ;;
    'deny') specs=(':run:_files -/' :call: '--help[Print this help message and exit]' '--state-dir=[Where runs are kept]:value:_files -/') ;;
    'watch') specs=('--help[Print this help message and exit]' '--state-dir=[Where runs are kept]:value:_files -/') ;;
    'try') specs=(':config:_files -g "*.toml"' :calls: '--help[Print this help message and exit]' '--json[Print JSON]' '*--set=[The value of one of policy.params]:value:' '--set-file=[Lines of NAME=VALUE, for values that other accounts must not see]:value:_files') ;;
    'audit') specs=(':command:(show verify html search)' '--help[Print this help message and exit]') ;;
    'audit show') specs=(':run:_files -/' '--help[Print this help message and exit]' '--state-dir=[Where runs are kept]:value:_files -/' '--json[Print JSON]' '--key=[The auditors private key, to print the transcript too]:value:_files') ;;
    'audit verify') specs=(':run:_files -/' '--help[Print this help message and exit]' '--state-dir=[Where runs are kept]:value:_files -/' '--json[Print JSON]' '--head=[A head that was kept elsewhere, in place of the reports]:value:' '--key=[The public key that must have signed the runs receipt]:value:_files' '--strict[Exit 1 unless the run is whole and finished]') ;;
    'audit html') specs=(':run:_files -/' '--help[Print this help message and exit]' '--state-dir=[Where runs are kept]:value:_files -/' '--key=[The public key that must have signed the runs receipt]:value:_files') ;;
    'audit search') specs=('--help[Print this help message and exit]' '--state-dir=[Where runs are kept]:value:_files -/' '--json[Print JSON]' '--since=[A duration before now, such as 7d, or a UTC date]:value:' '--sink=[Only this sinks rows]:value:' '--reason=[Only rows with this reason or ending]:value:' '*--tag=[Only the runs with this tag]:value:' '--no-index[Read and verify every run again]') ;;
    'prune') specs=('--help[Print this help message and exit]' '--state-dir=[Where runs are kept]:value:_files -/' '--json[Print JSON]' '--older-than=[A duration before now, such as 90d, or a UTC date]:value:' '--dry-run[Only say what would be removed]' '--unapplied[Also remove runs whose changes were never applied]') ;;
    'keygen') specs=(:file:_files '--help[Print this help message and exit]') ;;
    'scope') specs=(:file:_files '--help[Print this help message and exit]' '--json[Print JSON]' '*--evidence=[The JSON of selftest, a runs receipt.json, or your own]:value:_files' '--key=[The public key that must have signed the receipts]:value:_files') ;;
    'login') specs=(':config:_files -g "*.toml"' :server: '--help[Print this help message and exit]' '--state-dir=[Where runs are kept]:value:_files -/') ;;
    'logout') specs=(':config:_files -g "*.toml"' :server: '--help[Print this help message and exit]' '--state-dir=[Where runs are kept]:value:_files -/') ;;
    'kube') specs=(':config:_files -g "*.toml"' '--help[Print this help message and exit]' '--json[Print JSON]' '--image=[An image with Cordon and the agent]:value:' '--claim=[The claim that holds the files *.input]:value:' '--count=[How many there are]:value:' '--parallel=[Runs at a time]:value:' '--name=[Of the objects]:value:' '--seccomp=[A Localhost profile, in place of Unconfined]:value:_files') ;;
esac
_arguments $specs
